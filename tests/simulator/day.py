"""A day with an outage: 50 events a second to an endpoint that fails from 09:00 to 11:15."""

from dataclasses import dataclass, replace
from itertools import pairwise

from tests.simulator.world import DEFAULTS, HOUR, MINUTE, World, answers


@dataclass
class Day:
    published: int
    received: int
    failures_to_open: int
    probes: int
    distinct_probes: int
    probe_gaps_seconds: tuple[float, float]
    backlog_at_0930: int
    notices_minutes_after_0900: list[tuple[str, float]]
    backlog_at_1115: int
    drain_minutes: float
    drain_rate: float


def live_the_day(scale=1.0):
    """`scale` shrinks the traffic and the drain rate alike, which leaves the times as they are."""
    world = World(policy=replace(DEFAULTS, drain_rate=DEFAULTS.drain_rate * scale))
    clock, counts = world.clock, world.referee.counts
    world.add("ep", answers(200))
    probes, publishing = [], True

    def publish():
        if publishing:
            world.publish("ep")
            clock.later(1 / (50 * scale), publish)

    def note_probe(request):
        if request.probe:
            probes.append((clock.now, request.deliveries[0].event_id))

    world.on_request.append(note_probe)
    clock.later(0.5, publish)
    world.run(MINUTE)
    nine, before = clock.now, counts["requests"]
    world.receivers["ep"] = answers(500)
    while not probes:
        world.run(1)
    failures_to_open = counts["requests"] - before - 1
    world.run(nine + 30 * MINUTE - clock.now)
    backlog_at_0930 = len(world.lane("ep").backlog)
    world.run(HOUR + 45 * MINUTE)
    backlog_at_1115 = len(world.lane("ep").backlog)
    world.receivers["ep"] = answers(200)
    while world.lane("ep").breaker != "closed":
        world.run(0.1)
    closed_at, before = clock.now, counts["requests"]
    while len(world.lane("ep").backlog) > 5 and clock.now < closed_at + 2 * HOUR:
        world.run(1)
    seconds, drained = clock.now - closed_at, counts["requests"] - before
    publishing = False
    world.run(MINUTE)
    world.referee.check_end()
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(probes)]
    return Day(
        len(world.events),
        len(world.referee.arrived),
        failures_to_open,
        len(probes),
        len({event_id for _, event_id in probes}),
        (round(min(gaps), 2), round(max(gaps), 2)),
        backlog_at_0930,
        [(notice.kind, round((notice.at - nine) / MINUTE, 2)) for notice in world.notices],
        backlog_at_1115,
        round(seconds / MINUTE, 1),
        round(drained / seconds, 1),
    )
