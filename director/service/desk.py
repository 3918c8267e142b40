"""One partition at work: its pools, and the rules by which their changes reach the world."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from random import SystemRandom
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from croniter import croniter
from prometheus_client import Counter, Gauge

from hooklane.director.engine.atomic import AtomicRows
from hooklane.director.engine.ledger import pools_in
from hooklane.director.engine.records import Refused, Trigger
from hooklane.director.engine.state import Effects, Pool
from hooklane.director.engine.step import Message, Restore, Start, Sweep, Tick, next_tick, step
from hooklane.director.service.outbox import Outbox
from hooklane.director.service.pipelines import Pipeline
from hooklane.tables.processor import Claim
from hooklane.tables.store import Store
from hooklane.tables.tasks import Tasks

if TYPE_CHECKING:
    from hooklane.director.service.director import Director

log = logging.getLogger(__name__)

SWEEP_SECONDS = 3600

QUEUE_DEPTH = Gauge("hooklane_director_queue_depth", "Nodes that wait for a place", ["pool"])
ATTEMPTS = Gauge("hooklane_director_attempts", "Attempts under way", ["pool"])
EXECUTORS = Gauge("hooklane_director_executors", "Executors that can be given work", ["pool"])
TRANSITIONS = Counter(
    "hooklane_director_transitions", "Runs and nodes that entered a state", ["pool", "of", "status"]
)


class Moved(Exception):
    """The partition has gone to another instance."""


class Desk:
    def __init__(self, director: "Director", claim: Claim, store: Store) -> None:
        self.claim, self.store = claim, store
        self.number: int = claim.partition.partition
        self.tasks = Tasks()
        self.tasks.failure.add_done_callback(self._failed)
        self.publishing = asyncio.Lock()
        self._director = director
        self._rows = AtomicRows(store)
        self._outbox = Outbox(director, self._rows, self.tasks, self.durable)
        self._pools: dict[str, Pool] = {}
        self._bells: dict[str, asyncio.Event] = {}
        self._round: asyncio.Task[None] | None = None
        self._sealed_writes = self._durable_writes = 0
        self._confirmed_at = -math.inf
        self._armed_for = self._next_schedule = math.inf
        self._stirred = False
        for name in pools_in(self._rows):
            self.pool(name)
        self.tasks.spawn(self.wake())
        self.tasks.spawn(self._keep_sweeping())

    def pool(self, name: str) -> Pool:
        if name not in self._pools:
            suspect_seconds = self._director.config.suspect_seconds
            pool = self._pools[name] = Pool(name, self._rows, suspect_seconds, SystemRandom())
            self._apply(pool, Restore())
        return self._pools[name]

    async def handle(self, pool: str, message: Message) -> Effects:
        """Tell nobody of the effects before `durable` has returned."""
        await self._stay_sure()
        return self._apply(self.pool(pool), message)

    async def durable(self, since: float = -math.inf) -> None:
        """Wait until Kafka has every change so far, and has confirmed, after the monotonic time
        `since`, that this instance owns the partition. Callers share a checkpoint."""
        writes = self._rows.writes
        while self.claim.live and (self._durable_writes < writes or self._confirmed_at < since):
            if not self._round or self._round.done():
                self._round = self._director.app.tasks.spawn(self._checkpoint())
            await asyncio.wait([self._round])
        if not self.claim.live:
            raise Moved

    async def new_orders(self, session: str, seconds: float) -> None:
        """Wait, no longer than this, for something to concern an executor."""
        bell = self._bells[session] = asyncio.Event()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await bell.wait()
        finally:
            if self._bells.get(session) is bell:
                del self._bells[session]

    async def wake(self) -> None:
        """A timer only wakes the desk. The deadlines decide, so a stale one does no harm."""
        await self._stay_sure()
        for pool in self._pools.values():
            self._apply(pool, Tick())
        now = time.time()
        self._next_schedule = min(self._follow_schedules(now), default=math.inf)
        self._armed_for, self._stirred = math.inf, True
        self._arm()

    def cut(self) -> None:
        self._rows.seal()
        self._sealed_writes = self._rows.writes
        self._arm()

    def close(self) -> None:
        self._director.delays.forget(self.number)
        self._director.app.tasks.spawn(self.tasks.cancel())
        for name in self._pools:
            for gauge in (QUEUE_DEPTH, ATTEMPTS, EXECUTORS):
                with suppress(KeyError):
                    gauge.remove(name)

    def _arm(self) -> None:
        """Keep one timer, for the earliest deadline, and the gauges up to date."""
        if not self._stirred:
            return
        self._stirred = False
        for name, pool in self._pools.items():
            QUEUE_DEPTH.labels(name).set(len(pool.admission.queued))
            ATTEMPTS.labels(name).set(len(pool.attempts))
            EXECUTORS.labels(name).set(sum(m.present for m in pool.admission.machines.values()))
        due = min([self._next_schedule, *filter(None, map(next_tick, self._pools.values()))])
        if due < self._armed_for:
            self._armed_for = due
            self._director.delays.set(self.number, "desk", due)

    def _apply(self, pool: Pool, message: Message) -> Effects:
        try:
            effects = step(pool, message, time.time())
            for run, moved in effects.transitions:
                self._outbox.add(run, moved)
                TRANSITIONS.labels(pool.name, "node" if moved.node else "run", moved.after).inc()
                about = {"run": moved.run, "node": moved.node, "status": moved.after}
                log.info("%s", moved.reason, extra={"action": "transition", **about})
        except Refused:
            raise
        except Exception as error:  # Half a step must never reach a checkpoint.
            self._director.app.tasks.fail(error)
            raise
        self._stirred = True
        for session in effects.sessions & self._bells.keys():
            self._bells[session].set()
        return effects

    async def _stay_sure(self) -> None:
        """An instance that was frozen may have been replaced, and must then change nothing."""
        since = time.monotonic() - self._director.app.config.session_timeout_seconds / 3
        if self._confirmed_at < since or not self.claim.live:
            await self.durable(since)

    async def _checkpoint(self) -> None:
        """Kafka takes a commit only from the partition's present owner."""
        sources, claim, began = self._director.app.sources, self.claim, time.monotonic()
        writes = self._rows.writes
        await sources.checkpoint()
        sealed = self._sealed_writes
        async with sources.turn:
            owned = claim.live and await sources.group.commit(
                {claim.partition: claim.committed or 0}
            )
        if owned and not self._director.app.tasks.failure.done():
            self._durable_writes, self._confirmed_at = sealed, began
        if not owned or self._durable_writes < writes:
            await asyncio.sleep(0.05)  # A rebalance is under way.

    def _follow_schedules(self, now: float) -> Iterator[float]:
        """Start what is due, once however many times were missed. Yields the next times."""
        for pipeline in self._director.pipelines.all():
            on = pipeline.saved.definition.on
            if on.schedule and self._director.config.topics.number_of(pipeline.pool) == self.number:
                pool = self.pool(pipeline.pool)
                last = max(pipeline.saved.at, pool.ledger.schedules.get(pipeline.name) or 0)
                if _next_time(pipeline, last) <= now:
                    pool.ledger.schedules.put(last := now, pipeline.name)
                    trigger = Trigger("schedule", pipeline.name, on.default_ref)
                    self._apply(pool, Start(trigger, pipeline.graph))
                yield _next_time(pipeline, last)

    async def _keep_sweeping(self) -> None:
        while True:
            before = time.time() - self._director.config.topics.retention_seconds
            for name in list(self._pools):
                while (swept := (await self.handle(name, Sweep(before))).swept) is not None:
                    await self.durable()
                    for run in swept:
                        await self._forget_artifacts(run)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _forget_artifacts(self, run: str) -> None:
        try:
            await asyncio.to_thread(self._director.archives.forget, run)
        except Exception as error:  # Each kind of storage has errors of its own.
            extra = {"action": "sweep_failed", "run": run, "cause": type(error).__name__}
            log.warning("old artifacts could not be removed", extra=extra)

    def _failed(self, failure: asyncio.Future[BaseException]) -> None:
        if not isinstance(failure.result(), Moved):
            self._director.app.tasks.fail(failure.result())


def _next_time(pipeline: Pipeline, after: float) -> float:
    on = pipeline.saved.definition.on
    start = datetime.fromtimestamp(after, ZoneInfo(on.timezone))
    times = []
    for line in on.schedule:
        with suppress(ValueError):  # One that names a year runs out.
            times.append(croniter(line, start).get_next(float))
    return min(times, default=math.inf)
