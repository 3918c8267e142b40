"""Many timeouts of one length on a single timer."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

T = TypeVar("T")

_GRACE_SECONDS = 0.005


class Deadlines(Generic[T]):
    """With one length for all, items fall due in the order in which they were added.

    `expire` gets the item and how many seconds late it is called.
    """

    def __init__(self, seconds: float, expire: Callable[[T, float], None]) -> None:
        self.due: OrderedDict[T, float] = OrderedDict()
        self._seconds = seconds
        self._expire = expire
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, item: T) -> None:
        self.due[item] = monotonic() + self._seconds
        if self._timer is None:
            self._timer = self._loop.call_later(self._seconds, self._wake)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _wake(self) -> None:
        # The loop reads its sockets once more first: it may have been stalled while answers came.
        self._timer = self._loop.call_later(_GRACE_SECONDS, self._sweep, monotonic())

    def _sweep(self, woken: float) -> None:
        while self.due:
            item, deadline = next(iter(self.due.items()))
            if deadline > woken:
                self._timer = self._loop.call_later(max(0, deadline - monotonic()), self._wake)
                return
            del self.due[item]
            self._expire(item, woken - deadline)
        self._timer = None
