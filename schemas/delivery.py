"""A delivery on its way through a lane, and the notes and notices that it leaves behind."""

import re
from enum import IntEnum
from typing import Literal

import msgspec
import xxhash

from hooklane.schemas.codec import Codec
from hooklane.schemas.event import Event, envelope

Status = Literal["pending", "retrying", "delivered", "dead"]

POSITION_BYTES = 14
NO_SEQ = -1


def position_of(timestamp_ms: int, partition: int, offset: int) -> bytes:
    """Where an event lies in `events`. Positions sort by the broker's time."""
    return (timestamp_ms << 64 | partition << 48 | offset).to_bytes(POSITION_BYTES)


def split_position(position: bytes) -> tuple[int, int, int]:
    """The timestamp in milliseconds, the partition and the offset."""
    return int.from_bytes(position[:6]), int.from_bytes(position[6:8]), int.from_bytes(position[8:])


def delivery_id(position: bytes, endpoint_id: str) -> str:
    return f"dlv_{position.hex()}_{endpoint_id}"


def split_delivery_id(text: str) -> tuple[bytes, str] | None:
    match = re.fullmatch(r"dlv_([0-9a-f]{28})_(.+)", text)
    return (bytes.fromhex(match[1]), match[2]) if match else None


class Cause(IntEnum):
    FRESH = 0
    RETRY = 1
    """Asked for by hand: one attempt, ahead of the queue and past the breaker."""
    REPLAY = 2
    """A new retry window. If the delivery still waits, that one falls due instead."""


class Delivery(msgspec.Struct, array_like=True, tag=0, gc=False):
    """A record of `lanes`, whose key is the endpoint's id, and a row of `backlog`."""

    event_id: str
    event_type: str
    object_id: str | None
    position: bytes
    body: bytes | None = None
    """The envelope. Without it, the event is fetched by its position."""
    digest: bytes = b""
    """Of the event's id and content."""
    table_offset: int = 0
    """How far the endpoint table had been read when the endpoint was chosen."""
    cause: Cause = Cause.FRESH
    sibling: int = NO_SEQ
    """For a retry or a replay, the `seq` in the delivery's latest note."""

    seq: int = NO_SEQ
    """Its offset in `lanes`. The lane fills in this field and those below, on its own clock."""
    entered_at: float = 0
    stored_bytes: int = 0
    attempts: int = 0
    client_errors: int = 0
    tried_at: float = 0
    due: float = 0
    not_before: float = 0
    """From `Retry-After`: not even a drain or a probe goes sooner."""
    splits: int = 0
    """Attempts in a batch that was too large. They do not lengthen the backoff."""
    body_bytes: int = 0
    """In a row, the size of the envelope if it is known, stored or not."""


def fresh_delivery(event: Event, position: bytes, table_offset: int) -> Delivery:
    digest = xxhash.xxh3_128_digest(f"{event.id}\n{event.type}\n".encode() + event.object)
    return Delivery(
        event.id, event.type, event.object_id, position, envelope(event), digest, table_offset
    )


class Ack(msgspec.Struct, array_like=True, tag=1):
    """A record of `lanes`: a pull client has every delivery before this `seq`."""

    before: int
    table_offset: int = 0


class Attempt(msgspec.Struct, array_like=True, gc=False):
    at: float
    status_code: int | None
    latency_ms: int
    error: str | None
    response_body: bytes


class Note(msgspec.Struct, array_like=True, gc=False):
    """What has become of a delivery. A record of `attempts` packs many."""

    endpoint_id: str
    position: bytes
    event_id: str
    event_type: str
    object_id: str | None
    seq: int
    at: float
    status: Status | None
    """None leaves it as it was."""
    attempt: Attempt | None = None
    first: bool = False
    """Whether the attempt is the first since the event was published."""
    next_attempt_at: float | None = None
    error: str | None = None
    """Why it is dead, when no attempt says so."""
    since_offset: int = 0
    """The endpoint's, which tells it from earlier ones with its id."""


class Notice(msgspec.Struct, array_like=True):
    """A record of `notices` and `mail`: something that an endpoint's owner should hear of."""

    kind: Literal["failing", "recovered", "disabled", "dead_letters"]
    customer_id: str
    endpoint_id: str
    at: float
    failing_seconds: float = 0
    count: int = 0
    """Deliveries that are waiting or, for `dead_letters`, have died since the last digest."""
    error: str | None = None


LANE_RECORDS: Codec[Delivery | Ack] = Codec(Delivery | Ack)  # type: ignore[arg-type]
DELIVERIES = Codec(Delivery)
PAYLOADS = Codec(bytes)
NOTES = Codec(list[Note])
NOTICES = Codec(Notice)

NOTES_A_RECORD = 100
"""Every field of a note is bounded, so this many stay under 1 MiB."""
