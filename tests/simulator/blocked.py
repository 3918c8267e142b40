"""How long one blocked object's 100,000 waiting events hold up an event of another object."""

import time
from dataclasses import replace

from hooklane.agents.egress.answer import Answer
from tests.simulator.world import DEFAULTS, World, answers

WAITING = 100_000


def _refuses_blocked(request):
    return 0.02, Answer(500 if request.deliveries[0].object_id == "blocked" else 200)


def hold_ups(make_disk, cpu_seconds=time.thread_time):
    """In seconds: the wait for timers on virtual time, plus the work done meanwhile."""
    policy = replace(DEFAULTS, breaker_threshold=3, breaker_cooldown=1)
    world = World(policy=policy, make_disk=make_disk)
    world.add("ep", _refuses_blocked, mode="ordered")

    def run_until(condition):
        for _ in range(60_000):
            if condition():
                return
            world.run(0.001)
        raise TimeoutError

    def hold_up():
        start = world.clock.now, cpu_seconds()
        event = world.publish("ep", f"other{len(world.events)}")
        run_until(lambda: ("ep", event.event_id) in world.referee.arrived)
        seconds = world.clock.now - start[0] + cpu_seconds() - start[1]
        world.run(1)
        return round(seconds, 3)

    for _ in range(WAITING // 2000):
        for _ in range(2000):
            world.publish("ep", "blocked")
        world.run(0.3)
    world.run(1)
    figures = {"at rest": hold_up()}

    world.crash(world.workers[0])
    run_until(lambda: world.lane("ep"))
    figures["after a restore"] = hold_up()

    world.receivers["ep"] = answers(500)
    for _ in range(3):
        world.publish("ep")
    run_until(lambda: world.lane("ep").breaker == "open")
    world.receivers["ep"] = _refuses_blocked
    run_until(lambda: world.lane("ep").breaker == "closed")
    figures["after the breaker closes"] = hold_up()
    assert len(world.lane("ep").backlog) >= WAITING
    return figures
