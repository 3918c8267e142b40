import random
import shutil

import pytest

from hooklane.tables.disk import Disk
from hooklane.tables.log import Partition
from hooklane.tables.store import Store


@pytest.mark.parametrize("seed", range(8))
async def test_a_store_reads_like_a_dict_whatever_has_reached_its_disk(tmp_path, seed):
    rng = random.Random(seed)

    def any_key():
        return rng.choice([b"a", b"b"]) + bytes(rng.choices([0, 1, 255], k=rng.randrange(4)))

    disk = Disk(tmp_path, ttl_seconds=3600 if seed % 2 else None)
    below, store, above = (Store(disk, Partition("t", number)) for number in (254, 255, 256))
    for neighbour in (below, above):
        await neighbour.apply([(any_key(), b"neighbour") for _ in range(20)], 1, None)
    model, logged, cut = {}, {}, None
    for step in range(1000):
        key, move = any_key(), rng.random()
        if move < 0.8:
            model[key] = rng.choice([None, b"", b"%d" % step, b"%d" % step * 1000])
            store.put(key, model[key])
        elif cut is None:
            cut = store.cut()
        elif move < 0.98:
            await store.apply_own(cut, store.mark.position + len(cut), 1)
            logged, cut = logged | dict(cut), None
        else:
            disk.flush()
            store, model, cut = Store(disk, store.partition), dict(logged), None

        rows = sorted((k, value) for k, value in model.items() if value is not None)
        start, stop = any_key(), any_key()
        between = [row for row in rows if start <= row[0] < stop]
        assert list(store.scan(start, stop)) == between
        assert list(store.scan(start, stop, reverse=True)) == between[::-1]
        assert list(store.scan_prefix(start)) == [row for row in rows if row[0].startswith(start)]
        assert store.get(start) == model.get(start)
    disk.close()


async def test_a_crash_during_or_after_a_load_leaves_no_mark_ahead_of_the_rows(tmp_path):
    disk, partition, crashes = Disk(tmp_path / "live"), Partition("t", 0), []

    def crash():
        copy = Disk(shutil.copytree(tmp_path / "live", tmp_path / str(len(crashes))))
        store = Store(copy, partition)
        crashes.append((store.mark.position, len(list(store.scan_prefix(b"k")))))
        copy.close()

    async def batches():
        for number in range(3):
            yield [(b"k%d" % number, b"v")], number + 1
            crash()

    await Store(disk, partition).load(batches())
    crash()
    disk.close()
    assert crashes == [(0, 0), (0, 0), (0, 0), (3, 3)]
