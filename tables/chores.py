"""Work that no healthy delivery waits for, done while the event loop has nothing better to do."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from time import perf_counter

from hooklane.tables.tasks import Tasks

Turn = Callable[[], Awaitable[None]]

IDLE_PASS_SECONDS = 0.000_05
"""A pass of the loop that is this short had nothing to do."""
SLICE_SECONDS = 0.000_3
"""What chores take of an idle loop before they look whether it still is."""
PATIENCE_SECONDS = 0.01
SHARE = 0.5
"""Chores that have waited past their patience may work for this much of their wait."""
LONGEST_SLICE_SECONDS = 0.1


class Chores:
    """Chores take all of an idle loop and a third of a busy one, in turns."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._slice_ends_at = 0.0

    async def turn(self) -> None:
        """Await this before each step, which should take well under a millisecond."""
        if (came_at := perf_counter()) < self._slice_ends_at:
            return
        async with self._line:
            now, since = perf_counter(), max(came_at, self._slice_ends_at)
            while now - since < PATIENCE_SECONDS:
                await asyncio.sleep(0)
                before, now = now, perf_counter()
                if now - before < IDLE_PASS_SECONDS:
                    self._slice_ends_at = now + SLICE_SECONDS
                    return
            self._slice_ends_at = now + min(SHARE * (now - since), LONGEST_SLICE_SECONDS)

    def spend(self, seconds: float) -> None:
        """Count work that a step has set off, and that is done after it."""
        self._slice_ends_at -= seconds


class Steps:
    """Calls that wait in line for their turns. An error in one ends the process."""

    def __init__(self, tasks: Tasks, turn: Turn) -> None:
        self._tasks = tasks
        self._turn = turn
        self._waiting: deque[Callable[[], None]] = deque()

    def add(self, step: Callable[[], None]) -> None:
        if not self._waiting:
            self._tasks.spawn(self._work())
        self._waiting.append(step)

    async def _work(self) -> None:
        while self._waiting:
            await self._turn()
            self._waiting[0]()
            self._waiting.popleft()
