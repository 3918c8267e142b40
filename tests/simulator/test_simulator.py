import pytest

from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.lanes.indexes import Chains
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.lanes.shard import Shard
from hooklane.agents.timers import Timetable
from hooklane.tables import checkpoint
from tests.simulator.day import live_the_day
from tests.simulator.scenario import simulate
from tests.simulator.watch import Broken


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_the_promises_hold_under_faults(first):
    for seed in range(first, first + 20):
        simulate(seed)


def test_a_seed_repeats_exactly():
    assert simulate(3) == simulate(3) != simulate(4)


def test_a_day_with_an_outage_at_a_fiftieth_of_the_traffic():
    day = live_the_day(scale=1 / 50)
    assert day.failures_to_open == 20
    assert day.probe_gaps_seconds == pytest.approx((60, 60), abs=0.1)
    assert day.distinct_probes == day.probes
    assert day.backlog_at_0930 == pytest.approx(90_000 / 50, rel=0.01)
    (failing, told_at), (recovered, _) = day.notices_minutes_after_0900
    assert (failing, round(told_at), recovered) == ("failing", 60, "recovered")
    assert day.backlog_at_1115 == pytest.approx(405_000 / 50, rel=0.01)
    assert day.drain_rate == pytest.approx(200 / 50, rel=0.02)
    assert day.drain_minutes == pytest.approx(45, abs=1)
    assert day.received == day.published


def reordered(*steps):
    async def in_this_order(cut, stores, write, commit, turn, now):
        changed = {store: changes for store, changes in cut.changes.items() if changes}
        for step in steps:
            if step == "outputs":
                await write(cut.outputs)
            elif step == "offsets":
                await commit(cut.offsets)
            else:
                ends = await write({store.partition: rows for store, rows in changed.items()})
                for store, rows in changed.items():
                    await store.apply_own(rows, ends[store.partition], now)

    return checkpoint, "checkpoint", in_this_order


def but_then(owner, name, spoil):
    original = getattr(owner, name)

    def spoiled(self, *arguments):
        result = original(self, *arguments)
        spoil(self)
        return result

    return owner, name, spoiled


def trusting_stored_counts(restore=Shard.restore):
    def spoiled(shard):
        yield from restore(shard)
        for lane in shard.lanes.values():
            lane.in_flight = lane.health.in_flight

    return Shard, "restore", spoiled


MISTAKES = {
    "offsets before rows": reordered("outputs", "offsets", "rows"),
    "rows before outputs": reordered("rows", "outputs", "offsets"),
    "stored in-flight counts are trusted": trusting_stored_counts(),
    "a lost partition goes on sending": (Shard, "close", lambda shard: None),
    "a timer is not armed anew": (Shard, "wake", lambda shard, key, now: shard.refresh(key, now)),
    "a lost timer stays lost": (Timetable, "rescue", lambda *_: None),
    "there are no budgets": (Budgets, "admits", lambda *_: True),
    "every delivery is its object's head": (Chains, "extend", lambda *_: True),
    "a pause does not hold": but_then(Lane, "configure", lambda x: setattr(x, "pushing", True)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_simulator_catches_a_mistake_and_names_the_seed(monkeypatch, mistake):
    monkeypatch.setattr(*MISTAKES[mistake])
    with pytest.raises(Broken) as caught:
        list(map(simulate, range(100)))
    assert "python -m tests.simulator --seed " in caught.value.__notes__[0]
