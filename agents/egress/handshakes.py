"""Keeps a storm of TLS handshakes from starving the connections that are already open."""

import asyncio
import heapq
import itertools
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hooklane.agents.egress.urls import Origin

STARTS_PER_PASS = 4


class Handshakes:
    """Starts a few handshakes in each pass of the loop.

    The bound is on starts, not on handshakes in progress, so a host that hangs holds nothing that
    another needs. Origins with fewer unfinished handshakes go first.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unfinished: Counter[Origin] = Counter()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def turn(self, origin: Origin) -> AsyncIterator[None]:
        if not self._waiting:
            self._loop.call_soon(self._admit)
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

    def _admit(self) -> None:
        for _ in range(min(STARTS_PER_PASS, len(self._waiting))):
            *_, admitted = heapq.heappop(self._waiting)
            if not admitted.cancelled():
                admitted.set_result(None)
        if self._waiting:
            self._loop.call_soon(self._admit)
