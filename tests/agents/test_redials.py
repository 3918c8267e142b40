import asyncio
from types import SimpleNamespace

import pytest

from hooklane.agents.sender import redials
from hooklane.agents.sender.redials import Redials, may_wait
from hooklane.tables.tasks import Tasks
from tests.simulator.world import World, answers
from tests.support.waiting import until


def lined_up(tasks, *names):
    """Each name is a lane's letter and a number. Returns the line, and what it has let go."""
    gone = []
    line = Redials(tasks, lambda request: gone.append(request.name))
    for name in names:
        line.add(SimpleNamespace(lane=name[0], name=name))
    return line, gone


async def test_lanes_take_turns():
    line, gone = lined_up(Tasks(), "a1", "a2", "a3", "b1")
    await until(lambda: gone == ["a1", "b1", "a2", "a3"])
    line.add(SimpleNamespace(lane="a", name="a4"))
    await until(lambda: "a4" in gone)


async def test_a_lane_that_works_after_all_leaves_the_line(monkeypatch):
    monkeypatch.setattr(redials, "GAP_SECONDS", 3600)
    line, gone = lined_up(tasks := Tasks(), "a1", "b1", "c1", "c2")
    await asyncio.sleep(0)
    line.release("c")
    assert gone == ["a1", "c1", "c2"]
    await tasks.cancel()


@pytest.mark.parametrize(
    ("status", "seconds", "fields", "waits"),
    [
        (200, 0.02, {}, False),
        (200, 3, {}, False),
        (500, 0.02, {}, True),
        (None, 10, {}, True),
        (500, 0.02, {"rate_limit": 5}, False),
    ],
)
def test_only_a_broken_endpoints_requests_wait(status, seconds, fields, waits):
    world, verdicts = World(), []
    world.on_request.append(lambda request: verdicts.append(may_wait(request, world.clock.now)))
    world.add("ep", answers(status, seconds), **fields)
    for _ in range(15):
        world.publish("ep")
        world.run(1)
    assert (verdicts[0], verdicts[-1]) == (False, waits)
