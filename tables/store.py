"""One partition of a table: what its changelog has, and on top what is still to be logged."""

from collections.abc import AsyncIterable, Iterator, Sequence

import msgspec
from sortedcontainers import SortedDict

from hooklane.schemas.codec import Codec
from hooklane.tables.disk import Change, Disk, after
from hooklane.tables.log import Partition

_MARK_KEY = b"\x00"
"""Keys of rows begin with a letter."""


class Mark(msgspec.Struct, array_like=True):
    """How much of which topic the disk holds."""

    topic_id: bytes
    position: int
    current_at: float
    """When the store last had every deletion."""


_marks = Codec(Mark)


class Store:
    """Writes are read back at once, and reach the disk only after Kafka has them."""

    def __init__(self, disk: Disk, partition: Partition) -> None:
        self.partition = partition
        self._disk = disk
        self._prefix = partition.partition.to_bytes(2)
        self._unapplied: SortedDict[bytes, bytes | None] = SortedDict()
        self._unlogged: dict[bytes, bytes | None] = {}
        stored = self.get(_MARK_KEY)
        self.mark = _marks.decode(stored) if stored else Mark(b"", 0, 0)

    def get(self, key: bytes) -> bytes | None:
        if key in self._unapplied:
            return self._unapplied[key]
        return self._disk.get(self._prefix + key)

    def put(self, key: bytes, value: bytes | None) -> None:
        """None deletes. Changes are logged in the order of their last write."""
        self._unlogged.pop(key, None)
        self._unlogged[key] = self._unapplied[key] = value

    def scan(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """The rows from `start` up to `stop`. Finish with the scan before you write."""
        prefix, unapplied = self._prefix, self._unapplied
        newer = unapplied.irange(start, stop, (True, False), reverse)
        new_key = next(newer, None)
        for stored_key, stored in self._disk.scan(prefix + start, prefix + stop, reverse=reverse):
            key = stored_key[2:]
            while new_key is not None and (new_key >= key if reverse else new_key <= key):
                if (value := unapplied[new_key]) is not None:
                    yield new_key, value
                new_key = next(newer, None)
            if key not in unapplied:
                yield key, stored
        while new_key is not None:
            if (value := unapplied[new_key]) is not None:
                yield new_key, value
            new_key = next(newer, None)

    def scan_prefix(self, prefix: bytes, *, reverse: bool = False) -> Iterator[tuple[bytes, bytes]]:
        return self.scan(prefix, after(prefix), reverse=reverse)

    @property
    def dirty(self) -> bool:
        return bool(self._unlogged)

    def cut(self) -> list[Change]:
        """The changes to log now."""
        changes = list(self._unlogged.items())
        self._unlogged.clear()
        return changes

    async def apply_own(self, changes: Sequence[Change], position: int, now: float) -> None:
        """Put a cut on disk, once it is logged up to `position`.

        If a former owner wrote in between, the mark stays where it is, so that the next restore
        reads those records too.
        """
        alone = self.mark.position + len(changes) == position
        await self.apply(changes, position if alone else self.mark.position, now if alone else None)
        if not self._unlogged:
            self._unapplied.clear()
            return
        for key, _ in changes:
            if key not in self._unlogged:
                del self._unapplied[key]

    async def apply(
        self, changes: Sequence[Change], position: int, current_at: float | None
    ) -> None:
        """Put changes from the log on disk, in one batch with the position after them."""
        mark = Mark(self.mark.topic_id, position, current_at or self.mark.current_at)
        await self._disk.write([*changes, (_MARK_KEY, _marks.encode(mark))], self._prefix)
        self.mark = mark

    async def load(self, batches: AsyncIterable[tuple[Sequence[Change], int]]) -> None:
        """Like `apply` for each, but faster. The mark moves at the end, when the rows are safe."""
        position = self.mark.position
        with self._disk.loading():
            async for changes, following in batches:
                await self._disk.write(changes, self._prefix, logged=False)
                position = following
            await self._disk.settle()
        await self.apply([], position, None)

    def forget_unlogged(self) -> None:
        self._unapplied.clear()
        self._unlogged.clear()

    def delete_range(self, start: bytes, stop: bytes) -> None:
        """On this disk alone, so only for views."""
        self._disk.delete_range(self._prefix + start, self._prefix + stop)

    def wipe(self, mark: Mark) -> None:
        if self.get(_MARK_KEY):
            self._disk.delete_range(self._prefix, after(self._prefix))
        self.mark = mark
        self._disk.put(self._prefix + _MARK_KEY, _marks.encode(mark))
