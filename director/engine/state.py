"""A pool's state, and the two moves by which it changes: a node's and a run's."""

import heapq
from dataclasses import dataclass, field
from itertools import count
from random import Random
from weakref import WeakValueDictionary

from hooklane.director.engine.admission import Admission
from hooklane.director.engine.graph import Graph, Job, LiveRun
from hooklane.director.engine.ledger import Ledger, Rows
from hooklane.director.engine.records import (
    NODE_MOVES,
    OPEN,
    Counters,
    NodeStatus,
    RunStatus,
    Transition,
    Trigger,
    Unknown,
)


@dataclass
class Effects:
    """What a step asks of the world. None of it may be shown before the rows are durable."""

    transitions: list[tuple[LiveRun, Transition]] = field(default_factory=list)
    sessions: set[str] = field(default_factory=set)
    """Executors that have new orders."""
    trigger: Trigger | None = None
    ignored: bool = False
    swept: list[str] | None = None
    """The runs that a sweep forgot. None if it found nothing at all to forget."""


class Pool:
    def __init__(self, name: str, rows: Rows, suspect_seconds: float, random: Random) -> None:
        self.name = name
        self.ledger = Ledger(rows, name)
        self.suspect_seconds = suspect_seconds
        self.random = random
        self.counters = self.ledger.counters.get() or Counters()
        self.admission = Admission()
        self.runs: dict[str, LiveRun] = {}
        """Those that have not ended, or still hold something."""
        self.attempts: dict[str, Job] = {}
        """By token."""
        self.backoffs: list[tuple[float, int, Job]] = []
        self.graphs: WeakValueDictionary[bytes, Graph] = WeakValueDictionary()
        self.now = 0.0
        self.effects = Effects()
        self.touched: dict[LiveRun, dict[str, None]] = {}
        self._ties = count()

    def read(self, run_id: str) -> LiveRun:
        """Any run. One that has ended is read from its rows, and not kept."""
        if run := self.runs.get(run_id):
            return run
        if (row := self.ledger.runs.get(run_id)) is None:
            raise Unknown(f"there is no run {run_id}")
        return LiveRun(row, self.graph(row.snapshot), dict(self.ledger.nodes.items(run_id)))

    def job(self, run_id: str, name: str) -> Job:
        if name not in (run := self.read(run_id)).nodes:
            raise Unknown(f"run {run_id} has no such node")
        return Job(run, name)

    def graph(self, digest: bytes) -> Graph:
        if (graph := self.graphs.get(digest)) is None:
            definition = self.ledger.snapshots.get(digest.hex())
            assert definition
            graph = self.graphs[digest] = Graph(definition)
        return graph

    def move(self, job: Job, status: NodeStatus, reason: str) -> None:
        node, before = job.node, job.node.status
        assert status in NODE_MOVES[before], (job.name, before, status)
        job.run.open += (status in OPEN) - (before in OPEN)
        node.status, node.reason = status, reason
        node.finished_at = None if status in OPEN else self.now
        self.touch(job)
        self.line_up(job)
        self.note(job.run, job.name, before, status, reason, node.attempts)

    def move_run(self, run: LiveRun, status: RunStatus, reason: str) -> None:
        if (before := run.row.status) != status:
            run.row.status = status
            run.row.finished_at = None if status in OPEN else self.now
            self.note(run, None, before, status, reason)

    def note(
        self,
        run: LiveRun,
        node: str | None,
        before: str | None,
        after: str,
        reason: str,
        attempt: int = 0,
    ) -> None:
        row = run.row
        row.transitions += 1
        moved = Transition(row.id, row.transitions, self.now, node, before, after, reason, attempt)
        self.ledger.transitions.put(moved, row.id, moved.sequence)
        self.effects.transitions.append((run, moved))
        self.touched.setdefault(run, {})

    def touch(self, job: Job) -> None:
        self.touched.setdefault(job.run, {})[job.name] = None

    def line_up(self, job: Job) -> None:
        """Have admission consider the node if, and only if, it may start now."""
        node = job.node
        self.admission.remove(job)
        if node.status != "queued" or node.attempt or (job.run.held_back and not job.undoing):
            return
        if node.not_before > self.now:
            heapq.heappush(self.backoffs, (node.not_before, next(self._ties), job))
        else:
            self.admission.add(job)

    def save(self) -> None:
        ledger = self.ledger
        for run, names in self.touched.items():
            row = run.row
            ledger.runs.put(row, row.id)
            for name in names:
                ledger.nodes.put(run.nodes[name], row.id, name)
            active = row.status in OPEN or run.holding > 0
            if active and row.id not in self.runs:
                self.runs[row.id] = run
                ledger.active.put(row.id, row.number)
            elif not active and row.id in self.runs:
                del self.runs[row.id]
                ledger.active.delete(row.number)
        self.touched.clear()
