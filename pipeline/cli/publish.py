"""`hooklane publish`."""

import asyncio
import os
import time
from typing import Any, BinaryIO

import click

from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.cli.jsonlines import read_lines, warn_of_lookalikes
from hooklane.pipeline.cli.terminal import count
from hooklane.pipeline.publisher import MissingTopic, Publisher, new_event
from hooklane.pipeline.settings import load_settings
from hooklane.schemas.event import Event, Unusable
from hooklane.schemas.submission import parse_events

CHUNK_EVENTS = 1000
PATIENCE_SECONDS = 60


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--customer", "--customer-id", "customer_id", help="Whose event it is.")
@click.option("--type", help="Such as invoice.paid.")
@click.option("--object", metavar="JSON", help="The payload, delivered byte for byte.")
@click.option("--id", help="Generated unless given. With one, publishing twice delivers once.")
@click.option("--created", metavar="TIME", help="RFC 3339 or epoch seconds. Now unless given.")
@click.option("--object-id", help="The ordering key.")
@click.option("--object-version", type=int, help="Grows with each change to the object.")
@click.option("--dry-run", is_flag=True, help="Check the events, and send nothing.")
def publish(file: BinaryIO | None, dry_run: bool, **fields: Any) -> None:
    """Publish events to Kafka, and print their ids.

    Give one event in flags, or a JSON Lines FILE (- for standard input) with lines such as:

    \b
    {"customer_id": "acme", "type": "invoice.paid", "object": {"id": "in_1001"}}
    """
    if file and any(value is not None for value in fields.values()):
        raise click.UsageError("Give a file or an event in flags, not both.")
    events = _from_file(file) if file else [_from_flags(fields)]
    if not dry_run:
        asyncio.run(_send(events))
    click.echo(f"{'Checked' if dry_run else 'Published'} {count(len(events), 'event')}.", err=True)


def _from_flags(fields: dict[str, Any]) -> Event:
    if None in (fields["customer_id"], fields["type"], fields["object"]):
        raise click.UsageError("Give --customer, --type and --object, or a JSON Lines file.")
    fields["object"] = os.fsencode(fields["object"])
    try:
        return new_event(**fields)
    except Unusable as error:
        raise click.ClickException(str(error)) from None


def _from_file(file: BinaryIO) -> list[Event]:
    events: list[Event] = []
    refused, now = 0, time.time()
    for number, line in read_lines(file):
        try:
            parsed = parse_events(line, now, lenient=True)
        except Unusable as error:
            refused += 1
            click.echo(f"line {number}: {inert(str(error))}", err=True)
        else:
            events += parsed if isinstance(parsed, list) else [parsed]
    if refused:
        raise click.ClickException(
            f"{count(refused, 'line')} refused, so nothing was published. "
            "Each line must hold one whole event as JSON."
        )
    warn_of_lookalikes(event.customer_id for event in events)
    return events


async def _send(events: list[Event]) -> None:
    """In chunks, so that the ids printed tell how far a failed run came."""
    settings = load_settings("KAFKA_BROKERS")
    try:
        async with Publisher(settings.connection, settings.topic_prefix) as publisher:
            for start in range(0, len(events), CHUNK_EVENTS):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    ids = await publisher.publish_many(events[start : start + CHUNK_EVENTS])
                click.echo("\n".join(ids))
    except MissingTopic as error:
        raise click.ClickException(str(error)) from None
    except TimeoutError:
        raise click.ClickException(
            f"Kafka did not acknowledge within {PATIENCE_SECONDS} s. "
            "Only the events whose ids were printed are sure to be published."
        ) from None
