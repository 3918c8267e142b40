"""Which of a lane's deliveries goes next.

The queue walks the backlog once, in order, through a small window. A delivery that cannot go yet
is filed under its due time, or behind its object's head. All of this is derived from the backlog,
and `rewalk` derives it anew.
"""

import math
from collections import defaultdict

from hooklane.agents.lanes.backlog import Backlog
from hooklane.agents.lanes.health import Health
from hooklane.agents.lanes.indexes import Chains, Schedule
from hooklane.schemas.delivery import Cause, Delivery
from hooklane.tables.disk import Disk

WINDOW = 128
STEPS = 128
"""Deliveries that one call may pass over, so that no lane holds the worker."""
REFILL_STEPS = 8
"""What it counts for to read a window and find that all of it waits behind other deliveries."""


class Queue:
    __slots__ = (
        "_backlog",
        "_chains",
        "_cursor",
        "_health",
        "_schedule",
        "_scratch",
        "_window",
        "ordered",
        "taken",
        "urgent",
    )

    def __init__(self, backlog: Backlog, health: Health, scratch: Disk) -> None:
        self._backlog = backlog
        self._health = health
        self._scratch = scratch
        self.ordered = False
        self.taken: set[int] = set()
        """In flight, or gathered for a batch."""
        self.urgent: list[int] = []
        """Retries asked for by hand. The walk passes them by."""
        self._schedule: Schedule | None = None
        self._chains: Chains | None = None
        self.rewalk()

    def rewalk(self) -> None:
        self._window: list[int] = []
        self._cursor = 0 if self._backlog else None
        """Where the walk goes on after the window, unless the window holds all the rest."""
        if self._schedule:
            self._schedule.drop()
        if self._chains:
            self._chains.drop()
        self._schedule = self._chains = None

    @property
    def walking(self) -> bool:
        return bool(self._window) or self._cursor is not None

    @property
    def due(self) -> float:
        """When `next` may have something."""
        if self._window or self._cursor is not None:
            return 0
        return self._schedule.first if self._schedule else math.inf

    def add(self, delivery: Delivery) -> None:
        if delivery.cause is Cause.RETRY:
            self.urgent.append(delivery.seq)
        elif self._cursor is None:
            if len(self._window) >= WINDOW:
                self._cursor = delivery.seq
            elif not self.ordered or self._leads(delivery.object_id, [delivery.seq]):
                self._window.append(delivery.seq)

    def next(self, clock: float, *, retries: bool = True) -> Delivery | None:
        """Take a delivery whose time has come: a retry, or else the oldest new one."""
        steps = 0
        while steps < STEPS:
            steps += 1
            if retries and self._schedule and self._schedule.first <= clock:
                delivery = self._filed(self._schedule)
                if delivery and self._due_of(delivery) > clock:
                    continue  # It has a later entry.
            elif self._window:
                delivery = self._walk(clock)
            elif self._cursor is not None:
                self._refill(self._cursor)
                steps += REFILL_STEPS
                continue
            else:
                return None
            if delivery:
                self.taken.add(delivery.seq)
                return delivery
        return None

    def next_probe(self, clock: float) -> Delivery | None:
        """Take a new delivery, or else the one whose turn it is, whatever its backoff."""
        if self.walking:
            return self.next(clock, retries=False)
        schedule, passed, delivery = self._schedule, list[Delivery](), None
        while schedule and schedule.first < math.inf and not delivery and len(passed) < STEPS:
            delivery = self._filed(schedule)
            if delivery and delivery.not_before > clock:
                passed.append(delivery)
                delivery = None
        for held in passed:
            self.file(held)
        if delivery:
            self.taken.add(delivery.seq)
        return delivery

    def next_urgent(self) -> Delivery | None:
        while self.urgent:
            if delivery := self._backlog.get(self.urgent.pop(0)):
                self.taken.add(delivery.seq)
                return delivery
        return None

    def put_back(self, delivery: Delivery) -> None:
        self.taken.remove(delivery.seq)
        if delivery.cause is Cause.RETRY:
            self.urgent.append(delivery.seq)
        else:
            self.file(delivery)

    def file(self, delivery: Delivery) -> None:
        """While the breaker is open it goes to the back, so that each probe is another one."""
        self._schedule = self._schedule or Schedule(self._scratch)
        due = self._due_of(delivery)
        if self._health.probe_at is not None:
            due = max(due, self._schedule.last + 0.001)
        self._schedule.add(due, delivery.seq)

    def finish(self, delivery: Delivery) -> None:
        """Call it once the delivery has left the backlog."""
        self.taken.discard(delivery.seq)
        if not (self._backlog.young or self._backlog.rows):
            self.rewalk()
        elif self._chains and self._chains.is_head(delivery):
            while (seq := self._chains.advance(delivery)) is not None:
                if following := self._backlog.get(seq):
                    self.file(following)
                    break

    def _due_of(self, delivery: Delivery) -> float:
        draining = delivery.tried_at <= self._health.drain_from
        return delivery.not_before if draining else delivery.due

    def _refill(self, cursor: int) -> None:
        if self.ordered:
            deliveries = self._backlog.read(cursor, WINDOW)
            seqs = [delivery.seq for delivery in deliveries]
            self._window = self._heads(deliveries)
        else:
            self._window = seqs = self._backlog.seqs(cursor, WINDOW)
        self._cursor = seqs[-1] + 1 if len(seqs) == WINDOW else None

    def _heads(self, deliveries: list[Delivery]) -> list[int]:
        """Chain them by object. Those that wait for no other."""
        runs: defaultdict[str | None, list[int]] = defaultdict(list)
        for delivery in deliveries:
            if delivery.cause is not Cause.RETRY:
                runs[delivery.object_id].append(delivery.seq)
        unordered = runs.pop(None, [])
        return sorted(unordered + [seqs[0] for key, seqs in runs.items() if self._leads(key, seqs)])

    def _leads(self, object_id: str | None, seqs: list[int]) -> bool:
        """Put them at the end of their object's chain. Whether the first may go."""
        if object_id is None:
            return True
        self._chains = self._chains or Chains(self._scratch)
        return self._chains.extend(object_id, seqs)

    def _walk(self, clock: float) -> Delivery | None:
        delivery = self._backlog.get(self._window.pop(0))
        if not delivery or delivery.cause is Cause.RETRY or delivery.seq in self.taken:
            return None
        if delivery.attempts and self._due_of(delivery) > clock:
            self.file(delivery)
            return None
        return delivery

    def _filed(self, schedule: Schedule) -> Delivery | None:
        seq = schedule.pop()
        delivery = None if seq in self.taken else self._backlog.get(seq)
        if delivery and self.ordered and delivery.object_id is not None:
            return delivery if self._chains and self._chains.is_head(delivery) else None
        return delivery
