"""An attempt's output, on its way to the service."""

import asyncio
import codecs
import re
from collections import deque
from contextlib import suppress

from hooklane.director.executor.link import Link, Rejected
from hooklane.director.executor.masking import Masker
from hooklane.director.protocol import Output, Task

PIECE_CHARACTERS = 65_536
MAX_CHARACTERS = 32 << 20
GATHER_SECONDS = 0.1


class Log:
    def __init__(self, task: Task, link: Link) -> None:
        self._token, self._link = task.token, link
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._masker = Masker(task.masks)
        self._patterns = [re.compile(p, re.MULTILINE) for p in task.stage.no_retry_on.patterns]
        self._line = ""
        self._unsent: list[str] = []
        self._pieces: deque[Output] = deque()
        self._length = self._offset = 0
        self._written = asyncio.Event()
        self._ends_line = True
        self.final = False
        """Whether the output shows a failure that a retry would repeat."""

    def write(self, data: bytes) -> None:
        text = self._decode(data)
        if self._patterns and not self.final:
            lines = self._line + text
            self.final = any(pattern.search(lines) for pattern in self._patterns)
            self._line = lines.rpartition("\n")[2][-4096:]
        if self._length < MAX_CHARACTERS:
            self._add(self._masker.feed(text))
            if self._length >= MAX_CHARACTERS:
                self._masker = Masker(())
                self.note(f"the log ends here, at its limit of {MAX_CHARACTERS >> 20} MiB")

    def note(self, text: str) -> None:
        """A line of the executor's own, before or after the step."""
        self._flush()
        self._add(("" if self._ends_line else "\n") + self._masker.mask(f"director: {text}\n"))

    async def keep_sending(self) -> None:
        while True:
            await self._written.wait()
            await asyncio.sleep(GATHER_SECONDS)
            self._written.clear()
            await self._send(keep=0)

    async def finish(self) -> Output | None:
        """Send all but the last piece, which travels with the result."""
        self._flush()
        await self._send(keep=1)
        return self._pieces[0] if self._pieces else None

    def _flush(self) -> None:
        self._add(self._masker.feed(self._decode(b"", True), last=True))

    def _add(self, text: str) -> None:
        if text:
            self._unsent.append(text)
            self._length += len(text)
            self._ends_line = text.endswith("\n")
            self._written.set()

    async def _send(self, keep: int) -> None:
        text, self._unsent = "".join(self._unsent), []
        for start in range(0, len(text), PIECE_CHARACTERS):
            piece = text[start : start + PIECE_CHARACTERS]
            self._pieces.append(Output(self._token, self._offset + start, piece))
        self._offset += len(text)
        while len(self._pieces) > keep:
            with suppress(Rejected):
                await self._link.deliver("logs", self._pieces[0])
            self._pieces.popleft()
