"""Faust tables that restore in batches, a partition at a time, and offer range scans.

Faust's assignor places them, with their standbys. Its recovery is not used: that holds every
agent of a worker until the last partition is restored, a record at a time.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import faust
from prometheus_client import Histogram

from hooklane.schemas.topics import MIB, TOMBSTONE_SECONDS, Topic
from hooklane.tables.cluster import EARLIEST, LATEST
from hooklane.tables.disk import Change, Disk
from hooklane.tables.log import Batch, Partition
from hooklane.tables.reader import Reader
from hooklane.tables.store import Mark, Store

if TYPE_CHECKING:
    from hooklane.tables.app import App

log = logging.getLogger(__name__)

RESTORE_BYTES = 2 * MIB
LOAD_RECORDS = 20_000
"""A restore of more goes past the write-ahead log, ten times this many between two marks."""
RESTORE_SECONDS = Histogram(
    "hooklane_restore_seconds",
    "Time to bring a partition of a table up to date before using it",
    ["table"],
    buckets=(0.1, 0.5, 1, 5, 15, 60, 300),
)


def _is_stale(mark: Mark) -> bool:
    """Whether Kafka may soon forget deletions that the copy has not seen."""
    return time.time() - mark.current_at > TOMBSTONE_SECONDS / 2


class Table(faust.Table):  # type: ignore[type-arg]
    """Each partition is written by its owner, and followed by its standby."""

    app: "App"
    gather_seconds = 0.1

    def __init__(self, app: "App", name: str, topic: Topic) -> None:
        super().__init__(app, name=name, changelog_topic=app.topic(topic.name))
        self.topic = topic
        self.owned: dict[int, Store] = {}
        """The partitions that are restored and this worker's to write."""
        self._stores: dict[int, Store] = {}
        self._followed: set[int] = set()
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reader = Reader(
            app.cluster,
            app.tasks,
            name,
            self._take,
            gather_seconds=self.gather_seconds,
            skips_gaps=topic.retention_seconds is not None,
        )
        self.disk = self.open_disk(app.config.data_dir / name)
        app.tables.add(self)

    def open_disk(self, path: Path) -> Disk:
        return Disk(path)

    async def turn(self) -> None:
        """Awaited before each batch is applied."""
        await self.app.chores.turn()

    def changes(self, batch: Batch) -> Sequence[Change]:
        """What the records mean for the rows."""
        return [(record.key, record.value) for record in batch.records if record.key]

    def place(self, actives: set[int], standbys: set[int]) -> None:
        """Called after each rebalance. Active partitions wait for `own`."""
        self._follow_only(standbys)

    async def own(self, number: int) -> Store:
        """Read the partition to its end, and hand it to its one writer."""
        partition = Partition(self.topic.name, number)
        with RESTORE_SECONDS.labels(self.name).time():
            async with self._turns[number]:
                store = await self._open(number)
                end = await self.app.cluster.offset(partition, LATEST)
                while end - store.mark.position > LOAD_RECORDS:
                    stop = min(end, store.mark.position + 10 * LOAD_RECORDS)
                    batches = self._read(store, stop)
                    await store.load((self.changes(batch), batch.next) async for batch in batches)
                async for batch in self._read(store, end):
                    await self._apply(store, batch)
        self.owned[number] = store
        return store

    def disown(self, number: int) -> None:
        if store := self.owned.pop(number, None):
            store.forget_unlogged()

    def _read(self, store: Store, stop: int) -> AsyncIterator[Batch]:
        start = store.mark.position
        return self.app.cluster.read(store.partition, start, stop, "restore", RESTORE_BYTES)

    def _follow_only(self, numbers: set[int]) -> None:
        for number in self._followed - numbers:
            self._reader.leave(Partition(self.topic.name, number))
        for number in numbers - self._followed:
            self.app.tasks.spawn(self._follow(number))
        self._followed = numbers

    async def _follow(self, number: int) -> None:
        async with self._turns[number]:
            if number in self._followed:
                store = await self._open(number)
                if number in self._followed:
                    self._reader.follow(store.partition, store.mark.position)

    async def _open(self, number: int) -> Store:
        """The local copy, wiped unless reading on from its mark would make it right."""
        store, topic_id = self._store_of(number), self.app.topic_ids[self.topic.name]
        partition = store.partition
        end = await self.app.cluster.offset(partition, LATEST)
        mark, now = store.mark, time.time()
        stale = self.topic.retention_seconds is None and _is_stale(mark)
        if mark.topic_id != topic_id or mark.position > end or (stale and mark.position < end):
            if mark.position:
                log.warning(
                    "the local copy is of another topic or too old; reading it anew",
                    extra={"action": "store_wiped", "table": self.name, "partition": number},
                )
            store.wipe(Mark(topic_id, await self.app.cluster.offset(partition, EARLIEST), now))
        return store

    async def _take(self, batches: list[Batch]) -> None:
        for batch in batches:
            number = batch.partition.partition
            async with self._turns[number]:
                store = self._stores[number]
                if number in self._followed and batch.start == store.mark.position:
                    await self._apply(store, batch)
                elif number in self._followed:
                    self._reader.follow(store.partition, store.mark.position)

    async def _apply(self, store: Store, batch: Batch) -> None:
        await self.turn()
        current_at = time.time() if batch.next >= batch.end else None
        await store.apply(self.changes(batch), batch.next, current_at)

    async def tidy(self) -> None:
        """Note which quiet partitions are current, lest a restart take them for too old."""
        for number, store in list(self._stores.items()):
            now = time.time()
            if await self.app.cluster.offset(store.partition, LATEST) == store.mark.position:
                async with self._turns[number], self.app.sources.turn:
                    await store.apply([], store.mark.position, now)
        if self.topic.retention_seconds is None:
            await self._drop_abandoned()
        self.disk.flush()

    async def _drop_abandoned(self) -> None:
        """No deletion reaches the copy of a partition that has moved away."""
        for number in range(self.topic.partitions):
            async with self._turns[number]:
                store = self._store_of(number)
                unused = number not in self.owned and number not in self._followed
                if unused and store.mark.position and _is_stale(store.mark):
                    store.wipe(Mark(b"", 0, 0))

    def _store_of(self, number: int) -> Store:
        if number not in self._stores:
            self._stores[number] = Store(self.disk, Partition(self.topic.name, number))
        return self._stores[number]

    def _changelog_topic_name(self) -> str:
        return self.topic.name


