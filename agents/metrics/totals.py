"""The readings of several workers, added up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import msgspec

from hooklane.agents.metrics.meter import Reading
from hooklane.agents.metrics.tally import BOUNDS


class Delay(msgspec.Struct):
    """From publish to first attempt, in clear lanes. `counts` has one for each of `bounds`, and one
    for the rest. A percentile is the bound that it lies under, or else the last."""

    bounds: list[float]
    counts: list[int]
    p50_seconds: float | None
    p99_seconds: float | None


class Totals(msgspec.Struct):
    """Counters run from each worker's start, so take rates from the change between two calls."""

    events: dict[str, int]
    attempts: dict[str, int]
    delivered: int
    dead: dict[str, int]
    delay: Delay
    lag: dict[str, int]
    in_flight: int
    backlog: int
    oldest_waiting_seconds: float
    breakers: dict[str, int]
    timers: dict[str, int]


def totals_of(readings: Sequence[Reading]) -> Totals:
    counts = [sum(column) for column in zip(*(r.clear_delay.counts for r in readings), strict=True)]
    ages = (lane.oldest_seconds for r in readings for lane in r.worst_lanes)
    return Totals(
        events=_added(r.events for r in readings),
        attempts=_added(r.attempts for r in readings),
        delivered=sum(r.delivered for r in readings),
        dead=_added(r.dead for r in readings),
        delay=Delay(list(BOUNDS), counts, _quantile(counts, 0.5), _quantile(counts, 0.99)),
        lag=_added({name: lag.records for name, lag in r.topics.items()} for r in readings),
        in_flight=sum(r.in_flight for r in readings),
        backlog=sum(r.backlog for r in readings),
        oldest_waiting_seconds=max(ages, default=0),
        breakers=_added(r.breakers for r in readings),
        timers=_added(r.timers for r in readings),
    )


def _added(tallies: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for tally in tallies:
        total.update(tally)
    return dict(total)


def _quantile(counts: Sequence[int], share: float) -> float | None:
    if not (wanted := share * sum(counts)):
        return None
    below = zip(BOUNDS, accumulate(counts), strict=False)
    return next((bound for bound, count in below if count >= wanted), BOUNDS[-1])
