"""Signed calls to the service."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from hashlib import sha256
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import msgspec

from hooklane.agents.signing import Signer
from hooklane.director.protocol import Archive, signed_content, signing_secret

log = logging.getLogger(__name__)

T = TypeVar("T")

ANSWER_SECONDS = 20
TRANSFER = aiohttp.ClientTimeout(sock_connect=ANSWER_SECONDS, sock_read=300)
FIRST_PAUSE_SECONDS, LAST_PAUSE_SECONDS = 0.05, 1
PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Rejected(Exception):
    """The service answered, and would answer the same again."""


class Link:
    def __init__(self, http: aiohttp.ClientSession, url: str, key: str, pool: str) -> None:
        self._http, self._url, self._pool = http, url, pool
        self._signer = Signer([(signing_secret(key), None)], ["webhook"])

    async def post(self, kind: str, message: object, seconds: float = ANSWER_SECONDS) -> bytes:
        """One try."""
        path, body = f"/v1/pools/{self._pool}/{kind}", msgspec.json.encode(message)
        timeout = aiohttp.ClientTimeout(seconds)
        async with await self._call("POST", path, body, data=body, timeout=timeout) as response:
            return await response.read()

    async def deliver(self, kind: str, message: object, seconds: float = ANSWER_SECONDS) -> bytes:
        return await persist(lambda: self.post(kind, message, seconds))

    async def upload(self, run: str, archive: Archive, source: Path) -> None:
        async def once() -> None:
            with source.open("rb") as file:
                path = f"/v1/archives/{run}/{archive.file_name}"
                (await self._call("PUT", path, data=file, timeout=TRANSFER)).release()

        await persist(once)

    async def download(self, run: str, archive: Archive, target: Path) -> None:
        async def once() -> str:
            path, digest = f"/v1/archives/{run}/{archive.file_name}", sha256()
            async with await self._call("GET", path, timeout=TRANSFER) as response:
                with target.open("wb") as file:
                    async for piece in response.content.iter_any():
                        digest.update(piece)
                        file.write(piece)
            return digest.hexdigest()

        if await persist(once) != archive.digest:
            raise Rejected(f"the stored artifacts of {archive.node} are damaged")

    async def _call(
        self, method: str, path: str, body: bytes = b"", **options: Any
    ) -> aiohttp.ClientResponse:
        content = signed_content(method, path, body)
        lines = self._signer.headers(secrets.token_hex(8), content, time.time()).decode()
        headers = dict(line.split(": ", 1) for line in lines.splitlines())
        response = await self._http.request(
            method, self._url + path, headers=headers, allow_redirects=False, **options
        )
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return response
        async with response:
            problem = f"the service answered {response.status}: {await _detail(response)}"
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR or response.status in PASSING:
            raise aiohttp.ClientError(problem)
        raise Rejected(problem)


async def persist(call: Callable[[], Awaitable[T]]) -> T:
    """Call until the service answers."""
    pause = FIRST_PAUSE_SECONDS
    while True:
        try:
            return await call()
        except (aiohttp.ClientError, TimeoutError) as error:
            if pause == FIRST_PAUSE_SECONDS:
                log.warning(
                    "no answer from the service; trying until there is one",
                    extra={"action": "service_away", "cause": str(error) or "timeout"},
                )
        await asyncio.sleep(pause)
        pause = min(pause * 2, LAST_PAUSE_SECONDS)


async def _detail(response: aiohttp.ClientResponse) -> str:
    try:
        return str((await response.json(content_type=None))["detail"])
    except (ValueError, LookupError, TypeError):
        return str(response.reason)
