"""Any worker answers any request, by passing it to the one that owns its partition."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TypeVar

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from hooklane.tables.app import App
from hooklane.tables.log import Partition
from hooklane.tables.processor import Claim
from hooklane.tables.web.problems import Problem, ProblemDocument, unavailable

T = TypeVar("T")

FORWARDED = "Hooklane-Forwarded"
CONNECT_SECONDS = 2
ANSWER_SECONDS = 20
CATCH_UP_SECONDS = 3
MOVING = "the partition that holds this is moving between workers; try again"
SILENT = "the worker that holds this does not answer; try again"

_ONE_HOP = {
    *("connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization"),
    *("te", "trailer", "transfer-encoding", "upgrade"),
}


class Elsewhere(Exception):
    """The server takes it as the order to forward the request."""

    def __init__(self, url: str, patience_seconds: float) -> None:
        self.url = url
        self.patience_seconds = patience_seconds


def require_owner(
    app: App, partition: Partition, patience_seconds: float = ANSWER_SECONDS
) -> Claim:
    """Returns only on the worker that has this source partition at work. On any other the
    handler ends here and runs again at the owner, so call this before changing anything.

    `patience_seconds` is how long the owner may stay silent.
    """
    if claim := app.sources.claims.get(partition):
        if not claim.ready:
            raise unavailable("the partition that holds this is catching up; try again")
        return claim
    url = app.owner(partition)
    if not url or URL(url) == URL(app.config.url):
        raise unavailable(MOVING)
    raise Elsewhere(url, patience_seconds)


@asynccontextmanager
async def catching_up(what: str, seconds: float = CATCH_UP_SECONDS) -> AsyncIterator[None]:
    """Answers 503 if the block takes too long."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise unavailable(f"{what} is catching up, or Kafka is out of reach; try again") from None


class Forwarder:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def close(self, _: object) -> None:
        if self._session:
            await self._session.close()

    async def forward(self, request: web.Request, body: bytes, to: Elsewhere) -> web.StreamResponse:
        """One hop at most. The answer is passed on as it comes, so it may be a stream."""
        if FORWARDED in request.headers:
            raise unavailable(MOVING)
        timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=to.patience_seconds)
        try:
            answer = await self._repeat(request, to.url, body, {FORWARDED: "1"}, timeout)
        except (aiohttp.ClientError, TimeoutError):
            raise unavailable(SILENT) from None
        async with answer:
            return await _relay(request, answer)

    async def ask(
        self,
        request: web.Request,
        url: str,
        kind: type[T],
        headers: Mapping[str, str],
        seconds: float,
        body: bytes = b"",
    ) -> T:
        """Another worker's answer to the request with more headers. Its refusal is a `Problem`."""
        timeout = aiohttp.ClientTimeout(total=seconds, connect=CONNECT_SECONDS)
        try:
            plain = {**headers, "Accept-Encoding": "identity"}
            async with await self._repeat(request, url, body, plain, timeout) as answer:
                text = await answer.read()
            if answer.ok:
                return msgspec.json.decode(text, type=kind)
            detail = msgspec.json.decode(text, type=ProblemDocument).detail
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            raise unavailable(SILENT) from None
        wait = answer.headers.get("Retry-After")
        raise Problem(answer.status, detail, {"Retry-After": wait} if wait else None)

    async def _repeat(
        self,
        request: web.Request,
        url: str,
        body: bytes,
        more_headers: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )
        # The body was decompressed on its way in.
        dropped = {"content-encoding", *map(str.lower, more_headers)}
        headers = [h for h in _end_to_end(request.headers) if h[0].lower() not in dropped]
        return await self._session.request(
            request.method,
            URL(url.rstrip("/") + request.rel_url.raw_path_qs, encoded=True),
            headers=[*headers, *more_headers.items()],
            data=body or None,
            allow_redirects=False,
            timeout=timeout,
        )


FORWARDER = web.AppKey("forwarder", Forwarder)


async def _relay(request: web.Request, answer: aiohttp.ClientResponse) -> web.StreamResponse:
    response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
    response.content_length = answer.content_length
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
    except (aiohttp.ClientError, TimeoutError, ConnectionError):
        if request.transport:  # So that half an answer never passes for a whole one.
            request.transport.abort()
    return response


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _ONE_HOP]
