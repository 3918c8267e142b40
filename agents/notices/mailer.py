"""Mails each notice to its endpoint's `notify_email`, at least once."""

import asyncio
import logging
import time

from prometheus_client import Counter

from hooklane.agents.directory import Directory
from hooklane.agents.notices.letters import letter
from hooklane.agents.notices.smtp import Outcome, Smtp
from hooklane.schemas.delivery import NOTICES, Notice
from hooklane.schemas.topics import DAY_SECONDS, Topic
from hooklane.tables.app import App
from hooklane.tables.checkpoint import Cut
from hooklane.tables.log import Batch
from hooklane.tables.processor import Claim, Fetched, Processor

log = logging.getLogger(__name__)

MAILS = Counter("hooklane_mails", "Tries to mail a notice", ["outcome"])

FIRST_WAIT_SECONDS = 0.5
SERVER_WAIT_SECONDS = 30
DEFERRAL_SECONDS = 300
"""Both waits grow up to these."""
GIVE_UP_SECONDS = 3 * DAY_SECONDS


class Mailer(Processor):
    """While the server fails, all mail waits in the topic. A mail that it defers steps aside, and
    after a while goes to the topic's end; the claim stays behind it until then."""

    skips_gaps = True

    def __init__(self, app: App, topic: Topic, directory: Directory, smtp: Smtp | None) -> None:
        self.topic = topic
        self._app = app
        self._directory = directory
        self._smtp = smtp
        self._claim: Claim | None = None
        self._next = 0
        self._working: asyncio.Task[None] | None = None
        self._deferred: dict[int, asyncio.Task[None]] = {}

    async def open(self, claim: Claim) -> None:
        self._claim, self._next = claim, claim.done

    async def process(self, fetched: Fetched) -> None:
        for claim, batch in fetched:
            if claim.live:
                claim.pause()
                self._working = self._app.tasks.spawn(self._work(claim, batch))

    def cut(self, cut: Cut) -> None:
        if self._claim:
            self._claim.done = next(iter(self._deferred), self._next)

    def close(self, claim: Claim) -> None:
        for task in filter(None, (self._working, *self._deferred.values())):
            task.cancel()
        self._claim, self._working, self._deferred = None, None, {}

    async def _work(self, claim: Claim, batch: Batch) -> None:
        await self._directory.table.catch_up()
        for record in batch.records:
            notice = NOTICES.decode(record.value or b"")
            wait_seconds = FIRST_WAIT_SECONDS
            while (outcome := await self._send(notice)) is Outcome.SERVER_FAILED:
                await asyncio.sleep(wait_seconds)
                wait_seconds = min(2 * wait_seconds, SERVER_WAIT_SECONDS)
            if outcome is Outcome.DEFERRED:
                later = self._defer(claim, record.offset, notice)
                self._deferred[record.offset] = self._app.tasks.spawn(later)
            self._next = record.offset + 1
        self._next = batch.next
        claim.resume(batch.next)

    async def _send(self, notice: Notice) -> Outcome | None:
        """To the address that the endpoint has now, if any."""
        endpoint = self._directory.endpoint(notice.customer_id, notice.endpoint_id)
        if not (self._smtp and endpoint and (recipient := endpoint.notify_email)):
            return None
        message = letter(notice, endpoint, self._smtp.sender, recipient)
        outcome, cause = await self._smtp.send(recipient, message)
        if outcome is Outcome.DEFERRED and time.time() - notice.at > GIVE_UP_SECONDS:
            outcome = Outcome.REFUSED
        MAILS.labels(outcome.value).inc()
        if outcome is not Outcome.SENT:
            extra = {"action": f"mail_{outcome.value}", "endpoint": endpoint.id, "cause": cause}
            log.warning("a notice was not mailed", extra=extra)
        return outcome

    async def _defer(self, claim: Claim, offset: int, notice: Notice) -> None:
        age_seconds = time.time() - notice.at
        await asyncio.sleep(min(max(age_seconds, FIRST_WAIT_SECONDS), DEFERRAL_SECONDS))
        await self._app.writer.write({claim.partition: [(None, NOTICES.encode(notice))]})
        del self._deferred[offset]
