"""Steps' output: a topic, and a view of it that catches up in the background."""

import time
from collections.abc import Iterator
from itertools import islice

from hooklane.director.engine.graph import Job
from hooklane.director.engine.ledger import TEXT, Shelf, key_of
from hooklane.director.engine.records import day_of, pool_and_day
from hooklane.director.protocol import Output
from hooklane.schemas.topics import DAY_SECONDS
from hooklane.tables.log import Partition
from hooklane.tables.table import View

PIECES_AT_ONCE = 16


class Logs(View):
    """A piece's key holds its offset, so one that is sent twice is stored once."""

    gather_seconds = 0.02

    async def append(self, number: int, job: Job, piece: Output) -> None:
        run = job.run.row.id
        key = key_of("log", pool_and_day(run)[1], run, job.name, job.node.attempts, piece.offset)
        partition = Partition(self.topic.name, number)
        await self.app.writer.write({partition: [(key, TEXT.encode(piece.text))]})

    async def tidy(self) -> None:
        cutoff = day_of(max(0, time.time() - (self.topic.retention_seconds or 0) - DAY_SECONDS))
        for number in range(self.topic.partitions):
            if self.position(number) >= 0:
                self.store(number).delete_range(key_of("log"), key_of("log", cutoff))
        await super().tidy()


class LogReader:
    """Reads on in one node's log. Each line is labelled with its run, node and attempt.

    A log that is `mixed` with others gives out only whole lines.
    """

    def __init__(
        self, logs: Logs, number: int, run: str, node: str, search: str, raw: bool, mixed: bool
    ) -> None:
        self._shelf = Shelf(logs.store(number), TEXT, "log", pool_and_day(run)[1], run, node)
        self._name, self._search, self._raw = f"{run} {node}", search.casefold(), raw
        self._whole_lines = bool(search) or mixed
        self._last: str | None = None
        self._attempt = 0
        self._in_line = False
        self._held = ""

    def read(self) -> Iterator[str]:
        while pieces := list(islice(self._shelf.items(after=self._last), PIECES_AT_ONCE)):
            for self._last, text in pieces:
                if (attempt := int(self._last.partition("\0")[0])) != self._attempt:
                    yield self.end()
                    self._attempt = attempt
                yield self._lines(text)

    def end(self) -> str:
        return self._lines("\n") if self._in_line or self._held else ""

    def _lines(self, text: str) -> str:
        *lines, rest = (self._held + text).split("\n")
        parts = [f"{line}\n" for line in lines if self._search in line.casefold()]
        if self._whole_lines:
            self._held = rest
        elif rest:
            parts.append(rest)
        if not parts:
            return ""
        label = "" if self._raw else f"[{self._name}#{self._attempt}] "
        first = "" if self._in_line else label
        self._in_line = not parts[-1].endswith("\n")
        return first + label.join(parts)
