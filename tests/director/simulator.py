"""The real engine, in a world where executors and the service crash and the network fails.

The rules are checked on the steps that really run on the simulated machines, not on what the
engine believes. After the faults heal, every run must end.

    python -m tests.director.simulator --seeds 1000
"""

import argparse
import heapq
from collections import Counter
from dataclasses import dataclass
from itertools import count
from random import Random

from hooklane.director.definition.model import Definition, Resources, Stage
from hooklane.director.engine.atomic import AtomicRows
from hooklane.director.engine.attempts import orders
from hooklane.director.engine.graph import Graph
from hooklane.director.engine.records import OPEN, Refused, Trigger
from hooklane.director.engine.state import Pool
from hooklane.director.engine.step import Control, HungUp, Restore, Start, Tick, next_tick, step
from hooklane.director.protocol import Heartbeat, Offer, Result, Task
from tests.director.bench import JUNE_13, MemoryRows, apply

FAULT_SECONDS = 900
GIVE_UP_SECONDS = 20_000
ACTIONS = ("pause", "resume", "cancel", "retry", "skip", "rollback")


def random_graph(random):
    stages = {}
    for name in "abcdefg"[: random.randint(1, 7)]:
        stages[name] = Stage(
            run="work",
            rollback=random.choice(["undo", ()]),
            needs=tuple(earlier for earlier in stages if random.random() < 0.35),
            mutex=tuple(random.sample("xyz", random.choice([0, 0, 1, 2]))),
            concurrency=random.choice([None, None, 1, 2]),
            retries=random.randint(0, 3),
            timeout=random.choice([40, 300]),
            liveliness=random.choice([5, 60]),
            resources=Resources(random.choice([500, 1000, 4000]), random.choice([0, 2, 8])),
        )
    return Graph(Definition(stages))


class Service:
    def __init__(self, world):
        self.world = world
        self.store = MemoryRows(world.changelog)
        self.rows = AtomicRows(self.store)
        self.pool = Pool("default", self.rows, 30, world.random)
        self.answers, self.armed = [], None
        self.handle(Restore())

    def handle(self, message, answer=None):
        """The answer is worked out now, and leaves after the next checkpoint."""
        world = self.world
        try:
            effects = step(self.pool, message, world.now)
        except Refused:
            return
        if effects.trigger:
            self.answers.append(lambda: world.runs.append(effects.trigger.run))
        if answer and isinstance(message, Result):
            self.answers.append(answer)
        elif answer and not effects.ignored:
            given = orders(self.pool, message)
            self.answers.append(lambda: answer(given))
        world.later(0.2, self.checkpoint)
        if (due := next_tick(self.pool)) and (self.armed is None or due < self.armed):
            self.armed = due
            world.at(due + world.random.random(), self.wake)

    def wake(self):
        if self.world.service is self:
            self.armed = None
            self.handle(Tick())

    def checkpoint(self):
        if self.world.service is self:
            self.rows.seal()
            apply(self.world.changelog, self.store.cut())
            answers, self.answers = self.answers, []
            for answer in answers:
                answer()

    def crash(self):
        self.rows.seal()
        changes = self.store.cut()
        self.world.seen["torn checkpoints"] += bool(changes)
        apply(self.world.changelog, changes[: self.world.random.randint(0, len(changes))])


@dataclass
class Step:
    task: Task | None
    lease_until: float = 0
    result: Result | None = None


class Executor:
    def __init__(self, world, offer):
        self.world, self.offer = world, offer
        self.session = world.random.randbytes(16).hex()
        self.steps, self.request_id = {}, 0
        self.alive, self.cut_off_until = True, 0
        self.beat()

    def running(self):
        now = self.world.now
        return [s.task for s in self.steps.values() if not s.result and now < s.lease_until]

    def send(self, message, answer):
        def arrive():
            if service := self.world.service:
                service.handle(message, lambda *body: self.travel(lambda: answer(*body)))

        if self.alive:
            self.travel(arrive)

    def travel(self, arrive):
        world = self.world
        if world.now >= self.cut_off_until and not world.fault(0.05):
            for _ in range(1 + world.fault(0.05)):
                world.later(40 if world.fault(0.02) else 0.1, arrive)

    def beat(self):
        if not self.alive:
            return
        self.request_id += 1
        beat = Heartbeat(self.session, self.request_id, self.offer, list(self.steps))
        sent_at, answered = self.world.now, []

        def obey(given):
            if self.alive and beat.request_id == self.request_id and not answered:
                answered.append(True)
                self.obey(given, sent_at)

        self.send(beat, obey)
        for token in list(self.steps):
            if self.steps[token].lease_until <= self.world.now:
                self.world.seen["leases run out"] += not self.steps[token].result
                self.end(token, "failed")
            self.report(token)
        self.world.at(self.world.now + 5, self.beat)

    def obey(self, given, sent_at):
        world = self.world
        for token in given.stop:
            self.steps.setdefault(token, Step(None))
            self.end(token, "failed")
        for each in self.steps.values():
            if not each.result and world.now < each.lease_until:
                each.lease_until = sent_at + each.task.lease_seconds
        for task in given.start:
            self.steps[task.token] = Step(task, sent_at + task.lease_seconds)
            world.started(self, task)
            seconds = world.random.choice([1, 10, 30, 100]) * world.random.random()
            failed = seconds > task.stage.timeout or world.random.random() < 0.1
            world.at(
                world.now + min(seconds, task.stage.timeout),
                lambda task=task, failed=failed: self.end(
                    task.token, "failed" if failed else "succeeded"
                ),
            )

    def end(self, token, outcome):
        if (each := self.steps.get(token)) and not each.result:
            outcome = outcome if self.world.now < each.lease_until else "failed"
            each.result = Result(token, token, outcome)
            if outcome == "succeeded":
                self.world.passed.add((each.task.run, each.task.node))
            self.report(token)

    def report(self, token):
        if result := self.steps[token].result:
            self.send(result, lambda: self.steps.pop(token, None))


