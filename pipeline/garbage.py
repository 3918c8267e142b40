"""When Python's collector of cycles runs. Every lane stands still while it does."""

import asyncio
import gc
from time import monotonic, thread_time

from hooklane.tables.chores import Chores

YOUNG_SECONDS = 0.1
FULL_SHARE = 0.001
"""Of the time, for walking every object."""
LEAST_REST_SECONDS = 10


async def keep_collecting(chores: Chores) -> None:
    """Python goes by counts, which the coming and going of connections turns into long walks."""
    gc.freeze()
    gc.disable()
    rest_seconds: float = LEAST_REST_SECONDS
    while True:
        full_at = monotonic() + rest_seconds
        while monotonic() < full_at:
            await asyncio.sleep(YOUNG_SECONDS)
            await chores.turn()
            gc.collect(1)
        began = thread_time()
        gc.collect()
        rest_seconds = max(LEAST_REST_SECONDS, (thread_time() - began) / FULL_SHARE)
