"""The operator's view of the whole service: workers, lanes and rejects."""

import heapq
import time
from base64 import b64encode
from typing import Annotated, Literal

import msgspec

from hooklane.agents.lanes.lane import Lane
from hooklane.agents.metrics.meter import Reading, oldest_seconds
from hooklane.agents.metrics.totals import Totals, totals_of
from hooklane.agents.rejects import Reject, Rejects
from hooklane.pipeline.api.access import ADMIN, Call
from hooklane.pipeline.api.operations import PauseView, list_pauses
from hooklane.pipeline.api.peers import ask_all
from hooklane.schemas.endpoint import Endpoint, Mode
from hooklane.schemas.times import format_time
from hooklane.tables.web.forwarding import ANSWER_SECONDS, catching_up
from hooklane.tables.web.pages import Page, PageQuery, from_cursor, to_cursor
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input, Timestamp

SHOWN_BYTES = 1024

routes = Routes("Operations")

Local = Annotated[bool, msgspec.Meta(description="true for the worker that is asked, alone.")]
Breaker = Literal["closed", "open", "half_open"]


class OverviewQuery(Input):
    local: Local = False


class WorkerView(msgspec.Struct):
    url: str
    partitions: list[int]
    """Of the lanes."""
    reading: Reading | None


class Overview(msgspec.Struct):
    """`totals` covers the workers that answered; the others have no `reading`.
    `pauses` holds the first 250."""

    at: Timestamp
    workers: list[WorkerView]
    totals: Totals
    pauses: list[PauseView]


class LanesQuery(PageQuery, kw_only=True):
    breaker: Breaker | None = None
    local: Local = False


class LaneView(msgspec.Struct):
    endpoint_id: str
    customer_id: str
    url: str | None
    mode: Mode
    worker: str
    partition: int
    breaker: Breaker
    paused: bool
    in_flight: int
    backlog: int
    oldest_pending_seconds: float
    failures: int
    last_error: str | None


class Lanes(msgspec.Struct):
    """The lanes of `missing_partitions` are left out: their worker is restoring, or is away."""

    data: list[LaneView]
    next_cursor: str | None
    missing_partitions: list[int]


class RejectView(msgspec.Struct):
    """`partition` and `offset` are its place in the events topic. `key` and `value` show the first
    1,024 bytes as text, and `value_base64` shows them exactly."""

    id: int
    reason: str
    rejected_at: Timestamp
    partition: int | None
    offset: int | None
    key: str | None
    value: str | None
    value_base64: str | None
    value_bytes: int
    retried: bool


@routes.add("GET", "/v1/admin/overview", ADMIN)
async def get_overview(call: Call, query: OverviewQuery) -> Overview:
    """Show each worker's counters and gauges, their totals, and the pauses in force."""
    app, lanes = call.service.app, call.service.sender.topic.name
    pauses = (await list_pauses(call, PageQuery(limit=250))).data

    def worker(url: str, reading: Reading | None) -> WorkerView:
        owned = [p.partition for p, at in app.owners().items() if p.topic == lanes and at == url]
        return WorkerView(url, sorted(owned), reading)

    def overview(workers: list[WorkerView]) -> Overview:
        totals = totals_of([worker.reading for worker in workers if worker.reading])
        return Overview(format_time(time.time()), workers, totals, pauses)

    def own() -> Overview:
        return overview([worker(app.config.url, call.service.meter.read())])

    answers = sorted((await ask_all(call, query.local, Overview, own)).items())
    return overview([worker(url, one.workers[0].reading if one else None) for url, one in answers])


@routes.add("GET", "/v1/admin/lanes", ADMIN)
async def list_lanes(call: Call, query: LanesQuery) -> Lanes:
    """List the lanes that are at work, have a backlog or are failing, largest backlog first.

    `breaker=open` includes those that are half open for a probe.
    """
    service, after = call.service, from_cursor(b"lanes", query.cursor) if query.cursor else b""
    every = set(range(service.sender.topic.partitions))
    states = {None: None, "open": ("open", "half_open")}.get(query.breaker, (query.breaker,))

    def page(views: list[LaneView], more: bool, missing: set[int]) -> Lanes:
        last = views[: query.limit][-1] if more or len(views) > query.limit else None
        cursor = to_cursor(b"lanes", _rank(last.backlog, last.endpoint_id)) if last else None
        return Lanes(views[: query.limit], cursor, sorted(missing))

    def own() -> Lanes:
        ranked = (
            (rank, lane, lane.endpoint)
            for lane in service.meter.lanes()
            if lane.endpoint and (not states or lane.breaker in states)
            if (rank := _rank(len(lane.backlog), lane.id)) > after
        )
        first = heapq.nsmallest(query.limit + 1, ranked)
        views = [lane_view(lane, endpoint, service.app.config.url) for _, lane, endpoint in first]
        return page(views, False, every - service.sender.shards.keys())

    pages = [one for one in (await ask_all(call, query.local, Lanes, own)).values() if one]
    views = {view.endpoint_id: view for one in pages for view in one.data}
    return page(
        sorted(views.values(), key=lambda view: _rank(view.backlog, view.endpoint_id)),
        any(one.next_cursor for one in pages),
        every.intersection(*(one.missing_partitions for one in pages)),
    )


@routes.add("GET", "/v1/admin/rejects", ADMIN)
async def list_rejects(call: Call, query: PageQuery) -> Page[RejectView]:
    """List the records that could not be used, newest first."""
    rejects = Rejects(call.service.app.cluster, call.service.settings.topics.rejects)
    async with catching_up("the rejects topic", ANSWER_SECONDS):
        ids = await rejects.ids()
        if query.cursor:
            before = int.from_bytes(from_cursor(b"rejects", query.cursor))
            ids = range(ids.start, min(ids.stop, before))
        found: list[Reject] = []
        while ids and (lacking := query.limit - len(found)):  # Notes of retries have ids too.
            found[:0] = [reject async for reject in rejects.read(ids[-lacking:])]
            ids = ids[:-lacking]
        retried = await rejects.retried(found[0].id) if found else set()
    views = [_reject_view(reject, reject.origin in retried) for reject in reversed(found)]
    return Page(views, to_cursor(b"rejects", ids.stop.to_bytes(8)) if ids else None)


def lane_view(lane: Lane, endpoint: Endpoint, worker: str) -> LaneView:
    return LaneView(
        endpoint_id=lane.id,
        customer_id=endpoint.customer_id,
        url=endpoint.url,
        mode=endpoint.mode,
        worker=worker,
        partition=lane.context.store.partition.partition,
        breaker=lane.breaker,
        paused=lane.health.paused_at is not None,
        in_flight=lane.in_flight,
        backlog=len(lane.backlog),
        oldest_pending_seconds=round(oldest_seconds(lane, time.time()), 3),
        failures=lane.health.failures,
        last_error=lane.health.last_error,
    )


def _rank(backlog: int, endpoint_id: str) -> bytes:
    return (2**63 - backlog).to_bytes(8) + endpoint_id.encode()


def _reject_view(reject: Reject, retried: bool) -> RejectView:
    key, value = (part and part[:SHOWN_BYTES] for part in (reject.key, reject.value))
    return RejectView(
        id=reject.id,
        reason=reject.reason,
        rejected_at=format_time(reject.rejected_at),
        partition=reject.partition,
        offset=reject.offset,
        key=None if key is None else key.decode(errors="replace"),
        value=None if value is None else value.decode(errors="replace"),
        value_base64=None if value is None else b64encode(value).decode(),
        value_bytes=len(reject.value or b""),
        retried=retried,
    )
