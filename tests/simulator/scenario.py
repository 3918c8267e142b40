"""What a seed does: it picks the settings, the endpoints, the traffic and the faults."""

from functools import partial
from random import Random

from hooklane.agents.egress.answer import Answer
from hooklane.agents.lanes.policy import Policy
from hooklane.schemas.delivery import Ack, Cause
from hooklane.schemas.endpoint import lane_number
from tests.simulator.referee import SKEW_SECONDS
from tests.simulator.watch import require
from tests.simulator.world import World, answers

STORM_SECONDS = 120
MODES = ["push", "ordered", "batch", "pull"]
RATE_LIMITS = [None, None, None, 0.5, 5, 50]
OK = answers(200)
BEHAVIOURS = [
    OK,
    answers(200, 0.4),
    answers(200, 3),
    answers(None, 10, error="timed out"),
    answers(500),
    answers(500, 0.6),
    answers(429, retry_after="7"),
    answers(503, retry_after="40"),
    answers(400),
    answers(403),
    answers(None, 0.001, error="too many open files", ours=True),
    lambda request: (0.02, Answer(413 if len(request.deliveries) > 3 else 200)),
    lambda request: (0.02, Answer(500 if request.deliveries[0].object_id == "0" else 200)),
]


def draw_policy(random):
    return Policy(
        retry_schedule=random.choice([(2, 5, 20), (5, 15, 70), (30,)]),
        retry_window=random.choice([40, 150, 400]),
        client_error_attempts=random.choice([1, 3]),
        breaker_threshold=random.choice([2, 5, 20, 1000]),
        breaker_cooldown=random.choice([2, 10, 30]),
        drain_rate=random.choice([5, 200]),
        notify_after=random.choice([10, 3600]),
        disable_after=random.choice([60, 10**6, 10**6]),
        lane_bytes=random.choice([0, 300, 1 << 30]),
    )


