"""The commands that an operator deploys."""

import asyncio
import os
import re
import signal
import socket
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace
from platformdirs import user_cache_path

from hooklane.director.definition import values
from hooklane.director.definition.model import DEFAULT_POOL, Resources
from hooklane.director.executor.agent import ExecutorError, run_executor
from hooklane.director.executor.machine import Machine, hide_credentials, measure
from hooklane.pipeline.director.settings import DirectorSettings, client_settings
from hooklane.pipeline.logs import configure_logging
from hooklane.pipeline.settings import WORKER_NEEDS, parse_as


@click.command()
def serve() -> None:
    """Run the service."""
    settings = parse_as(DirectorSettings, os.environ, *WORKER_NEEDS)
    configure_logging(settings.log_level)
    from hooklane.director.service.archives import StorageError
    from hooklane.pipeline.director.service import run_service  # Faust is slow to import.

    try:
        sys.exit(run_service(settings))
    except StorageError as error:
        raise click.ClickException(str(error)) from None


@click.command()
@click.option("--principal", default="User:director", help="The service's Kafka principal.")
def topics(principal: str) -> None:
    """Print the Kafka commands that set up the service's topics and ACLs."""
    from hooklane.pipeline.director.service import plan

    click.echo("\n".join(plan(parse_as(DirectorSettings, os.environ), principal).commands()))


def _name(text: str) -> str:
    if not re.fullmatch(values.NAME, text):
        raise ValueError(f"must be {values.NAME_RULE}")
    return text


def _tool(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not folder or not Path(folder).is_dir():
        raise ValueError("must be NAME=FOLDER, with a folder that exists")
    return name, Path(folder).resolve()


def _option(name: str, kind: Any, about: str, **more: Any) -> Callable[[Any], Any]:
    variable = f"HOOKLANE_DIRECTOR_{name.upper().replace('-', '_')}"
    more.setdefault("metavar", name.upper().rpartition("-")[2])
    return click.option(f"--{name}", type=kind, help=about, envvar=variable, **more)


@click.command()
@_option("name", _name, "The host's name and the process id unless given.")
@_option("pool", _name, "The pool that it serves.", default=DEFAULT_POOL)
@_option(
    "work-dir",
    click.Path(file_okay=False, path_type=Path),
    "Holds the workspaces.",
    default=user_cache_path("hooklane") / "executor",
)
@_option("cpu", values.cores.parse, "Cores to offer. The machine's unless given.")
@_option("memory", values.size.parse, "Such as 16Gi. The machine's unless given.")
@_option("disk", values.size.parse, "Such as 100Gi. What is free unless given.")
@_option("bandwidth", values.bandwidth.parse, "Such as 100Mbps. 1Gbps unless given.")
@_option("max-load", float, "The load for each core that is overload.", default=Machine.max_load)
@_option("tool", _tool, "A tool that is not on the PATH.", multiple=True, metavar="NAME=FOLDER")
@_option("pass-env", str, "A variable, or a pattern, that steps inherit.", multiple=True)
def executor(
    name: str | None,
    pool: str,
    work_dir: Path,
    max_load: float,
    tool: tuple[tuple[str, Path], ...],
    pass_env: tuple[str, ...],
    **amounts: float | None,
) -> None:
    """Run steps on this machine. Each option is a variable too, such as HOOKLANE_DIRECTOR_CPU."""
    settings = client_settings()
    if not (keys := settings.director_executor_key or settings.admin_key):
        raise click.ClickException("HOOKLANE_DIRECTOR_EXECUTOR_KEY is required")
    if not hasattr(tarfile, "data_filter"):
        raise click.ClickException("an executor needs Python 3.11.4 or later, to unpack safely")
    configure_logging(settings.log_level)
    hide_credentials()
    work_dir.mkdir(parents=True, exist_ok=True)
    asked = (amounts[option] for option in ("cpu", "memory", "disk", "bandwidth"))
    given = zip(Resources.__struct_fields__, asked, strict=True)
    capacity = replace(measure(work_dir), **{k: round(v) for k, v in given if v is not None})
    host = "-".join(re.findall("[A-Za-z0-9]+", socket.gethostname()))[:50] or "host"
    name = name or f"{host}-{os.getpid()}"
    machine = Machine(name, work_dir, capacity, max_load, dict(tool), pass_env)

    async def work() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await run_executor(str(settings.director_url), keys[0], pool, machine, stop)

    try:
        asyncio.run(work())
    except ExecutorError as error:
        raise click.ClickException(str(error)) from None
