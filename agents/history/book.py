"""One partition of history: turns notes into rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import msgspec

from hooklane.agents.history import keys
from hooklane.agents.history.entry import ATTEMPTS, ENTRIES, WAITING, Entry, error_of, fold
from hooklane.agents.history.tally import (
    HOUR,
    MINUTE,
    RECENT_ERRORS,
    TALLIES,
    Failure,
    Tally,
    rounded,
)
from hooklane.schemas.codec import Codec
from hooklane.schemas.delivery import Note
from hooklane.schemas.endpoint import history_id
from hooklane.tables.disk import Change
from hooklane.tables.store import Store

UNSAVED_TALLIES = 1000
UNSAVED_RECORDS = 2000
REMEMBERED_TYPES = 2000

Minutes = defaultdict[tuple[str, int], Tally]
"""By endpoint and the start of the minute."""
Rows = dict[bytes, bytes | None]


class Progress(msgspec.Struct, array_like=True):
    tallied: int
    """The attempts from this offset on are in no stored tally."""
    newest_ms: int = 0
    """No stored delivery is of a later event."""
    types_from: int | None = None
    """The first period whose list of event types is whole."""


_PROGRESS = Codec(Progress)


class Book:
    """Apply what `take` returns together with the next offset, so that no note counts twice."""

    def __init__(self, store: Store, bits: int) -> None:
        self.store = store
        self.bits = bits
        row = store.get(keys.PROGRESS_KEY)
        self.progress = _PROGRESS.decode(row) if row else Progress(store.mark.position)
        if self.progress.types_from is None:
            self.progress.types_from = (self.progress.newest_ms >> bits) + 1 if row else 0
        self._listed: set[tuple[bytes, str]] = set()
        self._unsaved: Minutes = defaultdict(Tally)
        """Attempts are counted in memory for a while. After a restart, `count` them again."""

    def take(self, notes: Sequence[Note], next_offset: int, oldest_ms: int) -> list[Change]:
        rows: Rows = {}
        due = self._enter(notes, oldest_ms, rows)
        self.count(notes)
        unsaved, progress = self._unsaved, self.progress
        if len(unsaved) > UNSAVED_TALLIES or next_offset - progress.tallied > UNSAVED_RECORDS:
            for slot, tally in due.items():
                unsaved[slot].add(tally)
            due, self._unsaved, progress.tallied = unsaved, defaultdict(Tally), next_offset
        self._save(due, rows)
        rows[keys.PROGRESS_KEY] = _PROGRESS.encode(progress)
        return list(rows.items())

    def count(self, notes: Iterable[Note]) -> None:
        unsaved = self._unsaved
        for note in notes:
            if attempt := note.attempt:
                name = history_id(note.endpoint_id, note.since_offset)
                tally = unsaved[name, int(note.at) // MINUTE * MINUTE]
                latencies, latency_ms = tally.latencies, rounded(attempt.latency_ms)
                latencies[latency_ms] = latencies.get(latency_ms, 0) + 1
                if note.status != "delivered" and (error := error_of(attempt)):
                    code = attempt.status_code
                    failure = Failure(attempt.at, note.position, note.event_id, code, error)
                    tally.errors = [*tally.errors[1 - RECENT_ERRORS :], failure]
                    tally.failures += 1

    def tallies(self, endpoint_id: str, seconds: int, start: int, stop: int) -> list[Tally]:
        """One for each minute or hour, from a `start` that is a whole one."""
        slots = range(start, stop, seconds)
        found = [self._stored(keys.tally(self.bits, endpoint_id, seconds, s)) for s in slots]
        for (owner, minute), tally in self._unsaved.items():
            if owner == endpoint_id and start <= minute < stop:
                found[(minute - start) // seconds].add(tally)
        return found

    def types(self, period: int, stem: str, limit: int) -> list[str] | None:
        """The period's event types that begin so, unless they are more or unknown."""
        start = keys.period_key(period) + keys.listed_type("")
        rows = islice(self.store.scan_prefix(start + stem.encode()), limit + 1)
        names = [key.removeprefix(start).decode() for key, _ in rows]
        return names if len(names) <= limit and period >= (self.progress.types_from or 0) else None

    def _enter(self, notes: Sequence[Note], oldest_ms: int, rows: Rows) -> Minutes:
        """The rows of the deliveries, and how their statuses moved."""
        moves: Minutes = defaultdict(Tally)
        get, bits, listed = self.store.get, self.bits, self._listed
        if len(listed) > REMEMBERED_TYPES:
            listed.clear()
        stored_ms = newest_ms = self.progress.newest_ms
        for note in notes:
            if (created_ms := int.from_bytes(note.position[:6])) < oldest_ms:
                continue
            if created_ms > newest_ms:
                newest_ms = created_ms
            period, place = (
                keys.period_key(created_ms >> bits),
                note.position.translate(keys.INVERT),
            )
            name = history_id(note.endpoint_id, note.since_offset)
            entries, of_type, endpoint = keys.prefixes(name, note.event_type)
            entries, of_type, tail = period + entries, period + of_type, endpoint + place
            of_event = period + keys.of_event(note.event_id) + tail
            # Most notes are of an event newer than all on the disk, which then need not be read.
            was = rows.get(of_event) or (get(of_event) if created_ms <= stored_ms else None)
            if was and (row := rows.get(key := entries + was + place) or get(key)):
                entry = ENTRIES.decode(row)
                waited = entry.status in WAITING
                if note.attempt and entry.attempt:
                    earlier = period + keys.attempts(name, place)
                    rows[earlier + entry.attempt_count.to_bytes(4)] = ATTEMPTS.encode(entry.attempt)
            else:
                entry, was, waited = (
                    Entry(note.event_id, note.event_type, note.object_id),
                    b"",
                    False,
                )
            fold(entry, note)
            status = keys.STATUS_BYTES[entry.status]
            rows[entries + status + place] = ENTRIES.encode(entry)
            if status == was:
                continue
            rows[of_type + status + place] = b""
            rows[of_event] = status
            if (period, note.event_type) not in listed:
                listed.add((period, note.event_type))
                rows[period + keys.listed_type(note.event_type)] = b""
            if note.object_id is not None:
                rows[period + keys.of_object(note.object_id) + tail] = status
            if was:
                rows[entries + was + place] = rows[of_type + was + place] = None
            if waited or entry.status != "delivered":
                tally = moves[name, int(note.at) // MINUTE * MINUTE]
                tally.backlog_change += (entry.status in WAITING) - waited
                tally.dead += entry.status == "dead"
        self.progress.newest_ms = newest_ms
        return moves

    def _save(self, minutes: Minutes, rows: Rows) -> None:
        prefixes = {
            minute: [keys.tally(self.bits, "", s, minute - minute % s) for s in (MINUTE, HOUR)]
            for minute in {minute for _, minute in minutes}
        }
        get = self.store.get
        for (endpoint_id, minute), tally in minutes.items():
            name = endpoint_id.encode()
            for prefix in prefixes[minute]:
                if row := rows.get(key := prefix + name) or get(key):
                    rows[key] = TALLIES.encode(TALLIES.decode(row).add(tally))
                else:
                    rows[key] = TALLIES.encode(tally)

    def _stored(self, key: bytes) -> Tally:
        row = self.store.get(key)
        return TALLIES.decode(row) if row else Tally()
