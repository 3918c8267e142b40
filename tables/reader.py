"""Follows a changing set of partitions, and fetches only as fast as its handler works."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from hooklane.tables.cluster import EARLIEST, Cluster
from hooklane.tables.log import Batch, OutOfRange, Partition
from hooklane.tables.tasks import Tasks

WAIT_MS = 500
"""How long a fetch waits for records, and so how long a partition may wait to be followed."""


class Reader:
    """One fetch loop for each broker. The handler takes one fetch at a time.

    `gather_seconds` is the least time between two fetches from a broker that is not behind: a
    fetch costs as much as dozens of records. With `skips_gaps`, a position that has passed
    retention moves to the oldest record; without, it is an error.
    """

    def __init__(
        self,
        cluster: Cluster,
        tasks: Tasks,
        name: str,
        handle: Callable[[list[Batch]], Awaitable[None]],
        *,
        gather_seconds: float = 0,
        skips_gaps: bool = False,
    ) -> None:
        self._cluster = cluster
        self._tasks = tasks
        self._name = name
        self._handle = handle
        self._gather_seconds = gather_seconds
        self._skips_gaps = skips_gaps
        self._positions: dict[Partition, int] = {}
        self._nodes: set[int] = set()
        self._turn = asyncio.Lock()

    def follow(self, partition: Partition, offset: int) -> None:
        self._positions[partition] = offset
        self._cover(self._cluster.leader(partition))

    def leave(self, partition: Partition) -> None:
        """No batch of the partition reaches the handler after this, but for one that is in it."""
        self._positions.pop(partition, None)

    def _cover(self, node: int) -> None:
        if node not in self._nodes:
            self._nodes.add(node)
            self._tasks.spawn(self._fetch_from(node))

    def _led_by(self, node: int) -> dict[Partition, int]:
        led = {}
        for partition, offset in self._positions.items():
            if (leader := self._cluster.leader(partition)) == node:
                led[partition] = offset
            else:
                self._cover(leader)
        return led

    async def _fetch_from(self, node: int) -> None:
        while positions := self._led_by(node):
            try:
                batches = await self._cluster.fetch(node, positions, self._name, wait_ms=WAIT_MS)
            except OutOfRange as gap:
                await self._skip(gap, positions[gap.partition])
                continue
            next_fetch_at = time.monotonic() + self._gather_seconds
            await self._deliver(batches)
            if batches and all(batch.next >= batch.end for batch in batches):
                await asyncio.sleep(next_fetch_at - time.monotonic())
        self._nodes.remove(node)

    async def _deliver(self, batches: list[Batch]) -> None:
        async with self._turn:
            positions = self._positions
            if wanted := [b for b in batches if positions.get(b.partition) == b.start]:
                positions.update((batch.partition, batch.next) for batch in wanted)
                await self._handle(wanted)

    async def _skip(self, gap: OutOfRange, offset: int) -> None:
        oldest = await self._cluster.offset(gap.partition, EARLIEST)
        if self._positions.get(gap.partition) != offset:
            return
        if not self._skips_gaps:
            raise gap
        await self._deliver([Batch(gap.partition, [], offset, oldest, oldest)])
