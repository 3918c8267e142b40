"""The engine on a bench: rows in memory, a clock that tests move, and executors that they play."""

from itertools import count
from random import Random

from sortedcontainers import SortedDict

from hooklane.director.definition.loader import load
from hooklane.director.definition.model import Resources
from hooklane.director.engine.attempts import orders
from hooklane.director.engine.graph import Graph
from hooklane.director.engine.records import Trigger
from hooklane.director.engine.state import Pool
from hooklane.director.engine.step import Control, Restore, Start, Tick, next_tick, step
from hooklane.director.protocol import Heartbeat, Offer, Result

JUNE_13 = 1_749_800_000.0


class MemoryRows:
    """Like a store, it logs changes in the order of their last write."""

    def __init__(self, rows=()):
        self.rows = SortedDict(rows)
        self.get = self.rows.get
        self._unlogged = {}

    def put(self, key, value):
        self._unlogged.pop(key, None)
        self._unlogged[key] = value
        apply(self.rows, [(key, value)])

    def scan(self, start, stop):
        return ((k, self.rows[k]) for k in self.rows.irange(start, stop, (True, False)))

    def cut(self):
        changes, self._unlogged = list(self._unlogged.items()), {}
        return changes


def apply(rows, changes):
    for key, value in changes:
        if value is None:
            rows.pop(key, None)
        else:
            rows[key] = value


class Bench:
    def __init__(self, pool="default"):
        self.rows, self.now, self.name = MemoryRows(), JUNE_13, pool
        self.offers, self.tasks = {}, {}
        self._numbers = count()
        self.restart()

    def restart(self):
        self.pool = Pool(self.name, self.rows, 30, Random(next(self._numbers)))
        self.send(Restore())

    def send(self, message):
        return step(self.pool, message, self.now)

    def start(self, text, kind="manual", ref="refs/heads/main", commit=None):
        graph = text if isinstance(text, Graph) else Graph(load(text.encode()))
        return self.send(Start(Trigger(kind, "shop", ref, commit), graph)).trigger.run

    def join(self, name="a", cpu=8, memory=0, **offer):
        self.offers[name] = Offer(name, Resources(cpu * 1000, memory), **offer)
        return self.beat(name)

    def beat(self, name="a"):
        held = [task.token for owner, task in self.tasks.values() if owner == name]
        beat = Heartbeat(name, next(self._numbers), self.offers[name], held)
        self.send(beat)
        given = orders(self.pool, beat)
        self.tasks |= {(task.run, task.node): (name, task) for task in given.start}
        return given

    def end(self, run, node, outcome="succeeded", **result):
        if (run, node) not in self.tasks:
            self.beat(self.node(run, node).executor)
        _, task = self.tasks.pop((run, node))
        return self.send(Result(task.token, "", outcome, **result))

    def wait(self, seconds, *beating):
        """Let time pass, with only the ticks that the engine asks for."""
        end = self.now + seconds
        while self.now < end:
            due = next_tick(self.pool) or end
            self.now = min(end, self.now + 5, due)
            for name in beating:
                self.beat(name)
            if due <= self.now:
                self.send(Tick())

    def do(self, action, run, node=None):
        self.send(Control(action, run, node))

    def node(self, run, name):
        return self.pool.read(run).nodes[name]

    def status(self, run):
        return self.pool.read(run).row.status

    def nodes(self, run):
        return " ".join(
            f"{n}:{node.status}" for n, node in sorted(self.pool.read(run).nodes.items())
        )

    def obstacle(self, run, name):
        return self.pool.admission.obstacle(self.pool.job(run, name))
