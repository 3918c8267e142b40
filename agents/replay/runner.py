"""Carries out the jobs on the partitions that are at work here."""

import asyncio
import time
from collections.abc import Sequence

from hooklane.agents.directory import Directory
from hooklane.agents.history.book import Book
from hooklane.agents.history.search import search
from hooklane.agents.history.view import History
from hooklane.agents.lanes.shard import Entry, Shard
from hooklane.agents.replay.jobs import (
    JOBS,
    PARTS,
    PLANS,
    Job,
    Jobs,
    Part,
    job_key,
    part_key,
    plan_key,
    scan_slowly,
)
from hooklane.agents.replay.pace import Pace
from hooklane.agents.replay.survey import survey
from hooklane.agents.sender.agent import Sender
from hooklane.schemas.delivery import Cause, Delivery
from hooklane.schemas.endpoint import Endpoint
from hooklane.tables.app import App
from hooklane.tables.disk import Change

RATE = 2000
"""Deliveries a second, for all the replays of a worker."""
FEEDERS = 4
"""Helpings that are in memory at once."""
LOOK_SECONDS = 0.5
SHORTEST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.01, 2
TIDY_SECONDS = 3600


class Replays:
    """Progress is logged after the lanes topic has the deliveries: a crash repeats one helping."""

    def __init__(
        self, app: App, jobs: Jobs, directory: Directory, history: History, sender: Sender
    ) -> None:
        self.jobs = jobs
        self._app = app
        self._directory = directory
        self._history = history
        self._sender = sender
        self._shards: dict[int, Shard] = {}
        self._running: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._changed: set[str] = set()
        self._expected: dict[tuple[bytes, bytes], set[asyncio.Event]] = {}
        """By the key and position of the last delivery of a helping."""
        self._feeders = asyncio.Semaphore(FEEDERS)
        self._free_at = 0.0
        self._woken = asyncio.Event()
        jobs.table.listeners.append(self._on_changes)
        sender.on_taken.append(self._on_taken)
        app.tasks.spawn(self._keep_running())

    async def book(self, number: int) -> Book:
        """History, once it has all that the lanes have done so far."""
        while (shard := self._sender.shards.get(number)) and not shard.context.sending:  # noqa: ASYNC110
            await asyncio.sleep(LOOK_SECONDS)  # There is no checkpoint during a rebalance.
        await self._app.sources.checkpoint()
        await self._directory.table.catch_up()
        return await self._history.book(number)

    def _on_changes(self, changes: Sequence[Change]) -> None:
        if changed := {key[1:].decode() for key, _ in changes if key[:1] in (b"j", b"x")}:
            self._changed |= changed
            self._woken.set()

    def _on_taken(self, entries: list[Entry]) -> None:
        for key, _, entry in entries if self._expected else ():
            if isinstance(entry, Delivery) and entry.cause is Cause.REPLAY:
                for taken in self._expected.get((key, entry.position), ()):
                    taken.set()

    async def _keep_running(self) -> None:
        tidy_at = 0.0
        while True:
            timer = asyncio.get_running_loop().call_later(LOOK_SECONDS, self._woken.set)
            await self._woken.wait()
            timer.cancel()
            self._woken.clear()
            await self._follow_shards()
            while self._changed:
                self._follow_job(self._changed.pop())
            if 0 in self._shards and time.monotonic() > tidy_at:
                tidy_at = time.monotonic() + TIDY_SECONDS
                await self._tidy()

    async def _follow_shards(self) -> None:
        before, self._shards = self._shards, dict(self._sender.shards)
        for (_, number), task in self._running.items():
            if before.get(number) is not self._shards.get(number):
                task.cancel()
        if gained := {n for n, shard in self._shards.items() if before.get(n) is not shard}:
            await self.jobs.table.catch_up()
            async for _, row in scan_slowly(self.jobs.rows, job_key()):
                self._start(JOBS.decode(row), gained)

    def _follow_job(self, job_id: str) -> None:
        job = self.jobs.get(job_id)
        if job and not self.jobs.is_cancelled(job):
            self._start(job, {n for n in self._shards if (job_id, n) not in self._running})
        else:
            for number in self._shards:
                if task := self._running.get((job_id, number)):
                    task.cancel()

    def _start(self, job: Job, numbers: set[int]) -> None:
        for number in () if self.jobs.is_cancelled(job) else numbers.intersection(job.partitions):
            self._running[job.id, number] = self._app.tasks.spawn(self._run(job, number))

    async def _tidy(self) -> None:
        async for _, row in scan_slowly(self.jobs.rows, job_key()):
            if (job := JOBS.decode(row)).created_at * 1000 < self._history.oldest_ms:
                await self.jobs.remove(job)

    async def _run(self, job: Job, number: int) -> None:
        try:
            if not self.jobs.plan(job, number):
                await self._plan(job, number)
            async with asyncio.TaskGroup() as group:
                async for part in self.jobs.parts(job, number):
                    if not part.done:
                        group.create_task(self._feed(job, number, part))
        finally:
            if self._running.get((job.id, number)) is asyncio.current_task():
                del self._running[job.id, number]

    async def _plan(self, job: Job, number: int) -> None:
        parts, plan = await survey(job, self._directory, self._history, await self.book(number))
        rows = [(part_key(job.id, number, p.endpoint_id), PARTS.encode(p)) for p in parts]
        await self.jobs.write([*rows, (plan_key(job.id, number), PLANS.encode(plan))])

    async def _feed(self, job: Job, number: int, part: Part) -> None:
        pace = Pace()
        while not part.done:
            endpoint = await self._room(number, part.endpoint_id, pace)
            async with self._feeders:
                part.done = not endpoint or not await self._send(job, number, endpoint, part, pace)
                key = part_key(job.id, number, part.endpoint_id)
                await self.jobs.write([(key, PARTS.encode(part))])

    async def _room(self, number: int, endpoint_id: str, pace: Pace) -> Endpoint | None:
        """Wait until the lane can take a helping. None if the endpoint was deleted."""
        began = time.monotonic()
        while endpoint := self._sender.endpoint(endpoint_id):
            shard, waited = self._sender.shards.get(number), time.monotonic() - began
            lane = shard.lanes.get(endpoint_id) if shard else None
            paused = self._sender.is_paused(endpoint)
            if shard and pace.has_room(endpoint, paused, lane, time.time()):
                pace.adjust(waited)
                return endpoint
            await asyncio.sleep(min(max(waited / 4, SHORTEST_WAIT_SECONDS), LONGEST_WAIT_SECONDS))
        return None

    async def _send(
        self, job: Job, number: int, endpoint: Endpoint, part: Part, pace: Pace
    ) -> bool:
        """One helping. Whether there are more."""
        book = await self._history.book(number)
        wanted = self._history.retained(job.wanted(part.newest_ms))
        names, turn = [endpoint.history_id], self._history.turn
        found, after = await search(
            book, names, wanted, part.after, pace.helping, turn, oldest_first=True
        )
        if deliveries := [one.again(Cause.REPLAY) for one in found]:
            now = time.monotonic()
            start_at = max(self._free_at, now)
            self._free_at = start_at + len(deliveries) / RATE
            await self._sender.load_bodies(endpoint.customer_id, deliveries)
            await asyncio.sleep(start_at - time.monotonic())
            await self._submit(endpoint.id, deliveries)
        part.sent, part.after = part.sent + len(deliveries), after
        return after is not None

    async def _submit(self, endpoint_id: str, deliveries: list[Delivery]) -> None:
        """Returns once the lane has read them, and so counts them as waiting."""
        last, taken = (endpoint_id.encode(), deliveries[-1].position), asyncio.Event()
        waiters = self._expected.setdefault(last, set())
        waiters.add(taken)
        try:
            await self._sender.submit(endpoint_id, deliveries)
            await taken.wait()
        finally:
            waiters.remove(taken)
            if not waiters:
                del self._expected[last]
