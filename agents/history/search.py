"""Finds deliveries in a book, through the index that fits the question."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hooklane.agents.history import keys
from hooklane.agents.history.book import Book
from hooklane.agents.history.entry import ATTEMPTS, ENTRIES, Entry, is_sampled_out
from hooklane.agents.matching import type_matcher
from hooklane.schemas.delivery import POSITION_BYTES, Attempt, Cause, Delivery, Status
from hooklane.schemas.endpoint import endpoint_id_of
from hooklane.tables.chores import Turn

ALL_STATUSES = tuple(keys.STATUS_BYTES)
LAST_MS = 2**48 - 1
MISSES = 1500
"""Deliveries that one page may pass over, so that its caller can give up."""
INDEXED_TYPES = 64
SHOWN_ATTEMPTS = 500


@dataclass(frozen=True)
class Wanted:
    """Both times are included."""

    since_ms: int = 0
    until_ms: int = LAST_MS
    statuses: Sequence[Status] = ALL_STATUSES
    event_types: Sequence[str] = ("*",)
    """Exact names, and prefixes that end in a star."""
    event_id: str | None = None
    object_id: str | None = None

    def admits(self, entry: Entry) -> bool:
        return (
            entry.status in self.statuses
            and self.event_id in (None, entry.event_id)
            and self.object_id in (None, entry.object_id)
            and type_matcher(*self.event_types)(entry.event_type)
        )


class Found(NamedTuple):
    position: bytes
    history_id: str
    entry: Entry

    @property
    def endpoint_id(self) -> str:
        return endpoint_id_of(self.history_id)

    def again(self, cause: Cause) -> Delivery:
        """For its lane, without the body."""
        entry = self.entry
        names = entry.event_id, entry.event_type, entry.object_id
        return Delivery(*names, self.position, cause=cause, sibling=entry.seq)


class _Lead(NamedTuple):
    place: bytes
    endpoint_id: str
    status: bytes
    row: bytes | None


def rank(position: bytes, endpoint_id: str) -> bytes:
    """Lists are in this order, and their cursors are ranks."""
    return position.translate(keys.INVERT) + endpoint_id.encode()


async def search(
    book: Book,
    endpoint_ids: Sequence[str],
    wanted: Wanted,
    after: bytes | None,
    limit: int,
    turn: Turn,
    *,
    oldest_first: bool = False,
) -> tuple[list[Found], bytes | None]:
    """A page, and the rank to go on from. The page may be short although more is to come."""
    since_ms, until_ms = wanted.since_ms, min(wanted.until_ms, book.progress.newest_ms)
    low, high = _place(until_ms), _place(since_ms) + b"\xff" * POSITION_BYTES
    if after:
        place, after_ms = after[:POSITION_BYTES], LAST_MS - int.from_bytes(after[:6])
        if oldest_first:
            since_ms, high = max(since_ms, after_ms), min(high, place + b"\0")
        else:
            until_ms, low = min(until_ms, after_ms), max(low, place)
    periods = range(since_ms >> book.bits, (until_ms >> book.bits) + 1) if low < high else range(0)
    found, misses, last = list[Found](), 0, after
    for number in periods if oldest_first else reversed(periods):
        await turn()
        walk = _Walk(book, number, low, high, oldest_first)
        for lead in heapq.merge(*walk.leads(endpoint_ids, wanted), reverse=oldest_first):
            here = lead.place + endpoint_id_of(lead.endpoint_id).encode()
            if last and (here >= last if oldest_first else here <= last):
                continue
            await turn()
            entry = walk.entry(lead)
            if entry and wanted.admits(entry):
                if len(found) == limit:
                    return found, last
                found.append(Found(lead.place.translate(keys.INVERT), lead.endpoint_id, entry))
            elif (misses := misses + 1) > MISSES:
                return found, here
            last = here
    return found, None


def look_up(book: Book, endpoint_id: str, position: bytes) -> Entry | None:
    entries = _period_of(book, position) + keys.entries(endpoint_id)
    for status in keys.STATUS_BYTES.values():
        if row := book.store.get(entries + status + position.translate(keys.INVERT)):
            return ENTRIES.decode(row)
    return None


def attempts_of(book: Book, found: Found, sampled_before: float) -> list[Attempt]:
    """The latest ones, oldest first."""
    place, entry = found.position.translate(keys.INVERT), found.entry
    prefix = _period_of(book, found.position) + keys.attempts(found.history_id, place)
    first, count = max(0, entry.attempt_count - SHOWN_ATTEMPTS + 1), entry.attempt_count
    rows = book.store.scan(prefix + first.to_bytes(4), prefix + count.to_bytes(4))
    attempts = [*(ATTEMPTS.decode(row) for _, row in rows), entry.attempt]
    return [a for a in attempts if a and not is_sampled_out(a, place, sampled_before)]


@dataclass(frozen=True)
class _Walk:
    """The places from `low` up to `high` in one period."""

    book: Book
    number: int
    low: bytes
    high: bytes
    reverse: bool

    @cached_property
    def period(self) -> bytes:
        return keys.period_key(self.number)

    def leads(self, endpoint_ids: Sequence[str], wanted: Wanted) -> Iterator[Iterator[_Lead]]:
        if wanted.event_id is not None:
            yield from self._by_name(keys.of_event(wanted.event_id), endpoint_ids)
        elif wanted.object_id is not None:
            yield from self._by_name(keys.of_object(wanted.object_id), endpoint_ids)
        else:
            types = self._types(wanted.event_types)
            for endpoint_id in endpoint_ids:
                yield from self._by_status(endpoint_id, types, wanted.statuses)

    def entry(self, lead: _Lead) -> Entry | None:
        row = lead.row or self.book.store.get(
            self.period + keys.entries(lead.endpoint_id) + lead.status + lead.place
        )
        if row:
            return ENTRIES.decode(row)
        # Its status has changed since the walk began.
        return look_up(self.book, lead.endpoint_id, lead.place.translate(keys.INVERT))

    def _by_name(self, index: bytes, endpoint_ids: Sequence[str]) -> Iterator[Iterator[_Lead]]:
        if len(endpoint_ids) == 1 or self._has(index):
            for endpoint_id in endpoint_ids:
                yield self._scan(index + keys.digest(endpoint_id), endpoint_id, None)

    def _types(self, patterns: Sequence[str]) -> set[str] | None:
        """The names that match, if they are few enough to follow through the index."""
        names = {pattern for pattern in patterns if not pattern.endswith("*")}
        for stem in (pattern[:-1] for pattern in patterns if pattern.endswith("*")):
            if not stem or (listed := self.book.types(self.number, stem, INDEXED_TYPES)) is None:
                return None
            names.update(listed)
        return names if len(names) <= INDEXED_TYPES else None

    def _by_status(
        self, endpoint_id: str, types: set[str] | None, statuses: Sequence[Status]
    ) -> Iterator[Iterator[_Lead]]:
        if types is None:
            prefixes: Iterable[bytes] = [keys.entries(endpoint_id)]
        else:
            prefixes = filter(self._has, (keys.of_type(endpoint_id, name) for name in types))
        for prefix in prefixes:
            for status in map(keys.STATUS_BYTES.__getitem__, statuses):
                yield self._scan(prefix + status, endpoint_id, status)

    def _has(self, prefix: bytes) -> bool:
        return any(self.book.store.scan_prefix(self.period + prefix))

    def _scan(self, prefix: bytes, endpoint_id: str, status: bytes | None) -> Iterator[_Lead]:
        """Without a status in the keys, it is in the values."""
        prefix = self.period + prefix
        rows = self.book.store.scan(prefix + self.low, prefix + self.high, reverse=self.reverse)
        for key, value in rows:
            yield _Lead(key[-POSITION_BYTES:], endpoint_id, status or value, status and value)


def _place(created_ms: int) -> bytes:
    return (LAST_MS - created_ms).to_bytes(6)


def _period_of(book: Book, position: bytes) -> bytes:
    return keys.period_key(int.from_bytes(position[:6]) >> book.bits)
