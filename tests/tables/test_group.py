"""Several apps share the partitions, and hand them over."""

import asyncio

import pytest
from aiokafka.admin import NewPartitions

from hooklane.tables.log import Partition
from tests.support.brokers import admin_client
from tests.support.waiting import until
from tests.tables.toy import Site, settled


async def pair(site):
    apps = await site.start("a"), await site.start("b")
    await settled(*apps)
    return apps


@pytest.mark.parametrize(("partitions", "wide"), [(6, 5), (1, 1)])
async def test_a_partition_has_one_owner_who_also_has_its_tables(
    kafka, prefix, tmp_path, partitions, wide
):
    async with Site(kafka.address, prefix, tmp_path, partitions, wide) as site:
        apps = []
        for name in "abc":
            apps.append(await site.start(name))
            await settled(*apps)
            sources = [site.source, site.wide, site.single]
            for partition in (p for t in sources for p in site.cluster.partitions(t.name)):
                (owner,) = (app for app in apps if partition in app.sources.claims)
                assert {app.owner(partition) for app in apps} == {owner.config.url}
            for app in apps:
                assert app.rows.owned.keys() == app.copier.claims.keys()
                assert app.view._followed == app.rows._followed | app.copier.claims.keys()
                assert len(app.copier.claims) <= -(-partitions // len(apps))
            standbys = sorted(number for app in apps for number in app.rows._followed)
            assert standbys == (list(range(partitions)) if apps[1:] else [])
            assert apps[0].single.opened == len(apps[0].single.claims) == 1

        await site.send(site.shared, 0, b"key")
        for app in apps:
            await app.shared.catch_up()
            assert app.shared.store(0).get(b"key") == b"v"


async def test_a_clean_stop_hands_over_to_the_standby_with_no_duplicate(site):
    leaver, stayer = await pair(site)
    (number,), kept = leaver.copier.claims, dict(stayer.copier.claims)
    await site.send(site.source, number, b"a")
    await until(lambda: stayer.on_disk(number))
    await site.send(site.source, number, b"b")
    await until(lambda: b"b" in leaver.copier.seen)
    await leaver.finish()

    await until(lambda: number in stayer.copier.claims, timeout=30)  # A session lasts 60.
    await site.send(site.source, number, b"c")
    assert await until(lambda: stayer.copier.seen) == [b"c"]
    assert dict(stayer.rows.owned[number].scan(b"a", b"z")).keys() == {b"a", b"b", b"c"}
    assert kept.items() <= stayer.copier.claims.items()


async def test_a_killed_member_that_returns_takes_its_place_with_no_rebalance(site):
    killed, other = await pair(site)
    numbers, term = set(killed.copier.claims), other.sources.group.term
    await killed.kill()
    back = await site.start("a")
    assert back.copier.claims.keys() == numbers
    assert back.sources.group.term[1] == term[1]
    assert other.sources.group.term == term


@pytest.mark.parametrize("while_down", [False, True])
async def test_partitions_added_to_a_topic_are_read_also_after_a_restart(site, while_down):
    await (await site.start()).kill()
    app = None if while_down else await site.start()
    async with admin_client(site.connection) as admin:
        await admin.create_partitions({site.wide.name: NewPartitions(4)})
    await site.send(site.wide, 3, b"new")
    app = app or await site.start()
    await app.cluster.client.force_metadata_update()
    assert await until(lambda: app.wide.seen, timeout=20) == [b"new"]


async def test_a_member_that_was_dropped_loses_its_claims_and_writes_nothing_late(site):
    other = await site.start("a")
    frozen = await site.start("b", session_timeout_seconds=6)
    await settled(other, frozen)
    ((number, claim),) = frozen.copier.claims.items()
    coordinator = frozen.sources.group._coordinator
    async with frozen.sources.turn:  # Frozen: no checkpoint and no heartbeat.
        await site.send(site.source, number, b"a")
        await until(lambda: frozen.copier.seen)
        await coordinator._stop_heartbeat_task()
        await site.until_committed(site.source, number, 1)
        await site.send(site.source, number, b"b")
        await site.until_committed(site.source, number, 2)
        coordinator._start_heartbeat_task()
        await until(lambda: not coordinator.member_id)
    await until(lambda: not claim.live)
    await settled(other, frozen)
    assert other.copier.seen == [b"a", b"b"]
    assert await site.keys(site.changelog, number) == [b"a", b"b"]
    assert await site.committed(site.source, number) == 2


async def test_a_restore_holds_only_its_own_partition(site):
    await site.send(site.changelog, 0, b"old")
    app, restored = site.app(), asyncio.Event()
    apply = app.rows._apply

    async def slowly(store, batch):
        await restored.wait()
        await apply(store, batch)

    app.rows._apply = slowly
    app.launch()
    await site.send(site.source, 0, b"held")
    await site.send(site.source, 1, b"free")
    await site.until_committed(site.source, 1, 1)
    assert app.copier.seen == [b"free"]
    assert not app.sources.ready
    assert app.owner(Partition(site.source.name, 0)) == app.config.url

    restored.set()
    await site.until_committed(site.source, 0, 1)
    assert app.on_disk(0).keys() == {b"old", b"held"}
