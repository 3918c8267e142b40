"""Reads from Kafka, one request at a time, on aiokafka's client and record parser.

aiokafka's own consumer forgets every position at a rebalance, fetches ahead of its caller, and
walks all its partitions several times a fetch. The callers here keep positions themselves.
"""

import asyncio
import math
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

from aiokafka import errors
from aiokafka.client import AIOKafkaClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.offset import OffsetRequest

from hooklane.schemas.topics import MIB
from hooklane.tables.connection import Connection
from hooklane.tables.fetching import Fetch, Part, committed_records
from hooklane.tables.log import Batch, OutOfRange, Partition

LATEST, EARLIEST = -1, -2
RETRY_SECONDS = 0.1
REQUEST_TIMEOUT_MS = 15_000
NO_LEADER = -1


class _Metadata(ClusterMetadata):
    """A broker that is starting may deny a topic, which would then go unassigned."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[str, set[int]] = {}

    def partitions_for_topic(self, topic: str) -> set[int] | None:
        if partitions := super().partitions_for_topic(topic):
            self._known[topic] = partitions
        return self._known.get(topic)


class _Client(AIOKafkaClient):
    def set_topics(self, topics: Iterable[str]) -> Any:
        """The group's leader would drop the topics that the group does not read."""
        return super().set_topics({*self._topics, *topics})


class Cluster:
    """Every call waits out a broker that is down or a leader that moves.

    A broker answers the requests of one connection in order, so callers that wait or read much
    name a `link`, a connection of their own.
    """

    def __init__(self, connection: Connection, topics: Iterable[str]) -> None:
        self.client = _Client(
            client_id="hooklane",
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            metadata_max_age_ms=30_000,
            **connection.options(),
        )
        self.client.cluster = _Metadata()
        self._topics = list(topics)
        self.troubled_at = -math.inf
        """When a request last failed, on the monotonic clock."""

    async def __aenter__(self) -> Self:
        await self.client.bootstrap()
        await self.client.set_topics(self._topics)
        for topic in self._topics:
            self.partitions(topic)  # To be remembered.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()

    def partitions(self, topic: str) -> list[Partition]:
        numbers = self.client.cluster.partitions_for_topic(topic) or ()
        return [Partition(topic, number) for number in sorted(numbers)]

    def leader(self, partition: Partition) -> int:
        node: int | None = self.client.cluster.leader_for_partition(partition)
        return NO_LEADER if node is None else node

    async def offsets(self, partitions: Iterable[Partition], at: int) -> dict[Partition, int]:
        """The offsets at LATEST, at EARLIEST or at a time in milliseconds (-1 past the end)."""
        wanted = set(partitions)
        found: dict[Partition, int] = {}
        while wanted:
            for node, led in self._by_leader(wanted).items():
                request = OffsetRequest(-1, READ_COMMITTED, _by_topic((p, at) for p in led))
                response = await self._ask(node, request, "offsets")
                for topic, answers in response.topics if response else ():
                    for number, code, _, offset in answers:
                        if _accepted(code, partition := Partition(topic, number)):
                            found[partition] = offset
            if wanted := wanted - found.keys():
                await self._recover()
        return found

    async def offset(self, partition: Partition, at: int) -> int:
        return (await self.offsets([partition], at))[partition]

    async def fetch(
        self,
        node: int,
        positions: Mapping[Partition, int],
        link: str,
        *,
        wait_ms: int = 0,
        max_bytes: int = MIB,
    ) -> list[Batch]:
        """What one broker has at these positions; nothing from a partition that it cannot serve."""
        wanted = list(positions.items())
        first = random.randrange(len(wanted))  # So that no partition is always served last.
        request = Fetch(wanted[first:] + wanted[:first], wait_ms, max_bytes)
        parts: list[Part] = await self._ask(node, request, link) or []
        batches, failed = [], not parts
        for topic, number, code, end, aborted, data in parts:
            if not (code or data):
                continue
            partition = Partition(topic, number)
            start = positions[partition]
            if code == errors.OffsetOutOfRangeError.errno:
                await self._confirm_out_of_range(partition, start)
            if _accepted(code, partition):
                records, next_offset = committed_records(data, aborted, start)
                if next_offset > start:
                    batches.append(Batch(partition, records, start, next_offset, end))
            else:
                failed = True
        if failed and batches:
            self.client.force_metadata_update()
        elif failed:
            await self._recover()
        return batches

    async def read(
        self, partition: Partition, start: int, stop: int, link: str = "read", max_bytes: int = MIB
    ) -> AsyncIterator[Batch]:
        """Batches from `start` until `stop` is covered; the last may run past it."""
        while start < stop:
            node, position = self.leader(partition), {partition: start}
            for batch in await self.fetch(node, position, link, wait_ms=100, max_bytes=max_bytes):
                start = batch.next
                yield batch

    async def purge(self, before: Mapping[Partition, int]) -> None:
        """Delete records, as far as the brokers will; retention takes the rest."""
        for node, led in self._by_leader(before).items():
            request = DeleteRecordsRequest(_by_topic((p, before[p]) for p in led), 5000)
            with suppress(errors.KafkaError):
                await self.client.send(node, request, group="read")

    def _by_leader(self, partitions: Iterable[Partition]) -> dict[int, list[Partition]]:
        led = defaultdict(list)
        for partition in partitions:
            led[self.leader(partition)].append(partition)
        return led

    async def _ask(self, node: int, request: Any, link: str) -> Any:
        """The response, or None if the broker is away."""
        if node == NO_LEADER:
            return None
        try:
            return await self.client.send(node, request, group=link)
        except errors.KafkaError as error:
            if not error.retriable:
                raise
            return None

    async def _confirm_out_of_range(self, partition: Partition, offset: int) -> None:
        """A leader that is just taking over may say so wrongly."""
        first, end = await self.offset(partition, EARLIEST), await self.offset(partition, LATEST)
        if not first <= offset <= end:
            raise OutOfRange(partition, offset)

    async def _recover(self) -> None:
        self.troubled_at = time.monotonic()
        await asyncio.sleep(RETRY_SECONDS)
        await self.client.force_metadata_update()


def _accepted(code: int, partition: Partition) -> bool:
    """Any error but a refusal is taken to pass: aiokafka does not know the newer codes."""
    if code == errors.TopicAuthorizationFailedError.errno:
        raise errors.TopicAuthorizationFailedError(partition.topic)
    return not code


def _by_topic(rows: Iterable[tuple[Any, ...]]) -> list[tuple[str, list[tuple[Any, ...]]]]:
    topics = defaultdict(list)
    for (topic, number), *fields in rows:
        topics[topic].append((number, *fields))
    return list(topics.items())
