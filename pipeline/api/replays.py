"""Sending a range of deliveries again."""

import time
from typing import Annotated, Literal

import msgspec
from aiohttp import web

from hooklane.agents.registrar.endpoints import NO_SUCH_ENDPOINT
from hooklane.agents.replay.jobs import Job, Jobs, job_key, listing_key, new_job_id
from hooklane.agents.replay.survey import survey
from hooklane.pipeline.api.access import ADMIN, CUSTOMER, MEMBER, Call
from hooklane.pipeline.api.deliveries import (
    KAFKA_SECONDS,
    StatusChoice,
    range_ms,
    require_enabled,
    statuses_of,
)
from hooklane.pipeline.api.endpoint_fields import EventTypes
from hooklane.pipeline.api.endpoints import ENDPOINT
from hooklane.pipeline.api.operations import Scope
from hooklane.pipeline.api.spread import spread
from hooklane.schemas.delivery import Status
from hooklane.schemas.endpoint import lane_number
from hooklane.schemas.times import END_SECONDS, format_time
from hooklane.tables.web.forwarding import catching_up
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.problems import Problem, invalid, missing
from hooklane.tables.web.routes import Content, Routes
from hooklane.tables.web.values import Input, Time, Timestamp, json_response

REPLAY = "/v1/replays/{replay_id}"
COUNT_SECONDS = 300
RUNNING_A_CUSTOMER = 100

routes = Routes("Replays")

ReplayStatus = Literal[StatusChoice, "all"]
_RANGE = {"since": "from", "until": "to"}


class NewReplay(Input, kw_only=True, rename=_RANGE):
    """`from` and `to` are of `created_at`, and both included."""

    since: Time
    until: Time
    event_types: EventTypes | None = None
    status: ReplayStatus | None = None


class AdminReplay(Scope, kw_only=True, rename=_RANGE):
    """An endpoint, a customer (named here or in `Hooklane-Customer`), or else everyone."""

    since: Time | None = None
    until: Time | None = None
    event_types: EventTypes | None = None
    status: ReplayStatus | None = "dead"
    dry_run: bool = False


class ReplayView(msgspec.Struct, rename=_RANGE):
    """`sent` of `total` deliveries are back in their lanes. `total` is null until they are
    counted. `skipped` ones are of endpoints that were disabled then. A dry run has no `id`."""

    id: str | None
    status: Literal["running", "completed", "cancelled", "dry_run"]
    customer_id: str | None
    endpoint_id: str | None
    since: Timestamp
    until: Timestamp | None
    event_types: list[str]
    statuses: list[Status]
    created_at: Timestamp
    total: int | None = None
    sent: int = 0
    skipped: int = 0


@routes.add("POST", ENDPOINT + "/replay", CUSTOMER, 202)
async def replay_endpoint(call: Call, endpoint_id: str, body: NewReplay) -> ReplayView:
    """Send an endpoint's deliveries again: those of every status, unless told.

    409 if the endpoint is disabled, or the customer's latest 100 replays are all running.
    """
    endpoint = call.endpoint(endpoint_id)
    job = _job(call, call.customer_id, endpoint_id, body, body.status)
    require_enabled(endpoint)
    latest = await list_replays(call, PageQuery(limit=RUNNING_A_CUSTOMER))
    if sum(view.status == "running" for view in latest.data) == RUNNING_A_CUSTOMER:
        raise Problem(409, f"replays: {RUNNING_A_CUSTOMER} are running; wait, or cancel some")
    return await _start(call, job)


@routes.add("POST", "/v1/admin/replays", ADMIN, 202, 200)
async def replay_any(call: Call, body: AdminReplay) -> Annotated[web.Response, Content(ReplayView)]:
    """Send dead deliveries again, or those of another `status`, across customers.

    With `dry_run`, it only counts them and answers 200.
    """
    customer_id = body.customer(call)
    if body.endpoint_id:
        endpoint = call.service.directory.find(body.endpoint_id)
        if not endpoint or customer_id not in (None, endpoint.customer_id):
            raise missing(NO_SUCH_ENDPOINT)
        require_enabled(endpoint)
        customer_id = endpoint.customer_id
    job = _job(call, customer_id, body.endpoint_id, body, body.status or "dead")
    if body.dry_run:
        return json_response(await _count(call, job, body))
    return json_response(await _start(call, job), 202)


