"""One HTTP/1.1 connection, which carries one request at a time."""

import asyncio
import re
import select
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import cast

import httptools

from hooklane.agents.egress.answer import MAX_BODY_BYTES, Answer
from hooklane.agents.egress.faults import Fault, Stage, explain
from hooklane.agents.egress.urls import Origin

MAX_RESPONSE_BYTES = 32 * 1024
"""Reading stops here, whatever the bytes are: headers, interim answers or chunk framing."""

_JUST_READ_SECONDS = 0.001
_NO_PARSER = httptools.HttpResponseParser(None)
_FINAL_HEAD = re.compile(rb"(?:\A|\n\r?\n)HTTP/1\.[01] ([2-5]\d\d)(?: [^\n]*|\r)?\n")
_RETRY_AFTER = re.compile(rb"^retry-after:([^\r\n]{0,100})|^\r?\n", re.IGNORECASE | re.MULTILINE)


class Request:
    __slots__ = ("connection", "data", "done", "opening", "origin", "stage")

    def __init__(self, origin: Origin, data: bytes, done: Callable[[Answer], None]) -> None:
        self.origin = origin
        self.data = data
        self.done = done
        self.stage = Stage.ANSWER
        self.opening: asyncio.Task[None] | None = None
        self.connection: Connection | None = None


@dataclass(frozen=True, slots=True)
class Reports:
    """What a connection tells the client."""

    ready: Callable[[Request, "Connection"], None]
    """It can carry the request that it was opened for."""
    park: Callable[["Connection"], None]
    """It is free for another request."""
    linger: Callable[["Connection"], None]
    """It closes once its last bytes are out, and needs a deadline for that."""
    forget: Callable[["Connection"], None]
    """It is closed."""
    finish: Callable[[Request, Answer], None]
    resend: Callable[[Request], None]


class Connection(asyncio.Protocol):
    _wire: asyncio.Transport
    """The TCP transport, which alone knows what is still unsent when TLS lies on it."""
    _transport: asyncio.Transport

    def __init__(self, reports: Reports, first: Request) -> None:
        self.origin = first.origin
        self._first = [first]
        self._reports = reports
        self._request: Request | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._unread = select.poll()
        self._answered_at = 0.0
        self._received = self._body = b""
        self._status = 0
        self._complete = self._reusable = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = self._transport = cast(asyncio.Transport, transport)
        self._unread.register(transport.get_extra_info("socket").fileno(), select.POLLIN)
        if not self.origin.tls:
            self._reports.ready(self._first.pop(), self)

    async def secure(self, context: ssl.SSLContext, timeout_seconds: float) -> None:
        secured = None
        if not self._wire.is_closing():
            secured = await asyncio.get_running_loop().start_tls(
                self._wire,
                self,
                context,
                server_hostname=self.origin.host.removesuffix("."),
                ssl_handshake_timeout=timeout_seconds,
            )
        if secured is None or self._wire.is_closing():
            raise Fault("TLS failed: connection closed")
        self._transport = secured
        self._reports.ready(self._first.pop(), self)

    def is_quiet(self) -> bool:
        """Whether nothing, not even a close, has come since the last answer.

        The loop may not have seen it yet, and it would be taken for the next answer.
        """
        if self._wire.is_closing():
            return False
        return monotonic() - self._answered_at < _JUST_READ_SECONDS or not self._unread.poll(0)

    def send(self, request: Request) -> None:
        self._request = request
        request.connection = self
        self._transport.write(request.data)

    def data_received(self, data: bytes) -> None:
        if self._request is None:
            self.abort()
            return
        data = data[:MAX_RESPONSE_BYTES]
        self._received += data
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.give_up(Answer(error="the answer is not valid HTTP"))
            return
        too_long = len(self._received) >= MAX_RESPONSE_BYTES
        if self._reusable and not too_long and not self._wire.get_write_buffer_size():
            request, answer = self._request, self._answer(self._status)
            self._request = None
            self._received = self._body = b""
            self._status = 0
            self._complete = self._reusable = False
            self._answered_at = monotonic()
            self._reports.park(self)
            self._reports.finish(request, answer)
        elif self._complete or too_long or len(self._body) == MAX_BODY_BYTES:
            self.give_up(Answer(error="the answer is too long and has no final status"))

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        request = self._request
        if request is not None and self._answered_at and not self._received:
            # The receiver closed a kept connection just as we used it, which is no failure.
            self.abort()
            self._reports.resend(request)
        elif request is not None:
            self.give_up(explain(exc or Fault("connection closed before an answer")))
        else:
            self.abort()

    def give_up(self, failure: Answer) -> None:
        """End the connection. A status line that has come counts; otherwise `failure` does."""
        request, self._request = self._request, None
        assert request is not None
        head = _FINAL_HEAD.search(self._received)
        status = self._status or (int(head[1]) if head else 0)
        if status // 100 == 2 and self._wire.get_write_buffer_size():
            # The receiver accepted before it had read everything, and must still get the rest.
            self._transport.close()
            self._reports.linger(self)
        else:
            self.abort()
        self._reports.finish(request, self._answer(status) if status else failure)

    def abort(self) -> None:
        self._request = None
        self._wire.abort()
        self._reports.forget(self)
        # Both refer back to us, and such a cycle would keep the TLS buffers alive.
        self._transport = self._wire
        self._parser = _NO_PARSER

    def _answer(self, status: int) -> Answer:
        answer = Answer(status, None, self._body)
        if status in (429, 503) and (head := _FINAL_HEAD.search(self._received)):
            header = _RETRY_AFTER.search(self._received, head.end())
            if header and header[1]:
                answer.retry_after = header[1].decode("latin-1").strip()
        return answer

    # The parser calls these. Headers get no callback: only one is ever read, and seldom.

    def on_message_begin(self) -> None:
        if self._complete:
            raise ValueError("a second answer to one request")

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200:
            self._status = status

    def on_body(self, body: bytes) -> None:
        if self._status:
            self._body += body[: MAX_BODY_BYTES - len(self._body)]

    def on_message_complete(self) -> None:
        if self._status:
            self._complete = True
            self._reusable = self._parser.should_keep_alive()
