"""The events of an endpoint in pull mode."""

import time
from typing import Annotated

import msgspec

from hooklane.pipeline.api.access import CUSTOMER, Call
from hooklane.pipeline.api.endpoints import ENDPOINT
from hooklane.schemas.endpoint import Endpoint, key_part
from hooklane.schemas.grants import token_key
from hooklane.tables.web.forwarding import ANSWER_SECONDS, catching_up
from hooklane.tables.web.keys import forbidden, unauthorized
from hooklane.tables.web.pages import PageQuery, from_cursor, to_cursor
from hooklane.tables.web.problems import Problem, invalid
from hooklane.tables.web.routes import Routes

KAFKA_SECONDS = 8
LOOK_SECONDS = 1
"""How often a waiting call looks for a change of the endpoint, a pause or the lane's owner."""

routes = Routes("Deliveries")

Wait = Annotated[
    float, msgspec.Meta(ge=0, le=60, description="Seconds to wait for an event, 0 to 60.")
]


class PullQuery(PageQuery, kw_only=True):
    wait: Wait = 0


class Events(msgspec.Struct):
    data: list[msgspec.Raw]
    next_cursor: str


@routes.add("GET", ENDPOINT + "/events", CUSTOMER)
async def pull_events(call: Call, endpoint_id: str, query: PullQuery) -> Events:
    """Read a pull endpoint's envelopes, oldest first, 4 MiB at most.

    Presenting a cursor marks everything before it delivered, so store the events first. The same
    cursor again loses nothing. A paused or disabled endpoint has none. 409 in another mode.
    """
    service, deadline = call.service, time.monotonic() + query.wait
    _pull_endpoint(call, endpoint_id)
    scope = service.app.topic_ids[service.sender.topic.name] + key_part(endpoint_id)
    start = _presented(call, scope, query.cursor) if query.cursor else 0
    number = call.require_lane(endpoint_id, query.wait + ANSWER_SECONDS)
    async with catching_up("the lane", KAFKA_SECONDS):
        await service.pull.acknowledge(endpoint_id, start)
    envelopes = list[bytes]()
    while number in service.sender.shards:
        endpoint = _pull_endpoint(call, endpoint_id)
        if not (endpoint.disabled_reason or service.directory.is_paused(endpoint)):
            async with catching_up("the events topic", KAFKA_SECONDS):
                envelopes, start = await service.pull.read(endpoint, start, query.limit)
        if envelopes or (seconds := deadline - time.monotonic()) <= 0:
            break
        await service.pull.wait(endpoint_id, min(seconds, LOOK_SECONDS))
    return Events([*map(msgspec.Raw, envelopes)], to_cursor(scope, start.to_bytes(8)))


def _pull_endpoint(call: Call, endpoint_id: str) -> Endpoint:
    """All of this may change while a call waits."""
    endpoint, rows = call.endpoint(endpoint_id), call.service.directory.rows
    if not (call.is_admin or rows.get(token_key(call.customer_id, call.actor))):
        raise unauthorized("the token has expired or was revoked; get a new one")
    if endpoint.mode != "pull":
        raise Problem(409, f"mode: is {endpoint.mode}; change it to pull, to poll this endpoint")
    return endpoint


def _presented(call: Call, scope: bytes, cursor: str) -> int:
    if call.read_only:
        raise forbidden(
            "a cursor marks events delivered, and this token is read-only; leave it out"
        )
    if (before := int.from_bytes(from_cursor(scope, cursor))) >= 2**63:
        raise invalid("cursor: is past any event; pass next_cursor unchanged, or leave it out")
    return before
