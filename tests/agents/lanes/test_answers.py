"""What each answer does to a delivery."""

from itertools import pairwise

import pytest

from hooklane.agents.lanes.policy import retry_after_seconds
from hooklane.schemas.delivery import Cause
from tests.simulator.world import DAY, HOUR, MINUTE, answers


@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 422])
def test_a_client_error_gets_three_attempts_and_is_dead(bench, status):
    world = bench()
    world.add("ep", answers(status))
    event = world.publish("ep")
    world.run(2 * HOUR)
    assert len(world.times(event)) == 3
    assert world.fate(event) == ("dead", None)
    assert world.note(event).attempt.status_code == status


@pytest.mark.parametrize("status", [None, 301, 408, 500, 503])
def test_a_failure_is_retried_on_the_schedule_until_the_window_ends(bench, status):
    world = bench(retry_window=14 * HOUR)
    world.add("ep", answers(status))
    event, start = world.publish("ep"), world.clock.now
    world.run(15 * HOUR)
    gaps = [later - earlier for earlier, later in pairwise(world.times(event))]
    assert len(gaps) >= 5
    for gap, planned in zip(gaps, [*world.policy.retry_schedule, 5 * HOUR], strict=False):
        assert 0.8 * planned <= gap <= 1.2 * planned + 1
    assert world.fate(event) == ("dead", "retry_window_ended")
    assert world.note(event).at == pytest.approx(start + 14 * HOUR, abs=1)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        (" 7 ", 7),
        ("999999999", 5 * HOUR),
        ("Thu, 01 Jan 1970 00:10:00 GMT", 500),
        ("Thu, 01 Jan 1970 00:00:10 GMT", 0),
        *[(text, 0) for text in ("-5", "soon", "", None, "nan", "²")],
    ],
)
def test_retry_after_is_seconds_or_a_date_and_at_most_five_hours(header, seconds):
    assert retry_after_seconds(header, 100) == seconds


def test_not_even_a_drain_goes_before_retry_after(bench):
    world = bench(breaker_threshold=1)
    world.add("ep", answers(429, retry_after="900"))
    held = world.publish("ep")
    world.run(5)
    world.receivers["ep"] = answers(200)
    fresh = world.publish("ep")
    world.run(HOUR)
    first, second = world.times(held)
    assert world.times(fresh)[0] < first + 2 * MINUTE
    assert 900 <= second - first <= 901


def test_410_disables_the_endpoint_at_the_first_answer(bench):
    world = bench()
    world.add("ep", answers(410), max_concurrency=1)
    events = world.publish_many(5)
    world.run(5)
    assert len(world.requests) == 1
    assert world.endpoints["ep"].disabled_reason == "gone"
    assert {world.fate(event) for event in events} == {("dead", "endpoint_disabled")}
    assert world.kinds() == ["disabled"]


def test_a_lane_that_waits_for_a_budget_slot_heeds_its_own_410_first(bench):
    world = bench(slots=(1, 1))
    world.add("ep", answers(200, 2))
    world.publish("ep")
    world.run(3)
    world.receivers["ep"] = answers(410, 2)
    world.publish_many(5)
    world.run(10)
    assert len(world.requests) == 2


def test_a_fault_of_ours_spends_no_attempt_and_opens_no_breaker(bench):
    world = bench()
    world.add("ep", answers(None, error="too many open files", ours=True))
    event = world.publish("ep")
    world.run(MINUTE)
    assert world.lane("ep").breaker == "closed"
    world.receivers["ep"] = answers(200)
    world.run(2)
    assert world.fate(event) == ("delivered", None)
    assert world.note(event).first


def test_one_a_minute_sends_one_of_five_now_and_four_later(bench):
    world = bench()
    world.add("ep", answers(200), rate_limit=1 / 60)
    start = world.clock.now
    world.publish_many(5)
    world.run(10 * MINUTE)
    assert [round(at - start) for at, _ in world.requests] == [0, 60, 120, 180, 240]


def test_a_rate_limit_that_was_lifted_while_nobody_owned_the_lane_holds_no_longer(bench):
    world = bench()
    world.add("ep", answers(200), rate_limit=1 / HOUR)
    world.publish_many(2)
    world.run(5)
    world.crash(world.workers[0])
    world.change("ep", rate_limit=None)
    world.run(5)
    assert len(world.requests) == 2


def test_events_while_disabled_are_visible_and_replayable(bench):
    world = bench()
    world.add("ep", answers(200), disabled_reason="manual")
    event = world.publish("ep")
    world.run(2)
    assert (world.fate(event), world.requests) == (("dead", "endpoint_disabled"), [])
    world.change("ep", disabled_reason=None)
    world.ask(Cause.REPLAY, world.note(event))
    world.run(2)
    assert world.fate(event) == ("delivered", None)


def test_a_retry_whose_payload_has_passed_retention_ends_clearly(bench):
    world = bench(lane_bytes=0)
    world.add("ep", answers(500))
    event = world.publish("ep")
    world.past_retention.add(event.position)
    world.run(DAY)
    assert world.fate(event) == ("dead", "payload_expired")
    assert len(world.requests) == 1
    world.referee.check_end()


def test_a_manual_retry_is_one_attempt_each_time_and_passes_the_breaker(bench):
    world = bench(breaker_threshold=1)
    world.add("ep", answers(500))
    event = world.publish("ep")
    for attempts in (1, 2, 3):
        world.run(2)
        assert (len(world.requests), world.fate(event)) == (attempts, ("retrying", None))
        world.ask(Cause.RETRY, world.note(event))
    world.receivers["ep"] = answers(200)
    world.run(HOUR)
    assert (len(world.requests), world.fate(event)) == (4, ("delivered", None))


def test_an_event_published_twice_is_sent_once_but_one_read_again_is_sent_again(bench):
    world = bench()
    world.add("ep", answers(200))
    event = world.publish("ep")
    world.run(2)
    world.publish("ep", copy_of=event)
    world.run(2)
    assert len(world.requests) == 1
    world.submit("ep", event)
    world.run(2)
    assert len(world.requests) == 2
