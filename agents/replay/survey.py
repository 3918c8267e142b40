"""Counts what a job has to send on one partition."""

from collections.abc import AsyncIterator

from hooklane.agents.directory import Directory
from hooklane.agents.history.book import Book
from hooklane.agents.history.search import search
from hooklane.agents.history.view import History
from hooklane.agents.replay.jobs import STEP_ROWS, Job, Part, Plan, scan_slowly
from hooklane.schemas.endpoint import Endpoint, endpoint_key, lane_number, split_endpoint_key


async def survey(
    job: Job, directory: Directory, history: History, book: Book
) -> tuple[list[Part], Plan]:
    parts, plan, newest_ms = [], Plan(0), book.progress.newest_ms
    wanted = history.retained(job.wanted(newest_ms))
    number, partitions = book.store.partition.partition, history.topic.partitions
    async for endpoint in _endpoints(job, directory, number, partitions):
        total, after, names = 0, None, [endpoint.history_id]
        while True:
            found, after = await search(book, names, wanted, after, STEP_ROWS, history.turn)
            total += len(found)
            if not after:
                break
        if endpoint.disabled_reason and not job.endpoint_id:
            plan.skipped += total
        elif total:
            parts.append(Part(endpoint.id, newest_ms, total))
    return parts, plan


async def _endpoints(
    job: Job, directory: Directory, number: int, partitions: int
) -> AsyncIterator[Endpoint]:
    prefix = endpoint_key(job.customer_id, job.endpoint_id or "") if job.customer_id else b"e"
    async for key, _ in scan_slowly(directory.rows, prefix):
        customer_id, endpoint_id = split_endpoint_key(key)
        ours = (
            job.endpoint_id in (None, endpoint_id)
            and lane_number(endpoint_id, partitions) == number
        )
        if ours and (endpoint := directory.endpoint(customer_id, endpoint_id)):
            yield endpoint
