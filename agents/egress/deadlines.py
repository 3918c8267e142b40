"""Many timeouts of one length on a single timer."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

from hooklane.tables.chores import Turn

T = TypeVar("T")

_GRACE_SECONDS = 0.005


class Deadlines(Generic[T]):
    """With one length for all, items fall due in the order in which they were added.

    `expire` gets the item and how many seconds late it was noticed. Many can fall due together,
    so each call waits for its `turn`.
    """

    def __init__(self, seconds: float, expire: Callable[[T, float], None], turn: Turn) -> None:
        self.due: OrderedDict[T, float] = OrderedDict()
        self._seconds = seconds
        self._expire = expire
        self._turn = turn
        self._watching: asyncio.Task[None] | None = None

    def add(self, item: T) -> None:
        self.due[item] = monotonic() + self._seconds
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()

    async def _watch(self) -> None:
        while True:
            first = next(iter(self.due.values()), monotonic() + self._seconds)
            await asyncio.sleep(first - monotonic())
            woken = monotonic()
            # The loop reads its sockets once more first: it may have stalled while answers came.
            await asyncio.sleep(_GRACE_SECONDS)
            while self._has_passed(woken):
                await self._turn()
                if self._has_passed(woken):
                    item, deadline = self.due.popitem(last=False)
                    self._expire(item, woken - deadline)
            if not self.due:
                return

    def _has_passed(self, moment: float) -> bool:
        return bool(self.due) and next(iter(self.due.values())) <= moment
