"""`hooklane offsets`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

import click
import msgspec
from yarl import URL

from hooklane.pipeline.cli.logreader import connect, offsets_at
from hooklane.pipeline.cli.options import TIME, asynchronous, json_option
from hooklane.pipeline.cli.terminal import count, remark, show_json, show_table
from hooklane.pipeline.settings import load_settings
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from hooklane.tables.log import Partition
from hooklane.tables.offsets import GroupOffsets, Member

KNOCK_SECONDS = 1
EXPIRY_SLACK_SECONDS = 10


class Place(msgspec.Struct):
    """Where the workers stand in a partition."""

    topic: str
    partition: int
    first: int
    offset: int | None
    end: int

    @property
    def key(self) -> Partition:
        return Partition(self.topic, self.partition)

    @property
    def in_range(self) -> bool:
        return self.offset is not None and self.first <= self.offset <= self.end

    @property
    def read_to(self) -> int:
        """Without an offset that can be of this topic, nothing counts as read."""
        return self.first if self.offset is None or self.offset > self.end else self.offset


class Move(Place):
    new_offset: int
    read_again: int
    skipped: int


def move(place: Place, target: int) -> Move:
    target = max(place.first, min(target, place.end))
    step = target - place.read_to
    fields = msgspec.structs.asdict(place)
    return Move(**fields, new_offset=target, read_again=max(-step, 0), skipped=max(step, 0))


@click.group()
def offsets() -> None:
    """Show or move the workers' place in the events topic."""


@offsets.command()
@json_option
@asynchronous
async def show(as_json: bool) -> None:
    """Show each partition's offset and lag, and the workers that run."""
    settings = load_settings("KAFKA_BROKERS")
    topics = settings.topics
    async with connect(settings, topics.events, topics.lanes) as cluster:
        group = GroupOffsets(cluster, topics.group)
        places = await _places(cluster, group, topics.events.name)
        stranded = await _stranded(cluster, group, topics.lanes.name)
        members = await group.members()
    rows = [
        msgspec.structs.asdict(place) | {"lag": place.end - max(place.read_to, place.first)}
        for place in places + stranded
    ]
    if as_json:
        show_json({"group": topics.group, "workers": members, "partitions": rows})
        return
    show_table(
        ("Topic", "Partition", "First", "Offset", "End", "Lag"), [[*r.values()] for r in rows]
    )
    remark(f"Workers: {_names(members) or 'none'}.")
    if any(place.offset is not None and not place.in_range for place in places + stranded):
        remark("An offset is out of range. Choose where to go on with `hooklane offsets reset`.")


@offsets.command()
@click.option("--to-datetime", type=TIME, help="When Kafka took the first event to read again.")
@click.option("--to-earliest", is_flag=True, help="The oldest event that is kept.")
@click.option("--to-offset", type=click.IntRange(min=0), help="This offset in each partition.")
@click.option("--shift-by", type=int, help="So far in each partition; negative goes back.")
@click.option("--partition", "numbers", type=int, multiple=True, help="Only these partitions.")
@click.option("--skip-events", is_flag=True, help="Allow moving forward, past unread events.")
@click.option("--execute", is_flag=True, help="Move the offsets. Without it, this is a dry run.")
@json_option
@asynchronous
async def reset(
    to_datetime: float | None,
    to_earliest: bool,
    to_offset: int | None,
    shift_by: int | None,
    numbers: Sequence[int],
    skip_events: bool,
    execute: bool,
    as_json: bool,
) -> None:
    """Have the workers read events again, and so deliver them again.

    Stop every worker first. A target outside a partition becomes its first offset or its end.
    """
    if sum(form is not None for form in (to_datetime, to_offset, shift_by)) + to_earliest != 1:
        raise click.UsageError("Give one of --to-datetime, --to-earliest, --to-offset, --shift-by.")
    settings = load_settings("KAFKA_BROKERS")
    topics = settings.topics
    async with connect(settings, topics.events, topics.lanes) as cluster:
        group = GroupOffsets(cluster, topics.group)
        members = await _running(group, settings.session_timeout)
        places = _chosen(await _places(cluster, group, topics.events.name), numbers)
        if to_datetime is not None:
            targets = await offsets_at(cluster, [place.key for place in places], to_datetime)
        elif shift_by is not None:
            targets = {place.key: _known_offset(place) + shift_by for place in places}
        else:
            targets = {place.key: to_offset or 0 for place in places}
        moves = [move(place, targets[place.key]) for place in places]
        moves += [move(place, 0) for place in await _stranded(cluster, group, topics.lanes.name)]
        refusal = _in_use(members) if members else None if skip_events else _skipping(moves)
        if execute and not refusal and not await group.commit({m.key: m.new_offset for m in moves}):
            refusal = _in_use(await group.members())
    _show_moves(moves, execute and not refusal, as_json)
    if refusal:
        raise click.ClickException(refusal)
    again = count(sum(m.read_again for m in moves), "record")
    skipped = sum(m.skipped for m in moves)
    effect = f"read {again} again and skip {skipped:,}"
    remark(
        f"Moved. Once started, the workers will {effect}."
        if execute
        else f"Dry run: the workers would {effect}. Add --execute to move the offsets."
    )


