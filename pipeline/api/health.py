"""How an endpoint is doing now, and how it did."""

import time
from typing import Literal

import msgspec

from hooklane.agents.history.book import Book
from hooklane.agents.history.tally import HOUR, MINUTE, Tally, total
from hooklane.agents.lanes.health import Health
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.metrics.meter import oldest_seconds
from hooklane.pipeline.api.access import CUSTOMER, Call
from hooklane.pipeline.api.endpoints import ENDPOINT
from hooklane.pipeline.api.spread import own_book
from hooklane.schemas.delivery import delivery_id
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.times import format_time
from hooklane.tables.web.forwarding import MOVING
from hooklane.tables.web.problems import unavailable
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input, Timestamp

routes = Routes("Deliveries")

Period = Literal["hour", "day", "week"]
BUCKETS: dict[Period, tuple[int, int]] = {
    "hour": (60, MINUTE),
    "day": (24, HOUR),
    "week": (28, 6 * HOUR),
}
"""How many, and of how many seconds."""


class Latency(msgspec.Struct):
    p50: int | None
    p99: int | None


class RecentError(msgspec.Struct):
    at: Timestamp
    delivery_id: str
    event_id: str
    status_code: int | None
    error: str


class HealthView(msgspec.Struct):
    """`attempts`, `success_rate` (0 to 1) and `latency_ms` are of the last hour, and
    `recent_errors` of the last day, newest first. A pause puts off `next_probe_at` and
    `disable_at`, which are null while it lasts."""

    breaker: Literal["closed", "open", "half_open"]
    in_flight: int
    backlog: int
    oldest_pending_seconds: float
    attempts: int
    success_rate: float | None
    latency_ms: Latency
    recent_errors: list[RecentError]
    paused: bool
    consecutive_failures: int
    last_error: str | None
    failing_since: Timestamp | None
    next_probe_at: Timestamp | None
    disable_at: Timestamp | None


class StatsQuery(Input):
    period: Period = "hour"


class Bucket(msgspec.Struct):
    """`at` is its start. `dead` counts the deliveries that died in it, and `backlog` those that
    waited at its end."""

    at: Timestamp
    attempts: int
    failures: int
    success_rate: float | None
    latency_ms: Latency
    dead: int
    backlog: int


class Stats(msgspec.Struct):
    period: Period
    bucket_seconds: int
    buckets: list[Bucket]


@routes.add("GET", ENDPOINT + "/health", CUSTOMER)
async def get_health(call: Call, endpoint_id: str) -> HealthView:
    """Show an endpoint's breaker, backlog and recent attempts."""
    service, endpoint = call.service, call.endpoint(endpoint_id)
    book = await own_book(call, call.require_lane(endpoint_id))
    hour = total(_tallies(book, endpoint, "hour").values())
    day = total(_tallies(book, endpoint, "day").values())
    lane, now = _lane(call, endpoint_id), time.time()
    health, paused = lane.health if lane else Health(), service.directory.is_paused(endpoint)

    def moment(clock: float | None, later: float = 0) -> str | None:
        return None if clock is None else format_time(clock + health.paused_seconds + later)

    return HealthView(
        breaker=lane.breaker if lane else "closed",
        in_flight=lane.in_flight if lane else 0,
        backlog=len(lane.backlog) if lane else 0,
        oldest_pending_seconds=round(oldest_seconds(lane, now), 3) if lane else 0,
        attempts=hour.attempts,
        success_rate=hour.success_rate,
        latency_ms=_latency(hour),
        recent_errors=[
            RecentError(
                format_time(f.at),
                delivery_id(f.position, endpoint_id),
                f.event_id,
                f.status_code,
                f.error,
            )
            for f in reversed(day.errors)
            if f.at * 1000 >= service.history.oldest_ms
        ],
        paused=paused,
        consecutive_failures=health.failures,
        last_error=health.last_error,
        failing_since=moment(health.failing_since),
        next_probe_at=None if paused else moment(health.probe_at),
        disable_at=None if paused else moment(health.failing_since, service.settings.disable_after),
    )


@routes.add("GET", ENDPOINT + "/stats", CUSTOMER)
async def get_stats(call: Call, endpoint_id: str, query: StatsQuery) -> Stats:
    """Count an endpoint's attempts over the last hour, day or week, oldest bucket first."""
    endpoint = call.endpoint(endpoint_id)
    book = await own_book(call, call.require_lane(endpoint_id))
    tallies = _tallies(book, endpoint, query.period)
    lane = _lane(call, endpoint_id)
    buckets, backlog = [], lane.backlog.rows if lane else 0
    for start, tally in reversed(tallies.items()):
        counts = tally.attempts, tally.failures, tally.success_rate
        buckets.append(
            Bucket(format_time(start), *counts, _latency(tally), tally.dead, max(backlog, 0))
        )
        backlog -= tally.backlog_change
    return Stats(query.period, BUCKETS[query.period][1], buckets[::-1])


def _tallies(book: Book, endpoint: Endpoint, period: Period) -> dict[int, Tally]:
    """By the start of each bucket."""
    count, seconds = BUCKETS[period]
    stop, stored = (int(time.time()) // seconds + 1) * seconds, min(seconds, HOUR)
    start, each = stop - count * seconds, seconds // stored
    tallies = book.tallies(endpoint.history_id, stored, start, stop)
    if each > 1:
        tallies = [total(tallies[n : n + each]) for n in range(0, len(tallies), each)]
    return dict(zip(range(start, stop, seconds), tallies, strict=True))


def _lane(call: Call, endpoint_id: str) -> Lane | None:
    """An idle endpoint has none."""
    if not (shard := call.service.sender.shards.get(call.require_lane(endpoint_id))):
        raise unavailable(MOVING)
    return shard.lanes.get(endpoint_id)


def _latency(tally: Tally) -> Latency:
    return Latency(tally.latency_ms(0.5), tally.latency_ms(0.99))
