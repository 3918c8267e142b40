"""The keys of history's rows.

Every key begins with the period of its event. Writes and compaction therefore stay in the newest
period, and retention deletes one range. After the period comes one of:

    d endpoint status place        the delivery's `Entry`
    a endpoint place number        an `Attempt` before its latest
    t type+endpoint status place   nothing
    y type                         nothing: the partition has deliveries of this type
    e event endpoint place         the status
    o object endpoint place        the status
    s seconds start endpoint       a `Tally`

An endpoint goes by its `history_id`, here and in every question to a book.

A place is a position with its bits inverted, so that a forward scan goes newest first: only that
direction can be bounded. Indexes hold hashes, so a reader checks the entry that they lead to.
"""

from functools import lru_cache

from xxhash import xxh3_64_digest

from hooklane.schemas.delivery import Status
from hooklane.schemas.endpoint import key_part

PERIODS = 32
"""Retention spans between half this many and this many."""
PERIOD_ROWS = b"h"
PROGRESS_KEY = b"p"
STATUS_BYTES: dict[Status, bytes] = {
    "pending": b"p",
    "retrying": b"r",
    "delivered": b"k",
    "dead": b"x",
}

INVERT = bytes(reversed(range(256)))
"""`translate` by it turns a position into a place, and back."""


def period_bits(retention_seconds: float) -> int:
    """A period lasts 2 to the power of this many milliseconds."""
    return max(8, int(retention_seconds * 1000 / PERIODS).bit_length())


@lru_cache(256)
def period_key(period: int) -> bytes:
    return PERIOD_ROWS + period.to_bytes(5)


def digest(text: str) -> bytes:
    return xxh3_64_digest(text.encode())


def entries(endpoint_id: str) -> bytes:
    return b"d" + key_part(endpoint_id)


def attempts(endpoint_id: str, place: bytes) -> bytes:
    return b"a" + key_part(endpoint_id) + place


def of_type(endpoint_id: str, event_type: str) -> bytes:
    return b"t" + digest(f"{endpoint_id}\n{event_type}")


def listed_type(event_type: str) -> bytes:
    return b"y" + event_type.encode()


def of_event(event_id: str) -> bytes:
    return b"e" + xxh3_64_digest(event_id.encode())


def of_object(object_id: str) -> bytes:
    return b"o" + xxh3_64_digest(object_id.encode())


@lru_cache(65_536)
def prefixes(endpoint_id: str, event_type: str) -> tuple[bytes, bytes, bytes]:
    """What a writer needs of the above, again and again."""
    return entries(endpoint_id), of_type(endpoint_id, event_type), digest(endpoint_id)


def tally(bits: int, endpoint_id: str, seconds: int, start: int) -> bytes:
    """It lies in the period where its slot ends."""
    period = period_key((start + seconds) * 1000 >> bits)
    return b"%bs%b%b" % (period, (seconds << 40 | start).to_bytes(7), endpoint_id.encode())
