"""Indexes over a lane's rows. They begin in memory, and spill to a disk that is never logged."""

import heapq
import math
import struct
from itertools import count

from hooklane.schemas.delivery import Delivery
from hooklane.tables.disk import Disk, after

IN_MEMORY = 128

_PAIR = struct.Struct(">qq")
_ENTRY = struct.Struct(">dq")
_prefixes = count()


class _Index:
    def __init__(self, scratch: Disk) -> None:
        self._scratch = scratch
        self._prefix = next(_prefixes).to_bytes(8)
        self._spilled = False

    def drop(self) -> None:
        if self._spilled:
            self._scratch.delete_range(self._prefix, after(self._prefix))


class Schedule(_Index):
    """Deliveries by the time when they fall due. An entry may outlive its delivery."""

    def __init__(self, scratch: Disk) -> None:
        super().__init__(scratch)
        self._heap: list[tuple[float, int]] = []
        self._first_spilled: tuple[float, int] | None = None
        self.first = math.inf
        self.last = 0.0

    def add(self, due: float, seq: int) -> None:
        entry = due, seq
        self.first, self.last = min(self.first, due), max(self.last, due)
        if len(self._heap) < IN_MEMORY:
            heapq.heappush(self._heap, entry)
        else:
            self._spilled = True
            self._scratch.put(self._key(entry), b"")
            self._first_spilled = min(entry, self._first_spilled or entry)

    def pop(self) -> int:
        heap, spilled = self._heap, self._first_spilled
        if spilled and not (heap and heap[0] < spilled):
            _, seq = spilled
            self._scratch.delete(self._key(spilled))
            rest = next(self._scratch.scan(self._key(spilled), after(self._prefix)), None)
            self._first_spilled = spilled = _ENTRY.unpack(rest[0][8:]) if rest else None
        else:
            _, seq = heapq.heappop(heap)
        self.first = min(heap[0][0] if heap else math.inf, spilled[0] if spilled else math.inf)
        return seq

    def _key(self, entry: tuple[float, int]) -> bytes:
        return self._prefix + _ENTRY.pack(*entry)


class Chains(_Index):
    """For each object, its deliveries in order: the head and tail, and links between them.

    A link names a run of those that follow, so that a long chain takes few writes.
    """

    def __init__(self, scratch: Disk) -> None:
        super().__init__(scratch)
        self._memory: dict[bytes, bytes] = {}

    def extend(self, object_id: str, seqs: list[int]) -> bool:
        """Whether the first of them is the object's head."""
        key = _ends_key(object_id)
        ends = self._get(key)
        head, tail = _PAIR.unpack(ends) if ends else (seqs[0], seqs[0])
        if run := seqs if ends else seqs[1:]:
            self._put(_link_key(tail), struct.pack(f">{len(run)}q", *run))
        self._put(key, _PAIR.pack(head, seqs[-1]))
        return not ends

    def is_head(self, delivery: Delivery) -> bool:
        ends = self._get(_ends_key(delivery.object_id))
        return bool(ends and _PAIR.unpack(ends)[0] == delivery.seq)

    def advance(self, delivery: Delivery) -> int | None:
        """Drop the head of this delivery's object, and return the next."""
        key = _ends_key(delivery.object_id)
        head, tail = _PAIR.unpack(self._pop(key))
        if head == tail:
            return None
        run = self._pop(_link_key(head))
        following = int.from_bytes(run[:8])
        if rest := run[8:]:
            self._put(_link_key(following), rest)
        self._put(key, _PAIR.pack(following, tail))
        return following

    def _get(self, key: bytes) -> bytes | None:
        if key in self._memory or not self._spilled:
            return self._memory.get(key)
        return self._scratch.get(self._prefix + key)

    def _put(self, key: bytes, value: bytes) -> None:
        if key in self._memory or (not self._spilled and len(self._memory) < IN_MEMORY):
            self._memory[key] = value
        else:
            self._spilled = True
            self._scratch.put(self._prefix + key, value)

    def _pop(self, key: bytes) -> bytes:
        if key in self._memory:
            return self._memory.pop(key)
        value = self._scratch.get(self._prefix + key)
        assert value is not None
        self._scratch.delete(self._prefix + key)
        return value


def _ends_key(object_id: str | None) -> bytes:
    return f"o{object_id}".encode()


def _link_key(seq: int) -> bytes:
    return b"n" + seq.to_bytes(8)
