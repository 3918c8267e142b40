"""What became of a record of the event log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hooklane.agents.eventlog import EventLog
from hooklane.agents.lanes.sightings import REMEMBERED_SECONDS
from hooklane.agents.matching import Payload, type_matcher
from hooklane.agents.registry import EventReader
from hooklane.agents.rejects import Rejects
from hooklane.pipeline.cli.client import ENDPOINTS, Api, ApiError
from hooklane.pipeline.cli.terminal import progress
from hooklane.schemas.delivery import position_of, split_delivery_id, split_position
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.event import Event
from hooklane.schemas.times import format_time, parse_time
from hooklane.schemas.topics import Topics
from hooklane.tables.cluster import Cluster
from hooklane.tables.log import Partition
from hooklane.tables.offsets import GroupOffsets

Fate = dict[str, Any]


@dataclass(frozen=True)
class Found:
    partition: Partition
    offset: int
    timestamp_ms: int
    event: Event | None
    """None if the record cannot be read as one."""

    @property
    def position(self) -> bytes:
        return position_of(self.timestamp_ms, self.partition.partition, self.offset)


def _fate(outcome: str, detail: str, deliveries: Sequence[Any] = ()) -> Fate:
    return {"outcome": outcome, "detail": detail, "deliveries": deliveries}


class Fates:
    def __init__(
        self, cluster: Cluster, topics: Topics, reader: EventReader, api: Api | None
    ) -> None:
        self._group = GroupOffsets(cluster, topics.group)
        self._rejects = Rejects(cluster, topics.rejects)
        self._events = EventLog(cluster, topics.events, reader)
        self._api = api
        self.api_failure = None if api else "HOOKLANE_ADMIN_KEY is not set."

    async def of(self, found: Sequence[Found]) -> list[Fate]:
        """Offsets come first: whatever was read by then has left its reject by now."""
        committed = await self._group.committed()
        rejected = await self._rejected({one.position for one in found}) if found else {}
        fates = []
        with progress("Asking for deliveries", len(found)) as advance:
            for one in found:
                fate = await self._told(one, one.offset < committed.get(one.partition, 0))
                if not fate["deliveries"]:
                    fate = rejected.get(one.position, fate)
                fates.append(fate)
                advance(1)
        return fates

    async def _rejected(self, positions: set[bytes]) -> dict[bytes, Fate]:
        retried, fates = await self._rejects.retried(), {}
        async for reject in self._rejects.read(await self._rejects.ids()):
            if (position := reject.position) in positions:
                since = ", and since retried" if reject.origin in retried else ""
                fates[position] = _fate("rejected", f"rejected{since}: {reject.reason}")
        return fates

    async def _told(self, found: Found, is_read: bool) -> Fate:
        unread = _fate("not_yet_read", "not yet read")
        if self._api and found.event:
            try:
                api = self._api.acting_for(found.event.customer_id)
                fate = await self._from_api(api, found, found.event)
            except ApiError as error:
                self._api, self.api_failure = None, error.message
            else:
                return fate if is_read or fate["deliveries"] else unread
        return _fate("read", "read, or skipped by an offset reset") if is_read else unread

    async def _from_api(self, api: Api, found: Found, event: Event) -> Fate:
        by_position: dict[bytes, list[Any]] = {}
        for delivery in await api.items("/v1/deliveries", event_id=event.id):
            if parts := split_delivery_id(delivery["id"]):
                by_position.setdefault(parts[0], []).append(delivery)
        if own := by_position.get(found.position):
            detail = ", ".join(f"{one['status']} ({one['endpoint_id']})" for one in own)
            return _fate("deliveries", detail, own)
        twins = await self._events.fetch(event.customer_id, [(p, event.id) for p in by_position])
        for position, twin in sorted(twins.items()):
            twin_ms = split_position(position)[0]
            recent = abs(found.timestamp_ms - twin_ms) < REMEMBERED_SECONDS * 1000
            if recent and (twin.type, twin.object) == (event.type, event.object):
                return _fate("duplicate", f"duplicate of the one at {format_time(twin_ms / 1000)}")
        if any(_wants(one, event, found.timestamp_ms) for one in await api.items(ENDPOINTS)):
            return _fate(
                "no_delivery_recorded",
                "an endpoint matches now, but has no delivery: it is on its way, was skipped, "
                "or the endpoint has changed",
            )
        return _fate("no_matching_endpoint", "no matching endpoint")


def _wants(view: dict[str, Any], event: Event, published_ms: int) -> bool:
    endpoint = Endpoint(view["id"], event.customer_id, None, view["event_types"], b"", 0)
    return (
        parse_time(view["created_at"]) <= published_ms / 1000
        and type_matcher(*endpoint.event_types)(event.type)
        and Payload(event.object).passes(view["filter"] or {})
    )
