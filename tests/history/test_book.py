"""The rows and their indexes, against a plain list of the same notes."""

import asyncio
import itertools
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from hooklane.agents.history import aging, keys
from hooklane.agents.history import search as searching
from hooklane.agents.history.book import Book
from hooklane.agents.history.disk import HistoryDisk
from hooklane.agents.history.search import ALL_STATUSES, Found, Wanted, attempts_of, look_up, search
from hooklane.agents.history.tally import HOUR, MINUTE, rounded, total
from hooklane.schemas.codec import Codec
from hooklane.schemas.delivery import Attempt, Note, position_of
from hooklane.tables.log import Partition
from hooklane.tables.store import Store

START_MS, BITS = 1_800_000_000_000, 14
ENDPOINTS = ["ep_1", "ep_10", "ep_2"]


@pytest.fixture
def disk(tmp_path):
    yield (disk := HistoryDisk(tmp_path, "test"))
    disk.close()


def open_book(disk, number=0):
    return Book(Store(disk, Partition("attempts", number)), BITS)


async def write(book, notes, step=300, oldest_ms=0):
    for start in range(0, len(notes), step):
        offset = book.store.mark.position + step
        await book.store.apply(
            book.take(notes[start : start + step], offset, oldest_ms), offset, None
        )


def note(number, status, code=None, endpoint_id="ep_1", body=b""):
    at = START_MS / 1000 + number // 2
    attempt = code and Attempt(at, code, number % 900, None, body)
    kind, thing = ["a.x", "a.y", "b"][number % 3], f"o{number % 5}" if number % 4 else None
    position = position_of(int(at * 1000), number % 2, number)
    return Note(endpoint_id, position, f"e{number % 40}", kind, thing, number, at, status, attempt)


