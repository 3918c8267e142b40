"""Nothing is committed, or put on disk, before what it stands for is in Kafka."""

import asyncio
from contextlib import contextmanager

import pytest
from aiokafka import errors

from hooklane.schemas.topics import RECORD_BYTES
from hooklane.tables.log import Partition
from tests.support.waiting import until


@contextmanager
def stalled(app, topic):
    """The app's writes to partition 0 stay unsent. Yields whether one is waiting."""
    partition = Partition(topic.name, 0)
    sender = app.writer.client._sender
    sender._muted_partitions.add(partition)
    yield lambda: partition in app.writer._queues._batches
    sender._muted_partitions.remove(partition)
    if not (waiter := app.writer._queues.waiter()).done():
        waiter.set_result(None)


async def test_no_offset_is_committed_past_unfinished_work(site):
    app = await site.start()
    app.wide.finishes = False
    await site.send(site.wide, 0, b"a", b"b", b"c")
    await until(lambda: len(app.wide.seen) == 3)
    app.wide.claims[0].done = 1
    await site.until_committed(site.wide, 0, 1)
    await app.finish()
    assert await site.committed(site.wide, 0) == 1

    app = await site.start()
    assert await until(lambda: app.wide.seen) == [b"b", b"c"]


async def test_outputs_come_first_then_changelog_then_disk_then_offsets(site):
    app = await site.start()
    with stalled(app, site.changelog) as changelog_waits:
        with stalled(app, site.output) as output_waits:
            await site.send(site.source, 0, b"a")
            await until(output_waits)
            await until(lambda: app.writer.waiting_seconds > 0.5)  # Faust gives up after 0.1.
            assert not changelog_waits()
            assert await site.committed(site.source, 0) == 0
        await until(changelog_waits)
        assert await site.keys(site.output, 0) == [b"a"]
        assert app.rows.owned[0].get(b"a") == b"v"
        assert app.on_disk(0) == {}
        assert await site.committed(site.source, 0) == 0
    await site.until_committed(site.source, 0, 1)
    assert await site.keys(site.changelog, 0) == [b"a"]
    assert app.on_disk(0) == {b"a": b"v"}


@pytest.mark.parametrize("stall", ["output", "changelog"])
async def test_a_checkpoint_torn_by_a_crash_is_done_again(site, stall):
    app = await site.start()
    with stalled(app, getattr(site, stall)) as waits:
        await site.send(site.source, 0, b"a")
        await until(waits)
        await app.kill()

    app = await site.start()
    await site.until_committed(site.source, 0, 1)
    assert app.copier.seen == [b"a"]
    assert app.on_disk(0) == {b"a": b"v"}
    assert set(await site.keys(site.output, 0)) == {b"a"}


async def test_a_write_that_kafka_refuses_ends_the_app_and_commits_nothing(site):
    app = await site.start()
    app.copier.before = lambda *_: app.copier.pending.append((0, (b"big", bytes(RECORD_BYTES))))
    await site.send(site.source, 0, b"a")
    with pytest.raises(errors.MessageSizeTooLargeError):
        await app.serving
    assert await site.committed(site.source, 0) == 0
    assert await site.keys(site.changelog, 0) == []


async def test_an_agent_that_raises_ends_the_app_and_its_record_is_read_again(site):
    def fail(claim, record):
        claim.done = record.offset + 1
        raise ValueError("broken")

    app = await site.start()
    app.copier.before = fail
    await site.send(site.source, 0, b"a")
    with pytest.raises(ValueError, match="broken"):
        await app.serving

    app = await site.start()
    assert await until(lambda: app.copier.seen) == [b"a"]


async def test_a_paused_partition_drops_no_record_and_its_member_stays(site):
    app = await site.start()
    term = app.sources.group.term
    app.wide.gate.clear()
    await site.send(site.wide, 0, b"a")
    await until(lambda: app.wide.entered)
    await site.send(site.wide, 0, b"b")
    for claim in app.sources.claims.values():
        claim.pause()
    app.wide.gate.set()
    await site.until_committed(site.wide, 0, 1)
    cuts = app.wide.cuts
    await until(lambda: app.wide.cuts > cuts + 3)
    assert app.wide.seen == [b"a"]

    app.wide.claims[0].resume(1)
    await site.until_committed(site.wide, 0, 2)
    assert app.wide.seen == [b"a", b"b"]
    assert app.sources.group.term == term


async def test_an_agent_that_is_behind_holds_no_other_and_fetches_no_more(site):
    app = await site.start()
    app.wide.gate.clear()
    keys = [b"%d" % index for index in range(5000)]  # More than a queue of Faust's takes.
    await site.send(site.wide, 0, *keys, value=bytes(500))
    await until(lambda: app.wide.entered)
    await site.send(site.source, 0, b"a")
    await site.until_committed(site.source, 0, 1)
    assert app.wide.claims[0].reader._positions[Partition(site.wide.name, 0)] < len(keys)

    app.wide.gate.set()
    await site.until_committed(site.wide, 0, len(keys))
    assert app.wide.seen == keys


async def test_sequence_numbers_wrap_to_zero_as_kafka_expects(site):
    partition = Partition(site.wide.name, 0)
    writer = site.writer
    # A broker takes any first number from a producer that is new to a partition.
    writer.client._txn_manager._sequence_numbers[partition] = 2**31 - 2
    await site.send(site.wide, 0, b"a", b"b", b"c")
    await site.send(site.wide, 0, b"d")
    assert await site.keys(site.wide, 0) == [b"a", b"b", b"c", b"d"]


async def test_writes_at_once_each_learn_where_they_end(site):
    partition = Partition(site.wide.name, 0)
    items = [(b"k", bytes(300_000))] * 3
    ends = await asyncio.gather(*(site.writer.write({partition: items}) for _ in range(4)))
    assert [end[partition] for end in ends] == [3, 6, 9, 12]
