"""The global table of replays. Any worker writes a job; each lane's owner writes its progress.

    j id            the `Job`
    l customer id   the id: a customer's jobs, in the order of their ids and so of their times
    x id            the time when it was cancelled
    n id partition  the partition's `Plan`, after all its parts
    e id partition endpoint   a `Part`

Only a cancel is written by more than one worker, and it has a row of its own, so none is undone.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from itertools import islice

import msgspec

from hooklane.agents.history.search import Wanted
from hooklane.schemas.codec import Codec
from hooklane.schemas.delivery import Status
from hooklane.schemas.endpoint import TEXT, TIME, key_part
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.disk import Change, after
from hooklane.tables.log import Partition
from hooklane.tables.store import Store
from hooklane.tables.table import GlobalTable

STEP_ROWS = 500


class Job(msgspec.Struct, array_like=True):
    id: str
    created_at: float
    customer_id: str | None
    endpoint_id: str | None
    since_ms: int
    until_ms: int
    statuses: tuple[Status, ...]
    event_types: list[str]
    partitions: list[int]
    """Those with a lane that it may be about."""

    def wanted(self, newest_ms: int) -> Wanted:
        return Wanted(self.since_ms, min(self.until_ms, newest_ms), self.statuses, self.event_types)


class Plan(msgspec.Struct, array_like=True):
    skipped: int
    """Deliveries of endpoints that were disabled."""


class Part(msgspec.Struct, array_like=True):
    """A job at one endpoint."""

    endpoint_id: str
    newest_ms: int
    """Later events came after the job, which would never end if it followed them."""
    total: int
    sent: int = 0
    after: bytes | None = None
    done: bool = False


class Progress(msgspec.Struct):
    planned: bool
    skipped: int
    total: int = 0
    sent: int = 0
    unfinished: int = 0
    """Endpoints."""

    @property
    def done(self) -> bool:
        return self.planned and not self.unfinished


JOBS, PLANS, PARTS = Codec(Job), Codec(Plan), Codec(Part)


def new_job_id(now: float) -> str:
    return f"rpl_{int(now * 1e6):014x}{secrets.token_hex(6)}"


def job_key(job_id: str = "") -> bytes:
    return b"j" + job_id.encode()


def listing_key(customer_id: str, job_id: str = "") -> bytes:
    return b"l" + key_part(customer_id) + job_id.encode()


def cancel_key(job_id: str) -> bytes:
    return b"x" + job_id.encode()


def plan_key(job_id: str, partition: int) -> bytes:
    return b"n" + key_part(job_id) + partition.to_bytes(2)


def part_key(job_id: str, partition: int, endpoint_id: str = "") -> bytes:
    return b"e" + key_part(job_id) + partition.to_bytes(2) + endpoint_id.encode()


async def scan_slowly(store: Store, prefix: bytes) -> AsyncIterator[tuple[bytes, bytes]]:
    """The rows under a prefix, however many, without holding the event loop."""
    start = prefix
    while rows := list(islice(store.scan(start, after(prefix)), STEP_ROWS)):
        for row in rows:
            yield row
        if len(rows) < STEP_ROWS:
            return
        start = rows[-1][0] + b"\0"
        await asyncio.sleep(0)


class Jobs:
    """Read it after `table.catch_up()`."""

    def __init__(self, app: App, topic: Topic) -> None:
        self.table = GlobalTable(app, "replays", topic)
        self._app = app
        self._partition = Partition(topic.name, 0)

    @property
    def rows(self) -> Store:
        return self.table.store(0)

    async def write(self, changes: Sequence[Change]) -> None:
        """Returns once Kafka has them, and this worker's table too."""
        ends = await self._app.writer.write({self._partition: changes})
        await self.table.reach(0, ends[self._partition])

    async def add(self, job: Job) -> None:
        listing = listing_key(job.customer_id or "", job.id), TEXT.encode(job.id)
        await self.write([listing, (job_key(job.id), JOBS.encode(job))])

    async def cancel(self, job: Job, now: float) -> None:
        await self.write([(cancel_key(job.id), TIME.encode(now))])

    async def remove(self, job: Job) -> None:
        keys = [listing_key(job.customer_id or "", job.id), cancel_key(job.id)]
        for number in job.partitions:
            keys += [key async for key, _ in scan_slowly(self.rows, part_key(job.id, number))]
            keys.append(plan_key(job.id, number))
        await self.write([(key, None) for key in (*keys, job_key(job.id))])

    def get(self, job_id: str) -> Job | None:
        row = self.rows.get(job_key(job_id))
        return JOBS.decode(row) if row else None

    def is_cancelled(self, job: Job) -> bool:
        return bool(self.rows.get(cancel_key(job.id)))

    def plan(self, job: Job, partition: int) -> Plan | None:
        row = self.rows.get(plan_key(job.id, partition))
        return PLANS.decode(row) if row else None

    async def parts(self, job: Job, partition: int) -> AsyncIterator[Part]:
        async for _, row in scan_slowly(self.rows, part_key(job.id, partition)):
            yield PARTS.decode(row)

    async def progress(self, job: Job) -> Progress:
        plans = [self.plan(job, number) for number in job.partitions]
        progress = Progress(all(plans), sum(plan.skipped for plan in plans if plan))
        for number in job.partitions:
            async for part in self.parts(job, number):
                progress.total += part.sent if part.done else max(part.total, part.sent)
                progress.sent += part.sent
                progress.unfinished += not part.done
        return progress
