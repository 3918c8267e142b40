"""When Python's collector of cycles runs. Every lane stands still while it does."""

import asyncio
import gc
import sys

from hooklane.tables.chores import Chores

YOUNG_SECONDS = 0.1
OLD_SECONDS = 10
GROWTH = 1.5


async def keep_collecting(chores: Chores) -> None:
    """Walk young objects a few at a time, and all the rest only when memory has grown.

    Python goes by counts, which the coming and going of connections turns into long walks.
    """
    gc.freeze()
    gc.disable()
    blocks = sys.getallocatedblocks()
    while True:
        for _ in range(round(OLD_SECONDS / YOUNG_SECONDS)):
            await asyncio.sleep(YOUNG_SECONDS)
            await chores.turn()
            gc.collect(1)
        if sys.getallocatedblocks() > GROWTH * blocks:
            gc.collect()
            blocks = sys.getallocatedblocks()
