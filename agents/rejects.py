"""Reads the `rejects` topic."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import dataclass

from hooklane.schemas import rejects as names
from hooklane.schemas.delivery import position_of
from hooklane.schemas.topics import Topic
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from hooklane.tables.log import Headers, OutOfRange, Partition, Record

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

    @property
    def position(self) -> bytes | None:
        if self.partition is None or self.offset is None or self.published_at is None:
            return None
        with suppress(OverflowError):
            return position_of(round(self.published_at * 1000), self.partition, self.offset)
        return None

    @property
    def origin(self) -> str:
        """The same for a record that was read, and so rejected, more than once."""
        return position.hex() if (position := self.position) else str(self.id)


def retry_note(origins: Iterable[str]) -> Headers:
    return [(names.VERSION, b"1"), (names.RETRIED, " ".join(origins).encode())]


def _noted(record: Record) -> list[str]:
    """A producer's own header cannot pass for a note, since its record has a reason."""
    headers = dict(record.headers)
    note = None if names.REASON in headers else headers.get(names.RETRIED)
    return note.decode(errors="replace").split() if note else []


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
        async for record in self._records(ids):
            if not _noted(record):
                yield reject_of(record)

    async def retried(self, first_id: int = 0) -> set[str]:
        """The origins of those that were published again, of all from `first_id` on at least."""
        records = self._records(range(first_id, (await self.ids()).stop))
        return {origin async for record in records for origin in _noted(record)}

    async def _records(self, ids: range) -> AsyncIterator[Record]:
        start = ids.start
        while start < ids.stop:
            kept = await self.ids()
            start, stop = max(start, kept.start), min(ids.stop, kept.stop)
            try:
                async for batch in self._cluster.read(self._partition, start, stop):
                    start = batch.next
                    for record in batch.records:
                        if record.offset < stop:
                            yield record
            except OutOfRange:
                continue  # They passed retention meanwhile.
            return
