"""Follows a changing set of partitions, and fetches only as fast as its handler works."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from hooklane.tables.cluster import EARLIEST, Cluster
from hooklane.tables.log import Batch, OutOfRange, Partition
from hooklane.tables.tasks import Tasks

WAIT_MS = 3000
"""How long a fetch waits for records."""
BRIDGE_WAIT_MS = 50
"""The same for partitions followed meanwhile, and so the longest that a new one waits."""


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
        self._polled: dict[int, dict[Partition, int]] = {}
        """What the running poll of each broker asks for."""
        self._bridged: set[int] = set()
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
            self._tasks.spawn(self._poll(node))
        elif node in self._polled and node not in self._bridged:
            self._bridged.add(node)
            self._tasks.spawn(self._bridge(node))

    def _led_by(self, node: int) -> dict[Partition, int]:
        led = {}
        for partition, offset in self._positions.items():
            if (leader := self._cluster.leader(partition)) == node:
                led[partition] = offset
            elif partition not in self._polled.get(leader, ()):
                self._cover(leader)
        return led

    async def _poll(self, node: int) -> None:
        while positions := self._led_by(node):
            self._polled[node] = positions
            batches = await self._fetch(node, positions, self._name, WAIT_MS)
            del self._polled[node]
            await self._work_through(batches)
        self._nodes.remove(node)

    async def _bridge(self, node: int) -> None:
        """A poll cannot be called back, so until it ends a second link reads what it lacks."""
        while node in self._polled and (
            late := dict(self._led_by(node).items() - self._polled[node].items())
        ):
            link = f"{self._name} bridge"
            await self._work_through(await self._fetch(node, late, link, BRIDGE_WAIT_MS))
        self._bridged.remove(node)

    async def _fetch(
        self, node: int, positions: dict[Partition, int], link: str, wait_ms: int
    ) -> list[Batch]:
        try:
            return await self._cluster.fetch(node, positions, link, wait_ms=wait_ms)
        except OutOfRange as gap:
            offset = positions[gap.partition]
            if not self._skips_gaps and self._positions.get(gap.partition) == offset:
                raise
            oldest = await self._cluster.offset(gap.partition, EARLIEST)
            return [Batch(gap.partition, [], offset, oldest, oldest)] if self._skips_gaps else []

    async def _work_through(self, batches: list[Batch]) -> None:
        if not batches:
            return
        next_fetch_at = time.monotonic() + self._gather_seconds
        async with self._turn:
            positions = self._positions
            if wanted := [b for b in batches if positions.get(b.partition) == b.start]:
                positions.update((batch.partition, batch.next) for batch in wanted)
                await self._handle(wanted)
        if wanted and all(batch.next >= batch.end for batch in wanted):
            await asyncio.sleep(next_fetch_at - time.monotonic())