def random_notes(dice):
    kinds = [
        ("pending", None),
        ("retrying", 500),
        ("dead", 400),
        ("dead", None),
        (None, 503),
        ("delivered", 200),
    ]
    return [
        note(n // 8 + dice.randrange(30), *dice.choice(kinds), dice.choice(ENDPOINTS))
        for n in range(1000)
    ]


async def at_once():
    pass


async def walk(book, endpoints, wanted, limit, oldest_first=False):
    every, after = await search(
        book, endpoints, wanted, None, limit, at_once, oldest_first=oldest_first
    )
    while after:
        found, after = await search(
            book, endpoints, wanted, after, limit, at_once, oldest_first=oldest_first
        )
        assert len(found) <= limit
        every += found
    return every


def status_after(notes):
    status = "pending"
    for one in notes:
        if status != "delivered" and (status != "dead" or one.attempt):
            status = one.status or status
    return status


@pytest.mark.parametrize("seed", range(3))
async def test_every_combination_of_filters_finds_what_the_notes_say(disk, seed, monkeypatch):
    monkeypatch.setattr(searching, "MISSES", 5)
    monkeypatch.setattr(searching, "INDEXED_TYPES", seed + 1)
    dice, book = Random(seed), open_book(disk)
    await write(book, notes := random_notes(dice), step=dice.choice([1, 7, 300]))
    stories = {}
    for one in sorted(
        sorted(notes, key=lambda n: n.endpoint_id), key=lambda n: n.position, reverse=True
    ):
        stories.setdefault((one.position, one.endpoint_id), []).append(one)
    for (position, endpoint_id), story in stories.items():
        found = Found(position, endpoint_id, look_up(book, endpoint_id, position))
        attempts = [one.attempt for one in story if one.attempt]
        assert attempts_of(book, found, 0) == attempts
        assert (found.entry.status, found.entry.attempt_count) == (
            status_after(story),
            len(attempts),
        )
    for endpoints, (since, until), statuses, (
        types,
        names,
    ), event_id, object_id in itertools.product(
        [["ep_1"], ENDPOINTS],
        [(0, 99), (17, 50)],
        [ALL_STATUSES, ("delivered",), ("retrying", "dead"), ("pending",)],
        [(["*"], "a.x a.y b"), (["a.*"], "a.x a.y"), (["b"], "b"), (["b", "a.x", "b"], "a.x b")],
        [None, "e7"],
        [None, "o2"],
    ):
        expected = [
            key
            for key, story in stories.items()
            if key[1] in endpoints
            and since <= story[0].at - START_MS / 1000 <= until
            and status_after(story) in statuses
            and story[0].event_type in names.split()
            and event_id in (None, story[0].event_id)
            and object_id in (None, story[0].object_id)
        ]
        wanted = Wanted(
            START_MS + 1000 * since, START_MS + 1000 * until, statuses, types, event_id, object_id
        )
        limit, backwards = dice.randint(1, 30), dice.random() < 0.5
        found = [one[:2] for one in await walk(book, endpoints, wanted, limit, backwards)]
        assert found == (expected[::-1] if backwards else expected), wanted


async def test_a_prefix_passes_over_no_delivery_of_another_type(disk, monkeypatch):
    monkeypatch.setattr(searching, "MISSES", 0)
    await write(book := open_book(disk), [note(n, "delivered", 200) for n in range(300)])
    found, after = await search(
        book, ["ep_1"], Wanted(START_MS, event_types=["b*"]), None, 250, at_once
    )
    assert (len(found), after) == (100, None)


async def test_a_prefix_finds_deliveries_that_were_stored_without_a_list_of_types(disk):
    await write(book := open_book(disk), [note(n, "delivered", 200) for n in range(150)])
    rows = book.store.scan_prefix(keys.PERIOD_ROWS)
    changes = [(key, None) for key, _ in rows if key[6:7] == b"y"]
    progress = Codec(list).encode([book.progress.tallied, book.progress.newest_ms])
    await book.store.apply([*changes, (keys.PROGRESS_KEY, progress)], 300, None)
    await write(open_book(disk), [note(n, "delivered", 200) for n in range(150, 300)])
    assert (
        len(await walk(open_book(disk), ["ep_1"], Wanted(START_MS, event_types=["b*"]), 9)) == 100
    )


async def test_a_delivery_whose_status_changes_during_a_search_is_listed_once(disk):
    await write(book := open_book(disk), [note(n, "pending") for n in range(0, 30, 3)])
    numbers = iter(range(0, 30, 3))

    async def deliver_one():
        await write(book, [note(n, "delivered", 200) for n in itertools.islice(numbers, 1)])

    wanted = Wanted(START_MS, event_types=["a.x"])
    found, _ = await search(book, ["ep_1"], wanted, None, 50, deliver_one)
    assert [one.entry.seq for one in found] == list(range(27, -1, -3))


@pytest.mark.parametrize(("seq", "status"), [(1, "dead"), (2, "delivered")])
async def test_a_pull_cursor_ends_a_death_only_after_a_replay(disk, seq, status):
    dead, passed = note(1, "dead"), replace(note(1, "delivered"), seq=seq)
    await write(book := open_book(disk), [dead, note(1, "pending"), passed])
    assert look_up(book, "ep_1", dead.position).status == status


async def test_a_rebuild_in_other_steps_gives_the_same_deliveries_and_counts(disk):
    notes, results = random_notes(Random(9)), []
    for number, step in enumerate([1, 13, 5000]):
        await write(book := open_book(disk, number), notes, step)
        start = START_MS // 1000
        by_minute, by_hour = (
            total(book.tallies("ep_1", s, start, start + HOUR)) for s in (MINUTE, HOUR)
        )
        counts = [(t.latencies, t.failures, t.dead, t.backlog_change) for t in (by_minute, by_hour)]
        assert counts[0] == counts[1]
        results.append((await walk(book, ENDPOINTS, Wanted(START_MS), 50), counts))
    assert results[0] == results[1] == results[2]
    attempts = [one.attempt for one in notes if one.attempt and one.endpoint_id == "ep_1"]
    assert by_hour.latencies == Counter(rounded(attempt.latency_ms) for attempt in attempts)
    assert by_hour.failures == sum(attempt.status_code != 200 for attempt in attempts)
    waiting = Wanted(START_MS, statuses=("pending", "retrying"))
    assert by_hour.backlog_change == len(await walk(book, ["ep_1"], waiting, 50))


def bytes_in(folder):
    return sum(
        file.stat().st_size for kind in ("sst", "blob") for file in folder.rglob(f"*.{kind}")
    )


@pytest.mark.parametrize("body_bytes", [500, 4096])
async def test_retention_gives_the_space_back(disk, tmp_path, body_bytes):
    book, dice = open_book(disk), Random(1)
    await write(book, [note(n, "dead", 400, body=dice.randbytes(body_bytes)) for n in range(3000)])
    await disk.compact(b"\0", b"\xff")
    full, first_kept = bytes_in(tmp_path), (START_MS + 1_400_000) >> BITS
    await aging.expire(disk, 0, first_kept)
    assert bytes_in(tmp_path) < full / 5
    kept = [n for n in range(3000) if (START_MS + n // 2 * 1000) >> BITS >= first_kept]
    assert [
        found.entry.seq for found in await walk(book, ["ep_1"], Wanted(START_MS), 250, True)
    ] == kept


@pytest.mark.parametrize("body_bytes", [500, 4096])
async def test_sampling_keeps_every_failure_and_one_success_in_a_hundred(
    disk, tmp_path, body_bytes
):
    book, dice = Book(Store(disk, Partition("attempts", 0)), 30), Random(1)
    failures = [note(n, "retrying", 500) for n in range(0, 3000, 10)]
    await write(
        book,
        failures
        + [note(n, "delivered", 200, body=dice.randbytes(body_bytes)) for n in range(3000)],
    )
    await disk.compact(b"\0", b"\xff")
    full, before = bytes_in(tmp_path), START_MS / 1000 + 9999

    async def codes(sampled_before):
        every = await walk(book, ["ep_1"], Wanted(START_MS), 250)
        assert sum(found.entry.attempt_count for found in every) == 3300
        return Counter(a.status_code for f in every for a in attempts_of(book, f, sampled_before))

    assert await codes(0) == {500: 300, 200: 3000}
    hidden = await codes(before)
    assert hidden[500] == 300
    assert 15 <= hidden[200] <= 45
    await aging.thin(disk, 0, START_MS >> 30, before, asyncio.Lock())
    assert await codes(0) == hidden
    assert bytes_in(tmp_path) < full / 3
