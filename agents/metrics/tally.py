"""Counts attempts, outcomes and delays from the notes of each checkpoint.

These are plain numbers, because one call of a Prometheus metric costs more than a delivery may.
"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable

import msgspec

from hooklane.agents.lanes.context import Outbox
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.lanes.records import DISABLED, EXPIRED, PAYLOAD_GONE
from hooklane.agents.lanes.shard import Entry
from hooklane.schemas.delivery import Delivery, Note, split_position

BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0)
PROMPT_SECONDS = 0.25
"""A first attempt this early was held by nothing."""
FORGET_SECONDS = 60

OUTCOMES = ("success", "redirect", "client_error", "throttled", "server_error", "no_answer")
REFUSED = "refused"
DEAD_REASONS = (REFUSED, EXPIRED, DISABLED, PAYLOAD_GONE)


class Spread(msgspec.Struct):
    """A histogram of seconds: a count for each of `BOUNDS`, and one for the rest."""

    counts: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    total_seconds: float = 0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total_seconds += max(seconds, 0)


def outcome_of(status_code: int | None) -> str:
    if status_code is None:
        return "no_answer"
    if status_code == 429:
        return "throttled"
    return {2: "success", 3: "redirect", 4: "client_error"}.get(status_code // 100, "server_error")


def is_held(lane: Lane) -> bool:
    """Whether its endpoint, its endpoint's settings or a pause keep deliveries waiting."""
    endpoint, health = lane.endpoint, lane.health
    if not endpoint or health.paused_at or health.rate or health.failing_since is not None:
        return True
    crowded = lane.slow or lane.in_flight >= endpoint.max_concurrency or endpoint.mode == "ordered"
    return bool(
        endpoint.rate_limit or endpoint.mode in ("batch", "pull") or (crowded and lane.backlog.rows)
    )


class Tally:
    def __init__(self, lane: Callable[[str], Lane | None]) -> None:
        self.delivered = 0
        self.dead = Counter(dict.fromkeys(DEAD_REASONS, 0))
        self.intake = Spread()
        """From publish to the lane, for the first delivery of each fetch."""
        self.clear = Spread()
        """From publish to first attempt, unless the lane was held in between."""
        self.held = Spread()
        self._lane = lane
        self._status_codes: defaultdict[int | None, int] = defaultdict(int)
        self._held_at: dict[str, float] = {}
        """When each lane was last seen held."""
        self._forget_at = 0.0

    @property
    def attempts(self) -> dict[str, int]:
        counts = dict.fromkeys(OUTCOMES, 0)
        for status_code, count in self._status_codes.items():
            counts[outcome_of(status_code)] += count
        return counts

    def taken(self, entries: list[Entry]) -> None:
        for _, _, entry in entries:
            if isinstance(entry, Delivery) and not entry.cause:
                self.intake.add(time.time() - split_position(entry.position)[0] / 1000)
                return

    def count(self, outbox: Outbox) -> None:
        status_codes, prompt, from_bytes = self._status_codes, self.clear.counts, int.from_bytes
        delivered, prompt_seconds = 0, 0.0
        waiting: set[str] = set()
        late: list[tuple[str, float, float]] = []
        for note in outbox.notes:
            if note.status == "delivered":
                delivered += 1
            elif note.status == "dead":
                self._count_dead(note)
            else:
                waiting.add(note.endpoint_id)
            if attempt := note.attempt:
                status_codes[attempt.status_code] += 1
                if note.first:
                    published_at = from_bytes(note.position[:6]) / 1000
                    seconds = attempt.at - published_at
                    if 0 <= seconds <= PROMPT_SECONDS:
                        prompt[bisect_left(BOUNDS, seconds)] += 1
                        prompt_seconds += seconds
                    else:
                        late.append((note.endpoint_id, published_at, seconds))
        self.delivered += delivered
        self.clear.total_seconds += prompt_seconds
        if waiting or late:
            self._look_at(waiting.union(one[0] for one in late), time.time())
        for endpoint_id, published_at, seconds in late:
            held = published_at <= self._held_at.get(endpoint_id, 0)
            (self.held if held else self.clear).add(seconds)

    def _count_dead(self, note: Note) -> None:
        self.dead[note.error if note.error in DEAD_REASONS else REFUSED] += 1

    def _look_at(self, endpoint_ids: set[str], now: float) -> None:
        if now >= self._forget_at:
            self._held_at = {name: at for name, at in self._held_at.items() if self._lane(name)}
            self._forget_at = now + FORGET_SECONDS
        for endpoint_id in endpoint_ids:
            if (lane := self._lane(endpoint_id)) and is_held(lane):
                self._held_at[endpoint_id] = now
