"""What the tables hold under a key, with secrets masked."""

from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from hooklane.agents.history.search import ALL_STATUSES, LAST_MS, Wanted, search
from hooklane.agents.lanes.health import HEALTHS, health_key
from hooklane.agents.registrar.endpoints import MASK
from hooklane.agents.replay.jobs import JOBS, job_key
from hooklane.pipeline.api.access import ADMIN, Call
from hooklane.pipeline.api.deliveries import delivery_view
from hooklane.pipeline.api.endpoints import endpoint_view
from hooklane.pipeline.api.overview import lane_view
from hooklane.pipeline.api.spread import own_book
from hooklane.schemas.delivery import delivery_id
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.grants import TOKENS, token_key
from hooklane.tables.web.forwarding import catching_up
from hooklane.tables.web.pages import Page
from hooklane.tables.web.problems import missing
from hooklane.tables.web.routes import Routes

SHOWN_ROWS = 100

routes = Routes("Operations")

Value = dict[str, Any]


class TableView(msgspec.Struct):
    """`key` says what to look up in it."""

    name: str
    topic: str
    partitions: int
    key: str


class Entry(msgspec.Struct):
    """`value` is for people: its fields follow the stored records, and may change. A list in it
    holds 100 rows at most."""

    table: str
    key: str
    worker: str
    value: Value


async def _endpoints(call: Call, key: str) -> Value | None:
    directory = call.service.directory

    def masked(endpoint: Endpoint) -> Value:
        expiries = [expires_at for _, expires_at in directory.credentials(endpoint).secrets]
        secrets = [{"secret": MASK, "expires_at": expires_at} for expires_at in expiries]
        view = msgspec.to_builtins(endpoint_view(directory, endpoint))
        return {**view, "epoch": endpoint.epoch, "secrets": secrets}

    if endpoint := directory.find(key):
        return masked(endpoint)
    endpoints = [masked(endpoint) for endpoint in directory.endpoints(key)[:SHOWN_ROWS]]
    tokens = [
        asdict(TOKENS.decode(row)) | {"digests": MASK, "link_digest": MASK}
        for _, row in islice(directory.rows.scan_prefix(token_key(key)), SHOWN_ROWS)
    ]
    return {"endpoints": endpoints, "tokens": tokens} if endpoints or tokens else None


async def _backlog(call: Call, key: str) -> Value | None:
    service = call.service
    if not (endpoint := service.directory.find(key)):
        return None
    shard = service.sender.shards[call.require_lane(key)]
    lane, row = shard.lanes.get(key), shard.context.store.get(health_key(key))
    deliveries = [
        {"id": delivery_id(delivery.position, key)}
        | {name: value for name, value in asdict(delivery).items() if name not in _BINARY}
        for delivery in (lane.backlog.read(0, SHOWN_ROWS) if lane else ())
    ]
    return {
        "lane": lane_view(lane, endpoint, service.app.config.url) if lane else None,
        "health": asdict(HEALTHS.decode(row)) if row else None,
        "deliveries": deliveries,
    }


async def _history(call: Call, key: str) -> Value | None:
    if not (endpoint := call.service.directory.find(key)):
        return None
    book = await own_book(call, call.require_lane(key))
    wanted = call.service.history.retained(Wanted(0, LAST_MS, ALL_STATUSES, ["*"], None, None))
    found, _ = await search(
        book, [endpoint.history_id], wanted, None, SHOWN_ROWS, call.service.history.turn
    )
    return {"deliveries": [delivery_view(one) for one in found]}


async def _replays(call: Call, key: str) -> Value | None:
    table = call.service.replays.jobs.table
    async with catching_up("the table of replays"):
        await table.catch_up()
    row = table.store(0).get(job_key(key))
    return asdict(JOBS.decode(row)) if row else None


class _Shown(NamedTuple):
    key: str
    look_up: Callable[[Call, str], Awaitable[Value | None]]


_BINARY = ("body", "digest", "position")
_TABLES = {
    "endpoints": _Shown("an endpoint's id, or a customer's", _endpoints),
    "backlog": _Shown("an endpoint's id", _backlog),
    "history": _Shown("an endpoint's id", _history),
    "replays": _Shown("a replay's id", _replays),
}


@routes.add("GET", "/v1/admin/tables", ADMIN)
async def list_tables(call: Call) -> Page[TableView]:
    """List the tables."""
    topics = {table.name: table.topic for table in call.service.app.all_tables}
    views = [
        TableView(name, topics[name].name, topics[name].partitions, shown.key)
        for name, shown in _TABLES.items()
    ]
    return Page(views, None)


@routes.add("GET", "/v1/admin/tables/{name}/{key}", ADMIN)
async def get_table_entry(call: Call, name: str, key: str) -> Entry:
    """Show what a table holds under a key, as its owner sees it. Secrets show as `***`."""
    if not (shown := _TABLES.get(name)):
        raise missing(f"name: there is no such table; use one of {', '.join(_TABLES)}")
    if (value := await shown.look_up(call, key)) is None:
        raise missing(f"key: {name} has nothing under it; give {shown.key}")
    return Entry(name, key, call.service.app.config.url, value)
