"""Reads the `rejects` topic."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from hooklane.schemas import rejects as names
from hooklane.schemas.topics import Topic
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from hooklane.tables.log import OutOfRange, Partition, Record

_OURS = {names.REASON, names.PARTITION, names.OFFSET, names.TIMESTAMP, names.VERSION}


@dataclass(frozen=True)
class Reject:
    """`key`, `value` and `headers` are the record as its producer wrote it."""

    id: int
    """Its offset in `rejects`."""
    rejected_at: float
    reason: str
    partition: int | None
    """With `offset` and `published_at`, where it lay in `events`."""
    offset: int | None
    published_at: float | None
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


def reject_of(record: Record) -> Reject:
    """Any record will do, even one that another producer put there."""
    ours = {name: value or b"" for name, value in record.headers if name in _OURS}
    partition, offset, timestamp_ms = (
        int(text) if (text := ours.get(name, b"")[:19]).isdigit() else None
        for name in (names.PARTITION, names.OFFSET, names.TIMESTAMP)
    )
    return Reject(
        record.offset,
        record.timestamp / 1000,
        ours.get(names.REASON, b"unknown").decode(errors="replace"),
        partition,
        offset,
        None if timestamp_ms is None else timestamp_ms / 1000,
        record.key,
        record.value,
        [header for header in record.headers if header[0] not in _OURS],
    )


class Rejects:
    def __init__(self, cluster: Cluster, topic: Topic) -> None:
        self._cluster = cluster
        self._partition = Partition(topic.name, 0)

    async def ids(self) -> range:
        """Of those that are kept now."""
        first = await self._cluster.offset(self._partition, EARLIEST)
        return range(first, await self._cluster.offset(self._partition, LATEST))

    async def read(self, ids: range) -> AsyncIterator[Reject]:
        """Those of these that are kept, oldest first."""
        start = ids.start
        while start < ids.stop:
            kept = await self.ids()
            start, stop = max(start, kept.start), min(ids.stop, kept.stop)
            try:
                async for batch in self._cluster.read(self._partition, start, stop):
                    start = batch.next
                    for record in batch.records:
                        if record.offset < stop:
                            yield reject_of(record)
            except OutOfRange:
                continue  # They passed retention meanwhile.
            return
