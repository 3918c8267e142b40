"""A delivery as history keeps it, and what each note makes of it."""

import msgspec
import xxhash

from hooklane.schemas.codec import Codec
from hooklane.schemas.delivery import Attempt, Note, Status

WAITING = ("pending", "retrying")
SAMPLED_ONE_IN = 100


class Entry(msgspec.Struct, array_like=True, gc=False):
    event_id: str
    event_type: str
    object_id: str | None
    status: Status = "pending"
    seq: int = 0
    """Of the latest note."""
    attempt_count: int = 0
    next_attempt_at: float | None = None
    last_status_code: int | None = None
    last_error: str | None = None
    delivered_at: float | None = None
    attempt: Attempt | None = None
    """The latest, unless sampling took it."""


ENTRIES = Codec(Entry)
ATTEMPTS = Codec(Attempt)


def succeeded(attempt: Attempt) -> bool:
    return attempt.status_code is not None and 200 <= attempt.status_code < 300


def error_of(attempt: Attempt) -> str | None:
    return None if succeeded(attempt) else attempt.error or f"HTTP {attempt.status_code}"


def fold(entry: Entry, note: Note) -> None:
    """Once delivered, always delivered: a later attempt is recorded, and undoes nothing.

    A crash can bring a dead delivery back behind a pull cursor, whose client then never had it.
    So only an attempt, a retry or a replay ends a death.
    """
    if entry.status == "dead" and entry.seq == note.seq and not note.attempt:
        return
    entry.seq = note.seq
    if attempt := note.attempt:
        entry.attempt = attempt
        entry.attempt_count += 1
        entry.last_status_code = attempt.status_code
        entry.last_error = None if note.status == "delivered" else error_of(attempt)
    if note.status and entry.status != "delivered":
        entry.status = note.status
        entry.next_attempt_at = note.next_attempt_at
        if note.status == "delivered":
            entry.delivered_at, entry.last_error = note.at, None
        elif note.error:
            entry.last_error = note.error


def is_sampled_out(attempt: Attempt, place: bytes, before: float) -> bool:
    """The same deliveries keep their successes on every worker, and after a rebuild."""
    chosen = xxhash.xxh3_64_intdigest(place) % SAMPLED_ONE_IN == 0
    return attempt.at < before and succeeded(attempt) and not chosen
