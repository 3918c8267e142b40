"""The breaker, the drain, notices and pauses."""

import pytest

from tests.simulator.world import HOUR, MINUTE, answers


def test_bad_payloads_do_not_open_the_breaker(bench):
    world = bench()
    world.add("ep", answers(400))
    world.publish_many(50)
    world.run(5)
    assert (len(world.requests), world.lane("ep").breaker) == (50, "closed")


def test_each_probe_is_another_delivery(bench):
    world = bench(breaker_threshold=1, retry_schedule=(5,))
    world.add("ep", answers(500), max_concurrency=1)
    world.publish_many(6)
    world.run(5.5 * MINUTE)
    assert [ids for _, ids in world.requests] == [[f"evt_{n}"] for n in range(6)]


def test_a_probe_that_fails_after_the_breaker_has_closed_does_not_open_it(bench):
    world = bench(breaker_threshold=2, breaker_cooldown=2)
    script = iter([answers(200, 5), answers(500), answers(500), answers(500, 8)])
    world.add("ep", lambda request: next(script, answers(200))(request))  # noqa: PLW0108
    world.publish_many(3)
    world.run(3)
    assert world.lane("ep").breaker == "half_open"
    world.run(8)
    assert (world.lane("ep").breaker, world.lane("ep").health.failures) == ("closed", 1)


def test_the_drain_takes_along_those_that_wait_on_a_long_retry(bench):
    world = bench(retry_schedule=(5 * HOUR,))
    world.add("ep", answers(500))
    events = world.publish_many(300)
    world.run(30)
    world.receivers["ep"] = answers(200)
    world.run(MINUTE)
    assert {world.fate(event) for event in events} == {("delivered", None)}


def test_a_new_owner_whose_clock_is_behind_the_drain_still_backs_off(bench):
    world = bench(breaker_threshold=2, breaker_cooldown=1)
    world.add("ep", answers(500))
    world.publish_many(2)
    world.run(0.5)
    world.receivers["ep"] = answers(200)
    world.publish_many(40)
    world.run(1.2)
    world.receivers["ep"] = answers(400)
    world.restart(skew=-3)
    world.run(10)
    sent = [ids[0] for at, ids in world.requests if at > world.clock.now - 10]
    assert len(sent) == len(set(sent)) > 20


def test_an_open_breaker_survives_a_wiped_disk(bench):
    world = bench()
    world.add("ep", answers(500))
    world.publish_many(100)
    world.run(5)
    world.restart()
    world.run(30)
    assert (len(world.requests), world.lane("ep").breaker) == (20, "open")


def test_a_new_url_is_tried_at_once(bench):
    world = bench()
    world.add("ep", answers(500))
    events = world.publish_many(30)
    world.run(5)
    world.receivers["ep"] = answers(200)
    world.change("ep", url="another")
    world.run(5)
    assert {world.fate(event) for event in events} == {("delivered", None)}


def test_unbroken_failure_is_told_once_and_then_disables(bench):
    world = bench(retry_schedule=(10 * MINUTE,), disable_after=3 * HOUR)
    world.add("ep", answers(500))
    event, start = world.publish("ep"), world.clock.now
    world.run(4 * HOUR)
    assert world.kinds() == ["failing", "disabled"]
    assert world.notices[0].at == pytest.approx(start + HOUR, abs=1)
    assert world.endpoints["ep"].disabled_reason == "failing"
    assert world.fate(event) == ("dead", "endpoint_disabled")


def test_dead_letters_are_told_hourly_at_most_and_all_are_counted(bench):
    world = bench(client_error_attempts=1, notify_after=100 * HOUR)
    world.add("ep", answers(400))
    for _ in range(9):
        world.publish("ep")
        world.run(11 * MINUTE)
    world.run(2 * HOUR)
    assert [(n.kind, n.count) for n in world.notices] == [("dead_letters", n) for n in (1, 5, 3)]


@pytest.mark.parametrize("scope", ["", "customer", "ep"])
def test_a_pause_stops_the_retry_notice_and_disable_clocks(bench, scope):
    world = bench(retry_window=2 * HOUR, disable_after=2 * HOUR)
    world.add("ep", answers(500))
    event = world.publish("ep")
    world.run(10)
    world.pause(scope)
    world.run(HOUR)
    world.restart()
    world.run(4 * HOUR)
    world.pause(scope, False)
    world.run(30)
    assert len(world.requests) == 1
    world.run(MINUTE)
    assert (len(world.requests), world.fate(event)) == (2, ("retrying", None))
    assert not world.notices


def test_hanging_lanes_keep_to_the_budgets_and_delay_no_healthy_one(bench):
    world = bench(slots=(5, 20))
    world.add("ep", answers(200))
    for number in range(30):
        world.add(f"hung{number}", answers(None, 10, error="timed out"))
        world.publish_many(10, endpoint_id=f"hung{number}")
    world.run(15)
    assert 5 <= world.workers[0].budgets.used <= 10
    events, start = world.publish_many(50), world.clock.now
    world.run(1)
    assert max(world.times(event)[0] for event in events) < start + 0.2
