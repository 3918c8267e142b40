"""Reading events, with writers' schemas fetched from a Confluent-style registry."""

import asyncio
import logging
import ssl
import time
from pathlib import Path
from urllib.parse import quote

import aiohttp
import msgspec
from prometheus_client import Gauge
from yarl import URL

from hooklane.schemas.event import Event, UnknownWriter, Unusable, Writer, decode

log = logging.getLogger(__name__)

WAITING = Gauge("hooklane_registry_waiting", "1 while events wait for the schema registry")

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5.0
TIMEOUT_SECONDS = 10.0
REFUSAL_SECONDS = 2.0
"""How long a refused id is remembered: briefly, because it may be registered at any moment."""
MAX_REFUSALS = 10_000


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None


class _Unavailable(Exception):
    """The registry's fault or ours, never the event's, so the event waits."""


class EventReader:
    """Decodes record values in any framing, and keeps the writers that it has learned."""

    def __init__(self, registry_url: str | None, ca_file: Path | None) -> None:
        self._url = URL(registry_url) if registry_url else None
        self._ca_file = ca_file
        self._session: aiohttp.ClientSession | None = None
        self._learning = asyncio.Lock()
        self._writers: dict[int, Writer] = {}
        self._refusals: dict[int, tuple[float, str]] = {}

    def decode(self, value: bytes | None) -> Event:
        """The checked event. Raises `Unusable`, or `UnknownWriter` to ask for `learn`."""
        try:
            return decode(value, self._writers)
        except UnknownWriter as unknown:
            if reason := self._refusal(unknown.schema_id):
                raise Unusable(reason) from None
            raise

    async def read(self, value: bytes | None) -> Event:
        """The checked event, after waiting for its schema if need be. Raises `Unusable`."""
        while True:
            try:
                return self.decode(value)
            except UnknownWriter as unknown:
                schema_id = unknown.schema_id
            await self.learn(schema_id)

    async def learn(self, schema_id: int) -> None:
        """Return once `decode` has a verdict on this id, however long the registry takes."""
        async with self._learning:
            if schema_id in self._writers or self._refusal(schema_id):
                return
            try:
                self._writers[schema_id] = await self._wait_for_writer(schema_id)
            except Unusable as error:
                reason = f"{error} (schema id {schema_id})"
                self._refusals.pop(schema_id, None)
                self._refusals[schema_id] = time.monotonic() + REFUSAL_SECONDS, reason
                if len(self._refusals) > MAX_REFUSALS:
                    del self._refusals[next(iter(self._refusals))]
            finally:
                WAITING.set(0)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _refusal(self, schema_id: int) -> str | None:
        until, reason = self._refusals.get(schema_id, (0.0, None))
        return reason if time.monotonic() < until else None

    async def _wait_for_writer(self, schema_id: int) -> Writer:
        pause_seconds = FIRST_PAUSE_SECONDS
        while True:
            try:
                *references, text = await self._fetch_texts(f"schemas/ids/{schema_id}", set())
                return Writer(text, references)
            except _Unavailable as error:
                WAITING.set(1)
                log.warning(
                    "Events wait for the schema registry, which %s",
                    error,
                    extra={"action": "registry_waiting", "schema_id": schema_id},
                )
            await asyncio.sleep(pause_seconds)
            pause_seconds = min(2 * pause_seconds, LONGEST_PAUSE_SECONDS)

    async def _fetch_texts(self, path: str, seen: set[_Reference]) -> list[str]:
        """The schema at `path`, after all that it refers to."""
        registered = await self._fetch(path)
        if registered.schema_type not in (None, "AVRO"):
            raise Unusable(f"schema: is {registered.schema_type}, not Avro")
        texts = []
        for reference in registered.references or ():
            if reference not in seen:
                seen.add(reference)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                texts += await self._fetch_texts(path, seen)
        return [*texts, registered.schema]

    async def _fetch(self, path: str) -> _Registered:
        if self._url is None:
            raise Unusable("schema: is in a registry, but HOOKLANE_SCHEMA_REGISTRY_URL is not set")
        # A soft-deleted version is still valid as a reference.
        query = {"deleted": "true"} if path.startswith("subjects/") else None
        url = self._url.with_user(None).joinpath(path, encoded=True).with_query(query)
        self._session = self._session or self._open_session(self._url)
        try:
            async with self._session.get(url, allow_redirects=False) as response:
                if response.status == 404:
                    raise Unusable("schema: is unknown to the registry")
                if response.status in (401, 403):
                    raise _Unavailable(f"refuses our credentials ({response.status})")
                if response.status != 200:
                    raise _Unavailable(f"answers {response.status}")
                return msgspec.json.decode(await response.read(), type=_Registered)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _Unavailable(f"answers with something other than a schema: {error}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise _Unavailable(f"cannot be reached: {str(error) or 'timeout'}") from None

    def _open_session(self, url: URL) -> aiohttp.ClientSession:
        headers = {}
        if url.user or url.password:
            headers["Authorization"] = aiohttp.encode_basic_auth(url.user or "", url.password or "")
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._ca_file)),
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        )
