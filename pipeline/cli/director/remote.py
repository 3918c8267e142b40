"""The API from a terminal."""

import json
from pathlib import Path

import click

from hooklane.pipeline.cli.director.client import Client
from hooklane.pipeline.cli.director.display import console, runs_table, show_run
from hooklane.pipeline.cli.director.trial import FILE, follow, read


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", help="The `name` in the file unless given.")
@click.option("--repository", help="Anything that git can clone.")
def put(file: Path, name: str | None, repository: str | None) -> None:
    """Create or replace a pipeline."""
    source, definition = read(file)
    if not (name := name or definition.name):
        raise click.UsageError("the file has no `name`; give --name")
    client = Client.from_settings()
    pipeline = client.call("PUT", "pipelines", name, body=source)
    if repository:
        place = str(Path(repository).resolve()) if Path(repository).exists() else repository
        client.call("PATCH", "pipelines", name, body={"repository": place})
    click.echo(f"{name} is saved. Its forge's webhook goes to {pipeline['hook_url']}")


@click.command()
@click.argument("pipeline")
@click.option("--ref", help="A branch, a tag or a full ref.")
@click.option("--commit", help="A commit's hash.")
@click.option("--wait", is_flag=True, help="Show its progress, and exit with its result.")
def start(pipeline: str, ref: str | None, commit: str | None, wait: bool) -> None:
    """Start a run, and print its id."""
    client = Client.from_settings()
    run = client.call("POST", "pipelines", pipeline, "runs", body={"ref": ref, "commit": commit})
    click.echo(run["id"])
    if wait and not follow(client, run["id"]):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("run", required=False)
@click.option("--pipeline", help="Only this pipeline's.")
@click.option("--pool", help="`default`, or the pipeline's, unless given.")
@click.option("--status", help="Only those in this state.")
@click.option("--commit", help="Only those of this commit.")
@click.option("--limit", type=int, default=20, help="How many, up to 250.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def runs(run: str | None, pipeline: str | None, as_json: bool, **filters: object) -> None:
    """List the latest runs, or show one."""
    client = Client.from_settings()
    if run:
        found = client.call("GET", "runs", run)
    else:
        path = ("pipelines", pipeline, "runs") if pipeline else ("runs",)
        found = client.call("GET", *path, **filters)["data"]
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif run:
        show_run(found)
    else:
        console().print(runs_table(found))


@click.command()
@click.argument("run")
@click.argument("node", required=False)
@click.option("--follow", "-f", "live", is_flag=True, help="Stream until it has ended.")
@click.option("--search", help="Only lines that hold this text.")
@click.option("--transitions", is_flag=True, help="The run's changes of state, not its output.")
def logs(run: str, node: str | None, live: bool, search: str | None, transitions: bool) -> None:
    """Print the output of a run, or of one node."""
    if transitions and (node or search):
        raise click.UsageError("--transitions takes neither a node nor --search")
    path = ["transitions"] if transitions else ["nodes", node, "logs"] if node else ["logs"]
    for line in Client.from_settings().lines("runs", run, *path, follow=int(live), q=search):
        click.echo(line)


def _control(action: str, about: str, *arguments: str) -> click.Command:
    def act(run: str, node: str | None = None) -> None:
        path = ("nodes", node, action) if node else (action,)
        answer = Client.from_settings().call("POST", "runs", run, *path)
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
def retry(run: str, node: str | None) -> None:
    """Run a failed or cancelled node again. Without a node, all that hold the run up."""
    client = Client.from_settings()
    nodes = client.call("GET", "runs", run)["nodes"]
    broken: set[str] = set()
    first = []
    for name, view in nodes.items():
        if broken.intersection(view["needs"]):
            broken.add(name)
        elif view["status"] in ("failed", "cancelled"):
            broken.add(name)
            first.append(name)
    if not (names := [node] if node else first):
        raise click.ClickException(f"{run} has no failed or cancelled node")
    for name in names:
        client.call("POST", "runs", run, "nodes", name, "retry")
        click.echo(f"{name} of {run} runs again")
