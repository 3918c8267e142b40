"""Director's API, for commands."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import quote

import aiohttp
from yarl import URL

from hooklane.pipeline.cli.client import Api, ApiError, explain, open_api
from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.director.settings import DirectorSettings, client_settings


def path(*parts: str) -> str:
    return "/".join(["/v1", *(quote(part, safe="", errors="replace") for part in parts)])


@asynccontextmanager
async def open_director(settings: DirectorSettings | None = None) -> AsyncIterator[Api]:
    settings = settings or client_settings("ADMIN_KEY")
    async with open_api(settings=replace(settings, url=str(settings.director_url))) as api:
        yield replace(api, url_setting="HOOKLANE_DIRECTOR_URL")


async def lines(api: Api, place: str, **query: str | int) -> AsyncIterator[str]:
    """A log, made safe for a terminal."""
    url, rest = URL(api.url + place, encoded=True).with_query(query), b""
    try:
        async with api.session.get(url, timeout=aiohttp.ClientTimeout(sock_connect=5)) as response:
            if not response.ok:
                raise ApiError(
                    explain(url, response.status, await response.read(), api.url_setting)
                )
            async for piece in response.content.iter_any():
                *whole, rest = (rest + piece).split(b"\n")
                for line in whole:
                    yield inert(line.decode(errors="replace").rstrip("\r").expandtabs())
    except aiohttp.ClientError as error:
        raise ApiError(f"the log from {url.origin()} broke off or never began: {error}") from None