@routes.add("GET", "/v1/replays", MEMBER)
async def list_replays(call: Call, query: PageQuery) -> Page[ReplayView]:
    """List the customer's replays, newest first. The admin key alone lists everyone's."""
    jobs = await _jobs(call)
    prefix = listing_key(call.customer_id) if call.customer_id else job_key()
    page = page_of(
        jobs.rows, prefix, query, lambda key, _: _visible(call, key[len(prefix) :].decode())
    )
    return Page([await _view(jobs, job) for job in page.data], page.next_cursor)


@routes.add("GET", REPLAY, MEMBER)
async def get_replay(call: Call, replay_id: str) -> ReplayView:
    """Show how far a replay has come."""
    jobs = await _jobs(call)
    return await _view(jobs, _require(call, replay_id))


@routes.add("DELETE", REPLAY, MEMBER)
async def cancel_replay(call: Call, replay_id: str) -> ReplayView:
    """Cancel a replay. What is in the lanes already still goes out."""
    jobs, job = await _jobs(call), _require(call, replay_id)
    if (await _view(jobs, job)).status == "running":
        async with catching_up("the table of replays", KAFKA_SECONDS):
            await jobs.cancel(job, time.time())
    return await _view(jobs, job)


def _job(
    call: Call,
    customer_id: str | None,
    endpoint_id: str | None,
    body: NewReplay | AdminReplay,
    status: ReplayStatus | None,
) -> Job:
    now, count, types = time.time(), call.service.settings.partitions, body.event_types or ["*"]
    if any("*" in name[:-1] for name in types):
        raise invalid("event_types: * may only end a name, as in invoice.*")
    numbers = [lane_number(endpoint_id, count)] if endpoint_id else list(range(count))
    times = range_ms(body.since, body.until)
    statuses = statuses_of(None if status == "all" else status)
    return Job(new_job_id(now), now, customer_id, endpoint_id, *times, statuses, types, numbers)


async def _start(call: Call, job: Job) -> ReplayView:
    async with catching_up("the table of replays, which may yet get this one,", KAFKA_SECONDS):
        await call.service.replays.jobs.add(job)
    return _blank_view(job)


async def _count(call: Call, job: Job, body: AdminReplay) -> ReplayView:
    service = call.service

    def view(total: int, skipped: int) -> ReplayView:
        return msgspec.structs.replace(
            _blank_view(job), id=None, status="dry_run", total=total, skipped=skipped
        )

    async def count(number: int) -> ReplayView:
        async with catching_up("the history of this partition"):
            book = await service.replays.book(number)
        parts, plan = await survey(job, service.directory, service.history, book)
        return view(sum(part.total for part in parts), plan.skipped)

    def merge(views: list[ReplayView]) -> ReplayView:
        return view(sum(v.total or 0 for v in views), sum(v.skipped for v in views))

    return await spread(call, job.partitions, ReplayView, count, merge, body, COUNT_SECONDS)


async def _jobs(call: Call) -> Jobs:
    async with catching_up("the table of replays"):
        await call.service.replays.jobs.table.catch_up()
    return call.service.replays.jobs


def _visible(call: Call, replay_id: str) -> Job | None:
    job, directory = call.service.replays.jobs.get(replay_id), call.service.directory
    if not job or call.customer_id not in ("", job.customer_id):
        return None
    if job.endpoint_id:
        return job if directory.find(job.endpoint_id) else None
    return job if not call.customer_id or directory.endpoints(call.customer_id) else None


def _require(call: Call, replay_id: str) -> Job:
    if not (job := _visible(call, replay_id)):
        raise missing("id: there is no such replay")
    return job


def _blank_view(job: Job) -> ReplayView:
    return ReplayView(
        id=job.id,
        status="running",
        customer_id=job.customer_id,
        endpoint_id=job.endpoint_id,
        since=format_time(job.since_ms / 1000),
        until=format_time(job.until_ms / 1000) if job.until_ms < END_SECONDS * 1000 else None,
        event_types=job.event_types,
        statuses=list(job.statuses),
        created_at=format_time(job.created_at),
    )


async def _view(jobs: Jobs, job: Job) -> ReplayView:
    view, progress = _blank_view(job), await jobs.progress(job)
    view.status = (
        "cancelled" if jobs.is_cancelled(job) else "completed" if progress.done else "running"
    )
    view.total = progress.total if progress.planned else None
    view.sent, view.skipped = progress.sent, progress.skipped
    return view