class View(Table):
    """Rows derived from a topic that others write, kept up in the background."""

    def __init__(self, app: "App", name: str, topic: Topic) -> None:
        super().__init__(app, name, topic)
        self._moved = asyncio.Condition()
        self._opened: set[int] = set()

    def place(self, actives: set[int], standbys: set[int]) -> None:
        self._follow_only(actives | standbys)

    def store(self, number: int) -> Store:
        """Valid once `reach` or `catch_up` has returned for the partition."""
        return self._stores[number]

    def position(self, number: int) -> int:
        """How far the rows have come; -1 before the partition is opened."""
        store = self._stores.get(number)
        return store.mark.position if store and number in self._opened else -1

    async def reach(self, number: int, offset: int) -> None:
        if self.position(number) < offset:
            async with self._moved:
                await self._moved.wait_for(lambda: self.position(number) >= offset)

    async def catch_up(self, number: int = 0) -> None:
        """Wait for every record that Kafka has now."""
        partition = Partition(self.topic.name, number)
        await self.reach(number, await self.app.cluster.offset(partition, LATEST))

    async def _open(self, number: int) -> Store:
        store = await super()._open(number)
        self._opened.add(number)
        await self._notify()
        return store

    async def _take(self, batches: list[Batch]) -> None:
        await super()._take(batches)
        await self._notify()

    async def _notify(self) -> None:
        async with self._moved:
            self._moved.notify_all()


class GlobalTable(View):
    """A table of one partition that every worker holds whole.

    The assignor is not told that it is global. It would count every worker as the owner of the
    other topics of one partition, and move those at random.
    """

    gather_seconds = 0

    def __init__(self, app: "App", name: str, topic: Topic) -> None:
        super().__init__(app, name, topic)
        self.listeners: list[Callable[[Sequence[Change]], None]] = []
        """Told of changes once they can be read."""

    async def turn(self) -> None:
        """Fan-out waits for this table, so it is no chore."""

    def place(self, actives: set[int], standbys: set[int]) -> None:
        self._follow_only({0})

    async def _apply(self, store: Store, batch: Batch) -> None:
        await super()._apply(store, batch)
        changes = self.changes(batch)
        for listener in self.listeners:
            listener(changes)
