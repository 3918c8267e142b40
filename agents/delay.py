"""Timers that wake a key on its partition's owner, by way of the delay tiers."""

import asyncio
import time
from collections.abc import Callable, Mapping

from hooklane.agents.timers import RESCUE_SECONDS, TIMERS, Timetable
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.checkpoint import Cut
from hooklane.tables.log import Batch, Partition
from hooklane.tables.processor import Claim, Fetched, Processor


class Delays:
    """The tiers must have as many partitions as the topic whose keys they wake."""

    def __init__(
        self, app: App, tiers: Mapping[int, Topic], wake: Callable[[int, str], None]
    ) -> None:
        self._app = app
        self._wake = wake
        self._timetable = timetable = Timetable(tiers, app.loop.call_later, self._fire)
        self.tiers = {
            seconds: Tier(app, topic, seconds, timetable) for seconds, topic in tiers.items()
        }
        for tier in self.tiers.values():
            app.add_processor(tier)
        app.tasks.spawn(self._keep_rescuing())

    def set(self, partition: int, key: str, at: float) -> None:
        """Wake the key at this time or sooner. Whoever is woken sets the next timer."""
        self._timetable.set(partition, key, at, time.time())

    def forget(self, partition: int) -> None:
        self._timetable.forget(partition)

    def counts(self) -> dict[int, int]:
        return self._timetable.counts()

    def _fire(self, partition: int, key: str) -> None:
        try:
            self._wake(partition, key)
        except Exception as error:
            self._app.tasks.fail(error)

    async def _keep_rescuing(self) -> None:
        while True:
            await asyncio.sleep(RESCUE_SECONDS)
            self._timetable.rescue(time.time())


class Tier(Processor):
    """All its records wait equally long, so a partition is held until its head is due."""

    skips_gaps = True

    def __init__(self, app: App, topic: Topic, seconds: int, timetable: Timetable) -> None:
        self.topic = topic
        self._app = app
        self._seconds = seconds
        self._timetable = timetable
        self._held: dict[Claim, asyncio.Task[None]] = {}

    async def process(self, fetched: Fetched) -> None:
        for claim, batch in fetched:
            if claim.live:
                claim.pause()
                self._held[claim] = self._app.tasks.spawn(self._release(claim, batch))

    def cut(self, cut: Cut) -> None:
        for number, record in self._timetable.cut(self._seconds, time.time()):
            cut.outputs[Partition(self.topic.name, number)].append((None, record))

    def close(self, claim: Claim) -> None:
        if task := self._held.pop(claim, None):
            task.cancel()

    async def _release(self, claim: Claim, batch: Batch) -> None:
        read_at = time.time()
        for record in batch.records:
            packed = TIMERS.decode(record.value or b"")
            await asyncio.sleep(packed.leaves_at(self._seconds, read_at) - time.time())
            self._timetable.arrive(claim.partition.partition, packed.timers, time.time())
            claim.done = record.offset + 1
        claim.done = batch.next
        del self._held[claim]
        claim.resume(batch.next)
