"""Makes the rows of one checkpoint take effect together, although its write can be torn."""

from collections.abc import Iterator

from hooklane.director.engine.ledger import NUMBER, Rows, Shelf
from hooklane.schemas.codec import Codec

PIECE_BYTES = 512 * 1024

_CHANGES = Codec(dict[bytes, bytes | None])
_PIECES = Codec(bytes)


class AtomicRows:
    """Rows are logged in the order of their last write. So each cut logs, in this order:

    1. All its changes, as the pieces of a journal, on the side that the cut before did not use.
    2. The head, which names that side. From here on the cut counts.
    3. The changes themselves. Whoever restores the rows writes them again, from the journal.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._changes: dict[bytes, bytes | None] = {}
        self._head = Shelf(rows, NUMBER, "head")
        self._pieces = Shelf(rows, _PIECES, "journal")
        self._side = self._head.get() or 0
        self.writes = 0
        if self._head.get() is not None:
            journal = b"".join(piece for _, piece in self._pieces.items(self._side))
            for key, value in _CHANGES.decode(journal).items():
                if rows.get(key) != value:
                    self.put(key, value)
        self._counts = [len(list(self._pieces.items(side))) for side in (0, 1)]

    def get(self, key: bytes) -> bytes | None:
        return self._rows.get(key)

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        return self._rows.scan(start, stop)

    def put(self, key: bytes, value: bytes | None) -> None:
        self.writes += 1
        self._changes[key] = value
        self._rows.put(key, value)

    def seal(self) -> None:
        """Call it just before each cut."""
        if not self._changes:
            return
        side = self._side = 1 - self._side
        journal = _CHANGES.encode(self._changes)
        starts = range(0, len(journal), PIECE_BYTES)
        for number in reversed(range(len(starts), self._counts[side])):
            self._pieces.delete(side, number)
        for number, start in enumerate(starts):
            self._pieces.put(journal[start : start + PIECE_BYTES], side, number)
        self._counts[side] = len(starts)
        self._head.put(side)
        for key, value in self._changes.items():
            self._rows.put(key, value)
        self._changes = {}
