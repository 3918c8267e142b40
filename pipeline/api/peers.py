"""Asks every worker the same question."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from hooklane.pipeline.api.access import Call
from hooklane.tables.web.forwarding import CONNECT_SECONDS

T = TypeVar("T")

ANSWER_SECONDS = 5


async def ask_all(
    call: Call, local: bool, kind: type[T], own: Callable[[], T]
) -> dict[str, T | None]:
    """Repeats the call, with `local=true`, at each worker that owns a partition.

    The answers are by URL, and None where there was none.
    """
    app, request = call.service.app, call.request
    others = sorted({url for url in app.owners().values() if URL(url) != URL(app.config.url)})
    if local or not others:
        return {app.config.url: own()}
    path = request.rel_url.update_query(local="true").raw_path_qs

    async def ask(url: str) -> T | None:
        try:
            async with session.get(URL(url.rstrip("/") + path, encoded=True)) as answer:
                return msgspec.json.decode(await answer.read(), type=kind)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            return None

    async with aiohttp.ClientSession(
        headers={"Authorization": request.headers["Authorization"]},
        timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS, sock_connect=CONNECT_SECONDS),
        raise_for_status=True,
    ) as session:
        answers = await asyncio.gather(*map(ask, others))
    return {app.config.url: own(), **dict(zip(others, answers, strict=True))}
