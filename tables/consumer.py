"""Owns source partitions: opens them, feeds their agents, takes checkpoints and hands over."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from aiokafka import ConsumerRebalanceListener
from prometheus_client import Histogram

from hooklane.tables.checkpoint import Cut, checkpoint
from hooklane.tables.cluster import EARLIEST, LATEST
from hooklane.tables.group import Group
from hooklane.tables.log import Batch, OffsetError, Partition
from hooklane.tables.processor import Claim, Fetched, Processor
from hooklane.tables.reader import Reader

if TYPE_CHECKING:
    from hooklane.tables.app import App

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 0.25
PURGE_SECONDS = 600

CHECKPOINT_TIME = Histogram(
    "hooklane_checkpoint_seconds",
    "Time from a cut to the commit of its offsets",
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30),
)


class Consumer(ConsumerRebalanceListener):
    """Kafka takes every partition away at each rebalance. Those that come straight back keep
    their memory and position, and only pause."""

    group: Group

    def __init__(self, app: "App") -> None:
        self._app = app
        self.claims: dict[Partition, Claim] = {}
        self.ends: dict[Partition, int] = {}
        """Where each source ended at its last fetch."""
        self.turn = asyncio.Lock()
        """Held by a checkpoint, so that no partition changes hands during one."""
        self.processors: dict[str, Processor] = {}
        self._readers: dict[str, Reader] = {}
        self._opening: dict[Claim, asyncio.Task[None]] = {}
        self._flowing = asyncio.Event()
        self._holding = asyncio.Lock()
        self._term = ("", 0)
        self._leaving = False

    def add(self, processor: Processor, feed: Callable[[Fetched], Awaitable[None]]) -> None:
        name = processor.topic.name
        self.processors[name] = processor
        self._readers[name] = Reader(
            self._app.cluster,
            self._app.tasks,
            name,
            partial(self._deliver, feed),
            gather_seconds=processor.gather_seconds,
            skips_gaps=processor.skips_gaps,
        )

    def start(self) -> None:
        app, config = self._app, self._app.config
        topics = self.processors.keys() | app.tables.changelog_topics
        self.group = Group(
            app.cluster,
            config.group,
            config.member,
            config.session_timeout_seconds,
            app.assignor,
            topics,
            self,
        )
        app.tasks.spawn(self._keep_checkpointing())
        app.tasks.spawn(self._keep_purging())

    @property
    def ready(self) -> bool:
        """Whether this worker has joined, and every partition that it was given is at work."""
        return bool(self._term[0]) and not self._leaving and not self._opening

    async def checkpoint(self) -> None:
        """Make all that is done so far durable now, unless a rebalance is about to."""
        async with self.turn:
            if self._flowing.is_set():
                await self._checkpoint(Cut())

    async def hand_over(self) -> None:
        self._leaving = True
        await self._hold()

    async def leave(self) -> None:
        """Give up every partition, with no further checkpoint."""
        self._leaving = True
        self._flowing.clear()
        for claim in list(self.claims.values()):
            self._release(claim)
        await self.group.leave()

    async def on_partitions_revoked(self, revoked: object) -> None:
        await self._or_fail(self._hold())

    async def on_partitions_assigned(self, assigned: object) -> None:
        if not self._leaving:
            await self._or_fail(self._take_assignment())

    async def _or_fail(self, step: Awaitable[None]) -> None:
        try:
            await step
        except Exception as error:  # aiokafka would only log it.
            self._app.tasks.fail(error)

    async def _hold(self) -> None:
        async with self._holding:
            if not self._flowing.is_set():
                return
            self._flowing.clear()
            with self._app.watchdog.step("hand-over"):
                await asyncio.gather(*(processor.hold() for processor in self.processors.values()))
                async with self.turn:
                    await self._checkpoint(Cut(final=True))

    async def _take_assignment(self) -> None:
        assignor = self._app.assignor
        actives = {Partition(*active) for active in assignor.assigned_actives()}
        standbys = {Partition(*standby) for standby in assignor.assigned_standbys()}
        sources = {partition for partition in actives if partition.topic in self.processors}
        term = member, generation = self.group.term
        unbroken = member == self._term[0] and generation - self._term[1] <= 1
        if not self._term[0]:
            assigned = Counter(partition.topic for partition in self._app.owners())
            self.group.expect({topic: assigned[topic] for topic in self.processors})
        async with self.turn:
            for claim in list(self.claims.values()):
                if not unbroken or claim.partition not in sources:
                    self._release(claim)
            for table in self._app.all_tables:
                table.place(
                    _numbers(actives, table.topic.name), _numbers(standbys, table.topic.name)
                )
            await self._claim(sources - self.claims.keys())
            self._term = term
        log.info(
            "partitions assigned",
            extra={"action": "assigned", "generation": generation, "partitions": len(sources)},
        )
        if not self._leaving:
            self._flowing.set()
            for processor in self.processors.values():
                processor.resume()

    def _release(self, claim: Claim) -> None:
        del self.claims[claim.partition]
        self.ends.pop(claim.partition, None)
        claim.live = False
        claim.pause()
        if opening := self._opening.pop(claim, None):
            opening.cancel()
        self.processors[claim.partition.topic].close(claim)

    async def _claim(self, partitions: set[Partition]) -> None:
        committed = await self.group.committed(partitions)
        unread = partitions - committed.keys()
        for topic in {partition.topic for partition in unread}:
            await self._refuse_to_restart(self.processors[topic])
        starts = await self._app.cluster.offsets(unread, EARLIEST)
        if starts and not await self.group.commit(starts):
            starts = {}  # The next assignment is on its way.
        for partition, offset in (committed | starts).items():
            claim = Claim(partition, offset, self._readers[partition.topic], committed=offset)
            self.claims[partition] = claim
            self._opening[claim] = self._app.tasks.spawn(self._open(claim))

    async def _refuse_to_restart(self, processor: Processor) -> None:
        """Kafka forgets the offsets of a group that stays empty for a week."""
        cluster, topic = self._app.cluster, processor.topic.name
        if not processor.witness:
            return
        ends = await cluster.offsets(cluster.partitions(processor.witness.name), LATEST)
        if any(ends.values()) and not await self.group.committed(cluster.partitions(topic)):
            raise OffsetError(
                f"{topic} has been read before, but its offsets have expired or were deleted. "
                "Choose where to go on with `hooklane offsets reset`."
            )

    async def _open(self, claim: Claim) -> None:
        await self.processors[claim.partition.topic].open(claim)
        del self._opening[claim]
        claim.ready = True
        claim.resume(claim.done)

    async def _deliver(
        self, feed: Callable[[Fetched], Awaitable[None]], batches: list[Batch]
    ) -> None:
        fetched = [(self.claims[batch.partition], batch) for batch in batches]
        self.ends.update((batch.partition, batch.end) for batch in batches)
        await self._flowing.wait()
        await feed([(claim, batch) for claim, batch in fetched if claim.live])

    async def _keep_checkpointing(self) -> None:
        while True:
            await asyncio.sleep(CHECKPOINT_SECONDS)
            self.group.check()
            with self._app.watchdog.step("checkpoint"):
                await self.checkpoint()

    @property
    def _entitled(self) -> bool:
        """Nothing has failed, and as far as this worker knows its claims still hold."""
        return not self._app.tasks.failure.done() and self.group.term == self._term

    async def _checkpoint(self, cut: Cut) -> None:
        if not self._entitled:
            return
        app = self._app
        for processor in self.processors.values():
            await processor.cut_ahead(cut)
        if app.tasks.failure.done():
            return
        for processor in self.processors.values():
            processor.cut(cut)
        cut.offsets = {p: c.done for p, c in self.claims.items() if c.done != c.committed}
        stores = [store for table in app.all_tables for store in table.owned.values()]
        dirty = any(cut.changes.values()) or any(store.dirty for store in stores)
        if cut.offsets or cut.outputs or dirty:
            with CHECKPOINT_TIME.time():
                write, turn = app.writer.write, app.chores.turn
                await checkpoint(cut, stores, write, self._commit, turn, time.time())

    async def _commit(self, offsets: dict[Partition, int]) -> None:
        if offsets and self._entitled and await self.group.commit(offsets):
            for partition, offset in offsets.items():
                self.claims[partition].committed = offset

    async def _keep_purging(self) -> None:
        while True:
            finished = {
                partition: claim.committed
                for partition, claim in self.claims.items()
                if claim.committed and self.processors[partition.topic].topic.purged
            }
            await asyncio.sleep(PURGE_SECONDS)
            await self._app.cluster.purge(finished)


def _numbers(partitions: set[Partition], topic: str) -> set[int]:
    return {partition.partition for partition in partitions if partition.topic == topic}
