"""What a lane remembers about its endpoint: the breaker, the pace and the clock."""

import math

import msgspec

from hooklane.agents.lanes.policy import Policy
from hooklane.schemas.codec import Codec

FIRST_RATE = 10.0
LEAST_RATE = 1.0
RATE_STEP = 0.5
"""Added for each success, so the rate grows by half of itself a second."""
ARRIVAL_FACTOR = 4
ARRIVAL_SECONDS = 10
THROTTLE_SECONDS = 5
SLACK_SECONDS = 0.02
"""How much of a late timer the next requests may make up for."""


class Health(msgspec.Struct, gc=False, omit_defaults=True):
    """A lane's row. Its times are on the lane's clock, which stands still in a pause."""

    epoch: int = 0
    paused_at: float | None = None
    """On the wall clock."""
    paused_seconds: float = 0

    failures: int = 0
    """In a row, as the breaker counts them."""
    probe_at: float | None = None
    """Set while the breaker is open."""
    failing_since: float | None = None
    last_error: str | None = None
    notified: bool = False
    disabling: bool = False
    """The registrar has been asked to disable the endpoint."""

    drain_from: float = 0
    """Deliveries that were last tried before this do not wait out their backoff."""
    rate: float | None = None
    """Set while the lane drains or is throttled."""
    throttled_until: float = 0
    next_send_at: float = 0
    arrivals: int = 0
    arrivals_since: float = 0
    arrival_rate: float = 0

    dead: int = 0
    """Since the last digest."""
    digest_at: float = 0
    acked: int = 0

    in_flight: int = 0
    """For display, like `backlog`: a restore counts anew."""
    backlog: int = 0

    def clock(self, now: float) -> float:
        return (self.paused_at or now) - self.paused_seconds

    def set_paused(self, paused: bool, now: float) -> None:
        if paused:
            self.paused_at = self.paused_at or now
        elif self.paused_at:
            self.paused_seconds += max(0, now - self.paused_at)
            self.paused_at = None

    def is_blank(self, clock: float) -> bool:
        """Whether an empty lane could be forgotten."""
        return (
            self.failing_since is None
            and not (self.dead or self.disabling)
            and clock >= max(self.digest_at, self.next_send_at)
        )

    def forget_failures(self) -> None:
        self.failures = 0
        self.probe_at = self.failing_since = self.last_error = None
        self.notified = self.disabling = False

    def count_failure(self, probe: bool, clock: float, policy: Policy) -> None:
        self.failures += 1
        if self.failures >= policy.breaker_threshold if self.probe_at is None else probe:
            self.probe_at = clock + policy.breaker_cooldown
            self.rate = None

    def start_drain(self, clock: float, policy: Policy) -> None:
        self.failures = 0
        self.probe_at = None
        self.drain_from = self.after_drain(clock)
        self.rate = min(FIRST_RATE, policy.drain_rate)

    def after_drain(self, clock: float) -> float:
        """Now, but after the last drain's start even if the clock has stood or gone back."""
        return max(clock, math.nextafter(self.drain_from, math.inf))

    def speed_up(self, waiting: bool, clock: float, policy: Policy) -> None:
        if self.rate is None or (not waiting and clock >= self.throttled_until):
            self.rate = None
        else:
            ceiling = max(policy.drain_rate, ARRIVAL_FACTOR * self._arrival_rate(clock))
            self.rate = min(self.rate + RATE_STEP, ceiling)

    def slow_down(self, clock: float) -> None:
        rate = self.rate or max(2 * FIRST_RATE, self._arrival_rate(clock))
        self.rate = max(rate / 2, min(rate, LEAST_RATE))
        self.throttled_until = clock + THROTTLE_SECONDS

    def space(self, rate_limit: float | None, clock: float) -> None:
        """Put off the next request, as one goes out."""
        if rates := [rate for rate in (self.rate, rate_limit) if rate]:
            on_time = clock - self.next_send_at <= SLACK_SECONDS
            self.next_send_at = (self.next_send_at if on_time else clock) + 1 / min(rates)

    def _arrival_rate(self, clock: float) -> float:
        if (seconds := clock - self.arrivals_since) >= ARRIVAL_SECONDS:
            self.arrival_rate = self.arrivals / seconds
            self.arrivals, self.arrivals_since = 0, clock
        return self.arrival_rate


HEALTHS = Codec(Health)


def health_key(endpoint_id: str = "") -> bytes:
    return b"s" + endpoint_id.encode()
