"""One endpoint's lane: when a request may start, and what wakes the lane next."""

import math
from typing import Literal

from hooklane.agents.egress.answer import Answer
from hooklane.agents.lanes import outcomes
from hooklane.agents.lanes.batches import Batches
from hooklane.agents.lanes.context import Context, Request
from hooklane.agents.lanes.health import Health
from hooklane.agents.lanes.policy import Verdict, judge
from hooklane.agents.lanes.records import DISABLED, PAYLOAD_GONE, Records
from hooklane.schemas.delivery import Attempt, Cause, Delivery
from hooklane.schemas.endpoint import Endpoint

FIRST_SLOTS = 4
"""For a lane that has not answered yet."""
SLOW_SECONDS = 1.0
OUR_FAULT_SECONDS = 0.5
"""How long a lane rests after a fault of ours."""
TICK_SECONDS = 0.001


class Lane(Records):
    __slots__ = ("active_at", "alarm_at", "batches", "in_flight", "probing", "pushing", "slow")

    def __init__(self, endpoint_id: str, context: Context, health: Health) -> None:
        super().__init__(endpoint_id, context, health)
        self.pushing = False
        """Whether the endpoint is one to send to now."""
        self.batches: Batches | None = None
        self.in_flight = 0
        self.probing = False
        self.slow: bool | None = None
        """Whether the last answer was, if there has been one."""
        self.active_at = 0.0
        """The last answer, or the start of the wait for one."""
        self.alarm_at = math.inf

    @property
    def breaker(self) -> Literal["closed", "open", "half_open"]:
        if self.health.probe_at is None:
            return "closed"
        return "half_open" if self.probing else "open"

    def ails(self, now: float) -> bool:
        """Whether a request that has just started is likely to fail or hang, and so to be dear."""
        return bool(self.slow or self.health.failures > 1 or now - self.active_at > SLOW_SECONDS)

    def configure(self, now: float) -> None:
        """Take up the endpoint as it is now. Then `wake` the lane, if it has a past."""
        shell, health = self.context.shell, self.health
        self.endpoint = endpoint = shell.endpoint(self.id)
        health.set_paused(bool(endpoint and shell.is_paused(endpoint)), now)
        if not endpoint or endpoint.disabled_reason:
            health.forget_failures()
            self.sweep_at = 0
        elif endpoint.epoch != health.epoch:
            health.forget_failures()
            health.epoch = endpoint.epoch
            if self.backlog:
                if endpoint.since_offset:
                    self.sweep_at = 0
                outcomes.drain(self, health.clock(now))
        if endpoint:  # A rate limit that was raised or lifted holds no longer.
            gap_seconds = 1 / endpoint.rate_limit if endpoint.rate_limit else 0
            health.next_send_at = min(health.next_send_at, health.clock(now) + gap_seconds)
        mode = endpoint.mode if endpoint else "pull"
        self.pushing = mode != "pull" and not (self.disabled or health.paused_at)
        if self.batches:
            self.batches.disband()
        self.batches = Batches(self) if mode == "batch" else None
        if self.queue.ordered != (mode == "ordered"):
            self.queue.ordered = mode == "ordered"
            self.queue.rewalk()

    def take(self, delivery: Delivery, now: float) -> None:
        """Add a delivery whose `seq` is set. Then `pump` the lane."""
        if delivery.seq <= self.backlog.last_row or self.is_orphan(delivery):
            return
        health = self.health
        if not self.pushing and self.disabled:
            self.note(delivery, "dead", now, error=DISABLED)
        elif delivery.cause is not Cause.REPLAY or not self._hasten(delivery):
            delivery.entered_at = health.clock(now)
            health.arrivals += not delivery.cause
            self.backlog.young[delivery.seq] = delivery
            self.queue.add(delivery)
            if self.sweep_at == math.inf:
                self.sweep_at = delivery.entered_at + self.context.policy.retry_window

    def acknowledge(self, before: int, now: float) -> None:
        self.health.acked = max(self.health.acked, before)
        self.sweep_at = 0
        self.wake(now)

    def wake(self, now: float) -> None:
        """Do whatever is due. Harmless at any time."""
        self.context.changed[self] = None
        self.pushing = self.pushing and not self.disabled
        if self.batches and (not self.pushing or self.health.probe_at is not None):
            self.batches.disband()
        clock = self.health.clock(now)
        if self.sweep_at <= clock:
            self.sweep(now)
        outcomes.send_notices(self, now)
        if self.sweep_at > clock:
            self.pump(now)
        self.arm(min(self.sweep_at, outcomes.next_notice_at(self)), now)

    def arm(self, due: float, now: float) -> None:
        """Be woken no later than this time on the lane's clock."""
        health = self.health
        if health.paused_at and due > health.clock(now):
            return
        at = max(due + health.paused_seconds, now + TICK_SECONDS)
        if at < self.alarm_at:
            self.alarm_at = at
            self.context.shell.wake_at(self.context.store.partition.partition, self.id, at)

    def pump(self, now: float) -> None:
        """Start every request that the cap, the budgets, the rate and the breaker allow."""
        endpoint, health, queue = self.endpoint, self.health, self.queue
        if not (endpoint and self.pushing and self.context.sending):
            return
        if endpoint.since_offset and not self.sweep_at:  # Orphans may wait, and must go first.
            self.arm(0, now)
            return
        clock = now - health.paused_seconds
        while self.in_flight < endpoint.max_concurrency:
            due = 0 if queue.urgent else self._next_turn()
            if due < health.next_send_at:
                due = health.next_send_at
            if due > clock:
                if due < math.inf:
                    self.arm(due, now)
                return
            if not self._start(endpoint, clock, now):
                return

    def prepared(self, request: Request, now: float) -> None:
        if self.context.owned:
            for delivery in request.deliveries:
                if delivery.body is None:
                    self.kill(delivery, now, None, PAYLOAD_GONE)
                    self.arm(0, now)  # For the digest, and for those that waited behind it.
            request.deliveries = [d for d in request.deliveries if d.body is not None]
        current = self.pushing and self.context.sending and request.endpoint is self.endpoint
        if current and request.deliveries:
            request.started_at = now
            self.context.shell.post(request)
        else:
            self.answered(request, None, now)

    def answered(self, request: Request, answer: Answer | None, now: float) -> None:
        """None if the request never went out."""
        self.in_flight -= 1
        self.probing &= not request.probe
        self.context.changed[self] = None
        if self.context.owned:
            if answer is None or answer.ours:
                self._take_back(request, OUR_FAULT_SECONDS if answer else 0, now)
            else:
                self._settle(request, answer, now)
        if request.charged:  # Last, as this lane may be waiting for the slot and must know first.
            self.context.budgets.release(request.endpoint.customer_id, now)

    def _take_back(self, request: Request, rest_seconds: float, now: float) -> None:
        health = self.health
        health.next_send_at = max(health.next_send_at, health.clock(now) + rest_seconds)
        for delivery in request.deliveries:
            self.put_back(delivery)
        self.wake(now)

    def _settle(self, request: Request, answer: Answer, now: float) -> None:
        health, verdict, seconds = self.health, judge(answer), now - request.started_at
        self.slow, self.active_at = seconds > SLOW_SECONDS, now
        latency_ms = int(seconds * 1000)
        attempt = Attempt(request.started_at, answer.status, latency_ms, answer.error, answer.body)
        if verdict is Verdict.DELIVERED:
            for delivery in request.deliveries:
                delivery.attempts += 1
                self.deliver(delivery, now, attempt)
            if (health.failing_since is not None or health.rate) and self._is_current(request):
                outcomes.record_success(self, now)
            self.pump(now)
            return
        if self.batches and answer.status == 413 and len(request.deliveries) > 1:
            self.batches.halve(len(request.deliveries), health.clock(now))
        if self._is_current(request):
            outcomes.record_failure(self, request, verdict, answer, now)
        outcomes.fail_deliveries(self, request, verdict, answer, attempt, now)
        self.wake(now)

    def _is_current(self, request: Request) -> bool:
        """An answer from a former URL says nothing about the endpoint's health."""
        return (
            bool(self.endpoint)
            and request.endpoint.epoch == self.health.epoch
            and (not self.disabled)
        )

    def _hasten(self, replay: Delivery) -> bool:
        if not (sibling := self.sibling(replay.sibling, replay.position)):
            return False
        if sibling.attempts and sibling.seq not in self.queue.taken:
            sibling.due = sibling.not_before
            self.backlog.save(sibling)
            self.queue.file(sibling)
        return True

    def _next_turn(self) -> float:
        """When the queue may next be asked. Never, if it takes an answer or a delivery first."""
        health = self.health
        if health.probe_at is not None:
            waiting = len(self.backlog) > len(self.queue.taken)
            return health.probe_at if waiting and not self.probing else math.inf
        if self.slow is None and self.in_flight >= FIRST_SLOTS:
            return math.inf
        threshold = self.context.policy.breaker_threshold
        if health.failures and self.in_flight and health.failures + self.in_flight >= threshold:
            return math.inf
        return min(self.queue.due, self.batches.due) if self.batches else self.queue.due

    def _start(self, endpoint: Endpoint, clock: float, now: float) -> bool:
        """Whether to look for another request at once."""
        context, health, busy = self.context, self.health, self.in_flight > 0
        charged = bool(self.slow) or (
            busy and (self.slow is None or now - self.active_at > SLOW_SECONDS)
        )
        if charged and not context.budgets.admits(endpoint.customer_id, not busy, self.pump):
            return False
        probe = health.probe_at is not None and not self.queue.urgent
        if not (deliveries := self._choose(probe, clock)):
            self.arm(self._next_turn(), now)
            return False
        if charged:
            context.budgets.charge(endpoint.customer_id)
        if health.rate or endpoint.rate_limit:
            health.space(endpoint.rate_limit, clock)
        if not busy:
            self.active_at = now
        self.in_flight += 1
        self.probing |= probe
        whole = True
        for delivery in deliveries:
            if delivery.body is None:
                self.backlog.load_body(delivery)
                whole = whole and delivery.body is not None
        request = Request(self, endpoint, deliveries, now, probe, charged)
        at_once = whole and not self.ails(now)
        (context.shell.post if at_once else context.shell.prepare)(request)
        return True

    def _choose(self, probe: bool, clock: float) -> list[Delivery]:
        queue = self.queue
        if queue.urgent:
            delivery = queue.next_urgent()
        elif probe:
            walking = queue.walking
            delivery = queue.next_probe(clock)
            if not (delivery or walking):
                self.health.probe_at = clock + self.context.policy.breaker_cooldown
        elif self.batches:
            return self.batches.next(clock)
        else:
            delivery = queue.next(clock)
        return [delivery] if delivery else []
