"""Gathers deliveries into requests, for an endpoint in `batch` mode."""

import math

from hooklane.agents.lanes.records import Records
from hooklane.schemas.delivery import Delivery
from hooklane.schemas.event import MAX_OBJECT_BYTES
from hooklane.schemas.topics import MIB

MOST_EVENTS = 100
MOST_BYTES = MIB
LINGER_SECONDS = 1.0
HALVED_SECONDS = 60
"""How long a 413 keeps batches small. It may have been about one event."""

_OPENING, _CLOSING = b'{"events":[', b"]}"
_UNKNOWN_BYTES = MAX_OBJECT_BYTES + 4096


def batch_body(members: list[bytes]) -> bytes:
    return _OPENING + b",".join(members) + _CLOSING


class Batches:
    def __init__(self, lane: Records) -> None:
        self._lane = lane
        self._gathered: list[Delivery] = []
        self._bytes = len(_OPENING + _CLOSING)
        self._most_events = MOST_EVENTS
        self._halved_until = 0.0
        self.due = math.inf

    def next(self, clock: float) -> list[Delivery]:
        """A batch that is full or has waited long enough, or else nothing."""
        lane = self._lane
        if clock >= self._halved_until:
            self._most_events = MOST_EVENTS
        while len(self._gathered) < self._most_events:
            if not (delivery := lane.queue.next(clock)):
                return self._cut() if self.due <= clock else []
            if delivery.body is None:
                lane.backlog.load_body(delivery)
            size = 1 + (len(delivery.body or b"") or delivery.body_bytes or _UNKNOWN_BYTES)
            full = self._cut() if self._bytes + size > MOST_BYTES else []
            self._gathered.append(delivery)
            self._bytes += size
            self.due = min(self.due, delivery.entered_at + LINGER_SECONDS)
            if full:
                return full
        return self._cut()

    def halve(self, refused_events: int, clock: float) -> None:
        self._halved_until = clock + HALVED_SECONDS
        self._most_events = max(1, min(self._most_events, refused_events // 2))
        self.disband()

    def disband(self) -> None:
        for delivery in self._cut():
            self._lane.put_back(delivery)

    def _cut(self) -> list[Delivery]:
        batch, self._gathered, self.due = self._gathered, [], math.inf
        self._bytes = len(_OPENING + _CLOSING)
        return batch
