"""Publishing over HTTP."""

import asyncio
import time
from codecs import BOM_UTF8
from typing import Annotated

import msgspec
from msgspec import UNSET, UnsetType

from hooklane.agents.intake import event_outputs
from hooklane.pipeline.api.access import PUBLISHER, Call
from hooklane.schemas.event import Event, Unusable
from hooklane.schemas.submission import MAX_EVENTS, Submission, parse_events
from hooklane.tables.web.problems import invalid, unavailable
from hooklane.tables.web.routes import Content, Routes

ACKNOWLEDGE_SECONDS = 15
BACKED_UP_SECONDS = 5
"""Once Kafka has kept a write waiting this long, new events are refused and not queued."""

routes = Routes("Events")

_Many = Annotated[list[Submission], msgspec.Meta(min_length=1, max_length=MAX_EVENTS)]


class Accepted(msgspec.Struct):
    """`id` for one event, and `ids` for an array."""

    id: str | UnsetType = UNSET
    ids: list[str] | UnsetType = UNSET


@routes.add("POST", "/v1/events", PUBLISHER, 202, max_body_bytes=None)
async def publish_events(
    call: Call, body: Annotated[bytes, Content(Submission | _Many)]
) -> Accepted:
    """Publish an event, or an array of them.

    The answer comes once Kafka has every one. One unusable event refuses them all.
    """
    try:
        parsed = parse_events(body.removeprefix(BOM_UTF8), time.time())
    except Unusable as error:
        raise invalid(str(error)) from None
    if isinstance(parsed, Event):
        await _store(call, [parsed])
        return Accepted(id=parsed.id)
    await _store(call, parsed)
    return Accepted(ids=[event.id for event in parsed])


async def _store(call: Call, events: list[Event]) -> None:
    app = call.service.app
    partitions = app.cluster.partitions(call.service.settings.topics.events.name)
    if not partitions or app.writer.waiting_seconds > BACKED_UP_SECONDS:
        raise unavailable("Kafka is out of reach, and nothing was stored; try again")
    try:
        async with asyncio.timeout(ACKNOWLEDGE_SECONDS):
            await app.writer.write(event_outputs(events, partitions))
    except TimeoutError:
        raise unavailable(
            "Kafka has not acknowledged, and may yet; publish again under the same ids"
        ) from None
