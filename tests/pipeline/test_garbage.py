import asyncio
import gc
import weakref

import pytest

from hooklane.pipeline import garbage
from hooklane.tables.chores import Chores
from hooklane.tables.tasks import Tasks
from tests.support.waiting import until


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize("old", [False, True])
async def test_cycles_are_freed(monkeypatch, old):
    monkeypatch.setattr(garbage, "LEAST_REST_SECONDS", 0.01 if old else 3600)
    tasks = Tasks()
    tasks.spawn(garbage.keep_collecting(Chores()))
    try:
        await asyncio.sleep(0)
        cycle = Cycle()
        if old:
            gc.collect()
        watched = weakref.ref(cycle)
        del cycle
        await until(lambda: watched() is None)
    finally:
        await tasks.cancel()
        gc.unfreeze()
        gc.enable()
