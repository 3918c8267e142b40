"""`hooklane events`."""

from collections.abc import Mapping
from typing import Any

import click

from hooklane.agents.registry import EventReader
from hooklane.pipeline.cli.client import open_api
from hooklane.pipeline.cli.fates import Fates, Found
from hooklane.pipeline.cli.logreader import ImpatientReader, connect, offsets_at
from hooklane.pipeline.cli.options import (
    NAME,
    asynchronous,
    customer_option,
    from_option,
    json_option,
    limit_option,
    to_option,
)
from hooklane.pipeline.cli.terminal import Advance, progress, remark, show_items, show_json
from hooklane.pipeline.settings import load_settings
from hooklane.schemas.event import Unusable
from hooklane.schemas.times import format_time
from hooklane.tables.cluster import LATEST, Cluster
from hooklane.tables.log import Partition

COLUMNS = {
    "Published": "published_at",
    "Id": "id",
    "Customer": "customer_id",
    "Type": "type",
    "Object": "object_id",
    "Outcome": "detail",
}


@click.group()
def events() -> None:
    """Search the event log."""


@events.command()
@click.option("--id", "--event-id", "id", type=NAME, help="The event's id.")
@customer_option
@click.option("--object-id", "--object", "object_id", type=NAME, help="The object's id.")
@click.option("--type", type=NAME, help="The event's exact type.")
@from_option
@to_option
@limit_option
@json_option
@asynchronous
async def find(
    since: float | None, until: float | None, limit: int, as_json: bool, **fields: str | None
) -> None:
    """Find events, oldest first, and say what became of each.

    Times are those at which Kafka took the events. The whole range is read, so give --from and
    --to on a large log.
    """
    if since is not None and until is not None and since > until:
        raise click.UsageError("--from is after --to.")
    wanted = {name: value for name, value in fields.items() if value is not None}
    settings = load_settings("KAFKA_BROKERS")
    topics = settings.topics
    async with (
        connect(settings, topics.events, topics.rejects) as cluster,
        open_api(settings=settings) as api,
        ImpatientReader(settings) as reader,
    ):
        partitions = cluster.partitions(topics.events.name)
        starts = await offsets_at(cluster, partitions, since or 0)
        if until is None:
            stops = await cluster.offsets(partitions, LATEST)
        else:
            stops = await offsets_at(cluster, partitions, until + 0.001)
        spans = {partition: range(starts[partition], stops[partition]) for partition in partitions}
        found: list[Found] = []
        with progress("Reading events", sum(map(len, spans.values()))) as advance:
            for partition, span in spans.items():
                found += await _search(cluster, reader, partition, span, wanted, limit + 1, advance)
                found = sorted(found, key=lambda one: one.position)[: limit + 1]
        fates = Fates(cluster, topics, reader, api if settings.admin_key else None)
        shown = found[:limit]
        views = [_view(one) | fate for one, fate in zip(shown, await fates.of(shown), strict=True)]
    if as_json:
        show_json(views)
    else:
        show_items(views, COLUMNS, "No event matches.")
    if fates.api_failure:
        remark(f"Deliveries are not shown: {fates.api_failure}")
    if len(found) > limit:
        remark(f"The oldest {limit:,}. Narrow the search, or raise --limit.")


async def _search(
    cluster: Cluster,
    reader: EventReader,
    partition: Partition,
    span: range,
    wanted: Mapping[str, str],
    limit: int,
    advance: Advance,
) -> list[Found]:
    """Avro keeps text as it is, so only records that hold every wanted text are decoded. For a
    record that cannot be decoded, holding them is all that can be asked."""
    found: list[Found] = []
    texts = [text.encode() for text in wanted.values()]
    async for batch in cluster.read(partition, span.start, span.stop):
        advance(min(batch.next, span.stop) - batch.start)
        records = batch.records
        for text in texts:
            records = [record for record in records if text in (record.value or b"")]
        for record in records:
            if record.offset >= span.stop or len(found) == limit:
                return found
            try:
                event = await reader.read(record.value)
            except Unusable:
                event = None
            if not event or all(getattr(event, name) == text for name, text in wanted.items()):
                found.append(Found(partition, record.offset, record.timestamp, event))
    return found


def _view(found: Found) -> dict[str, Any]:
    event = found.event
    names = ("id", "customer_id", "type", "object_id", "object_version")
    return {name: getattr(event, name, None) for name in names} | {
        "created": format_time(event.created_ms / 1000) if event else None,
        "published_at": format_time(found.timestamp_ms / 1000),
        "partition": found.partition.partition,
        "offset": found.offset,
    }
