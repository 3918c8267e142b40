"""What became of each delivery, and one more attempt by hand."""

import time
from collections import defaultdict
from typing import Annotated, Literal

import msgspec

from hooklane.agents.history.search import (
    ALL_STATUSES,
    LAST_MS,
    Found,
    Wanted,
    attempts_of,
    look_up,
    rank,
    search,
)
from hooklane.pipeline.api.access import CUSTOMER, Call
from hooklane.pipeline.api.endpoints import ENDPOINT
from hooklane.pipeline.api.spread import own_book, spread
from hooklane.schemas.delivery import (
    Attempt,
    Cause,
    Status,
    delivery_id,
    split_delivery_id,
    split_position,
)
from hooklane.schemas.endpoint import Endpoint, key_part, lane_number
from hooklane.schemas.event import Event, envelope
from hooklane.schemas.times import format_time, to_milliseconds
from hooklane.tables.web.forwarding import catching_up
from hooklane.tables.web.pages import Page, PageQuery, from_cursor, to_cursor
from hooklane.tables.web.problems import Problem, invalid, missing
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Time, Timestamp

DELIVERY = "/v1/deliveries/{delivery_id}"
NO_SUCH_DELIVERY = "id: there is no such delivery, or it is past retention"
KAFKA_SECONDS = 10
SEARCH_SECONDS = 2

routes = Routes("Deliveries")

StatusChoice = Literal["pending", "retrying", "delivered", "dead", "failed"]
Name = Annotated[str, msgspec.Meta(max_length=256)]


class DeliveryQuery(PageQuery, kw_only=True, rename={"since": "from", "until": "to"}):
    status: StatusChoice | None = None
    event_type: Name = "*"
    event_id: Name | None = None
    object_id: Name | None = None
    since: Time | None = None
    until: Time | None = None


class DeliveryView(msgspec.Struct):
    id: str
    event_id: str
    event_type: str
    object_id: str | None
    endpoint_id: str
    status: Status
    attempt_count: int
    next_attempt_at: Timestamp | None
    last_status_code: int | None
    last_error: str | None
    created_at: Timestamp
    delivered_at: Timestamp | None


class AttemptView(msgspec.Struct):
    """In `response_body`, U+FFFD stands for what is not UTF-8."""

    at: Timestamp
    status_code: int | None
    latency_ms: int
    error: str | None
    response_body: str


class DeliveryDetail(DeliveryView):
    """`event` is the envelope, and `object_text` its object as a string, for clients whose parser
    would change it. Both are null if `payload_expired`. `attempts` holds the latest 500, oldest
    first, less the successes that sampling has dropped."""

    event: msgspec.Raw
    object_text: str | None
    payload_expired: bool
    attempts: list[AttemptView]


def statuses_of(choice: StatusChoice | None) -> tuple[Status, ...]:
    return ("retrying", "dead") if choice == "failed" else (choice,) if choice else ALL_STATUSES


def range_ms(since: float | None, until: float | None) -> tuple[int, int]:
    if since is not None and until is not None and since > until:
        raise invalid("from: is later than to; swap them")
    return to_milliseconds(since or 0), LAST_MS if until is None else to_milliseconds(until)


def require_enabled(endpoint: Endpoint) -> None:
    if endpoint.disabled_reason:
        raise Problem(
            409, 'endpoint: is disabled; enable it with {"disabled": false}, then ask again'
        )


def attempt_view(attempt: Attempt) -> AttemptView:
    body = attempt.response_body.decode(errors="replace")
    at = format_time(attempt.at)
    return AttemptView(at, attempt.status_code, attempt.latency_ms, attempt.error, body)


def delivery_view(found: Found) -> DeliveryView:
    position, endpoint_id, entry = found.position, found.endpoint_id, found.entry
    return DeliveryView(
        id=delivery_id(position, endpoint_id),
        event_id=entry.event_id,
        event_type=entry.event_type,
        object_id=entry.object_id,
        endpoint_id=endpoint_id,
        status=entry.status,
        attempt_count=entry.attempt_count,
        next_attempt_at=format_time(entry.next_attempt_at) if entry.next_attempt_at else None,
        last_status_code=entry.last_status_code,
        last_error=entry.last_error,
        created_at=format_time(split_position(position)[0] / 1000),
        delivered_at=format_time(entry.delivered_at) if entry.delivered_at else None,
    )


@routes.add("GET", ENDPOINT + "/deliveries", CUSTOMER)
async def list_deliveries(call: Call, endpoint_id: str, query: DeliveryQuery) -> Page[DeliveryView]:
    """List an endpoint's deliveries, newest first.

    `from` and `to` are of `created_at`, and both included. `event_type` takes `invoice.*` too.
    A search that takes seconds gives a short page; the list ends where `next_cursor` is null.
    """
    endpoint = call.endpoint(endpoint_id)
    return await _page(call, call.require_lane(endpoint_id), [endpoint.history_id], query)


