"""Asks every worker the same question."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from yarl import URL

from hooklane.pipeline.api.access import Call
from hooklane.tables.web.forwarding import FORWARDER
from hooklane.tables.web.problems import Problem

T = TypeVar("T")

ALONE = "Hooklane-Alone"
"""Tells a worker to answer for itself, and ask no other."""
ANSWER_SECONDS = 5


async def ask_all(
    call: Call, local: bool, kind: type[T], own: Callable[[], T]
) -> dict[str, T | None]:
    """Repeats the call at each worker that owns a partition.

    The answers are by URL, and None where there was none.
    """
    app, request = call.service.app, call.request
    others = sorted({url for url in app.owners().values() if URL(url) != URL(app.config.url)})
    if local or ALONE in request.headers or not others:
        return {app.config.url: own()}

    async def ask(url: str) -> T | None:
        with suppress(Problem):
            return await request.app[FORWARDER].ask(
                request, url, kind, {ALONE: "1"}, ANSWER_SECONDS
            )
        return None

    answers = await asyncio.gather(*map(ask, others))
    return {app.config.url: own(), **dict(zip(others, answers, strict=True))}
