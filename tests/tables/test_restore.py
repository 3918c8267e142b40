"""A local copy is used only if reading on from its mark makes it right."""

import shutil
import time

import pytest

from hooklane.schemas.topics import TOMBSTONE_SECONDS
from hooklane.tables import table


@pytest.fixture
async def app(site):
    """It has logged the row `a`. The row `local` is on its disk alone, and so shows a wipe."""
    app = await site.start()
    await site.send(site.source, 0, b"a")
    await site.until_committed(site.source, 0, 1)
    await app.rows.owned[0].apply([(b"local", b"v")], 1, None)
    return app


async def rows_after_restart(site, app):
    await app.finish()
    return (await site.start()).on_disk(0).keys()


async def test_a_restart_reads_on_from_the_mark(site, app):
    await app.finish()
    await site.send(site.changelog, 0, b"b")
    await site.send(site.changelog, 0, b"a", value=None)
    assert await rows_after_restart(site, app) == {b"b", b"local"}


async def test_a_long_restore_is_loaded_whole(site, app, monkeypatch):
    monkeypatch.setattr(table, "LOAD_RECORDS", 1)
    monkeypatch.setattr(table, "RESTORE_BYTES", 1)
    await app.finish()
    for key in (keys := {b"k%d" % number for number in range(25)}):
        await site.send(site.changelog, 0, key)
    await site.send(site.changelog, 0, b"a", value=None)
    assert await rows_after_restart(site, app) == keys | {b"local"}


async def test_a_copy_of_another_topic_is_wiped(site, app):
    site.topic_ids = site.topic_ids | {site.changelog.name: b"recreated"}
    assert await rows_after_restart(site, app) == {b"a"}


async def test_a_copy_that_is_ahead_of_its_topic_is_wiped(site, app):
    await app.rows.owned[0].apply([], 9, None)
    assert await rows_after_restart(site, app) == {b"a"}


async def test_a_copy_that_may_have_missed_tombstones_is_wiped(site, app):
    await app.rows.owned[0].apply([], 1, time.time() - TOMBSTONE_SECONDS)
    await site.send(site.changelog, 0, b"b")
    assert await rows_after_restart(site, app) == {b"a", b"b"}


async def test_a_quiet_copy_that_was_tidied_is_not_too_old(site, app):
    await app.rows.owned[0].apply([], 1, time.time() - TOMBSTONE_SECONDS)
    await app.rows.tidy()
    await site.send(site.changelog, 0, b"b")
    assert await rows_after_restart(site, app) == {b"a", b"b", b"local"}


async def test_a_late_write_of_a_former_owner_is_read_at_the_next_restore(site, app):
    await site.send(site.changelog, 0, b"late")
    await site.send(site.source, 0, b"b")
    await site.until_committed(site.source, 0, 2)
    assert await rows_after_restart(site, app) == {b"a", b"late", b"b", b"local"}


@pytest.mark.parametrize("harm", [shutil.rmtree, lambda path: (path / "CURRENT").write_text("?")])
async def test_a_disk_that_is_lost_or_damaged_is_read_anew(site, app, harm):
    await app.finish()
    harm(app.config.data_dir / "rows")
    assert await rows_after_restart(site, app) == {b"a"}


async def test_only_an_old_copy_of_a_partition_that_moved_away_is_dropped(site, app):
    store, long_ago = app.rows.owned[0], time.time() - TOMBSTONE_SECONDS
    await site.send(site.changelog, 0, b"b")

    async def kept(current_at):
        await store.apply([], 1, current_at)
        await app.rows.tidy()
        return bool(store.get(b"a"))

    assert await kept(long_ago)
    app.rows.disown(0)
    assert await kept(time.time())
    assert not await kept(long_ago)
