"""Joins each event against the endpoint table, and routes its deliveries into the lanes."""

import logging
from collections import defaultdict
from collections.abc import Callable

import msgspec
from prometheus_client import Counter

from hooklane.agents.directory import Directory
from hooklane.agents.matching import Payload, type_matcher
from hooklane.agents.registry import EventReader
from hooklane.schemas.delivery import LANE_RECORDS, fresh_delivery, position_of
from hooklane.schemas.endpoint import Scalar, lane_number
from hooklane.schemas.event import Event, UnknownWriter, Unusable
from hooklane.schemas.rejects import reject_headers
from hooklane.schemas.topics import MIB, Topics
from hooklane.tables.app import App
from hooklane.tables.log import Item, Partition, Record
from hooklane.tables.processor import Fetched, Processor

log = logging.getLogger(__name__)

EVENTS = Counter("hooklane_events", "Records read from the events topic", ["outcome"])
_MATCHED, _UNMATCHED, _REJECTED = map(EVENTS.labels, ("matched", "unmatched", "rejected"))

CACHED_ROUTES = 200_000
WRITE_BYTES = 8 * MIB
"""Lane records that may gather in memory, however widely a fetch fans out."""


class Route(msgspec.Struct, gc=False):
    key: bytes
    lane: Partition
    wants: Callable[[str], bool]
    filter: dict[str, list[Scalar]] | None


class FanOut(Processor):
    gather_seconds = 0.025

    def __init__(self, app: App, topics: Topics, directory: Directory, reader: EventReader) -> None:
        self.topic = topics.events
        self.witness = topics.lanes
        self._app = app
        self._directory = directory
        self._reader = reader
        self._rejects = Partition(topics.rejects.name, 0)
        self._lanes = [Partition(topics.lanes.name, n) for n in range(topics.partitions)]
        self._routes: dict[str, tuple[Route, ...]] = {}
        """By customer."""
        self._cached = 0
        directory.on_endpoint.append(self._forget_routes)

    async def process(self, fetched: Fetched) -> None:
        # Whatever was answered before these events were published is in the table after this.
        await self._directory.table.catch_up()
        outputs: defaultdict[Partition, list[Item]] = defaultdict(list)
        table, size, matched, unmatched = self._directory.table, 0, 0, 0
        table_offset = table.position(0)
        for _, batch in fetched:
            number = batch.partition.partition
            for record in batch.records:
                try:
                    event = self._reader.decode(record.value)
                except (Unusable, UnknownWriter):
                    if not (late := await self._read_or_reject(batch.partition, record)):
                        continue
                    event, table_offset = late, table.position(0)
                if not (routes := self._match(event)):
                    unmatched += 1
                    continue
                matched += 1
                position = position_of(record.timestamp, number, record.offset)
                value = LANE_RECORDS.encode(fresh_delivery(event, position, table_offset))
                for route in routes:
                    outputs[route.lane].append((route.key, value))
                size += len(value) * len(routes)
                if size > WRITE_BYTES:
                    await self._app.writer.write(outputs)
                    outputs, size, table_offset = defaultdict(list), 0, table.position(0)
        await self._app.writer.write(outputs)
        for claim, batch in fetched:
            claim.done = batch.next
        _MATCHED.inc(matched)
        _UNMATCHED.inc(unmatched)

    async def stop(self) -> None:
        await self._reader.close()

    def _match(self, event: Event) -> list[Route]:
        if (known := self._routes.get(event.customer_id)) is None:
            known = self._find_routes(event.customer_id)
        routes = [route for route in known if route.wants(event.type)]
        for route in routes:
            if route.filter:
                payload = Payload(event.object)
                return [r for r in routes if not r.filter or payload.passes(r.filter)]
        return routes

    def _find_routes(self, customer_id: str) -> tuple[Route, ...]:
        routes = tuple(
            Route(
                endpoint.id.encode(),
                self._lanes[lane_number(endpoint.id, len(self._lanes))],
                type_matcher(*endpoint.event_types),
                endpoint.filter,
            )
            for endpoint in self._directory.endpoints(customer_id)
        )
        if self._cached > CACHED_ROUTES:
            self._routes.clear()
            self._cached = 0
        self._cached += len(routes) or 1
        self._routes[customer_id] = routes
        return routes

    def _forget_routes(self, customer_id: str, _endpoint_id: str) -> None:
        self._routes.pop(customer_id, None)

    async def _read_or_reject(self, partition: Partition, record: Record) -> Event | None:
        self.waiting = True
        try:
            return await self._reader.read(record.value)
        except Unusable as error:
            reason = str(error)
        finally:
            self.waiting = False
        headers = reject_headers(reason, partition.partition, record.offset, record.timestamp)
        item = record.key, record.value
        await self._app.writer.write({self._rejects: [item]}, [*record.headers, *headers])
        _REJECTED.inc()
        place = {"partition": partition.partition, "offset": record.offset}
        log.warning("rejected a record: %s", reason, extra={"action": "rejected", **place})
        return None
