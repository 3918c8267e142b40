"""The JSON form in which producers hand in events, over HTTP or in a file."""

from os import urandom
from typing import Annotated

import msgspec

from hooklane.schemas.event import (
    RESERVED_CUSTOMER,
    Event,
    Unusable,
    check,
    without_lone_surrogates,
)
from hooklane.schemas.refusals import cause_and_place
from hooklane.schemas.times import parse_time, to_milliseconds

MAX_EVENTS = 1000


class Submission(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    customer_id: str
    type: str
    object: msgspec.Raw
    id: str | None = None
    created: str | float | None = None
    object_id: str | None = None
    object_version: int | None = None

    def to_event(self, now: float) -> Event:
        """The checked event, with an id and a time where the producer gave none."""
        if self.customer_id == RESERVED_CUSTOMER:
            raise Unusable(f"customer_id: {RESERVED_CUSTOMER} is reserved for notices")
        try:
            created = now if self.created is None else parse_time(self.created)
        except ValueError as error:
            raise Unusable(f"created: {error}") from None
        event = Event(
            "evt_" + urandom(16).hex() if self.id is None else self.id,
            self.customer_id,
            self.type,
            to_milliseconds(created),
            bytes(self.object),
            self.object_id,
            self.object_version,
        )
        check(event)
        return event


_Submissions = Annotated[list[Submission], msgspec.Meta(min_length=1, max_length=MAX_EVENTS)]
_Decoder = msgspec.json.Decoder[Submission | list[Submission]]
_strict: _Decoder = msgspec.json.Decoder(Submission | _Submissions)
_lenient: _Decoder = msgspec.json.Decoder(Submission | _Submissions, strict=False)


def _submitted(body: bytes, decoder: _Decoder) -> Submission | list[Submission]:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        buffer = bytearray(without_lone_surrogates(body))
        submitted = decoder.decode(buffer)
        buffer[:] = body  # Each `object` is a view of the buffer, and so gets its own bytes back.
        return submitted


def parse_events(body: bytes, now: float, *, lenient: bool = False) -> Event | list[Event]:
    """One checked event, or a list of them for an array. One unusable event refuses them all.

    `lenient` takes 12.0 and "12" for 12, as tools write them into files.
    """
    try:
        submitted = _submitted(body, _lenient if lenient else _strict)
    except msgspec.ValidationError as error:
        cause, place = cause_and_place(error)
        raise Unusable(f"{place or 'event'}: {cause[:200]}") from None
    except msgspec.DecodeError as error:
        raise Unusable(f"event: must be JSON: {error}") from None
    except UnicodeDecodeError:
        raise Unusable("event: is not UTF-8") from None
    except RecursionError:
        raise Unusable("object: is nested too deeply") from None
    if isinstance(submitted, Submission):
        return submitted.to_event(now)
    events = []
    for index, submission in enumerate(submitted):
        try:
            events.append(submission.to_event(now))
        except Unusable as error:
            raise Unusable(f"[{index}].{error}") from None
    return events
