"""Chores give way to other work, but not for ever. The clock here is one that the work moves."""

import asyncio
from collections import Counter
from functools import partial

import pytest

from hooklane.tables import chores as module
from hooklane.tables.chores import Chores, Steps
from hooklane.tables.tasks import Tasks
from tests.support.waiting import until

STEP_SECONDS = 0.000_1


class Worked(Counter):
    """The seconds that each kind of work has taken."""

    def add(self, kind, seconds=STEP_SECONDS):
        self[kind] += seconds


@pytest.fixture
def worked(monkeypatch):
    monkeypatch.setattr(module, "perf_counter", (worked := Worked()).total)
    return worked


@pytest.fixture
async def tasks():
    yield (tasks := Tasks())
    await tasks.cancel()


async def keep_busy(worked, passes, seconds):
    for _ in range(passes):
        worked.add("deliveries", seconds)
        await asyncio.sleep(0)


async def endless_chore(chores, worked, name):
    while True:
        await chores.turn()
        worked.add(name)


async def test_a_burst_of_deliveries_goes_before_chores_which_then_run_in_order(worked, tasks):
    steps, done = Steps(tasks, Chores().turn), []
    for number in range(100):
        steps.add(partial(done.append, number))
    await keep_busy(worked, 9, 0.001)
    assert not done
    await until(lambda: done == list(range(100)))


@pytest.mark.parametrize("pass_seconds", [0.001, 0.05])
@pytest.mark.parametrize("names", ["a", "abcde"])
async def test_chores_share_a_third_of_a_loop_that_is_never_idle(
    worked, tasks, names, pass_seconds
):
    chores = Chores()
    for name in names:
        tasks.spawn(endless_chore(chores, worked, name))
    await keep_busy(worked, 500, pass_seconds)
    for name in names:
        assert worked[name] / worked.total() == pytest.approx(1 / 3 / len(names), rel=0.15)


async def test_a_long_chore_lets_the_loop_look_at_its_sockets_between_slices(worked, tasks):
    tasks.spawn(endless_chore(Chores(), worked, "chore"))
    for _ in range(50):
        before = worked["chore"]
        await asyncio.sleep(0)
        assert worked["chore"] - before < 2 * module.SLICE_SECONDS
    assert worked["chore"] > 10 * module.SLICE_SECONDS


async def test_an_error_in_a_chore_ends_the_process(tasks):
    Steps(tasks, Chores().turn).add(lambda: 1 / 0)
    assert isinstance(await tasks.failure, ZeroDivisionError)
