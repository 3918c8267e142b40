"""One reading of a worker, which both `/metrics` and the operator's overview show."""

import heapq
import time
from collections.abc import Iterator

import msgspec

from hooklane.agents.fanout import EVENTS
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.metrics.lag import Lag, TopicLag
from hooklane.agents.metrics.tally import Spread, Tally
from hooklane.agents.sender.agent import Sender
from hooklane.schemas.topics import TIER_SECONDS
from hooklane.tables.app import App

WORST_LANES = 5
BREAKERS = ("closed", "open", "half_open")
IN_MEMORY = "memory"


class WorstLane(msgspec.Struct):
    oldest_seconds: float
    backlog: int


class Reading(msgspec.Struct):
    """Counters run from the worker's start. It names no customer and no endpoint."""

    at: float
    started_at: float
    ready: bool
    stuck: bool
    events: dict[str, int]
    attempts: dict[str, int]
    delivered: int
    dead: dict[str, int]
    intake_delay: Spread
    clear_delay: Spread
    held_delay: Spread
    topics: dict[str, TopicLag]
    in_flight: int
    slow_slots: int
    open_sockets: int
    breakers: dict[str, int]
    paused_lanes: int
    backlog: int
    worst_lanes: list[WorstLane]
    timers: dict[str, int]


def oldest_seconds(lane: Lane, now: float) -> float:
    """How long the lane's first delivery has waited, on its clock, which a pause stops."""
    backlog = lane.backlog
    first = backlog.get(backlog.head) if backlog.rows else next(iter(backlog.young.values()), None)
    if backlog.rows and not first:
        first = next(iter(backlog.read(0, 1)), None)
    return max(0, lane.health.clock(now) - first.entered_at) if first else 0


class Meter:
    def __init__(self, app: App, sender: Sender) -> None:
        self._app = app
        self._sender = sender
        self._started_at = time.time()
        self._lag = Lag(app, {tier.topic.name for tier in sender.delays.tiers.values()})
        self._tally = Tally(sender.lane)
        sender.on_outbox.append(self._tally.count)
        sender.on_taken.append(self._tally.taken)

    def lanes(self) -> Iterator[Lane]:
        for shard in self._sender.shards.values():
            yield from shard.lanes.values()

    def read(self) -> Reading:
        sender, tally, now = self._sender, self._tally, time.time()
        breakers, paused, waiting = dict.fromkeys(BREAKERS, 0), 0, []
        for shard in sender.shards.values():
            breakers["closed"] += len(shard.lanes)
            for lane in shard.unsettled():
                breakers["closed"] -= 1
                breakers[lane.breaker] += 1
                if backlog := len(lane.backlog):
                    paused += lane.health.paused_at is not None
                    waiting.append((oldest_seconds(lane, now), backlog))
        names = {seconds: name for name, seconds in TIER_SECONDS.items()}
        return Reading(
            at=now,
            started_at=self._started_at,
            ready=self._app.sources.ready,
            stuck=bool(self._app.stuck()),
            events={
                sample.labels["outcome"]: int(sample.value)
                for family in EVENTS.collect()
                for sample in family.samples
                if sample.name.endswith("_total")
            },
            attempts=tally.attempts,
            delivered=tally.delivered,
            dead=dict(tally.dead),
            intake_delay=tally.intake,
            clear_delay=tally.clear,
            held_delay=tally.held,
            topics=self._lag.by_topic(),
            in_flight=sender.in_flight,
            slow_slots=sender.budgets.used,
            open_sockets=sender.courier.egress.open_sockets,
            breakers=breakers,
            paused_lanes=paused,
            backlog=sum(backlog for _, backlog in waiting),
            worst_lanes=[WorstLane(*lane) for lane in heapq.nlargest(WORST_LANES, waiting)],
            timers={
                names[tier] if tier else IN_MEMORY: count
                for tier, count in sender.delays.counts().items()
            },
        )
