"""The rules of pace and time, as one owner of a partition must keep them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

from hooklane.schemas.delivery import Cause

LATE_SECONDS = 1.0
EPSILON = 1e-4


class Broken(AssertionError):
    """A promise."""


def require(kept, promise, *details):
    if not kept:
        raise Broken(" ".join([promise, *map(str, details)]))


@dataclass
class Promise:
    """About the attempt that follows a failed one."""

    attempts: int
    not_before: float
    earliest: float
    latest: float


@dataclass
class Watch:
    """A second account of one lane, kept from its requests and their answers alone."""

    in_flight: int = 0
    failures: int = 0
    probe_at: float | None = None
    """Set while the breaker should be open."""
    probing: bool = False
    failing_since: float | None = None
    slow_at: float = -math.inf
    allowed_at: float = 0
    held_at: float = 0
    """The last time when anything had the right to hold a delivery back."""
    promises: dict[int, Promise] = field(default_factory=dict)

    def heal(self):
        self.failures, self.probe_at = 0, None
        self.release_backoffs()

    def release_backoffs(self):
        for promise in self.promises.values():
            promise.earliest, promise.latest = 0, math.inf


class Term:
    """From the restore of a partition to its loss. Times are on the worker's clock."""

    def __init__(self, referee, worker, shard, promises):
        self.referee, self.worker, self.shard = referee, worker, shard
        self.policy = referee.world.policy
        self.since = worker.now
        self.punctual = True
        self.notes_read, self.last_promises = 0, {}
        self.by_hand, self.just_fetched = set(), None
        self.watches = defaultdict(Watch)
        for endpoint_id, lane in shard.lanes.items():
            endpoint, health = worker.endpoint(endpoint_id), lane.health
            watch = self.watches[endpoint_id]
            if endpoint and endpoint.epoch == health.epoch and not endpoint.disabled_reason:
                watch.promises = promises.get(endpoint_id, {})
                watch.failures, watch.failing_since = health.failures, health.failing_since
                watch.probe_at = health.probe_at

    def promises(self):
        return {
            endpoint_id: {seq: replace(p, latest=math.inf) for seq, p in watch.promises.items()}
            for endpoint_id, watch in self.watches.items()
        }

    def reconfigured(self, before):
        for endpoint_id, old in before.items():
            new, watch = self.worker.endpoint(endpoint_id), self.watches[endpoint_id]
            if not new or new.epoch != old.epoch or new.disabled_reason:
                watch.heal()
                watch.failing_since = None
            if new and new.rate_limit != old.rate_limit:
                watch.allowed_at = 0
            lane = self.shard.lanes.get(endpoint_id)
            if new is not old or self.worker.is_paused(old) or (lane and lane.health.paused_at):
                watch.held_at = max(watch.held_at, self.worker.now)
                for promise in watch.promises.values():
                    promise.latest = math.inf

    def started(self, request):
        """It has taken a slot, and may first have to fetch its payloads."""
        endpoint, now = request.endpoint, self.worker.now
        watch = self.watches[endpoint.id]
        watch.in_flight += 1
        require(watch.in_flight <= endpoint.max_concurrency, "over the cap", endpoint.id)
        if endpoint.rate_limit:
            require(now >= watch.allowed_at - EPSILON, "over the rate limit", endpoint.id)
            watch.allowed_at = max(watch.allowed_at, now - 0.02) + 1 / endpoint.rate_limit
        self._check_budgets(request, watch, now)
        if request.deliveries[0].cause is not Cause.RETRY:
            require(request.probe == (watch.probe_at is not None), "breaker", endpoint.id, watch)
        if request.probe:
            self.referee.counts["probes"] += 1
            require(not watch.probing and now >= watch.probe_at - EPSILON, "a probe too many")
            watch.probing = True
        for delivery in request.deliveries:
            self._check_time(request, delivery, watch, now)
        if request.lane.health.next_send_at:
            health = request.lane.health
            watch.held_at = max(watch.held_at, health.next_send_at + health.paused_seconds)

    def fetched(self, request):
        """Its slot counts again if it is posted."""
        watch = self.watches[request.endpoint.id]
        self._free(request, watch)
        watch.held_at = max(watch.held_at, self.worker.now)
        self.just_fetched = request

    def posted(self, request):
        if request is self.just_fetched:
            watch = self.watches[request.endpoint.id]
            watch.in_flight += 1
            watch.probing |= request.probe
            self.worker.charged[request.endpoint.customer_id] += request.charged
        else:
            self.started(request)

    def answered(self, request, answer):
        endpoint, now = request.endpoint, self.worker.now
        watch, slow = self.watches[endpoint.id], now - request.started_at > 1
        crowded = watch.in_flight >= min(endpoint.max_concurrency, 4)
        careful = watch.failures + watch.in_flight >= self.policy.breaker_threshold
        if crowded or careful or slow or answer.ours or watch.probe_at is not None:
            watch.held_at = max(watch.held_at, now + 0.5 * answer.ours)
        self._free(request, watch)
        if answer.ours or not request.lane.context.owned:
            return
        watch.slow_at = now if slow else -math.inf
        current = self.worker.endpoint(endpoint.id)
        doomed = (endpoint.id, endpoint.epoch) in self.referee.doomed and request.lane.disabled
        if current and current.epoch == endpoint.epoch and not (current.disabled_reason or doomed):
            self._move_breaker(request, answer.status, watch, now)
        for delivery in request.deliveries:
            self._promise(request, delivery, answer, watch, now)

    def _free(self, request, watch):
        watch.in_flight -= 1
        watch.probing &= not request.probe
        self.worker.charged[request.endpoint.customer_id] -= request.charged

    def _move_breaker(self, request, status, watch, now):
        policy, endpoint = self.policy, request.endpoint
        if status == 200:
            watch.failing_since = None
        elif watch.failing_since is None:
            watch.failing_since = now
        if status == 410 or now - (watch.failing_since or now) >= policy.disable_after - EPSILON:
            self.referee.doomed.add((endpoint.id, endpoint.epoch))
        if status not in (200, 400, 413, 422):
            watch.failures += 1
            opens = watch.failures >= policy.breaker_threshold
            if opens if watch.probe_at is None else request.probe:
                watch.probe_at = now + policy.breaker_cooldown
        elif watch.probe_at is None:
            watch.failures = 0
        else:
            watch.heal()

    def _promise(self, request, delivery, answer, watch, now):
        key, status = (request.endpoint.id, delivery.event_id), answer.status
        watch.promises.pop(delivery.seq, None)
        split = status == 413 and len(request.deliveries) > 1
        refused = 400 <= (status or 0) < 500 and status not in (408, 410, 429)
        self.referee.refusals[key] += refused and not split
        if delivery.cause is Cause.RETRY:
            self.by_hand.add(key)
        elif status != 200:
            schedule, attempts = self.policy.retry_schedule, delivery.attempts + 1
            backoff = 0 if split else schedule[min(attempts - delivery.splits, len(schedule)) - 1]
            asked = now + float(answer.retry_after or -math.inf)
            changed = self.worker.endpoint(request.endpoint.id) is not request.endpoint
            held = changed or self.worker.is_paused(request.endpoint)
            latest = math.inf if held else max(now + 1.2 * backoff, asked)
            watch.promises[delivery.seq] = Promise(attempts, asked, now + 0.8 * backoff, latest)

    def _check_budgets(self, request, watch, now):
        charged, (customer_slots, worker_slots) = self.worker.charged, self.referee.world.slots
        require(request.charged or now - watch.slow_at > 10, "a slow lane outside the budgets")
        if request.charged:
            watch.held_at = max(watch.held_at, now)
            charged[request.endpoint.customer_id] += 1
            factor = 2 if watch.in_flight == 1 else 1
            used = charged[request.endpoint.customer_id]
            require(used <= customer_slots * factor, "over a customer's budget")
            require(charged.total() <= worker_slots * factor, "over the worker's budget")

    def _check_time(self, request, delivery, watch, now):
        referee, endpoint_id = self.referee, request.endpoint.id
        key = endpoint_id, delivery.event_id
        held_at = max(self.since, watch.held_at)
        timed = self.punctual and not request.probe
        if promise := watch.promises.get(delivery.seq):
            referee.counts["retries"] += 1
            require(delivery.attempts == promise.attempts, "attempts are miscounted", key)
            require(now >= promise.not_before - EPSILON, "before Retry-After", key)
            may_hurry = request.probe or key in referee.replayed
            require(may_hurry or now >= promise.earliest - EPSILON, "an early retry", key)
            late = now - max(promise.latest, held_at)
            require(not timed or late <= LATE_SECONDS, "a late retry", key, late)
        elif endpoint_id in referee.healthy and timed and key not in referee.settled:
            late = now - max(referee.published_at[key] + self.worker.skew, held_at)
            require(late <= LATE_SECONDS, "a healthy lane was delayed", key, late)
