"""Tells an event that was published twice from one that is being read again."""

from collections.abc import Sequence

from hooklane.agents.lanes.records import Records
from hooklane.schemas.delivery import POSITION_BYTES, Ack, Delivery
from hooklane.schemas.topics import DAY_SECONDS
from hooklane.tables.disk import Disk

REMEMBERED_SECONDS = DAY_SECONDS

Entry = tuple[bytes, int, Delivery | Ack]
"""A record of `lanes`: its key, its offset and what it holds."""


class Sightings:
    """Where the events of one fetch were first seen. Write `new` to the disk afterwards.

    None of this is logged, nor tied to a checkpoint. Losing an entry costs a duplicate, and one
    that runs ahead costs nothing: the record that made it is read again, at the same position.
    """

    def __init__(self, disk: Disk, entries: Sequence[Entry]) -> None:
        keys = [e.digest + key for key, _, e in entries if isinstance(e, Delivery) and not e.cause]
        self._known = dict(zip(keys, disk.get_many(keys), strict=True))
        self.new: list[tuple[bytes, bytes]] = []

    def admit(self, endpoint_id: bytes, delivery: Delivery, lane: Records) -> bool:
        key, position = delivery.digest + endpoint_id, delivery.position
        if known := self._known[key]:
            if known.startswith(position):
                if lane.sibling(int.from_bytes(known[POSITION_BYTES:]), position):
                    return False
            elif abs(_seconds(position) - _seconds(known)) < REMEMBERED_SECONDS:
                return False
        self._known[key] = sighting = position + delivery.seq.to_bytes(8)
        self.new.append((key, sighting))
        return True


def _seconds(position: bytes) -> float:
    return int.from_bytes(position[:6]) / 1000
