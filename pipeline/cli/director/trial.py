"""Checking a file, and trying it with nothing set up."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from msgspec import Raw
from msgspec.structs import astuple

from hooklane.director.definition.document import MAX_BYTES, DefinitionError
from hooklane.director.definition.loader import load
from hooklane.director.definition.model import CLONE_URL, Definition
from hooklane.director.executor.machine import measure
from hooklane.pipeline.cli.director.client import open_director, path
from hooklane.pipeline.cli.director.display import follow
from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.dev import DevError, stored_keys
from hooklane.pipeline.director.local import LocalDirector
from hooklane.pipeline.director.settings import DirectorSettings
from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.ports import free_port
from hooklane.pipeline.settings import PREFIX

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def read(file: Path) -> tuple[bytes, Definition]:
    with file.open("rb") as opened:
        source = opened.read(MAX_BYTES + 1)
    try:
        return source, load(source)
    except DefinitionError as error:
        raise click.ClickException(inert(f"{file}: {error}")) from None


@click.command()
@click.argument("file", type=FILE)
def validate(file: Path) -> None:
    """Check a pipeline's file."""
    _, definition = read(file)
    click.echo(f"{file} is valid: {definition.name or 'a pipeline'}, version {definition.version}")
    for name, stage in definition.stages.items():
        click.echo(f"  {name}" + (f" after {', '.join(stage.needs)}" if stage.needs else ""))


@click.command()
@click.argument("file", type=FILE)
@click.option("--ref", help="The branch or tag to build. The commit checked out unless given.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="hooklane-artifacts",
    help="Gets what the run publishes.",
)
def run(file: Path, ref: str | None, output: Path) -> None:
    """Run a file once on this machine, and exit with the run's result.

    It builds the repository that the file stands in. Secrets come from variables of their names.
    """
    source, definition = read(file)
    settings, trigger = _settings(file, definition, ref)
    name = definition.name or "trial"
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    async def conduct(reach: DirectorSettings, check: Callable[[], None]) -> bool:
        async with open_director(reach) as api:
            await api.call("PUT", path("pipelines", name), Raw(source), repeatable=True)
            await api.call("PATCH", path("pipelines", name), settings, repeatable=True)
            started = await api.call("POST", path("pipelines", name, "runs"), trigger)
            return await follow(api, started["id"], check)

    with tempfile.TemporaryDirectory(prefix="director-") as temporary:
        folder = Path(temporary)
        with _deployment(folder, definition) as (reach, check):
            succeeded = asyncio.run(conduct(reach, check))
        for version in folder.glob("artifacts/published/*/*"):
            target = output / "published" / name / version.name
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(version, target)
            click.echo(f"Published to {target}")
    raise click.exceptions.Exit(0 if succeeded else 1)


def _settings(
    file: Path, definition: Definition, ref: str | None
) -> tuple[dict[str, object], dict[str, str | None]]:
    """The pipeline's settings and the trigger. Refuses what would fail or wait for ever."""
    stages = definition.stages.values()
    if lacking := sorted({t for stage in stages for t in stage.tools if not shutil.which(t)}):
        raise click.ClickException(f"the file needs {', '.join(lacking)} on the PATH")
    wanted = {name for stage in stages for name in stage.secrets}
    if unset := sorted(wanted - {CLONE_URL} - os.environ.keys()):
        raise click.ClickException(f"set these variables, for the secrets: {', '.join(unset)}")
    settings: dict[str, object] = {"secrets": {n: os.environ[n] for n in wanted - {CLONE_URL}}}
    root = _git(file.parent, "rev-parse", "--show-toplevel") or _git(
        ".", "rev-parse", "--show-toplevel"
    )
    commit = root and _git(
        root, "rev-parse", "--verify", "--end-of-options", f"{ref or 'HEAD'}^{{commit}}"
    )
    if not root or not commit:
        if CLONE_URL in wanted or ref:
            raise click.ClickException(
                f"{file} stands in no git repository that has {ref or 'a commit'}"
            )
        return settings, {}
    if CLONE_URL in wanted and _git(root, "status", "--porcelain", "--untracked-files=no"):
        click.echo(f"Building {commit[:10]}, without the changes that are not committed.", err=True)
    trigger = {
        "ref": _git(root, "rev-parse", "--symbolic-full-name", ref or "HEAD"),
        "commit": commit,
    }
    return settings | {"repository": root}, trigger


def _git(folder: Path | str, *arguments: str) -> str | None:
    if not (git := shutil.which("git")):
        return None
    done = subprocess.run(
        [git, "-C", folder, *arguments], capture_output=True, text=True, check=False
    )
    return None if done.returncode else done.stdout.strip() or None


@contextmanager
def _deployment(
    folder: Path, definition: Definition
) -> Iterator[tuple[DirectorSettings, Callable[[], None]]]:
    """A node that asks for more than this machine has gets all of it."""
    click.echo("Starting Kafka, the service and an executor.", err=True)
    sizes = [measure(folder), *(stage.resources for stage in definition.stages.values())]
    cpu, memory, disk, bits = map(max, zip(*map(astuple, sizes), strict=True))
    options = [
        f"--cpu={cpu}m",
        f"--memory={memory}",
        f"--disk={disk}",
        f"--bandwidth={bits / 1e6:f}",
    ]
    options += [f"--pool={definition.pool}", "--name=local", "--max-load=inf"]
    keys, log = stored_keys(folder / "keys"), folder / "log"
    with Broker(folder / "kafka") as broker, log.open("wb") as output:
        chosen = {
            "KAFKA_BROKERS": broker.address,
            "REPLICATION_FACTOR": "1",
            "PARTITIONS": "1",
            "DIRECTOR_PARTITIONS": "1",
            "DIRECTOR_ARTIFACTS": str(folder / "artifacts"),
            "DIRECTOR_PASS_ENV": os.environ.get(f"{PREFIX}DIRECTOR_PASS_ENV", ""),
        }
        variables = keys | {PREFIX + name: value for name, value in chosen.items()}
        try:
            with LocalDirector(folder, free_port(), variables, options, output) as local:
                admin_key = (keys[f"{PREFIX}ADMIN_KEY"],)
                yield DirectorSettings(director_url=local.url, admin_key=admin_key), local.check
        except DevError:
            click.echo(log.read_text(errors="replace")[-4000:], err=True)
            raise
        broker.kill()  # Its data is thrown away.
