"""What commands print. Results go to standard output, and remarks to standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from hooklane.pipeline.cli.inert import inert

UNBOUNDED_WIDTH = 100_000

Advance = Callable[[float], None]


def remark(text: str) -> None:
    click.echo(inert(text), err=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def show_json_text(text: bytes) -> None:
    """Invisible characters become JSON's own escapes, so the value stays the same."""
    click.echo(
        "".join(
            char if char.isprintable() or char in "\t\n\r" else json.dumps(char)[1:-1]
            for char in text.decode()
        )
    )


def plain_console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = UNBOUNDED_WIDTH
    return console


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A row is one line however long, so that ids can be copied and lines searched."""
    table = Table(*headings, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*map(_cell, row))
    console = plain_console()
    console.width = UNBOUNDED_WIDTH
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_items(items: Sequence[Mapping[str, Any]], columns: Mapping[str, str], empty: str) -> None:
    """`columns` maps headings to fields."""
    if items:
        show_table(list(columns), ([item.get(name) for name in columns.values()] for item in items))
    else:
        remark(empty)


def show_one(item: Mapping[str, Any], as_json: bool) -> None:
    """A field a line, and then a table for each list of objects."""
    if as_json:
        show_json(item)
        return
    lists = {k: v for k, v in item.items() if v and isinstance(v, list) and isinstance(v[0], dict)}
    show_table(("", ""), [(name, value) for name, value in item.items() if name not in lists])
    for name, items in lists.items():
        click.echo(f"\n{inert(name)}")
        show_items(items, {field: field for field in items[0]}, "")


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """A bar on a terminal, which leaves nothing behind; nothing elsewhere."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda step: bar.advance(task, step)


def _cell(value: object) -> str:
    if value in (None, "", [], {}):
        return "-"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return inert(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
