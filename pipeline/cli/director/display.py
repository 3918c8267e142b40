"""Runs in a terminal."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rich.live import Live
from rich.table import Table
from rich.text import Text

from hooklane.director.engine.records import OPEN
from hooklane.pipeline.cli.client import Api, ApiError
from hooklane.pipeline.cli.director.client import lines, path
from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.cli.terminal import plain_console
from hooklane.schemas.times import parse_time

COLOURS = {"succeeded": "green", "failed": "red", "running": "cyan", "suspect": "yellow"}
RUN_COLUMNS = {
    "Id": "id",
    "Status": "status",
    "Pipeline": "pipeline",
    "Ref": "ref",
    "Commit": "commit",
    "Created": "created_at",
}
LOOK_SECONDS = 0.2


async def follow(api: Api, run: str, check: Callable[[], None] = lambda: None) -> bool:
    """Show a run's output as it comes, over a table of its nodes. Returns whether it succeeded."""
    console = plain_console()

    async def show(stream: str) -> None:
        with suppress(ApiError):
            async for line in lines(api, path("runs", run, stream), follow=1):
                console.print(line, soft_wrap=True)

    streams = ["logs"] if console.is_terminal else ["logs", "transitions"]
    with Live(console=console, transient=True) as live:
        showing = [asyncio.create_task(show(stream)) for stream in streams]
        while (view := await api.call("GET", path("runs", run)))["status"] in OPEN:
            live.update(nodes_table(view))
            check()
            await asyncio.sleep(LOOK_SECONDS)
        await asyncio.wait(showing, timeout=30)
    show_run(view)
    return bool(view["status"] == "succeeded")


def nodes_table(run: Any) -> Table:
    table = Table("Node", "Status", "Attempts", "Took", "Why", box=None)
    for name, node in run["nodes"].items():
        why = "\n".join(map(inert, [node["reason"], *node["failed_tests"]]))
        table.add_row(name, _status(node), str(node["attempts"]), _took(node), why)
    return table


def show_run(run: Any) -> None:
    plain_console().print(nodes_table(run), Text.assemble(f"{run['id']} ", _status(run)))


def _status(view: Any) -> Text:
    return Text(view["status"], COLOURS.get(view["status"], "dim"))


def _took(view: Any) -> str:
    if not view["started_at"]:
        return ""
    end = parse_time(view["finished_at"]) if view["finished_at"] else time.time()
    return f"{max(0, end - parse_time(view['started_at'])):.1f} s"
