"""The API from a terminal."""

from pathlib import Path
from typing import Any

import click
from msgspec import Raw

from hooklane.pipeline.cli.director.client import lines, open_director, path
from hooklane.pipeline.cli.director.display import RUN_COLUMNS, follow, show_run
from hooklane.pipeline.cli.director.trial import FILE, read
from hooklane.pipeline.cli.options import asynchronous, json_option, limit_option
from hooklane.pipeline.cli.terminal import show_items, show_json


def _repository(text: str) -> str:
    return str(Path(text).resolve()) if Path(text).exists() else text


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", help="The `name` in the file unless given.")
@click.option("--repository", type=_repository, metavar="URL", help="Anything that git can clone.")
@asynchronous
async def put(file: Path, name: str | None, repository: str | None) -> None:
    """Create or replace a pipeline."""
    source, definition = read(file)
    if not (name := name or definition.name):
        raise click.UsageError("the file has no `name`; give --name")
    async with open_director() as api:
        pipeline = await api.call("PUT", path("pipelines", name), Raw(source), repeatable=True)
        if repository:
            await api.call("PATCH", path("pipelines", name), {"repository": repository})
    click.echo(f"{name} is saved. Its forge's webhook goes to {pipeline['hook_url']}")


@click.command()
@click.argument("pipeline")
@click.option("--ref", help="A branch, a tag or a full ref.")
@click.option("--commit", help="A commit's hash.")
@click.option("--wait", is_flag=True, help="Show its progress, and exit with its result.")
@asynchronous
async def start(pipeline: str, wait: bool, **trigger: str | None) -> None:
    """Start a run, and print its id."""
    async with open_director() as api:
        run = await api.call("POST", path("pipelines", pipeline, "runs"), trigger)
        click.echo(run["id"])
        if wait and not await follow(api, run["id"]):
            raise click.exceptions.Exit(1)


@click.command()
@click.argument("run", required=False)
@click.option("--pipeline", help="Only this pipeline's.")
@click.option("--pool", help="`default`, or the pipeline's, unless given.")
@click.option("--status", help="Only those in this state.")
@click.option("--commit", help="Only those of this commit.")
@limit_option
@json_option
@asynchronous
async def runs(run: str | None, pipeline: str | None, as_json: bool, **filters: Any) -> None:
    """List the latest runs, or show one."""
    listing = path("pipelines", pipeline, "runs") if pipeline else path("runs")
    async with open_director() as api:
        found = await (api.call("GET", path("runs", run)) if run else api.items(listing, **filters))
    if as_json:
        show_json(found)
    elif run:
        show_run(found)
    else:
        short = [each | {"commit": (each["commit"] or "")[:10]} for each in found]
        show_items(short, RUN_COLUMNS, "There are no such runs.")


@click.command()
@click.argument("run")
@click.argument("node", required=False)
@click.option("--follow", "-f", "live", is_flag=True, help="Stream until it has ended.")
@click.option("--search", default="", help="Only lines that hold this text.")
@click.option("--transitions", is_flag=True, help="The run's changes of state, not its output.")
@asynchronous
async def logs(run: str, node: str | None, live: bool, search: str, transitions: bool) -> None:
    """Print the output of a run, or of one node."""
    if transitions and (node or search):
        raise click.UsageError("--transitions takes neither a node nor --search")
    rest = ["transitions"] if transitions else ["nodes", node, "logs"] if node else ["logs"]
    async with open_director() as api:
        async for line in lines(api, path("runs", run, *rest), follow=int(live), q=search):
            click.echo(line)


def _control(action: str, about: str, *arguments: str) -> click.Command:
    @asynchronous
    async def act(run: str, node: str | None = None) -> None:
        rest = ("nodes", node, action) if node else (action,)
        async with open_director() as api:
            answer = await api.call("POST", path("runs", run, *rest))
        click.echo(f"{answer['id']} is {answer['status']}")

    parameters: list[click.Parameter] = [click.Argument([name]) for name in ("run", *arguments)]
    return click.Command(action, callback=act, params=parameters, help=about)


pause = _control("pause", "Start no further node of a run.")
resume = _control("resume", "Go on after a pause or a rollback.")
cancel = _control("cancel", "Cancel a run.")
skip = _control("skip", "Let a node's dependents go on without it.", "node")
rollback = _control("rollback", "Undo a node and its dependents, then pause.", "node")


@click.command()
@click.argument("run")
@click.argument("node", required=False)
@asynchronous
async def retry(run: str, node: str | None) -> None:
    """Run a failed or cancelled node again. Without a node, all that hold the run up."""
    async with open_director() as api:
        names = (
            [node] if node else _first_broken((await api.call("GET", path("runs", run)))["nodes"])
        )
        if not names:
            raise click.ClickException(f"{run} has no failed or cancelled node")
        for name in names:
            await api.call("POST", path("runs", run, "nodes", name, "retry"))
            click.echo(f"{name} of {run} runs again")


def _first_broken(nodes: dict[str, Any]) -> list[str]:
    """Those that are broken although all before them are not."""
    first: list[str] = []
    behind: set[str] = set()
    for name, view in nodes.items():
        if behind.intersection(view["needs"]):
            behind.add(name)
        elif view["status"] in ("failed", "cancelled"):
            behind.add(name)
            first.append(name)
    return first
