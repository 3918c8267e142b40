"""Keeps the books of this worker's partitions up to date, in the background."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from hooklane.agents.history import aging, keys
from hooklane.agents.history.book import Book
from hooklane.agents.history.disk import HistoryDisk
from hooklane.agents.history.search import Wanted
from hooklane.schemas.delivery import NOTES, Note
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.cluster import EARLIEST
from hooklane.tables.log import Batch
from hooklane.tables.store import Store
from hooklane.tables.table import View

STEP_NOTES = 50
"""A step takes records until it has this many notes, however far behind the view is."""
GIVE_WAY_SECONDS = 0.03
"""The rest between steps while a partition is restored, since its deliveries wait."""
AGING_SECONDS = 600


class History(View):
    gather_seconds = 0.02
    disk: HistoryDisk

    def __init__(self, app: App, topic: Topic, sample_after: float | None) -> None:
        assert topic.retention_seconds
        self._retention_seconds = topic.retention_seconds
        self._sample_after = sample_after
        self._bits = keys.period_bits(topic.retention_seconds)
        self._books: dict[int, Book] = {}
        super().__init__(app, "history", topic)
        app.tasks.spawn(self._keep_aging())

    async def book(self, number: int) -> Book:
        """Once it has every note that Kafka has now."""
        await self.catch_up(number)
        return self._books[number]

    @property
    def oldest_ms(self) -> int:
        """Deliveries of earlier events are past retention."""
        return max(0, int((time.time() - self._retention_seconds) * 1000))

    @property
    def sampled_before(self) -> float:
        return 0 if self._sample_after is None else time.time() - self._sample_after

    def retained(self, wanted: Wanted) -> Wanted:
        return replace(wanted, since_ms=max(wanted.since_ms, self.oldest_ms))

    def open_disk(self, path: Path) -> HistoryDisk:
        return HistoryDisk(path, f"periods-{self._bits}")

    def position(self, number: int) -> int:
        return super().position(number) if number in self._books else -1

    async def _open(self, number: int) -> Store:
        self._books.pop(number, None)
        store = await super()._open(number)
        book, cluster, stop = Book(store, self._bits), self.app.cluster, store.mark.position
        start = max(book.progress.tallied, await cluster.offset(store.partition, EARLIEST))
        async for batch in cluster.read(store.partition, start, stop, "restore"):
            for record in batch.records:
                if record.offset < stop:
                    await self.app.chores.turn()
                    book.count(NOTES.decode(record.value or b""))
        self._books[number] = book
        await self._notify()
        return store

    async def _apply(self, store: Store, batch: Batch) -> None:
        book, notes = self._books[batch.partition.partition], list[Note]()
        for record in batch.records:
            if len(notes) >= STEP_NOTES:
                await self._enter(book, notes, record.offset)
                notes = []
                if not self.app.sources.ready:
                    await asyncio.sleep(GIVE_WAY_SECONDS)
            notes += NOTES.decode(record.value or b"")
        await self._enter(book, notes, batch.next)

    async def _enter(self, book: Book, notes: list[Note], next_offset: int) -> None:
        await self.app.chores.turn()
        await book.store.apply(book.take(notes, next_offset, self.oldest_ms), next_offset, None)

    async def _keep_aging(self) -> None:
        while True:
            await asyncio.sleep(min(AGING_SECONDS, 2**self._bits / 1000))
            for number in range(self.topic.partitions):
                first_kept, before = self.oldest_ms >> self._bits, self.sampled_before
                await aging.expire(self.disk, number, first_kept)
                if book := self._books.get(number):
                    # A book that is catching up has not seen the whole of its last period.
                    stop = min(int(before * 1000), book.progress.newest_ms) >> self._bits
                    for period in range(first_kept, stop):
                        await aging.thin(self.disk, number, period, before, self._turns[number])
