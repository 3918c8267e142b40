"""Executors' calls. Director never calls them: orders travel in the answers to heartbeats."""

import asyncio
import tarfile
import time
from typing import Annotated

from msgspec import Struct
from msgspec.structs import asdict

from hooklane.director.definition.model import DEFAULT_POOL
from hooklane.director.engine.attempts import orders
from hooklane.director.engine.step import HungUp
from hooklane.director.protocol import Heartbeat, Orders, Output, Publication, Result
from hooklane.director.service.api.access import ADMIN, SIGNED, Call, Name, commit, in_time
from hooklane.director.service.desk import Desk
from hooklane.schemas.times import format_time
from hooklane.tables.web.pages import Page
from hooklane.tables.web.problems import Problem, invalid
from hooklane.tables.web.routes import Content, Routes
from hooklane.tables.web.values import Input, Timestamp, from_json

routes = Routes("Executors")

POOL = "/v1/pools/{pool}"
MESSAGE_BYTES = 1 << 20
LOOK_SECONDS = 0.25
"""How soon a broken connection is noticed."""
PUBLISH_SECONDS = 3600


class PoolQuery(Input):
    pool: Name = DEFAULT_POOL


class Running(Struct):
    run: str
    node: str


class ExecutorView(Struct):
    name: str
    pool: str
    status: str
    """`ready`, `overloaded` or `away`."""
    overload: str | None
    last_seen_at: Timestamp
    capacity: dict[str, int]
    used: dict[str, int]
    tools: list[str]
    running: list[Running]


class Acknowledgement(Struct):
    ignored: bool
    """The attempt had ended before, or was superseded."""


class Published(Struct):
    version: str


@routes.add("GET", "/v1/executors", ADMIN)
async def list_executors(call: Call, query: PoolQuery) -> Page[ExecutorView]:
    """List a pool's executors, on one page."""
    machines = call.director.desk(query.pool).pool(query.pool).admission.machines.values()
    views = [
        ExecutorView(
            offer.name,
            query.pool,
            "away" if not machine.present else "overloaded" if offer.overload else "ready",
            offer.overload,
            format_time(machine.seen_at),
            asdict(offer.capacity),
            asdict(machine.used),
            sorted(filter(offer.tools.get, offer.tools)),
            [Running(job.run.row.id, job.name) for job in machine.jobs.values()],
        )
        for machine in machines
        if (offer := machine.offer)
    ]
    return Page(sorted(views, key=lambda view: view.name), None)


@routes.add("POST", f"{POOL}/heartbeats", SIGNED, max_body_bytes=MESSAGE_BYTES)
async def take_heartbeat(
    call: Call, pool: Name, body: Annotated[bytes, Content(Heartbeat)]
) -> Orders:
    """For executors: the answer waits until there is an order, or the next heartbeat is due."""
    call.require_executor(body)
    beat: Heartbeat = from_json(body, Heartbeat)
    desk, began = call.director.desk(pool, call.director.config.suspect_seconds), time.monotonic()
    async with in_time():
        if (await desk.handle(pool, beat)).ignored:
            raise Problem(409, "request_id: this heartbeat, or a later one, came before")
        await desk.durable(began)  # Now, so that orders need no checkpoint of their own.
    given = orders(desk.pool(pool), beat)
    until = began + (given.interval_seconds if beat.request_id and not beat.leaving else 0)
    while not (given.start or given.stop or given.tools) and time.monotonic() < until:
        await desk.new_orders(beat.session, min(LOOK_SECONDS, until - time.monotonic()))
        if call.hung_up or not desk.claim.live:
            await desk.handle(pool, HungUp(beat))
            return Orders()
        given = orders(desk.pool(pool), beat)
    async with in_time():
        await desk.durable()
    if any(task.stage.secrets for task in given.start):
        await call.pipelines()
    for task in given.start:
        if pipeline := call.director.pipelines.get(task.env["DIRECTOR_PIPELINE"]):
            pipeline.equip(task)
        elif task.stage.secrets:
            task.refusal = "the pipeline was deleted, and its secrets with it"
    return given


@routes.add("POST", f"{POOL}/results", SIGNED, max_body_bytes=MESSAGE_BYTES)
async def take_result(
    call: Call, pool: Name, body: Annotated[bytes, Content(Result)]
) -> Acknowledgement:
    """For executors: an attempt's result, which is acknowledged once it is durable."""
    call.require_executor(body)
    result: Result = from_json(body, Result)
    desk = call.director.desk(pool)
    if result.tail:
        await _store(call, desk, pool, result.tail)
    return Acknowledgement((await commit(desk, pool, result)).ignored)


@routes.add("POST", f"{POOL}/logs", SIGNED, max_body_bytes=MESSAGE_BYTES)
async def take_output(
    call: Call, pool: Name, body: Annotated[bytes, Content(Output)]
) -> Acknowledgement:
    """For executors: a piece of an attempt's log."""
    call.require_executor(body)
    stored = await _store(call, call.director.desk(pool), pool, from_json(body, Output))
    return Acknowledgement(not stored)


@routes.add("POST", f"{POOL}/publications", SIGNED, max_body_bytes=MESSAGE_BYTES)
async def publish(
    call: Call, pool: Name, body: Annotated[bytes, Content(Publication)]
) -> Published:
    """For executors: publish a stored archive as the run's version."""
    call.require_executor(body)
    asked: Publication = from_json(body, Publication)
    desk = call.director.desk(pool, PUBLISH_SECONDS)
    async with desk.publishing:
        job = desk.pool(pool).attempts.get(asked.token)
        if not job or job.node.status not in ("running", "suspect"):
            raise Problem(409, "token: this attempt has ended, or was superseded")
        row = job.run.row
        version = f"{job.run.graph.definition.version}-{row.commit or row.id}"
        place = row.id, asked.archive.file_name, row.trigger.pipeline, version
        try:
            await asyncio.to_thread(call.director.archives.publish, *place)
        except (FileNotFoundError, tarfile.TarError) as error:
            raise invalid(f"archive: cannot be published: {error}") from None
    return Published(version)


async def _store(call: Call, desk: Desk, pool: str, piece: Output) -> bool:
    if job := desk.pool(pool).attempts.get(piece.token):
        async with in_time():
            await call.director.logs.append(desk.number, job, piece)
    return bool(job)