class World:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.now, self.events, self.order = JUNE_13, [], count()
        self.changelog, self.runs, self.passed, self.tokens = {}, [], set(), set()
        self.seen = Counter()
        self.graphs = {f"p{number}": random_graph(random) for number in range(3)}
        self.service = Service(self)
        sizes = [Resources(4000, 8), *(Resources(2000, 4) for _ in range(random.randint(0, 2)))]
        self.executors = [Executor(self, Offer(f"m{n}", size)) for n, size in enumerate(sizes)]
        for happening, most in (
            (self.trigger, 12),
            (self.control, 20),
            (self.kill_executor, 4),
            (self.cut_off, 4),
            (self.kill_service, 6),
        ):
            for _ in range(random.randint(1, most)):
                self.later(FAULT_SECONDS * (0.6 if happening == self.trigger else 1), happening)

    def at(self, time, action):
        heapq.heappush(self.events, (time, next(self.order), action))

    def later(self, most_seconds, action):
        self.at(self.now + self.random.random() * most_seconds, action)

    def fault(self, chance):
        return self.now < JUNE_13 + FAULT_SECONDS and self.random.random() < chance

    def trigger(self):
        if self.service:
            name = self.random.choice(list(self.graphs))
            self.service.handle(Start(Trigger("manual", name), self.graphs[name]))
            self.maybe_kill_service()

    def control(self):
        if self.service and self.runs:
            run, action = self.random.choice(self.runs[-4:]), self.random.choice(ACTIONS)
            node = self.random.choice(list(self.service.pool.read(run).nodes))
            if action == "skip":
                self.passed.add((run, node))
            self.service.handle(Control(action, run, node if action in ACTIONS[3:] else None))
            self.maybe_kill_service()

    def kill_executor(self):
        index = self.random.randrange(len(self.executors))
        old = self.executors[index]
        if old.alive:
            self.seen["steps killed"] += len(old.running())
            old.alive, old.steps = False, {}
            if self.service and self.fault(0.5):
                self.service.handle(HungUp(Heartbeat(old.session, old.request_id, old.offer)))
            self.later(150, lambda: self.executors.__setitem__(index, Executor(self, old.offer)))

    def cut_off(self):
        self.random.choice(self.executors).cut_off_until = self.now + self.random.random() * 150

    def maybe_kill_service(self):
        """Just after a change, which is when a checkpoint can be torn."""
        if self.fault(0.05):
            self.kill_service()

    def kill_service(self):
        if self.service:
            self.service.crash()
            self.service = None
            self.later(self.random.choice([5, 120]), self.start_service)

    def start_service(self):
        self.service = Service(self)
        for run in self.service.pool.runs.values():
            self.check_rows(run)

    def check_rows(self, run):
        last = {t.node: t.after for _, t in self.service.pool.ledger.transitions.items(run.row.id)}
        assert last[None] == run.row.status, "a run's row and transitions differ"
        for name, node in run.nodes.items():
            assert last.get(name, "waiting") == node.status, "a node's row and transitions differ"

    def started(self, executor, task):
        self.seen["steps"] += 1
        self.seen["rollback steps"] += task.stage.run == "undo"
        assert task.token not in self.tokens, "an attempt ran twice"
        self.tokens.add(task.token)
        pipeline = task.env["DIRECTOR_PIPELINE"]
        needs = self.graphs[pipeline].stages[task.node].needs
        assert all((task.run, need) in self.passed for need in needs), "a node ran before its needs"
        used = sum((each.stage.resources for each in executor.running()), Resources())
        assert used.fits(executor.offer.capacity), "a machine is overcommitted"
        everywhere = [each for machine in self.executors for each in machine.running()]
        held = Counter(mutex for each in everywhere for mutex in each.stage.mutex)
        assert max(held.values(), default=0) <= 1, "a mutex is held twice"
        twins = [
            t for t in everywhere if (t.env["DIRECTOR_PIPELINE"], t.node) == (pipeline, task.node)
        ]
        assert len(twins) <= (task.stage.concurrency or len(twins)), "concurrency is exceeded"
        assert sum(t.run == task.run for t in twins) <= 1, "a node runs twice at once"

    def play(self):
        healed = JUNE_13 + FAULT_SECONDS + 200
        while self.now < healed or self.service.pool.runs:
            assert self.now < healed + GIVE_UP_SECONDS, "a run is stuck"
            self.now, _, action = heapq.heappop(self.events)
            action()
            for run in list(self.service.pool.runs.values()) if self.now > healed else ():
                if run.row.status == "paused":
                    self.service.handle(Control("resume", run.row.id))
        assert len(set(self.runs)) == len(self.runs), "a run id was given twice"
        for name in self.runs:
            run = self.service.pool.read(name)
            self.check_rows(run)
            assert not OPEN & {run.row.status, *(node.status for node in run.nodes.values())}
            self.seen[f"runs {run.row.status}"] += 1
        assert not self.service.pool.attempts
        assert not self.service.pool.admission.queued


def simulate(seeds):
    """What happened, counted over all the seeds."""
    seen = Counter()
    for seed in seeds:
        try:
            (world := World(seed)).play()
        except Exception as error:
            error.add_note(f"python -m tests.director.simulator --first {seed} --seeds 1")
            raise
        seen += world.seen
    return seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    counts = simulate(range(options.first, options.first + options.seeds))
    print(f"{options.seeds} seeds kept every rule:", dict(sorted(counts.items())))
