"""Fetches events from the `events` topic by their position."""

from collections import defaultdict
from collections.abc import Iterable

from hooklane.agents.registry import EventReader
from hooklane.schemas.delivery import split_position
from hooklane.schemas.event import Event, Unusable
from hooklane.schemas.topics import Topic
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from hooklane.tables.log import OutOfRange, Partition, Record

BYTES_AN_EVENT = 16 * 1024
MOST_BYTES = 1024 * 1024
CLOSE_OFFSETS = 256


class EventLog:
    def __init__(self, cluster: Cluster, topic: Topic, reader: EventReader) -> None:
        self._cluster = cluster
        self._topic = topic.name
        self._reader = reader

    async def fetch(
        self, customer_id: str, wanted: Iterable[tuple[bytes, str]]
    ) -> dict[bytes, Event]:
        """The customer's events with these positions and ids, but for those past retention."""
        by_partition: defaultdict[int, dict[int, tuple[bytes, str]]] = defaultdict(dict)
        for position, event_id in wanted:
            _, number, offset = split_position(position)
            by_partition[number][offset] = position, event_id
        found = {}
        for number, offsets in by_partition.items():
            for record in await self._records(Partition(self._topic, number), set(offsets)):
                position, event_id = offsets[record.offset]
                try:
                    event = await self._reader.read(record.value)
                except Unusable:
                    continue
                if (event.customer_id, event.id) == (customer_id, event_id):
                    found[position] = event
        return found

    async def _records(self, partition: Partition, offsets: set[int]) -> list[Record]:
        """One fetch for each run of offsets that lie close together."""
        cluster, records = self._cluster, list[Record]()
        while offsets:
            start = min(offsets)
            close = sum(offset < start + CLOSE_OFFSETS for offset in offsets)
            size = min(MOST_BYTES, BYTES_AN_EVENT * close)
            try:
                batches = await cluster.fetch(
                    cluster.leader(partition), {partition: start}, "events", max_bytes=size
                )
            except OutOfRange:
                batches = []
            for batch in batches:
                records += [record for record in batch.records if record.offset in offsets]
                offsets = {offset for offset in offsets if offset >= batch.next}
            if not batches:
                first = await cluster.offset(partition, EARLIEST)
                end = await cluster.offset(partition, LATEST)
                offsets = {offset for offset in offsets if first <= offset < end}
        return records
