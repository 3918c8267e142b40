"""RocksDB, with one memory budget for all databases and no write that blocks the event loop."""

import asyncio
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import rocksdict
from rocksdict import AccessType, DBCompressionType, Rdict, ReadOptions, WriteBatch, WriteOptions

from hooklane.schemas.topics import DAY_SECONDS, MIB

log = logging.getLogger(__name__)

Change = tuple[bytes, bytes | None]
"""A key and its value, or None to delete it."""

CACHE_BYTES = 64 * MIB
WRITE_BUFFER_BYTES = 16 * MIB
"""Each database has up to three."""


@cache
def _block_cache() -> rocksdict.Cache:
    return rocksdict.Cache(CACHE_BYTES)


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(_block_cache())
    blocks.set_bloom_filter(10, False)
    blocks.set_cache_index_and_filter_blocks(True)
    blocks.set_index_type(rocksdict.BlockBasedIndexType.two_level_index_search())
    blocks.set_partition_filters(True)
    blocks.set_pin_top_level_index_and_filter(True)
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_max_write_buffer_number(3)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(DBCompressionType.none())
    options.set_bottommost_compression_type(DBCompressionType.lz4())
    options.set_enable_blob_files(True)
    options.set_min_blob_size(1024)
    options.set_enable_blob_gc(True)
    options.add_compact_on_deletion_collector_factory(10_000, 5000, 0.5)
    options.set_max_open_files(512)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(MIB)
    return options


def _open(path: Path, access: AccessType) -> Rdict:
    """Kafka has everything, so a database that is damaged starts empty."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        return Rdict(str(path), _options(), access_type=access)
    except Exception as error:  # rocksdict has no error types.
        if not str(error).startswith("Corruption"):
            raise
        log.warning(
            "the local copy is damaged; reading it anew",
            extra={"action": "store_wiped", "table": path.name, "cause": str(error)},
        )
    shutil.rmtree(path)
    return _open(path, access)


class Disk:
    """One database. With `ttl_seconds`, compaction drops the values that are older."""

    def __init__(self, path: Path, *, ttl_seconds: int | None = None, fresh: bool = False) -> None:
        if fresh:
            shutil.rmtree(path, ignore_errors=True)
        access = AccessType.with_ttl(ttl_seconds) if ttl_seconds else AccessType.read_write()
        self._db = _open(path, access)
        # Deleted and expired values leave the files only when these are rewritten.
        self._db.set_options({"periodic_compaction_seconds": str(DAY_SECONDS // 2)})
        self._impatient = WriteOptions()
        self._impatient.no_slowdown = True
        self._hasty = WriteOptions()
        self._hasty.no_slowdown = self._hasty.disable_wal = True  # type: ignore[method-assign, assignment]
        self._loads = 0
        self._threads = ThreadPoolExecutor(1)

    def get(self, key: bytes) -> bytes | None:
        return self._db.get(key)

    def get_many(self, keys: list[bytes]) -> Sequence[bytes | None]:
        return self._db.get(keys) or []  # type: ignore[arg-type]

    def scan(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """The entries from `start` up to `stop`.

        The upper bound keeps a forward scan out of the deleted ranges beyond it. rocksdict only
        borrows its bytes, which this frame keeps alive, and takes a lower bound for an upper one.
        """
        bounds = ReadOptions()
        bounds.set_iterate_upper_bound(stop)
        entries: Any = self._db.items(reverse, None if reverse else start, bounds)
        yield from takewhile(lambda entry: entry[0] >= start, entries) if reverse else entries

    def put(self, key: bytes, value: bytes) -> None:
        """For small, rare writes: it would sit out a write stall."""
        self._db[key] = value

    def delete(self, key: bytes) -> None:
        del self._db[key]

    def delete_range(self, start: bytes, stop: bytes) -> None:
        self._db.delete_range(start, stop)

    async def write(
        self, changes: Iterable[Change], prefix: bytes = b"", *, logged: bool = True
    ) -> None:
        """All or nothing. While compaction is behind it waits, and other work goes on.

        A crash can lose what is not `logged`, and keep later writes, until `settle` returns.
        """
        changes, options = list(changes), self._impatient if logged else self._hasty
        while not self._try_write(changes, prefix, options):  # noqa: ASYNC110 (RocksDB gives no signal)
            await asyncio.sleep(0.01)

    def _try_write(self, changes: list[Change], prefix: bytes, options: WriteOptions) -> bool:
        batch = WriteBatch(raw_mode=True)
        for key, value in changes:
            if value is None:
                batch.delete(prefix + key)
            else:
                batch.put(prefix + key, value)
        try:
            self._db.write(batch, options)
        except Exception as error:  # rocksdict has no error types.
            if "Result incomplete" not in str(error):
                raise
            return False
        return True

    async def settle(self) -> None:
        await asyncio.wrap_future(self._threads.submit(self._db.flush))

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Meanwhile compaction leaves large values in their files, where none is garbage yet."""
        self._count_loads(1)
        try:
            yield
        finally:
            self._count_loads(-1)

    def _count_loads(self, change: int) -> None:
        self._loads += change
        self._db.set_options({"enable_blob_garbage_collection": str(not self._loads).lower()})

    def flush(self) -> None:
        """Start moving the write buffer, and what it has deleted, out of the write-ahead log."""
        self._db.flush(wait=False)

    def close(self) -> None:
        self._threads.shutdown()
        self._db.close()


def after(prefix: bytes) -> bytes:
    """The first key past all that begin with the prefix."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1])
