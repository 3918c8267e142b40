"""What is read from Kafka, from where, and how soon."""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer

from hooklane.tables import reader
from hooklane.tables.cluster import EARLIEST, LATEST
from hooklane.tables.log import OffsetError, OutOfRange, Partition
from hooklane.tables.producer import Producer
from tests.support.waiting import until


@pytest.fixture
async def transactor(site):
    producer = Producer(site.connection, site.names, transactional_id=site.group)
    await producer.start()
    yield producer
    await producer.stop()


async def test_only_committed_records_are_read_and_markers_are_passed(site, transactor):
    def rows(key):
        return {Partition(topic.name, 0): [(key, b"v")] for topic in (site.shared, site.wide)}

    app = await site.start()
    await transactor.transact(rows(b"kept"))
    await transactor.client.begin_transaction()
    await transactor.write(rows(b"aborted"))
    await site.send(site.wide, 0, b"behind")
    await site.until_committed(site.wide, 0, 2)
    await app.shared.catch_up()  # An open transaction does not hold it.
    assert app.wide.seen == [b"kept"]

    await transactor.client.abort_transaction()
    await site.until_committed(site.wide, 0, 5)
    await app.shared.reach(0, 4)
    assert app.wide.seen == [b"kept", b"behind"]
    assert [key for key, _ in app.shared.store(0).scan(b"a", b"z")] == [b"kept"]
    for start in (2, 3):
        batches = site.cluster.read(Partition(site.wide.name, 0), start, 5)
        assert [r.key async for batch in batches for r in batch.records] == [b"behind"]


async def test_a_global_table_that_has_caught_up_has_every_acknowledged_row(site):
    app = await site.start()
    heard = []
    app.shared.listeners.append(
        lambda changes: heard.extend(app.shared.store(0).get(key) for key, _ in changes)
    )
    values = [b"%d" % index for index in range(20)] + [None]
    for value in values:
        await site.send(site.shared, 0, b"key", value=value)
        await app.shared.catch_up()
        assert app.shared.store(0).get(b"key") == value
    assert heard == values


async def test_a_resumed_partition_does_not_wait_out_the_running_poll(site, monkeypatch):
    monkeypatch.setattr(reader, "WAIT_MS", 14_000)
    app = await site.start()
    claim = app.wide.claims[0]
    claim.pause()
    await site.send(site.wide, 1, b"other")
    await site.send(site.wide, 0, b"a")
    polled = claim.reader._polled
    others = {Partition(site.wide.name, 1): 1, Partition(site.wide.name, 2): 0}
    await until(lambda: list(polled.values()) == [others])
    (poll,) = polled.values()

    claim.resume(0)
    await until(lambda: b"a" in app.wide.seen)
    await site.send(site.wide, 0, b"b")
    await until(lambda: b"b" in app.wide.seen)
    assert app.wide.seen == [b"other", b"a", b"b"]
    assert next(iter(polled.values())) is poll


async def test_every_compression_of_other_producers_is_read(site):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        options = site.connection.options()
        async with AIOKafkaProducer(compression_type=codec, **options) as producer:
            await producer.send_and_wait(site.wide.name, bytes(1000), codec.encode(), partition=0)
    assert await site.keys(site.wide, 0) == [codec.encode() for codec in codecs]


async def test_records_that_passed_retention_unread_stop_the_app_unless_it_may_skip(site):
    partition = Partition(site.wide.name, 0)
    await (await site.start()).finish()
    await site.send(site.wide, 0, b"gone", b"kept")
    await site.cluster.purge({partition: 1})
    assert await site.cluster.offset(partition, EARLIEST) == 1

    with pytest.raises(OutOfRange, match=r"offset 0 of .*wide partition 0"):
        await site.app().launch().serving
    assert await site.committed(site.wide, 0) == 0

    app = site.app()
    app.sources._readers[site.wide.name]._skips_gaps = True
    app.launch()
    assert await until(lambda: app.wide.seen) == [b"kept"]


async def test_an_offset_past_the_end_stops_the_app(site):
    app = await site.start()
    app.wide.claims[0].done = 7
    await app.finish()
    with pytest.raises(OutOfRange, match="offset 7"):
        await site.app().launch().serving


async def test_offsets_that_expired_are_told_from_a_first_start(site):
    def start():
        app = site.app()
        app.copier.witness = site.output
        return app.launch()

    await site.send(site.source, 0, b"a")
    app = start()
    await site.until_committed(site.source, 0, 1)
    await app.finish()
    await (await start().joined()).finish()

    site.group += "-forgotten"
    app = start()
    with pytest.raises(OffsetError, match="expired or were deleted"):
        await app.serving
    assert app.copier.seen == []


async def test_the_leader_of_the_group_still_knows_the_topics_that_it_only_writes(site):
    site.topics.append(extra := type(site.single)(f"{site.group}.extra", 1, 3600))
    await site.provision()
    app = await site.start()
    await app.cluster.client.force_metadata_update()
    assert await asyncio.wait_for(app.cluster.offset(Partition(extra.name, 0), LATEST), 30) == 0
