"""The HTTP client. On a warm connection a request costs one write, and no task or timer."""

import asyncio
import ssl
from collections.abc import Callable, Mapping

from hooklane.agents.egress.answer import Answer
from hooklane.agents.egress.config import EgressConfig
from hooklane.agents.egress.connection import Connection, Reports, Request
from hooklane.agents.egress.deadlines import Deadlines
from hooklane.agents.egress.dialer import Dialer
from hooklane.agents.egress.faults import Stage, explain
from hooklane.agents.egress.handshakes import Handshakes
from hooklane.agents.egress.lines import Lines
from hooklane.agents.egress.pool import Pool
from hooklane.agents.egress.target import Target, build_target
from hooklane.tables.chores import Chores

STALL_SECONDS = 1.0
"""A timeout noticed this late says more about the worker than about the endpoint."""


class Egress:
    """Create it inside the running loop. Timeouts and TLS handshakes are chores."""

    def __init__(self, config: EgressConfig, chores: Chores) -> None:
        turn = chores.turn
        self._loop = asyncio.get_running_loop()
        self._config = config
        self._tls = ssl.create_default_context()
        self._tls.set_alpn_protocols(["http/1.1"])
        self._tls.options |= ssl.OP_NO_RENEGOTIATION
        if config.ca_file:
            self._tls.load_verify_locations(config.ca_file)
        self._common_head = (
            f"user-agent: {config.user_agent}\r\ncontent-type: application/json\r\n".encode()
        )
        self._pool = Pool(turn)
        self._dialer = Dialer(config, self._pool)
        self._handshakes = Handshakes(chores)
        self._lines = Lines(self._open, turn)
        self._requests = Deadlines(config.request_timeout_seconds, self._time_out, turn)
        self._connecting = Deadlines(config.connect_timeout_seconds, self._time_out, turn)
        self._lingering = Deadlines[Connection](
            config.request_timeout_seconds, lambda connection, _: connection.abort(), turn
        )
        self._reports = Reports(
            ready=self._ready,
            park=self._park,
            forget=self._pool.forget,
            linger=self._lingering.add,
            finish=self._finish,
            resend=self._open,
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @property
    def open_sockets(self) -> int:
        return self._pool.open_sockets

    @property
    def max_sockets(self) -> int:
        """With this many busy, a request that needs one more fails as our fault."""
        return self._pool.max_sockets

    def target(self, url: str, headers: Mapping[str, str]) -> Target:
        """Raises `ValueError` only for what `check_url` or `check_headers` refuses too."""
        return build_target(url, headers)

    def needs_handshake(self, target: Target) -> bool:
        """Whether a request that is kept `apart` would find no connection, and open a TLS one."""
        return target.origin.tls and not self._pool.has_idle(target.origin._replace(apart=True))

    def post(
        self,
        target: Target,
        headers: bytes,
        body: bytes,
        done: Callable[[Answer], None],
        apart: bool = False,
    ) -> None:
        """Send `body` with `headers`, which are whole lines, each ending in CRLF.

        `done` is called once, never from within this call, and may post again at once.
        """
        if self._closed:
            self._loop.call_soon(done, _stopping())
            return
        length = b"content-length: %d\r\n\r\n" % len(body)
        data = b"".join((target.head, self._common_head, headers, length, body))
        origin = target.origin._replace(apart=True) if apart else target.origin
        request = Request(origin, data, done)
        self._requests.add(request)
        if connection := self._pool.take(origin):
            connection.send(request)
        else:
            request.stage = Stage.TURN
            self._lines.join(request)

    async def request(self, target: Target, headers: bytes, body: bytes) -> Answer:
        answered: asyncio.Future[Answer] = self._loop.create_future()

        def done(answer: Answer) -> None:
            if not answered.cancelled():
                answered.set_result(answer)

        self.post(target, headers, body, done)
        return await answered

    async def close(self) -> None:
        """Requests still in flight end at once, as our fault."""
        self._closed = True
        for request in list(self._requests.due):
            self._interrupt(request, _stopping())
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for part in (self._requests, self._connecting, self._lingering, self._lines, self._pool):
            part.close()
        await self._dialer.close()

    def _park(self, connection: Connection) -> None:
        if request := self._lines.next(connection.origin):
            connection.send(request)
        else:
            self._pool.park(connection)

    def _finish(self, request: Request, answer: Answer) -> None:
        self._requests.due.pop(request, None)
        try:
            request.done(answer)
        except Exception as error:
            self._loop.call_exception_handler(
                {"message": "The handler of an answer failed", "exception": error}
            )

    def _time_out(self, request: Request, late_seconds: float) -> None:
        stage = Stage.ANSWER if request.connection else request.stage
        ours = stage.ours or late_seconds > STALL_SECONDS
        self._interrupt(request, Answer(error=f"timeout waiting for {stage.value}", ours=ours))

    def _interrupt(self, request: Request, failure: Answer) -> None:
        self._connecting.due.pop(request, None)
        self._lines.leave(request)
        if request.connection:
            request.connection.give_up(failure)
            return
        if opening := request.opening:
            request.opening = None
            opening.cancel()
        self._finish(request, failure)

    def _open(self, request: Request) -> None:
        request.connection = None
        request.stage = Stage.DNS
        request.opening = task = self._loop.create_task(self._connect(request))
        self._connecting.add(request)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _connect(self, request: Request) -> None:
        try:
            sock = await self._dialer.dial(request)
            connection = Connection(self._reports, request)
            self._pool.adopt(connection)
            try:
                await self._loop.create_connection(lambda: connection, sock=sock)
            except BaseException:
                self._pool.forget(connection)
                raise
            if request.origin.tls:
                await self._secure(request, connection)
        except Exception as error:
            if request.opening:
                request.opening = None
                self._interrupt(request, explain(error))

    async def _secure(self, request: Request, connection: Connection) -> None:
        # The time that we make the request wait is not held against the endpoint.
        request.stage = Stage.TURN
        self._connecting.due.pop(request, None)
        try:
            async with self._handshakes.turn(request.origin):
                request.stage = Stage.HANDSHAKE
                self._connecting.add(request)
                await connection.secure(self._tls, 2 * self._config.request_timeout_seconds)
        except BaseException:
            connection.abort()
            raise

    def _ready(self, request: Request, connection: Connection) -> None:
        if request.opening is None:
            connection.abort()
            return
        request.opening = None
        self._connecting.due.pop(request, None)
        connection.send(request)


def _stopping() -> Answer:
    return Answer(error="the worker is stopping", ours=True)
