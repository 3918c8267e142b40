"""A pool's rows. All that the engine holds in memory can be derived from them."""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from hooklane.director.definition.model import Definition
from hooklane.director.engine.records import Counters, Node, Run, Transition, Trigger
from hooklane.schemas.codec import Codec

T = TypeVar("T")
Part = str | int


class Rows(Protocol):
    def get(self, key: bytes) -> bytes | None: ...
    def put(self, key: bytes, value: bytes | None) -> None: ...
    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]: ...


def key_of(*parts: Part) -> bytes:
    """Parts never hold a NUL, and numbers sort by value."""
    return "".join(f"{p:016}\0" if isinstance(p, int) else f"{p}\0" for p in parts).encode()


class Shelf(Generic[T]):
    """The rows of one kind, under keys of several parts."""

    def __init__(self, rows: Rows, codec: Codec[T], *prefix: Part) -> None:
        self._rows, self._codec, self._prefix = rows, codec, key_of(*prefix)

    def key(self, *parts: Part) -> bytes:
        return self._prefix + key_of(*parts)

    def get(self, *key: Part) -> T | None:
        row = self._rows.get(self.key(*key))
        return None if row is None else self._codec.decode(row)

    def put(self, value: T, *key: Part) -> None:
        self._rows.put(self.key(*key), self._codec.encode(value))

    def delete(self, *key: Part) -> None:
        self._rows.put(self.key(*key), None)

    def items(self, *under: Part, after: Part | None = None) -> Iterator[tuple[str, T]]:
        """The rest of each key, and its value. Finish with them before you write."""
        prefix = self.key(*under)
        start = prefix if after is None else prefix + key_of(after) + b"\xff"
        for key, row in self._rows.scan(start, prefix + b"\xff"):
            yield key[len(prefix) : -1].decode(), self._codec.decode(row)

    def clear(self, *under: Part) -> None:
        for rest, _ in list(self.items(*under)):
            self.delete(*under, rest)


TEXT, NUMBER, TIME, TIMES = Codec(str), Codec(int), Codec(float), Codec(list[float])
DEFINITIONS, RUNS, NODES = Codec(Definition), Codec(Run), Codec(Node)
COUNTERS, TRANSITIONS, TRIGGERS = Codec(Counters), Codec(Transition), Codec(Trigger)

EVERY = ""
"""In an index, the pipeline that stands for all."""


def pools_in(rows: Rows) -> list[str]:
    return [name for name, _ in Shelf(rows, COUNTERS, "counters").items()]


class Ledger:
    """The comments give each shelf's key."""

    def __init__(self, rows: Rows, pool: str) -> None:
        self.counters = Shelf(rows, COUNTERS, "counters", pool)
        self.snapshots = Shelf(rows, DEFINITIONS, "snapshot", pool)  # digest
        self.snapshot_uses = Shelf(rows, NUMBER, "uses", pool)  # digest
        self.runs = Shelf(rows, RUNS, "run")  # run
        self.active = Shelf(rows, TEXT, "active", pool)  # number
        self.index = Shelf(rows, TEXT, "index", pool)  # pipeline, number
        self.nodes = Shelf(rows, NODES, "node")  # run, node
        self.transitions = Shelf(rows, TRANSITIONS, "transition")  # run, sequence
        self.triggers = Shelf(rows, TRIGGERS, "trigger", pool)  # number
        self.pushes = Shelf(rows, TRIGGERS, "push", pool)  # pipeline, ref, commit
        self.durations = Shelf(rows, TIMES, "durations", pool)  # pipeline, node
        self.schedules = Shelf(rows, TIME, "schedule", pool)  # pipeline