@routes.add("GET", "/v1/deliveries", CUSTOMER)
async def search_deliveries(call: Call, query: DeliveryQuery) -> Page[DeliveryView]:
    """List the deliveries of all the customer's endpoints, with the filters of one's list."""
    by_lane = defaultdict(list)
    for endpoint in call.service.directory.endpoints(call.customer_id):
        by_lane[lane_number(endpoint.id, call.service.settings.partitions)].append(
            endpoint.history_id
        )
    return await spread(
        call,
        by_lane,
        Page[DeliveryView],
        lambda number: _page(call, number, by_lane[number], query),
        lambda pages: _merged(pages, _scope(call), query.limit),
    )


@routes.add("GET", DELIVERY, CUSTOMER)
async def get_delivery(call: Call, delivery_id: str) -> DeliveryDetail:
    """Show a delivery, with its event and its attempts."""
    found, attempts = await _find(call, delivery_id)
    event = await _event(call, found)
    return DeliveryDetail(
        **msgspec.structs.asdict(delivery_view(found)),
        event=msgspec.Raw(envelope(event) if event else b"null"),
        object_text=event.object.decode() if event else None,
        payload_expired=not event,
        attempts=[attempt_view(attempt) for attempt in attempts],
    )


@routes.add("POST", DELIVERY + "/retry", CUSTOMER, 202)
async def retry_delivery(call: Call, delivery_id: str) -> DeliveryView:
    """Make one more attempt now, whatever the status. Answers with the delivery as it was.

    409 if the endpoint is disabled, and 410 if Kafka no longer has the event.
    """
    found, _ = await _find(call, delivery_id)
    require_enabled(call.endpoint(found.endpoint_id))
    if not (event := await _event(call, found)):
        raise Problem(410, "event: has passed retention, and cannot be sent again; publish it anew")
    retry = found.again(Cause.RETRY)
    retry.body = envelope(event)
    async with catching_up("the lane, which may yet get this retry,", KAFKA_SECONDS):
        await call.service.sender.submit(found.endpoint_id, [retry])
    return delivery_view(found)


async def _find(call: Call, text: str) -> tuple[Found, list[Attempt]]:
    history, names = call.service.history, split_delivery_id(text)
    if names and (endpoint := call.service.directory.endpoint(call.customer_id, names[1])):
        position = names[0]
        book = await own_book(call, call.require_lane(endpoint.id))
        entry = look_up(book, endpoint.history_id, position)
        if entry and split_position(position)[0] >= history.oldest_ms:
            found = Found(position, endpoint.history_id, entry)
            return found, attempts_of(book, found, history.sampled_before)
    raise missing(NO_SUCH_DELIVERY)


async def _event(call: Call, found: Found) -> Event | None:
    async with catching_up("the events topic", KAFKA_SECONDS):
        wanted = [(found.position, found.entry.event_id)]
        return (await call.service.events.fetch(call.customer_id, wanted)).get(found.position)


async def _page(
    call: Call, number: int, history_ids: list[str], query: DeliveryQuery
) -> Page[DeliveryView]:
    after = from_cursor(_scope(call), query.cursor) if query.cursor else None
    wanted = Wanted(
        *range_ms(query.since, query.until),
        statuses_of(query.status),
        [query.event_type],
        query.event_id,
        query.object_id,
    )
    book, wanted = await own_book(call, number), call.service.history.retained(wanted)
    turn = call.service.app.chores.turn
    deadline, scope = time.monotonic() + SEARCH_SECONDS, _scope(call)

    async def fill(some: list[str]) -> Page[DeliveryView]:
        views, last = list[DeliveryView](), after
        while True:
            found, last = await search(book, some, wanted, last, query.limit - len(views), turn)
            for one in found:
                await turn()
                views.append(delivery_view(one))
            if not last or len(views) == query.limit or time.monotonic() > deadline:
                return Page(views, to_cursor(scope, last) if last else None)

    if len(history_ids) == 1 or query.event_id or query.object_id:
        return await fill(history_ids)
    return _merged([await fill([one]) for one in history_ids], scope, query.limit)


def _merged(pages: list[Page[DeliveryView]], scope: bytes, limit: int) -> Page[DeliveryView]:
    """Only as far as every page has come."""
    last = min((from_cursor(scope, p.next_cursor) for p in pages if p.next_cursor), default=None)
    views = sorted((view for page in pages for view in page.data), key=_rank)
    views = [view for view in views if not last or _rank(view) <= last]
    if len(views) > limit:
        last = _rank(views[limit - 1])
    return Page(views[:limit], to_cursor(scope, last) if last else None)


def _rank(view: DeliveryView) -> bytes:
    names = split_delivery_id(view.id)
    assert names
    return rank(*names)


def _scope(call: Call) -> bytes:
    return key_part(call.customer_id) + call.request.match_info.get("endpoint_id", "").encode()
