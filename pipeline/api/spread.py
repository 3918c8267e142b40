"""Answers that are put together from several lane partitions, none of which may be missing."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

import msgspec

from hooklane.agents.history.book import Book
from hooklane.pipeline.api.access import Call
from hooklane.tables.log import Partition
from hooklane.tables.web.forwarding import (
    ANSWER_SECONDS,
    FORWARDER,
    MOVING,
    Elsewhere,
    catching_up,
    require_owner,
)
from hooklane.tables.web.problems import unavailable

T = TypeVar("T")

SHARE = "Hooklane-Partitions"
"""Tells a worker which partitions it is to answer for."""
BEHIND_SECONDS = 1


async def own_book(call: Call, number: int) -> Book:
    async with catching_up("the history of this partition", BEHIND_SECONDS):
        return await call.service.history.book(number)


async def spread(
    call: Call,
    numbers: Iterable[int],
    kind: type[T],
    answer: Callable[[int], Coroutine[Any, Any, T]],
    merge: Callable[[list[T]], T],
    body: object = None,
    seconds: float = ANSWER_SECONDS,
) -> T:
    """`answer` for the partitions at work here, and repeat the call at the owners of the rest."""
    service, share = call.service, call.request.headers.get(SHARE)
    own, others = [], dict[str, list[int]]()
    for number in numbers:
        if share is None or str(number) in share.split(","):
            try:
                require_owner(service.app, Partition(service.sender.topic.name, number))
                own.append(number)
            except Elsewhere as elsewhere:
                if share is not None:
                    raise unavailable(MOVING) from None
                others.setdefault(elsewhere.url, []).append(number)
    try:
        async with asyncio.TaskGroup() as group:
            asked = [_ask(call, url, some, kind, body, seconds) for url, some in others.items()]
            tasks = [group.create_task(work) for work in (*asked, *map(answer, own))]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return merge([task.result() for task in tasks])


async def _ask(
    call: Call, url: str, numbers: list[int], kind: type[T], body: object, seconds: float
) -> T:
    request, share = call.request, {SHARE: ",".join(map(str, numbers))}
    text = msgspec.json.encode(body, enc_hook=float) if body else b""
    return await request.app[FORWARDER].ask(request, url, kind, share, seconds, text)
