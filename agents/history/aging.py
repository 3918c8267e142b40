"""Frees the disk of what retention and sampling already hide."""

import asyncio
from itertools import islice

from hooklane.agents.history import keys
from hooklane.agents.history.disk import HistoryDisk
from hooklane.agents.history.entry import ENTRIES, is_sampled_out
from hooklane.schemas.codec import Codec
from hooklane.schemas.delivery import POSITION_BYTES
from hooklane.tables.disk import Change, after

STEP_ROWS = 250

_THINNED = Codec(bool)


def _period(partition: int, period: int) -> bytes:
    """Partitions that moved away age too, so this goes by the disk and not by their stores."""
    return partition.to_bytes(2) + keys.period_key(period)


async def expire(disk: HistoryDisk, partition: int, first_kept: int) -> None:
    await disk.drop(_period(partition, 0), _period(partition, first_kept))


async def thin(
    disk: HistoryDisk, partition: int, period: int, before: float, turn: asyncio.Lock
) -> None:
    """Take the successes out of a period's entries, once. `turn` keeps the writer out."""
    prefix = _period(partition, period)
    start, stop, done = prefix + b"d", after(prefix + b"d"), prefix + b"z"
    if disk.get(done) or not next(disk.scan(start, stop), None):
        return
    while start < stop:
        async with turn:
            rows = list(islice(disk.scan(start, stop), STEP_ROWS))
            changes: list[Change] = []
            for key, row in rows:
                entry = ENTRIES.decode(row)
                if entry.attempt and is_sampled_out(entry.attempt, key[-POSITION_BYTES:], before):
                    entry.attempt = None
                    changes.append((key, ENTRIES.encode(entry)))
            await disk.write(changes if rows else [(done, _THINNED.encode(True))])
        start = rows[-1][0] + b"\0" if rows else stop
        await asyncio.sleep(0.001)
    await disk.compact(prefix + b"d", stop)