class Scenario:
    def __init__(self, seed):
        self.random = random = Random(seed)
        slots = random.choice([(1, 2), (3, 5), (100, 1000)])
        sizes = random.randint(1, 2), random.randint(1, 3)
        self.world = world = World(seed, draw_policy(random), *sizes, slots)
        world.timer_loss = random.choice([0, 0, 0.3])
        world.add("healthy", OK, "customer0")
        world.referee.healthy.add("healthy")
        self.names = [f"ep{number}" for number in range(random.randint(1, 4))]
        self.sent, self.cursors = [], dict.fromkeys(self.names, 0)
        for name in self.names:
            world.add(
                name,
                self._behaviour(),
                f"customer{random.randrange(2)}",
                mode=random.choice(MODES),
                max_concurrency=random.choice([1, 3, 10]),
                rate_limit=random.choice(RATE_LIMITS),
            )

    def run(self):
        """Each seed leaves some kinds of trouble out, so that the others go deeper."""
        world, random = self.world, self.random
        troubles = [
            *(self.misbehave, self.reconfigure, self.switch, self.pause, self.repeat, self.ask),
            *(self.crash, self.freeze, self.hand_over, self.stray_timer, self.forget_payload),
        ]
        actions = [(self.publish, 40), (self.pull, 30)]
        actions += [(trouble, random.choice([0, 3, 12])) for trouble in troubles]
        for action, times in actions:
            for _ in range(times):
                world.clock.later(random.uniform(0, STORM_SECONDS), action)
        world.run(STORM_SECONDS + 30)
        self.heal()
        world.referee.check_end()
        return world.referee.counts

    def heal(self):
        world = self.world
        for name in self.names:
            world.receivers[name] = OK
        for name in list(world.pauses):
            world.pause(name, False)
        for worker in world.workers:
            worker.doom = None
        world.run(world.policy.retry_window + 60)
        for worker in world.workers:
            for shard in worker.shards.values():
                require(not any(lane.backlog for lane in shard.lanes.values()), "stranded")
        if world.referee.ever_frozen:  # A late write is seen by the next restore.
            for worker in world.workers:
                worker.hand_over()
            world.run(world.policy.retry_window + 60)

    def _behaviour(self):
        mix = self.random.sample(BEHAVIOURS, self.random.choice([1, 1, 2, 4]))
        if self.random.random() < 0.1:
            mix = [*mix * 5, answers(self.random.choice([410, 413]))]
        return lambda request: self.random.choice(mix)(request)  # noqa: PLW0108 (drawn each time)

    def _name(self):
        return self.random.choice(self.names)

    # Users.

    def publish(self):
        random = self.random
        name = random.choice([*self.names, "healthy"])
        for _ in range(150 if random.random() < 0.01 else random.choice([1, 1, 2, 8])):
            object_id = random.choice([None, "0", "1", str(random.randrange(200))])
            self.sent.append((name, self.world.publish(name, object_id)))

    def repeat(self):
        """A producer sends an event twice, or fan-out reads some again."""
        if self.sent and self.random.random() < 0.5:
            name, event = self.random.choice(self.sent)
            self.world.publish(name, copy_of=event)
        else:
            for name, event in self.sent[-self.random.randint(1, 20) :]:
                self.world.submit(name, event)

    def ask(self):
        if notes := list(self.world.history.values()):
            cause = self.random.choice([Cause.RETRY, Cause.REPLAY])
            for note in self.random.choices(notes[-30:], k=self.random.choice([1, 8])):
                self.world.ask(cause, note)

    def pull(self):
        """A client that may crash before it has the events, or before it saves its cursor."""
        world, name = self.world, self._name()
        lane = world.lane(name)
        if lane and lane.endpoint and lane.endpoint.mode == "pull":
            world.submit(name, Ack(self.cursors[name]))
            page = lane.backlog.read(self.cursors[name], self.random.choice([3, 50]))
            if page and self.random.random() < 0.8:
                world.referee.received(name, page)
                if self.random.random() < 0.8:
                    self.cursors[name] = page[-1].seq + 1

    def misbehave(self):
        self.world.receivers[self._name()] = self._behaviour()

    def reconfigure(self):
        random = self.random
        choices = {
            "mode": MODES,
            "url": [str(random.random())],
            "rate_limit": RATE_LIMITS,
            "max_concurrency": [1, 3, 10],
        }
        field = random.choice(list(choices))
        self.world.change(self._name(), **{field: random.choice(choices[field])})

    def switch(self):
        if self.random.random() < 0.05:
            self.world.delete(self._name())
        else:
            reason = self.random.choice([None, None, "manual"])
            self.world.change(self._name(), disabled_reason=reason)

    def pause(self):
        name = self.random.choice(["", "customer1", *self.names])
        self.world.pause(name)
        self.world.clock.later(self.random.uniform(0, 25), self.world.pause, name, False)

    # Faults.

    def crash(self):
        random, worker = self.random, self.random.choice(self.world.workers)
        skew = random.choice([0, random.uniform(-SKEW_SECONDS, SKEW_SECONDS)])
        self._strike(worker, partial(self.world.crash, worker, random.random() < 0.4, skew))

    def freeze(self):
        worker = self.random.choice(self.world.workers)
        self._strike(worker, partial(self.world.freeze, worker, self.random.uniform(2, 25)))

    def _strike(self, worker, fault):
        if self.random.random() < 0.2:
            fault()
        else:
            self.publish()
            worker.doom = self.random.randrange(14), fault

    def hand_over(self):
        worker = self.random.choice(self.world.workers)
        worker.run(worker.hand_over)

    def stray_timer(self):
        worker, name = self.random.choice(self.world.workers), self._name()
        worker.run(partial(worker.wake, lane_number(name, len(self.world.lanes)), name))

    def forget_payload(self):
        if self.sent:
            self.world.past_retention.add(self.random.choice(self.sent)[1].position)


def command_for(seed):
    return f"python -m tests.simulator --seed {seed}"


def simulate(seed):
    """What happened, counted. An error says how to repeat it."""
    try:
        return Scenario(seed).run()
    except Exception as error:
        error.add_note(f"Seed {seed} failed. Repeat it with: {command_for(seed)}")
        raise
