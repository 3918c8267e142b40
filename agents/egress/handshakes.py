"""Keeps a storm of TLS handshakes from starving the connections that are already open."""

import asyncio
import heapq
import itertools
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hooklane.agents.egress.urls import Origin
from hooklane.tables.chores import Chores

HANDSHAKE_SECONDS = 0.002
"""About what one takes of the loop."""


class Handshakes:
    """Starts handshakes as chores.

    The bound is on starts, not on handshakes in progress, so a host that hangs holds nothing that
    another needs. Origins with fewer unfinished handshakes go first.
    """

    def __init__(self, chores: Chores) -> None:
        self._loop = asyncio.get_running_loop()
        self._chores = chores
        self._unfinished: Counter[Origin] = Counter()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._admitting: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def turn(self, origin: Origin) -> AsyncIterator[None]:
        if not self._waiting:
            self._admitting = self._loop.create_task(self._admit())
        admitted = self._loop.create_future()
        self._unfinished[origin] += 1
        heapq.heappush(self._waiting, (self._unfinished[origin], next(self._arrivals), admitted))
        try:
            await admitted
            yield
        finally:
            self._unfinished[origin] -= 1
            if not self._unfinished[origin]:
                del self._unfinished[origin]

    async def _admit(self) -> None:
        while self._waiting:
            await self._chores.turn()
            *_, admitted = heapq.heappop(self._waiting)
            if not admitted.cancelled():
                admitted.set_result(None)
                self._chores.spend(HANDSHAKE_SECONDS)
