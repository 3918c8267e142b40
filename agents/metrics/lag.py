"""How far this worker's sources are behind.

It asks Kafka for the ends itself: an agent that has stalled fetches no more, and so learns nothing.
"""

import asyncio
import time
from collections.abc import Collection

import msgspec
from prometheus_client import Gauge

from hooklane.tables.app import App
from hooklane.tables.cluster import LATEST
from hooklane.tables.processor import Claim

POLL_SECONDS = 1

SILENCE = Gauge("hooklane_kafka_silent_seconds", "Time since Kafka last told where the sources end")


class TopicLag(msgspec.Struct):
    partitions: list[int] = []
    records: int = 0
    """Past the committed offsets."""
    stalled_seconds: float = 0
    """The longest that a partition with such records has gone without a commit."""


class Lag:
    def __init__(self, app: App, ignored: Collection[str]) -> None:
        self._app = app
        self._ignored = ignored
        self._ends: dict[Claim, int] = {}
        self._behind: dict[Claim, tuple[int, float]] = {}
        """The committed offset, and when it was first seen behind the end."""
        self._answered_at = time.monotonic()
        SILENCE.set_function(lambda: time.monotonic() - self._answered_at)
        app.tasks.spawn(self._keep_polling())

    def by_topic(self) -> dict[str, TopicLag]:
        """Each under its name without the prefix."""
        sources, now = self._app.sources, time.monotonic()
        lags = {name: TopicLag() for name in sources.processors if name not in self._ignored}
        for partition, claim in sorted(sources.claims.items()):
            if lag := lags.get(partition.topic):
                lag.partitions.append(partition.partition)
                lag.records += max(0, self._ends.get(claim, 0) - (claim.committed or 0))
                offset, since = self._behind.get(claim, (None, now))
                if offset == claim.committed:
                    lag.stalled_seconds = max(lag.stalled_seconds, now - since)
        prefix = f"{self._app.config.group}."
        return {name.removeprefix(prefix): lag for name, lag in lags.items()}

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            claims = self._app.sources.claims.values()
            watched = {c.partition: c for c in claims if c.partition.topic not in self._ignored}
            ends = await self._app.cluster.offsets(watched, LATEST)
            self._answered_at = time.monotonic()
            self._ends = {watched[partition]: end for partition, end in ends.items()}
            before, now, self._behind = self._behind, time.monotonic(), {}
            for claim, end in self._ends.items():
                if (committed := claim.committed or 0) < end:
                    offset, since = before.get(claim, (committed, now))
                    self._behind[claim] = committed, since if offset == committed else now
