"""The service's topics, and what else it is told."""

from dataclasses import dataclass
from functools import cached_property

from aiokafka.partitioner import murmur2

from hooklane.schemas.topics import DAY_SECONDS, Topic, delay_tiers


@dataclass(frozen=True)
class DirectorTopics:
    prefix: str
    """Also the consumer group."""
    partitions: int
    retention_seconds: float

    @cached_property
    def pools(self) -> Topic:
        """Whoever has a partition of it owns those pools. It carries no records."""
        return Topic(f"{self.prefix}.pools", self.partitions, DAY_SECONDS)

    @cached_property
    def state(self) -> Topic:
        return Topic(f"{self.prefix}.state", self.partitions, None)

    @cached_property
    def logs(self) -> Topic:
        return Topic(f"{self.prefix}.logs", self.partitions, self.retention_seconds)

    @cached_property
    def pipelines(self) -> Topic:
        return Topic(f"{self.prefix}.pipelines", 1, None)

    @cached_property
    def tiers(self) -> dict[int, Topic]:
        return delay_tiers(self.prefix, self.partitions)

    def all(self) -> list[Topic]:
        return [self.pools, self.state, self.logs, self.pipelines, *self.tiers.values()]

    def number_of(self, pool: str) -> int:
        hashed: int = murmur2(pool.encode())
        return (hashed & 0x7FFFFFFF) % self.partitions


@dataclass(frozen=True, repr=False)
class Config:
    topics: DirectorTopics
    events: Topic
    """The webhook service's."""
    admin_keys: tuple[str, ...]
    executor_keys: tuple[str, ...]
    master_keys: tuple[bytes, ...]
    artifacts: str
    public_url: str
    suspect_seconds: float
    max_body_bytes: int
    max_archive_bytes: int

    def page_url(self, run: str, node: str | None = None) -> str:
        return f"{self.public_url}/director#/runs/{run}{f'/{node}' if node else ''}"
