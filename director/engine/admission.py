"""Which queued node goes where.

A node takes its mutexes and its place on a machine in one step, so nothing deadlocks. One that
must wait reserves what it waits for against all younger nodes, so nothing starves.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sortedcontainers import SortedDict

from hooklane.director.definition.model import Resources
from hooklane.director.engine.graph import Job
from hooklane.director.protocol import Offer

Rank = tuple[int, int]
Lock = tuple[str, ...]
"""A mutex's name alone, or a pipeline and a node for `concurrency`."""


@dataclass(eq=False)
class Machine:
    """One session of an executor."""

    session: str
    seen_at: float
    offer: Offer | None = None
    """None after a restart of the service, until the executor is heard again."""
    request_id: int = -1
    present: bool = False
    used: Resources = field(default_factory=Resources)
    jobs: dict[str, Job] = field(default_factory=dict)
    """By token."""


class Demand(NamedTuple):
    """Nodes that ask for the same stand in one line, and only its head is ever looked at."""

    resources: Resources
    tools: tuple[str, ...]
    locks: tuple[tuple[Lock, int], ...]
    avoid: str | None

    def suits(self, offer: Offer) -> bool:
        return self.resources.fits(offer.capacity) and all(map(offer.tools.get, self.tools))


def demand_of(job: Job) -> Demand:
    stage = job.stage
    locks: list[tuple[Lock, int]] = [((name,), 1) for name in stage.mutex]
    if stage.concurrency:
        locks.append(((job.run.row.trigger.pipeline, job.name), stage.concurrency))
    return Demand(stage.resources, stage.tools, tuple(locks), job.node.avoid)


class Admission:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        self.tools: set[str] = set()
        """Every tool that a run has asked for."""
        self.queued: dict[Job, Demand] = {}
        self._lines: dict[Demand, SortedDict[Rank, Job]] = {}
        self._heads: SortedDict[Rank, Demand] = SortedDict()
        self._held: Counter[Lock] = Counter()

    def add(self, job: Job) -> None:
        self.remove(job)
        demand = self.queued[job] = demand_of(job)
        line = self._lines.setdefault(demand, SortedDict())
        if line:
            del self._heads[line.peekitem(0)[0]]
        line[job.rank] = job
        self._heads[line.peekitem(0)[0]] = demand

    def remove(self, job: Job) -> None:
        if (demand := self.queued.pop(job, None)) is None:
            return
        line = self._lines[demand]
        del self._heads[line.peekitem(0)[0]], line[job.rank]
        if line:
            self._heads[line.peekitem(0)[0]] = demand
        else:
            del self._lines[demand]

    def hold(self, job: Job, machine: Machine, token: str) -> None:
        machine.jobs[token] = job
        machine.used += job.stage.resources
        self._held.update(lock for lock, _ in demand_of(job).locks)

    def release(self, machine: Machine, token: str) -> None:
        job = machine.jobs.pop(token)
        machine.used -= job.stage.resources
        self._held -= Counter(lock for lock, _ in demand_of(job).locks)

    def placements(self) -> Iterator[tuple[Job, Machine]]:
        """Oldest first. The caller must `remove` and `hold` each before it takes the next."""
        free = {m: offer.capacity - m.used for m, offer in self._present() if not offer.overload}
        reserved: set[Lock] = set()
        rank: Rank | None = (-1, -1)
        while any(room.millicores > 0 for room in free.values()):
            if (rank := next(self._heads.irange(rank, None, (False, False)), None)) is None:
                return
            demand = self._heads[rank]
            if not (suited := [machine for machine in self._suited(demand) if machine in free]):
                continue
            locked = any(self._held[lock] >= n or lock in reserved for lock, n in demand.locks)
            roomy = [machine for machine in suited if demand.resources.fits(free[machine])]
            if locked or not roomy:
                reserved.update(lock for lock, _ in demand.locks)
                if not locked:
                    free[suited[0]] -= demand.resources
                continue
            machine = max(roomy, key=lambda machine: free[machine].millicores)
            free[machine] -= demand.resources
            yield self._lines[demand][rank], machine

    def obstacle(self, job: Job) -> str:
        """What a queued node waits for, in words."""
        demand = demand_of(job)
        if not (suited := self._suited(demand)):
            tools = "".join(f", {tool}" for tool in demand.tools)
            return f"fits no known executor: it needs {demand.resources}{tools}"
        for lock, limit in demand.locks:
            if self._held[lock] >= limit:
                return f"waits for {f'the mutex {lock[0]}' if len(lock) == 1 else 'concurrency'}"
        if all(machine.offer and machine.offer.overload for machine in suited):
            return "waits: every executor that it fits reports overload"
        return "waits for its turn on an executor"

    def _present(self) -> Iterator[tuple[Machine, Offer]]:
        return ((m, m.offer) for m in self.machines.values() if m.present and m.offer)

    def _suited(self, demand: Demand) -> list[Machine]:
        """The machine that lost the last attempt counts only if there is no other."""
        suited = [(m, offer.name) for m, offer in self._present() if demand.suits(offer)]
        return [m for m, name in suited if name != demand.avoid] or [m for m, _ in suited]
