"""Turns each notice into an operational event, and queues its mail."""

import msgspec
import xxhash

from hooklane.agents.intake import event_outputs
from hooklane.schemas.delivery import NOTICES, Notice
from hooklane.schemas.event import RESERVED_CUSTOMER, Event
from hooklane.schemas.times import to_milliseconds
from hooklane.schemas.topics import Topics
from hooklane.tables.app import App
from hooklane.tables.log import Partition
from hooklane.tables.processor import Fetched, Processor


def notice_id(notice: Notice) -> str:
    """The same whenever the notice is read."""
    return f"ntc_{xxhash.xxh3_128_hexdigest(NOTICES.encode(notice))}"


def event_of(notice: Notice) -> Event | None:
    """The registrar tells of a disabling itself, and a notice never causes another."""
    if notice.kind == "disabled" or notice.customer_id == RESERVED_CUSTOMER:
        return None
    facts = {
        "customer_id": notice.customer_id,
        "endpoint_id": notice.endpoint_id,
        "failing_seconds": round(notice.failing_seconds),
        "count" if notice.kind == "dead_letters" else "backlog": notice.count,
        "last_error": notice.error,
    }
    return Event(
        notice_id(notice),
        RESERVED_CUSTOMER,
        f"endpoint.{notice.kind}",
        to_milliseconds(notice.at),
        msgspec.json.encode(facts),
        notice.endpoint_id,
    )


class Herald(Processor):
    """Mail waits in a topic of its own, so that no event waits for a mail server."""

    skips_gaps = True

    def __init__(self, app: App, topics: Topics, *, mails: bool) -> None:
        self.topic = topics.notices
        self._app = app
        self._topics = topics
        self._mails = mails

    async def process(self, fetched: Fetched) -> None:
        partitions = self._app.cluster.partitions(self._topics.events.name)
        for claim, batch in fetched:
            values = [record.value or b"" for record in batch.records]
            events = filter(None, (event_of(NOTICES.decode(value)) for value in values))
            outputs = dict(event_outputs(events, partitions))
            if self._mails:
                outputs[Partition(self._topics.mail.name, 0)] = [(None, value) for value in values]
            await self._app.writer.write(outputs)
            claim.done = batch.next
