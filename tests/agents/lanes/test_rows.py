"""Rows, restores and the indexes over them."""

import heapq
from collections import defaultdict, deque
from random import Random

import pytest
from msgspec.structs import replace

from hooklane.agents.lanes.backlog import PAYLOAD_ROWS, ROWS
from hooklane.agents.lanes.health import health_key
from hooklane.agents.lanes.indexes import Chains, Schedule
from hooklane.agents.lanes.records import SWEEP
from hooklane.agents.lanes.shard import Shard
from hooklane.schemas.delivery import PAYLOADS, Cause, Delivery
from hooklane.schemas.endpoint import key_part
from tests.simulator.machinery import MemoryDisk
from tests.simulator.world import MINUTE, answers


def stored(world, kind):
    return [key for key, value in dict(world.changelogs[0]).items() if value and key[:1] == kind]


def test_a_prompt_delivery_costs_no_row_and_an_idle_lane_is_forgotten(bench):
    world = bench()
    world.add("ep", answers(200, 0.1))
    for _ in range(100):
        world.publish("ep")
        world.run(0.03)
    world.run(2 * MINUTE)
    assert (world.changelogs, world.offsets, world.lane("ep")) == ([[]], [100], None)


def test_past_its_byte_limit_a_lane_keeps_positions_and_fetches_the_payloads(bench):
    world = bench(lane_bytes=1000)
    world.add("ep", answers(200))
    world.pause("ep")
    events = world.publish_many(30, size=100)
    world.run(2)
    assert (len(stored(world, ROWS)), len(stored(world, PAYLOAD_ROWS))) == (30, 10)
    world.pause("ep", False)
    world.run(2)
    assert {world.fate(event) for event in events} == {("delivered", None)}


def test_a_deleted_endpoints_backlog_is_dropped(bench):
    world = bench()
    world.add("ep", answers(500))
    world.publish_many(600)
    world.run(2)
    world.delete("ep")
    world.run(3 * MINUTE)
    assert not any(dict(world.changelogs[0]).values())


def test_a_restore_drops_the_payloads_that_have_no_row(bench):
    world = bench()
    world.add("ep", answers(500))
    world.publish("ep")
    world.run(2)
    kept = stored(world, PAYLOAD_ROWS)
    for name in ("aa", "ep", "zz"):
        key = PAYLOAD_ROWS + key_part(name) + (9).to_bytes(8)
        world.changelogs[0].append((key, PAYLOADS.encode(b"late")))
    world.restart()
    world.run(2)
    assert stored(world, PAYLOAD_ROWS) == kept != []


def test_a_late_write_that_resets_the_lanes_clock_expires_nothing_early(bench):
    world = bench(retry_window=10 * MINUTE)
    world.add("ep", answers(500))
    world.pause("ep")
    world.publish("ep")
    world.run(20 * MINUTE)
    world.pause("ep", False)
    event = world.publish("ep")
    world.run(2)
    world.changelogs[0].append((health_key("ep"), None))
    world.restart()
    world.run(2)
    assert world.fate(event) == ("retrying", None)


def test_a_timer_that_comes_straight_after_a_restore_drops_nothing(bench):
    world = bench()
    world.add("ep", answers(500))
    world.publish("ep")
    world.run(2)
    shard = Shard(world.lane("ep").context, 0)
    list(shard.restore())
    shard.wake("ep", world.clock.now)
    assert len(shard.lanes["ep"].backlog) == 1


def test_a_lost_timer_strands_nothing(bench):
    world = bench()
    world.timer_loss = 1
    world.add("ep", answers(500))
    event = world.publish("ep")
    world.run(80)
    assert len(world.times(event)) == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_schedule_is_a_heap_however_much_of_it_has_spilled(seed):
    random, disk, heap = Random(seed), MemoryDisk(), []
    schedule = Schedule(disk)
    for seq in range(2000):
        if heap and random.random() < 0.35:
            assert (schedule.first, schedule.pop()) == heapq.heappop(heap)
        else:
            entry = random.choice([0, random.uniform(0, 2e9)]), seq
            schedule.add(*entry)
            heapq.heappush(heap, entry)
    assert disk.rows
    schedule.drop()
    assert not disk.rows


@pytest.mark.parametrize("seed", range(5))
def test_chains_are_a_queue_for_each_object_however_much_has_spilled(seed):
    random, disk, queues = Random(seed), MemoryDisk(), defaultdict(deque)
    chains = Chains(disk)
    for start in range(0, 30_000, 10):
        name = str(random.randrange(200))
        queue = queues[name]
        if queue and random.random() < 0.7:
            head = Delivery("id", "type", name, b"", seq=queue.popleft())
            assert chains.is_head(head)
            assert chains.advance(head) == (queue[0] if queue else None)
        else:
            seqs = list(range(start, start + random.randint(1, 4)))
            assert chains.extend(name, seqs) == (not queue)
            queue.extend(seqs)
    assert disk.rows


def test_an_endpoint_under_a_deleted_ones_id_gets_none_of_its_backlog(bench):
    """The lane never sees the id unused, and its backlog takes several sweeps."""
    world = bench()
    world.add("ep", answers(500))
    old = world.publish_many(3 * SWEEP)
    world.run(5)
    world.requests.clear()
    world.receivers["ep"] = answers(200)
    world.change("ep", url="another", since_offset=1)
    world.submit("ep", old[0])
    new = world.publish("ep")
    world.submit("ep", replace(new, table_offset=1))
    world.run(10 * MINUTE)
    assert [ids for _, ids in world.requests] == [[new.event_id]]


def test_a_replay_that_waits_stores_no_copy_of_its_payload(bench):
    world = bench()
    world.add("ep", answers(200))
    event = world.publish("ep")
    world.run(2)
    world.receivers["ep"] = answers(500)
    world.referee.asked("ep", event, True)
    world.submit("ep", replace(event, cause=Cause.REPLAY))
    world.run(5)
    [lane] = [lane for shard in world.workers[0].shards.values() for lane in shard.lanes.values()]
    assert (lane.backlog.rows, lane.backlog.stored_bytes) == (1, 0)
