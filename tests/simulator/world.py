"""What lies around the workers: Kafka's logs, the endpoint table, the group and the receivers."""

from collections import defaultdict
from random import Random

from msgspec.structs import replace

from hooklane.agents.egress.answer import Answer
from hooklane.agents.lanes.policy import Policy
from hooklane.agents.timers import TIMERS
from hooklane.schemas.delivery import LANE_RECORDS, Cause, Delivery, position_of
from hooklane.schemas.endpoint import Endpoint, lane_number
from tests.simulator.machinery import Clock, MemoryDisk
from tests.simulator.referee import Referee
from tests.simulator.worker import Worker

MINUTE, HOUR, DAY = 60, 3600, 86_400
DEFAULTS = Policy(
    retry_schedule=(MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR),
    retry_window=3 * DAY,
    client_error_attempts=3,
    breaker_threshold=20,
    breaker_cooldown=MINUTE,
    drain_rate=200,
    notify_after=HOUR,
    disable_after=5 * DAY,
    lane_bytes=1 << 30,
)


def answers(status, seconds=0.02, **fields):
    """A receiver that always does the same."""
    return lambda _request: (seconds, Answer(status, **fields))


class World:
    def __init__(
        self,
        seed=0,
        policy=DEFAULTS,
        partitions=1,
        workers=1,
        slots=(100, 1000),
        make_disk=MemoryDisk,
    ):
        self.random, self.clock = Random(seed), Clock()
        self.policy, self.slots, self.make_disk = policy, slots, make_disk
        self.referee = Referee(self)
        self.endpoints, self.pauses, self.receivers = {}, set(), {}
        self.events, self.past_retention = {}, set()
        self.lanes = [[] for _ in range(partitions)]
        self.changelogs = [[] for _ in range(partitions)]
        self.offsets, self.owners = [0] * partitions, [None] * partitions
        self.notices, self.history = [], {}
        """`history` has the latest note with a status, by endpoint and position."""
        self.timer_loss = 0.0
        self.on_request = []
        self._tier_free_at = defaultdict(float)
        self.workers = [Worker(self) for _ in range(workers)]
        self.assign()

    def run(self, seconds):
        self.clock.run(seconds)

    def lane(self, endpoint_id):
        number = lane_number(endpoint_id, len(self.lanes))
        shard = self.owners[number] and self.owners[number].shards.get(number)
        return shard and shard.lanes.get(endpoint_id)

    # Users.

    def add(self, endpoint_id, receiver, customer_id="customer", **fields):
        endpoint = Endpoint(endpoint_id, customer_id, "url", ["*"], b"", 0, epoch=1, **fields)
        self.endpoints[endpoint_id], self.receivers[endpoint_id] = endpoint, receiver
        self._announce()

    def change(self, endpoint_id, **fields):
        if old := self.endpoints.get(endpoint_id):
            self.endpoints[endpoint_id] = new = replace(old, **fields)
            if (new.mode == "pull") != (old.mode == "pull") or new.url != old.url:
                new.epoch += 1
            new.epoch += bool(old.disabled_reason and not new.disabled_reason)
            self._announce()

    def delete(self, endpoint_id):
        self.endpoints.pop(endpoint_id, None)
        self._announce()

    def pause(self, name, paused=True):
        """An endpoint, a customer, or with "" everyone."""
        (self.pauses.add if paused else self.pauses.discard)(name)
        self._announce()

    def publish(self, endpoint_id, object_id=None, size=20, copy_of=None):
        position = position_of(int(self.clock.now * 1000), 0, len(self.events))
        event_id = f"evt_{len(self.events)}"
        body = event_id.encode().ljust(size)
        event = Delivery(event_id, "type", object_id, position, body, event_id.encode())
        self.events[position] = event = replace(copy_of, position=position) if copy_of else event
        self.referee.published(endpoint_id, event)
        self.submit(endpoint_id, event)
        return event

    def ask(self, cause, note):
        """A manual retry or a replay, made from history as the API makes them."""
        event = self.events[note.position]
        self.referee.asked(note.endpoint_id, event, cause is Cause.REPLAY)
        self.submit(note.endpoint_id, replace(event, body=None, cause=cause, sibling=note.seq))

    def submit(self, endpoint_id, entry):
        number = lane_number(endpoint_id, len(self.lanes))
        self.lanes[number].append((endpoint_id.encode(), LANE_RECORDS.encode(entry)))
        if owner := self.owners[number]:
            owner.poll()

    def receive(self, request):
        for listener in self.on_request:
            listener(request)
        seconds, answer = self.receivers[request.endpoint.id](request)
        if answer.status == 200:
            self.referee.received(request.endpoint.id, request.deliveries)
        return seconds, answer

    def _announce(self):
        for worker in self.workers:
            state = dict(self.endpoints), set(self.pauses)
            worker.run(lambda worker=worker, state=state: worker.see(*state))

    # Kafka.

    def append(self, partition, items):
        if partition.topic == "backlog":
            self.changelogs[partition.partition] += items
            return len(self.changelogs[partition.partition])
        for item in items:
            if partition.topic == "tier":
                self._delay(partition.partition, *item)
            else:
                self._post(item)
        return None

    def _post(self, outbox):
        self.notices += outbox.notices
        for note in outbox.notes:
            self.referee.recorded(note)
            if note.status:
                self.history[note.endpoint_id, note.position] = note
        for endpoint, reason in outbox.disables:
            self.clock.later(0.05, self._auto_disable, endpoint, reason)

    def _auto_disable(self, asked, reason):
        endpoint = self.endpoints.get(asked.id)
        if endpoint and endpoint.epoch == asked.epoch and not endpoint.disabled_reason:
            self.change(asked.id, disabled_reason=reason)

    def _delay(self, number, tier, record):
        packed, now = TIMERS.decode(record), self.clock.now
        if self.random.random() < self.timer_loss:
            if self.random.random() < 0.5:  # Not lost after all, but early or stale.
                self.clock.later(self.random.uniform(0, 3 * tier), self._arrive, number, packed)
            return
        skew = self.owners[number].skew if self.owners[number] else 0
        leaves_at = max(packed.leaves_at(tier, now + skew) - skew, self._tier_free_at[number, tier])
        self._tier_free_at[number, tier] = leaves_at
        self.clock.later(leaves_at - now, self._arrive, number, packed)

    def _arrive(self, number, packed):
        if owner := self.owners[number]:
            owner.run(lambda: owner.act(owner.timetable.arrive, number, packed.timers))

    # The group, and its faults.

    def assign(self):
        for number, owner in enumerate(self.owners):
            ready = [
                worker
                for worker in self.workers
                if worker.deferred is None
                and not (worker.leaving or worker.opening & {number})
                and all(self.owners[held] is worker for held in worker.shards)
            ]
            if not owner and ready:
                self.owners[number] = worker = self.random.choice(ready)
                worker.spawn(worker.open(number))
        if None in self.owners:
            self.clock.later(0.5, self.assign)

    def release(self, worker):
        self.owners = [None if owner is worker else owner for owner in self.owners]
        self.clock.later(self.random.uniform(0, 1), self.assign)

    def crash(self, worker, wipe=False, skew=0.0):
        if worker.alive:
            worker.alive, worker.deferred = False, None
            self.referee.interrupted(worker)
            index = self.workers.index(worker)
            self.workers[index] = Worker(self, None if wipe else worker.disks, skew)
            self.release(worker)

    def freeze(self, worker, seconds):
        """Past its session. It wakes up believing that it still owns its partitions."""
        if worker.alive and worker.deferred is None:
            worker.deferred = []
            self.referee.interrupted(worker, frozen=True)
            self.release(worker)
            self.clock.later(seconds, self._thaw, worker)

    def _thaw(self, worker):
        calls, worker.deferred = worker.deferred or [], None
        for call in calls:
            worker.run(call)
        worker.stir()
