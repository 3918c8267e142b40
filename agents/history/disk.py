"""History's database, which is large and only ever loses its oldest rows."""

import asyncio
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from rocksdict import WriteOptions

from hooklane.tables.disk import Disk


class HistoryDisk(Disk):
    def __init__(self, folder: Path, layout: str) -> None:
        """What the folder holds in another layout is dropped, to be read anew."""
        for other in folder.glob("*"):
            if other.name != layout:
                shutil.rmtree(other)
        super().__init__(folder / layout)
        # `drop` frees the space. A blob file would stay for as long as one value in it lives.
        self._db.set_options({"periodic_compaction_seconds": "0", "enable_blob_files": "false"})
        # A crash takes the offset back together with the rows, and Kafka has the rest.
        unlogged = WriteOptions()
        unlogged.disable_wal = self._impatient.disable_wal = True  # type: ignore[method-assign, assignment]
        self._db.set_write_options(unlogged)
        self._compacting = threading.Lock()
        self._closed = False

    async def drop(self, start: bytes, stop: bytes) -> None:
        """Delete the rows, and give their space back."""
        if next(self.scan(start, stop), None):
            self.delete_range(start, stop)
            await self.compact(start, stop)

    async def compact(self, start: bytes, stop: bytes) -> None:
        await asyncio.to_thread(self._compact, start, stop)

    def _compact(self, start: bytes, stop: bytes) -> None:
        with self._compacting:
            if not self._closed:
                self._db.compact_range(start, stop)

    def close(self) -> None:
        self._closed = True
        if self._compacting.locked():
            self._db.cancel_all_background(True)
        with self._compacting, suppress(Exception):  # RocksDB refuses to flush once cancelled.
            super().close()
