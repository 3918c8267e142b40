"""The HTTP API, as commands call it."""

import asyncio
import io
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import click
import msgspec
from yarl import URL

from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.settings import Settings, load_settings

ENDPOINTS = "/v1/webhook_endpoints"
ALL_ENDPOINTS = "/v1/admin/endpoints"
PAGE_ITEMS = 250
PATIENCE_SECONDS = 30
TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=5)


class ApiError(click.ClickException):
    """The API refused, or cannot be reached."""

    def __init__(self, message: str) -> None:
        super().__init__(inert(message))


def path_of(collection: str, item_id: str, action: str = "") -> str:
    return f"{collection}/{quote(item_id, safe='')}/{action}".removesuffix("/")


@dataclass(frozen=True)
class Api:
    """Calls with the admin key. Keywords become the query, but for those that are None."""

    session: aiohttp.ClientSession
    url: str
    customer_id: str | None = None
    url_setting: str = "HOOKLANE_URL"

    def acting_for(self, customer_id: str | None) -> Self:
        return replace(self, customer_id=customer_id)

    async def owner_of(self, endpoint_id: str) -> Self:
        """Acting for the endpoint's customer, unless one was named."""
        if self.customer_id:
            return self
        endpoint = await self.call("GET", path_of(ALL_ENDPOINTS, endpoint_id))
        return self.acting_for(endpoint["customer_id"])

    async def endpoints(self, limit: int | None) -> list[Any]:
        """The customer's, or else everyone's."""
        return await self.items(ENDPOINTS if self.customer_id else ALL_ENDPOINTS, limit)

    async def call(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        return json.loads(await self.text(method, path, body, **options) or b"null")

    async def items(self, path: str, limit: int | None = None, **query: Any) -> list[Any]:
        """From as many pages as it takes."""
        items: list[Any] = []
        cursor = None
        while wanted := PAGE_ITEMS if limit is None else min(PAGE_ITEMS, limit - len(items)):
            page = await self.call("GET", path, limit=wanted, cursor=cursor, **query)
            items += page["data"]
            if not (cursor := page["next_cursor"]):
                break
        return items

    async def text(
        self, method: str, path: str, body: object = None, repeatable: bool = False, **query: Any
    ) -> bytes:
        """A change is not asked for again after a 503, since it may yet take effect."""
        url = URL(self.url + path, encoded=True)
        url = url.with_query({name: value for name, value in query.items() if value is not None})
        headers = {"Hooklane-Customer": self.customer_id} if self.customer_id else {}
        try:
            data = None if body is None else msgspec.json.encode(body)
        except UnicodeEncodeError:
            raise click.UsageError("An argument is not UTF-8.") from None
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                async with self.session.request(
                    method,
                    url,
                    data=data and io.BytesIO(data),
                    headers=headers,
                    allow_redirects=False,
                ) as response:
                    answer = await response.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                raise ApiError(
                    f"no answer from {url.origin()} ({str(error) or 'timeout'}). "
                    f"Check {self.url_setting}, and that a worker runs."
                ) from None
            if response.status < 300 and (not answer or response.content_type.endswith("json")):
                return answer
            again = response.status == 503 and (repeatable or method == "GET")
            if not again or time.monotonic() > give_up_at:
                raise ApiError(explain(url, response.status, answer, self.url_setting))
            await asyncio.sleep(0.5)


def explain(url: URL, status: int, answer: bytes, url_setting: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        detail = json.loads(answer)["detail"]
        return f"{detail} (check HOOKLANE_ADMIN_KEY)" if status in (401, 403) else str(detail)
    return f"{url.origin()} answered {status}, and not as Hooklane does. Check {url_setting}."


@asynccontextmanager
async def open_api(
    customer_id: str | None = None, settings: Settings | None = None
) -> AsyncIterator[Api]:
    settings = settings or load_settings("ADMIN_KEY")
    key = next(iter(settings.admin_key), "")
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(headers=headers, timeout=TIMEOUT) as session:
        yield Api(session, settings.url.rstrip("/"), customer_id)
