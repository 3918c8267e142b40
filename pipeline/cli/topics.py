"""`hooklane topics`."""

import json
import os
from dataclasses import asdict

import click
from rich.console import Console
from rich.table import Column, Table

from hooklane.pipeline.settings import parse_settings
from hooklane.tables.plan import Plan, plan


@click.group()
def topics() -> None:
    """Show the Kafka topics and ACLs that Hooklane needs."""


@topics.command("plan")
@click.option("--worker", default="User:hooklane", help="The workers' Kafka principal.")
@click.option("--producer", default="User:producer", help="A producer's Kafka principal.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--commands", is_flag=True, help="Print the commands that set everything up.")
def show_plan(worker: str, producer: str, as_json: bool, commands: bool) -> None:
    """Print the topics, their settings and the ACLs. Kafka is not contacted."""
    if as_json and commands:
        raise click.UsageError("give --json or --commands, not both")
    # Not `hooklane dev`'s settings: its single replica must not slip into a real cluster's plan.
    settings = parse_settings(os.environ)
    planned = plan(settings.topics, settings.replication_factor, worker, producer)
    if as_json:
        click.echo(json.dumps(asdict(planned), indent=2))
    elif commands:
        click.echo("\n".join(planned.commands()))
    else:
        _print_tables(planned)


def _print_tables(planned: Plan) -> None:
    topic_table = _table("Topics", "Topic", "Partitions", "Replicas", "Settings")
    for topic in planned.topics:
        config = "\n".join(f"{name}={value}" for name, value in topic.config.items())
        counts = (str(topic.partitions), str(topic.replication_factor))
        topic_table.add_row(topic.name, *counts, config, end_section=True)
    acl_table = _table("ACLs", "Principal", "Resource", "Names", "Operations")
    for acl in planned.acls:
        lists = ("\n".join(acl.names), "\n".join(acl.operations))
        acl_table.add_row(acl.principal, acl.resource_type, *lists, end_section=True)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400  # No name is split on its way to a file or to grep.
    console.print(topic_table, acl_table, "--commands prints the same as Kafka commands.")


def _table(title: str, *headings: str) -> Table:
    return Table(*(Column(heading, overflow="fold") for heading in headings), title=title)
