"""Runs in a terminal."""

import time
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hooklane.pipeline.cli.inert import inert
from hooklane.schemas.times import parse_time

COLOURS = {"succeeded": "green", "failed": "red", "running": "cyan", "suspect": "yellow"}


def console() -> Console:
    out = Console(markup=False, emoji=False, highlight=False, soft_wrap=False)
    if not out.is_terminal:
        out.width = 400
    return out


def runs_table(runs: Iterable[Any]) -> Table:
    table = Table("Run", "Status", "Pipeline", "Ref", "Commit", "Created", "Took", box=None)
    for run in runs:
        facts = run["pipeline"], inert(run["ref"] or ""), (run["commit"] or "")[:10]
        table.add_row(run["id"], _status(run), *facts, run["created_at"], _took(run))
    return table


def nodes_table(run: Any) -> Table:
    table = Table("Node", "Status", "Attempts", "Took", "Why", box=None)
    for name, node in run["nodes"].items():
        why = "\n".join(map(inert, [node["reason"], *node["failed_tests"]]))
        table.add_row(name, _status(node), str(node["attempts"]), _took(node), why)
    return table


def show_run(run: Any) -> None:
    console().print(nodes_table(run), Text.assemble(f"{run['id']} ", _status(run)))


def _status(view: Any) -> Text:
    return Text(view["status"], COLOURS.get(view["status"], "dim"))


def _took(view: Any) -> str:
    if not view["started_at"]:
        return ""
    end = parse_time(view["finished_at"]) if view["finished_at"] else time.time()
    return f"{max(0, end - parse_time(view['started_at'])):.1f} s"