async def _places(cluster: Cluster, group: GroupOffsets, topic: str) -> list[Place]:
    partitions, committed = cluster.partitions(topic), await group.committed()
    firsts = await cluster.offsets(partitions, EARLIEST)
    ends = await cluster.offsets(partitions, LATEST)
    return [Place(topic, p.partition, firsts[p], committed.get(p), ends[p]) for p in partitions]


async def _stranded(cluster: Cluster, group: GroupOffsets, topic: str) -> list[Place]:
    """Offsets that point at nothing. No worker gets past them, wherever the events are read."""
    places = await _places(cluster, group, topic)
    return [place for place in places if place.offset is not None and not place.in_range]


def _chosen(places: list[Place], numbers: Sequence[int]) -> list[Place]:
    if not set(numbers) <= set(range(len(places))):
        raise click.BadParameter(f"must be 0 to {len(places) - 1}", param_hint="--partition")
    return [place for place in places if not numbers or place.partition in numbers]


def _known_offset(place: Place) -> int:
    if place.offset is None or place.offset > place.end:
        raise click.ClickException(
            f"partition {place.partition} has no offset to shift from. "
            "Use --to-datetime, --to-earliest or --to-offset."
        )
    return place.offset


async def _running(group: GroupOffsets, session_timeout_seconds: float) -> list[Member]:
    """The members, once Kafka has had time to drop any that were killed."""
    members = await group.members()
    if members and not any(await asyncio.gather(*map(_listens, members))):
        remark(f"No answer from {_names(members)}. Waiting for Kafka to drop what has died.")
        give_up_at = time.monotonic() + session_timeout_seconds + EXPIRY_SLACK_SECONDS
        while members and time.monotonic() < give_up_at:
            await asyncio.sleep(0.2)
            members = await group.members()
    return members


async def _listens(member: Member) -> bool:
    if member.url:
        url = URL(member.url)
        with suppress(OSError):
            async with asyncio.timeout(KNOCK_SECONDS):
                _, writer = await asyncio.open_connection(url.host, url.port)
            writer.close()
            return True
    return False


def _names(members: Sequence[Member]) -> str:
    return ", ".join(f"{member.name} ({member.url or member.address})" for member in members)


def _in_use(members: Sequence[Member]) -> str:
    return f"nothing was moved, because workers are running: {_names(members)}. Stop them first."


def _skipping(moves: Sequence[Move]) -> str | None:
    if not (forward := [move for move in moves if move.skipped]):
        return None
    refusal = (
        "nothing was moved, because this moves forward, past "
        f"{count(sum(move.skipped for move in forward), 'record')} not known to be read"
    )
    if gone := sum(max(move.first - move.read_to, 0) for move in forward):
        refusal += f", of which Kafka no longer has {gone:,}"
    return f"{refusal}. Add --skip-events to give them up."


def _show_moves(moves: Sequence[Move], executed: bool, as_json: bool) -> None:
    if as_json:
        show_json({"executed": executed, "partitions": moves})
    else:
        headings = [
            "Topic",
            "Partition",
            "First",
            "Offset",
            "End",
            "New offset",
            "Read again",
            "Skipped",
        ]
        show_table(headings, map(msgspec.structs.astuple, moves))
