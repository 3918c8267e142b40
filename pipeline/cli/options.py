"""What several commands have in common on their command lines."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec

import click

from hooklane.schemas.times import parse_time

P = ParamSpec("P")


class Parsed(click.ParamType):
    """A value that a function reads from text. Its `ValueError` is the message."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _name(text: str) -> str:
    if not (text and text.isprintable()):
        raise ValueError("must be printable text, and not empty")
    return text


NAME = Parsed("name", _name)
TIME = Parsed("time", parse_time)
JSON = Parsed("json", json.loads)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), default=100, help="The most to show."
)
from_option = click.option("--from", "since", type=TIME, help="RFC 3339 or epoch seconds.")
to_option = click.option("--to", "until", type=TIME, help="Up to this time.")
status_option = click.option(
    "--status",
    type=click.Choice(["pending", "retrying", "delivered", "dead", "failed"]),
    help="Failed is retrying or dead.",
)
customer_option = click.option(
    "--customer", "--customer-id", "customer_id", type=NAME, help="Only this customer's."
)


class Listing(click.Group):
    """A group that runs `list` when no command is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def asynchronous(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        asyncio.run(command(*arguments, **options))

    return run
