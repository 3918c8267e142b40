"""Timers that wake a key on its partition's owner, by way of the delay tiers.

A timer only wakes: what is due is for the rows to say. So each key has one timer, a new owner
sets them all anew, and any other timer that comes out of a tier is dropped.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import msgspec

from hooklane.schemas.codec import Codec
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.checkpoint import Cut
from hooklane.tables.log import Batch, Partition
from hooklane.tables.processor import Claim, Fetched, Processor

LEAD_SECONDS = 2
"""A timer leaves the tiers this long before it is due, and waits out the rest in memory."""
RESCUE_SECONDS = 5
"""How often overdue timers are looked for, in case a tier has lost or delayed them."""
TIMERS_A_RECORD = 1000

Timer = tuple[str, float]


class Timers(msgspec.Struct, array_like=True):
    sent_at: float
    timers: list[Timer]


TIMERS = Codec(Timers)


def tier_for(seconds_left: float, tiers: Iterable[int]) -> int | None:
    """The longest tier that a timer can pass through and still be early."""
    return max((tier for tier in tiers if tier <= seconds_left - LEAD_SECONDS), default=None)


class Delays:
    """The tiers must have as many partitions as the topic whose keys they wake."""

    def __init__(
        self, app: App, tiers: Mapping[int, Topic], wake: Callable[[int, str], None]
    ) -> None:
        self._app = app
        self._wake = wake
        self._near: defaultdict[int, dict[str, asyncio.TimerHandle]] = defaultdict(dict)
        self._far: defaultdict[int, dict[str, float]] = defaultdict(dict)
        self.tiers = {seconds: Tier(app, topic, seconds, self) for seconds, topic in tiers.items()}
        for tier in self.tiers.values():
            app.add_processor(tier)
        app.tasks.spawn(self._keep_rescuing())

    def set(self, partition: int, key: str, at: float) -> None:
        """Wake the key at this time or sooner. Whoever is woken sets the next timer."""
        seconds_left = at - time.time()
        if (tier := tier_for(seconds_left, self.tiers)) is None:
            if earlier := self._near[partition].get(key):
                earlier.cancel()
            handle = self._app.loop.call_later(seconds_left + 0.001, self._fire, partition, key)
            self._near[partition][key] = handle
        elif at < self._far[partition].get(key, math.inf):
            self._far[partition][key] = at
            self.tiers[tier].unsent[partition].append((key, at))

    def forget(self, partition: int) -> None:
        self._far.pop(partition, None)
        for handle in self._near.pop(partition, {}).values():
            handle.cancel()

    def count(self) -> int:
        return sum(map(len, self._near.values())) + sum(map(len, self._far.values()))

    def arrive(self, partition: int, key: str, at: float) -> None:
        if self._far[partition].get(key) == at:
            del self._far[partition][key]
            if key not in self._near[partition]:
                self.set(partition, key, at)

    def _fire(self, partition: int, key: str) -> None:
        del self._near[partition][key]
        try:
            self._wake(partition, key)
        except Exception as error:
            self._app.tasks.fail(error)

    async def _keep_rescuing(self) -> None:
        while True:
            await asyncio.sleep(RESCUE_SECONDS)
            now = time.time()
            for partition, far in list(self._far.items()):
                for key, at in [timer for timer in far.items() if timer[1] < now]:
                    self.arrive(partition, key, at)


class Tier(Processor):
    """All its records wait equally long, so a partition is held until its head is due."""

    skips_gaps = True

    def __init__(self, app: App, topic: Topic, seconds: int, delays: Delays) -> None:
        self.topic = topic
        self.unsent: defaultdict[int, list[Timer]] = defaultdict(list)
        self._app = app
        self._seconds = seconds
        self._delays = delays
        self._held: dict[Claim, asyncio.Task[None]] = {}

    async def process(self, fetched: Fetched) -> None:
        for claim, batch in fetched:
            if claim.live:
                claim.pause()
                self._held[claim] = self._app.tasks.spawn(self._release(claim, batch))

    def cut(self, cut: Cut) -> None:
        for number, timers in self.unsent.items():
            for start in range(0, len(timers), TIMERS_A_RECORD):
                record = TIMERS.encode(Timers(time.time(), timers[start : start + TIMERS_A_RECORD]))
                cut.outputs[Partition(self.topic.name, number)].append((None, record))
        self.unsent.clear()

    def close(self, claim: Claim) -> None:
        if task := self._held.pop(claim, None):
            task.cancel()

    async def _release(self, claim: Claim, batch: Batch) -> None:
        latest = time.time() + self._seconds  # The sender's clock may be ahead.
        for record in batch.records:
            packed = TIMERS.decode(record.value or b"")
            await asyncio.sleep(min(packed.sent_at + self._seconds, latest) - time.time())
            for key, at in packed.timers:
                self._delays.arrive(claim.partition.partition, key, at)
            claim.done = record.offset + 1
        claim.done = batch.next
        del self._held[claim]
        claim.resume(batch.next)
