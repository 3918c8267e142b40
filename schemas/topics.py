"""The topics, and the settings that each must have."""

from dataclasses import dataclass
from functools import cached_property

MIB = 1 << 20
DAY_SECONDS = 86_400

TIER_SECONDS = {"1s": 1, "10s": 10, "1m": 60, "10m": 600, "1h": 3600}
TOMBSTONE_SECONDS = DAY_SECONDS
"""How long a compacted topic keeps deletions, and so how far behind a store may fall."""

RECORD_BYTES = 2 * MIB
"""The largest record batch that a topic takes; `rejects` takes more, to hold any of them whole."""


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    retention_seconds: float | None
    """None for a compacted topic."""
    max_bytes: int = RECORD_BYTES
    may_grow: bool = False
    """Whether any count of partitions will do. Elsewhere a key's partition is its owner."""
    purged: bool = False
    """Whether workers delete the records that they have finished with."""


def delay_tiers(prefix: str, partitions: int) -> dict[int, Topic]:
    """The delay topics, by their delay in seconds."""
    return {
        seconds: Topic(f"{prefix}.delay.{name}", partitions, DAY_SECONDS)
        for name, seconds in TIER_SECONDS.items()
    }


@dataclass(frozen=True)
class Topics:
    """The webhook service's topics."""

    prefix: str
    partitions: int
    retention_seconds: float
    """The retry window and the history period together."""

    @property
    def group(self) -> str:
        """The workers' consumer group."""
        return self.prefix

    @property
    def transactional_id(self) -> str:
        return f"{self.prefix}.registrar"

    @cached_property
    def events(self) -> Topic:
        name = f"{self.prefix}.events"
        return Topic(name, self.partitions, self.retention_seconds, may_grow=True)

    @cached_property
    def rejects(self) -> Topic:
        return Topic(f"{self.prefix}.rejects", 1, self.retention_seconds, 8 * RECORD_BYTES)

    @cached_property
    def lanes(self) -> Topic:
        return Topic(f"{self.prefix}.lanes", self.partitions, self.retention_seconds, purged=True)

    @cached_property
    def backlog(self) -> Topic:
        return Topic(f"{self.prefix}.backlog", self.partitions, None)

    @cached_property
    def attempts(self) -> Topic:
        return Topic(f"{self.prefix}.attempts", self.partitions, self.retention_seconds)

    @cached_property
    def changes(self) -> Topic:
        return Topic(f"{self.prefix}.changes", 1, DAY_SECONDS)

    @cached_property
    def endpoints(self) -> Topic:
        return Topic(f"{self.prefix}.endpoints", 1, None)

    @cached_property
    def replays(self) -> Topic:
        return Topic(f"{self.prefix}.replays", 1, None)

    @cached_property
    def notices(self) -> Topic:
        return Topic(f"{self.prefix}.notices", 1, 7 * DAY_SECONDS)

    @cached_property
    def mail(self) -> Topic:
        return Topic(f"{self.prefix}.mail", 1, 7 * DAY_SECONDS)

    @cached_property
    def tiers(self) -> dict[int, Topic]:
        return delay_tiers(self.prefix, self.partitions)

    def all(self) -> list[Topic]:
        return [
            self.events,
            self.rejects,
            self.lanes,
            self.backlog,
            self.attempts,
            self.changes,
            self.endpoints,
            self.replays,
            self.notices,
            self.mail,
            *self.tiers.values(),
        ]
