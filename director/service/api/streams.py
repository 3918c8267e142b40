"""A run's two kinds of log, as plain text that can be followed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, convert
from msgspec.structs import asdict

from hooklane.director.engine.ledger import TRANSITIONS
from hooklane.director.engine.records import OPEN, Transition
from hooklane.director.engine.state import Pool
from hooklane.director.service.api.access import ADMIN, Call
from hooklane.director.service.api.runs import NODE, RUN
from hooklane.director.service.desk import Desk, Moved
from hooklane.director.service.logs import LogReader
from hooklane.schemas.times import format_time
from hooklane.tables.web.forwarding import catching_up
from hooklane.tables.web.pages import PageQuery, page_of
from hooklane.tables.web.routes import Content, Routes
from hooklane.tables.web.values import JSON, Input, Timestamp, json_response

routes = Routes("Logs")

FOLLOW_SECONDS = 0.2
SILENCE_SECONDS = 86_400

Text = Annotated[web.StreamResponse, Content(str, "text/plain")]


class LogQuery(Input):
    follow: bool = False
    raw: Annotated[bool, Meta(description="Leave out each line's run, node and attempt.")] = False
    q: Annotated[str, Meta(description="Only lines that hold this text, in any case.")] = ""


class TransitionQuery(PageQuery):
    follow: bool = False


class TransitionView(Struct):
    run: str
    sequence: int
    at: Timestamp
    node: str | None
    before: str | None
    after: str
    reason: str
    attempt: int


@routes.add("GET", f"{RUN}/transitions", ADMIN)
async def get_transitions(call: Call, run: str, query: TransitionQuery) -> Text:
    """Every change of state, oldest first, with its time and reason.

    With `Accept: application/json` the answer is a list in pages, newest first.
    """
    desk, pool = call.home_of(run, SILENCE_SECONDS)
    pool.read(run)
    if call.request.headers.get("Accept", "").startswith(JSON):
        prefix = pool.ledger.transitions.key(run)
        return json_response(page_of(desk.store, prefix, query, _transition_view))
    return await _stream(call, _transitions(desk, pool, run, query.follow))


@routes.add("GET", f"{NODE}/logs", ADMIN)
async def get_node_logs(call: Call, run: str, node: str, query: LogQuery) -> Text:
    """The output of all of a node's attempts. `follow` streams until the node has ended."""
    desk, pool = call.home_of(run, SILENCE_SECONDS)
    pool.job(run, node)
    return await _stream(call, await _output(call, desk, pool, run, [node], query))


@routes.add("GET", f"{RUN}/logs", ADMIN)
async def get_run_logs(call: Call, run: str, query: LogQuery) -> Text:
    """The output of every node. `follow` streams until the run has ended."""
    desk, pool = call.home_of(run, SILENCE_SECONDS)
    names = pool.read(run).graph.names
    return await _stream(call, await _output(call, desk, pool, run, names, query))


async def _transitions(desk: Desk, pool: Pool, run: str, follow: bool) -> AsyncIterator[str]:
    last = 0
    while True:
        going = follow and run in pool.runs
        moves = [moved for _, moved in islice(pool.ledger.transitions.items(run, after=last), 1000)]
        await desk.durable()
        yield "".join(map(_line, moves))
        if moves:
            last = moves[-1].sequence
        elif going:
            await asyncio.sleep(FOLLOW_SECONDS)
        else:
            return


async def _output(
    call: Call, desk: Desk, pool: Pool, run: str, names: list[str], query: LogQuery
) -> AsyncIterator[str]:
    logs = call.director.logs
    async with catching_up("the view of the logs"):
        await logs.catch_up(desk.number)
    readers = {
        name: LogReader(logs, desk.number, run, name, query.q, query.raw, len(names) > 1)
        for name in names
    }

    async def pieces() -> AsyncIterator[str]:
        while readers:
            live = pool.runs.get(run) if query.follow else None
            nodes = live.nodes if live else {}
            going = {n for n, node in nodes.items() if node.status in OPEN or node.attempt}
            await desk.durable()
            if query.follow and readers.keys() - going:
                await logs.catch_up(desk.number)
            for name, reader in list(readers.items()):
                for text in reader.read():
                    yield text
                if name not in going:
                    yield readers.pop(name).end()
            yield ""
            await asyncio.sleep(FOLLOW_SECONDS if readers else 0)

    return pieces()


async def _stream(call: Call, pieces: AsyncIterator[str]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/plain; charset=utf-8"})
    try:
        with suppress(ConnectionError):
            await response.prepare(call.request)
            async for text in pieces:
                if call.hung_up:
                    break
                if text:
                    await response.write(text.encode())
    except Moved:
        if transport := call.request.transport:  # So that half a log never passes for a whole one.
            transport.abort()
    return response


def _line(moved: Transition) -> str:
    change = f"{moved.before} -> {moved.after}" if moved.before else moved.after
    return f"{format_time(moved.at)} {moved.run} {moved.node or '-'} {change}: {moved.reason}\n"


def _transition_view(_: bytes, row: bytes) -> TransitionView:
    moved = TRANSITIONS.decode(row)
    return convert(asdict(moved) | {"at": format_time(moved.at)}, TransitionView)
