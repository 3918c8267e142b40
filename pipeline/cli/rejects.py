"""`hooklane rejects`."""

import asyncio
from base64 import b64encode
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any

import click

from hooklane.agents.intake import event_outputs
from hooklane.agents.rejects import Reject, Rejects, retry_note
from hooklane.pipeline.cli.logreader import PATIENCE_SECONDS, ImpatientReader, connect
from hooklane.pipeline.cli.options import Listing, asynchronous, json_option, limit_option
from hooklane.pipeline.cli.terminal import count, progress, remark, show_items, show_json
from hooklane.pipeline.settings import load_settings
from hooklane.schemas.event import Event, Unusable
from hooklane.schemas.times import format_time
from hooklane.tables.log import Partition
from hooklane.tables.producer import Producer

CHUNK_RECORDS = 200

COLUMNS = {
    "Id": "id",
    "Rejected": "rejected_at",
    "Partition": "partition",
    "Offset": "offset",
    "Bytes": "value_bytes",
    "Reason": "reason",
}


@click.group(cls=Listing)
def rejects() -> None:
    """List or retry the records that could not be used."""


@rejects.command("list")
@click.option("--all", "with_retried", is_flag=True, help="Those that were retried, too.")
@limit_option
@json_option
@asynchronous
async def list_rejects(with_retried: bool, limit: int, as_json: bool) -> None:
    """List rejects and their reasons, newest first. The JSON holds each record whole."""
    settings = load_settings("KAFKA_BROKERS")
    newest, total = deque[Reject](maxlen=limit), 0
    async with connect(settings, settings.topics.rejects) as cluster:
        log = Rejects(cluster, settings.topics.rejects)
        retried = await log.retried()
        async for reject in _distinct(log, set() if with_retried else retried):
            newest.appendleft(reject)
            total += 1
    views = [_view(reject, reject.origin in retried) for reject in newest]
    if as_json:
        show_json(views)
    else:
        show_items(views, COLUMNS | ({"Retried": "retried"} if with_retried else {}), "No rejects.")
    if total > limit:
        remark(f"The newest {limit:,} of {total:,}. --limit shows more.")


@rejects.command()
@click.argument("ids", type=int, nargs=-1)
@click.option("--dry-run", is_flag=True, help="Say what would be published, and publish nothing.")
@json_option
@asynchronous
async def retry(ids: Sequence[int], dry_run: bool, as_json: bool) -> None:
    """Publish the rejects that can now be read: all of them, or those with these IDS.

    Each is published once. One that is still unusable stays where it is.
    """
    settings = load_settings("KAFKA_BROKERS")
    topics = settings.topics
    published: list[dict[str, Any]] = []
    unusable: list[dict[str, Any]] = []
    ready: dict[str, Event] = {}
    unknown = set(ids)
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(connect(settings, topics.rejects, topics.events))
        reader = await stack.enter_async_context(ImpatientReader(settings))
        writer = Producer(settings.connection, [topics.events.name, topics.rejects.name])
        stack.push_async_callback(writer.stop)
        await writer.start()

        async def flush() -> None:
            """The note comes second: a run that is cut off repeats events, which lanes drop."""
            if ready and not dry_run:
                partitions = cluster.partitions(topics.events.name)
                notes = Partition(topics.rejects.name, 0)
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await writer.write(event_outputs(ready.values(), partitions))
                    await writer.write({notes: [(None, None)]}, retry_note(ready))
            ready.clear()

        log = Rejects(cluster, topics.rejects)
        retried = await log.retried()
        async for reject in await stack.enter_async_context(aclosing(_distinct(log, set()))):
            unknown.discard(reject.id)
            if reject.origin in retried or (ids and reject.id not in ids):
                continue
            try:
                ready[reject.origin] = event = await reader.read(reject.value)
            except Unusable as error:
                unusable.append({"id": reject.id, "reason": str(error)})
            else:
                published.append({"id": reject.id, "event_id": event.id})
            if len(ready) == CHUNK_RECORDS:
                await flush()
        await flush()
    _report(published, unusable, dry_run, as_json)
    if unknown:
        raise click.ClickException(f"`hooklane rejects list` has no reject {min(unknown)}.")
    if ids and unusable:
        raise click.exceptions.Exit(1)


async def _distinct(log: Rejects, skipped: set[str]) -> AsyncGenerator[Reject, None]:
    """A record is rejected anew each time that it is read, as after an offset reset."""
    ids, seen = await log.ids(), set(skipped)
    with progress("Reading rejects", len(ids)) as advance:
        async for reject in log.read(ids):
            advance(1)
            if reject.origin not in seen:
                seen.add(reject.origin)
                yield reject


def _report(published: list[Any], unusable: list[Any], dry_run: bool, as_json: bool) -> None:
    if as_json:
        show_json({"dry_run": dry_run, "published": published, "unusable": unusable})
    elif unusable:
        show_items(unusable, {"Id": "id", "Still unusable": "reason"}, "")
    verb = "Would publish" if dry_run else "Published"
    remark(f"{verb} {count(len(published), 'event')}; {len(unusable):,} still unusable.")


def _view(reject: Reject, retried: bool) -> dict[str, Any]:
    return {
        "id": reject.id,
        "reason": reject.reason,
        "rejected_at": format_time(reject.rejected_at),
        "retried": retried,
        "partition": reject.partition,
        "offset": reject.offset,
        "key_base64": _base64(reject.key),
        "value_base64": _base64(reject.value),
        "value_bytes": len(reject.value or b""),
        "headers_base64": [(name, _base64(value)) for name, value in reject.headers],
    }


def _base64(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()
