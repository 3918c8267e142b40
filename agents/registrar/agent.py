"""The agent on `changes`, which turns commands into rows of the `endpoints` table."""

import asyncio
import logging
import time

from aiokafka.errors import KafkaError

from hooklane.agents.directory import Directory
from hooklane.agents.intake import event_outputs
from hooklane.agents.registrar.commands import SYSTEM, SweepTokens, seal
from hooklane.agents.registrar.journal import Applied, last_applied, last_events, transact
from hooklane.agents.registrar.ledger import Ledger
from hooklane.agents.registrar.tokens import SWEEP_TOKENS, expired
from hooklane.schemas.event import Event
from hooklane.schemas.topics import Topics
from hooklane.tables.app import App
from hooklane.tables.log import Batch, Partition
from hooklane.tables.processor import Claim, Fetched, Processor
from hooklane.tables.producer import Producer

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
SWEEP_SECONDS = 60


class Registrar(Processor):
    """Each step begins only when the one before it is done:

    1. Take the transactional id, which fences every former owner, and catch the table up.
    2. Commit the rows, their audit events and the `Applied` row in one transaction.
    3. Publish the audit events, outside it, so that no reader of `events` waits for a commit.
    4. Move the claim. An owner that finds it behind `Applied` repeats step 3.
    """

    skips_gaps = True

    def __init__(self, app: App, topics: Topics, directory: Directory, max_endpoints: int) -> None:
        self.topic = topics.changes
        self._app = app
        self._topics = topics
        self._directory = directory
        self._max_endpoints = max_endpoints
        self._turn = asyncio.Lock()
        self._producer: Producer | None = None
        self._fenced_for: Claim | None = None
        self._sweeper: asyncio.Task[None] | None = None

    async def open(self, claim: Claim) -> None:
        await self._work(claim, None)
        self._sweeper = self._app.tasks.spawn(self._keep_sweeping(claim.partition))

    async def process(self, fetched: Fetched) -> None:
        for claim, batch in fetched:
            await self._work(claim, batch)
            claim.done = max(claim.done, batch.next)

    def close(self, claim: Claim) -> None:
        if self._sweeper:
            self._sweeper.cancel()

    async def stop(self) -> None:
        producer, self._producer, self._fenced_for = self._producer, None, None
        if producer:
            await producer.stop()

    async def _work(self, claim: Claim, batch: Batch | None) -> None:
        """Whatever became of a transaction that failed, the table tells after a new start."""
        async with self._turn:
            while claim.live:
                try:
                    if self._fenced_for is not claim:
                        await self._take_over(claim)
                    while batch and claim.live and await self._commit_some(claim, batch):
                        pass
                except KafkaError as error:
                    log.warning(
                        "the registrar's transaction failed; starting anew",
                        extra={"action": "registrar_restarted", "cause": repr(error)},
                    )
                    self.waiting = True
                    await self.stop()
                    await asyncio.sleep(RETRY_SECONDS)
                else:
                    break
            self.waiting = False

    async def _take_over(self, claim: Claim) -> None:
        await self.stop()
        self._producer = Producer(
            self._app.config.connection,
            [self._topics.endpoints.name],
            transactional_id=self._topics.transactional_id,
        )
        await self._producer.start()
        await self._directory.table.catch_up()
        if claim.done < (applied := self._applied()).offset:
            await self._publish(claim, last_events(self._directory.rows, applied), applied)
        self._fenced_for = claim
        log.info("this worker applies changes now", extra={"action": "registrar_started"})

    async def _commit_some(self, claim: Claim, batch: Batch) -> bool:
        """Whether the batch had anything left to apply."""
        assert self._producer
        directory, last = self._directory, self._applied()
        if not batch.records or batch.records[-1].offset < last.offset:
            return False
        rows = directory.rows
        ledger = Ledger(
            rows, directory.keyring, self._max_endpoints, time.time(), rows.mark.position
        )
        transact(ledger, last, batch.records)
        partition = Partition(self._topics.endpoints.name, 0)
        ends = await self._producer.transact({partition: list(ledger.changes.items())})
        await directory.table.reach(0, ends[partition])
        await self._publish(claim, ledger.events, last_applied(ledger, last.topic_id))
        return True

    async def _publish(self, claim: Claim, events: list[Event], applied: Applied) -> None:
        partitions = self._app.cluster.partitions(self._topics.events.name)
        await self._app.writer.write(event_outputs(events, partitions))
        claim.done = applied.offset

    def _applied(self) -> Applied:
        return last_applied(self._directory.rows, self._app.topic_ids[self.topic.name])

    async def _keep_sweeping(self, changes: Partition) -> None:
        while True:
            if count := len(expired(self._directory.rows, time.time())):
                record = seal(self._directory.keyring, SYSTEM, [SweepTokens()])
                await self._app.writer.write({changes: [record]})
            await asyncio.sleep(1 if count == SWEEP_TOKENS else SWEEP_SECONDS)
