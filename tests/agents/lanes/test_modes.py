"""Ordered, batch and pull."""

from itertools import permutations

import pytest

from hooklane.agents.egress.answer import Answer
from hooklane.schemas.delivery import Ack
from tests.simulator.blocked import hold_ups
from tests.simulator.machinery import MemoryDisk
from tests.simulator.world import MINUTE, answers

MODES = ["push", "ordered", "batch", "pull"]


def test_a_blocked_object_with_100_000_waiting_delays_no_other():
    """On virtual time alone. `python -m tests.simulator --blocked` adds the real work."""
    seconds = hold_ups(MemoryDisk, cpu_seconds=lambda: 0)
    assert seconds["at rest"] < 0.01
    assert seconds["after a restore"] < 0.25
    assert seconds["after the breaker closes"] < 0.5


def test_an_object_goes_on_in_order_once_its_head_is_dead(bench):
    world = bench()
    world.add("ep", lambda r: (0.02, Answer(200 if r.deliveries[0].seq else 400)), mode="ordered")
    events = world.publish_many(400, "one")
    world.run(10 * MINUTE)
    assert [ids[0] for _, ids in world.requests] == ["evt_0"] * 2 + [e.event_id for e in events]


def test_batches_cut_requests_a_hundredfold(bench):
    world = bench()
    world.add("ep", answers(200), mode="batch")
    for _ in range(500):
        world.publish_many(10)
        world.run(0.01)
    world.run(2)
    assert [len(ids) for _, ids in world.requests] == [100] * 50


def test_a_lone_event_goes_after_a_second(bench):
    world = bench()
    world.add("ep", answers(200), mode="batch")
    event, start = world.publish("ep"), world.clock.now
    world.run(2)
    assert world.times(event) == [pytest.approx(start + 1, abs=0.01)]


def test_a_batch_holds_a_mebibyte_at_most(bench):
    world = bench()
    world.add("ep", answers(200), mode="batch")
    world.publish_many(12, size=200_000)
    world.run(2)
    assert [len(ids) for _, ids in world.requests] == [5, 5, 2]


def test_a_413_splits_batches_until_one_event_is_to_blame_and_then_they_grow_again(bench):
    world = bench()

    def receiver(request):
        return 0.02, Answer(413 if any(d.seq == 7 for d in request.deliveries) else 200)

    world.add("ep", receiver, mode="batch")
    events = world.publish_many(100)
    for _ in range(100):
        world.run(5)
        world.publish("ep")
    assert [e.event_id for e in events if world.fate(e)[0] != "delivered"] == ["evt_7"]
    assert world.fate(events[7]) == ("dead", None)
    world.publish_many(99)
    world.run(2)
    assert len(world.requests[-1][1]) == 100


def test_a_cursor_ends_the_deliveries_before_it_and_no_others(bench):
    world = bench()
    world.add("ep", None, mode="pull")
    events = world.publish_many(600)
    world.run(2)
    page = world.lane("ep").backlog.read(0, 400)
    world.referee.received("ep", page)
    world.submit("ep", Ack(page[-1].seq + 1))
    world.restart()
    world.run(2)
    assert [world.fate(e)[0] for e in events] == ["delivered"] * 400 + ["pending"] * 200


@pytest.mark.parametrize(("before", "after"), list(permutations(MODES, 2)))
def test_a_change_of_mode_loses_no_waiting_delivery(bench, before, after):
    world = bench()
    world.add("ep", answers(500, 0.3), mode=before)
    events = [world.publish("ep", str(number % 150)) for number in range(300)]
    world.run(1.1)
    world.receivers["ep"] = answers(200)
    world.change("ep", mode=after)
    world.run(3 * MINUTE)
    if after == "pull":
        world.referee.received("ep", world.lane("ep").backlog.read(0, 300))
    assert world.referee.arrived == {("ep", event.event_id) for event in events}


def test_batches_are_full_although_their_payloads_must_be_fetched(bench):
    world = bench(lane_bytes=1)
    world.add("ep", answers(200), mode="batch")
    world.pause("ep")
    world.publish_many(200)
    world.run(5)
    world.restart()
    world.pause("ep", False)
    world.run(5)
    assert [len(ids) for _, ids in world.requests] == [100, 100]
