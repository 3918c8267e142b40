"""What an answer does to its deliveries and to the endpoint's health."""

import math
from typing import Literal

from hooklane.agents.egress.answer import Answer
from hooklane.agents.lanes.context import Request
from hooklane.agents.lanes.policy import Verdict, draw_jitter, retry_after_seconds
from hooklane.agents.lanes.records import Records
from hooklane.schemas.delivery import Attempt, Cause, Notice

DIGEST_SECONDS = 3600
_CLIENT_ERRORS = (Verdict.REFUSED, Verdict.BAD_PAYLOAD)


def fail_deliveries(
    lane: Records, request: Request, verdict: Verdict, answer: Answer, attempt: Attempt, now: float
) -> None:
    policy, clock = lane.context.policy, lane.health.clock(now)
    jitter = draw_jitter(lane.context.random)  # A batch falls due together.
    asked_seconds = retry_after_seconds(answer.retry_after, now)
    split = answer.status == 413 and len(request.deliveries) > 1
    for delivery in request.deliveries:
        delivery.attempts += 1
        delivery.splits += split
        delivery.client_errors += verdict in _CLIENT_ERRORS and not split
        if delivery.cause is Cause.RETRY or delivery.client_errors >= policy.client_error_attempts:
            lane.kill(delivery, now, attempt)
            continue
        failures = delivery.attempts - delivery.splits
        backoff_seconds = 0 if split else policy.backoff_seconds(failures, jitter)
        delivery.tried_at = lane.health.after_drain(clock)
        delivery.not_before = clock + asked_seconds
        delivery.due = clock + max(backoff_seconds, asked_seconds)
        lane.note(delivery, "retrying", now, attempt)
        lane.backlog.save(delivery)
        lane.put_back(delivery)


def record_success(lane: Records, now: float) -> None:
    health, clock = lane.health, lane.health.clock(now)
    if health.notified:
        tell(lane, "recovered", now)
    if health.probe_at is not None:
        drain(lane, clock)
    if not health.disabling:
        health.forget_failures()
    health.speed_up(lane.queue.due <= clock, clock, lane.context.policy)


def record_failure(
    lane: Records, request: Request, verdict: Verdict, answer: Answer, now: float
) -> None:
    health, policy, clock = lane.health, lane.context.policy, lane.health.clock(now)
    health.last_error = answer.error or f"HTTP {answer.status}"
    if health.failing_since is None:
        health.failing_since = clock
    if verdict is Verdict.THROTTLED:
        health.slow_down(clock)
    if verdict is not Verdict.BAD_PAYLOAD:
        health.count_failure(request.probe, clock, policy)
    elif health.probe_at is not None:
        drain(lane, clock)
    else:
        health.failures = 0
        health.speed_up(lane.queue.due <= clock, clock, policy)
    if verdict is Verdict.GONE or clock - health.failing_since >= policy.disable_after:
        reason = "gone" if verdict is Verdict.GONE else "failing"
        lane.context.outbox.disables.append((request.endpoint, reason))
        tell(lane, "disabled", now)
        health.disabling = True
        lane.sweep_at = 0


def drain(lane: Records, clock: float) -> None:
    lane.health.start_drain(clock, lane.context.policy)
    lane.queue.rewalk()


def send_notices(lane: Records, now: float) -> None:
    health, clock = lane.health, lane.health.clock(now)
    if _failing_notice_at(lane) <= clock:
        health.notified = True
        tell(lane, "failing", now)
    if health.dead and health.digest_at <= clock:
        tell(lane, "dead_letters", now)
        health.dead, health.digest_at = 0, clock + DIGEST_SECONDS


def next_notice_at(lane: Records) -> float:
    return min(_failing_notice_at(lane), lane.health.digest_at if lane.health.dead else math.inf)


def tell(
    lane: Records, kind: Literal["failing", "recovered", "disabled", "dead_letters"], now: float
) -> None:
    health, clock = lane.health, lane.health.clock(now)
    if endpoint := lane.endpoint:
        seconds = 0 if health.failing_since is None else clock - health.failing_since
        count = health.dead if kind == "dead_letters" else len(lane.backlog)
        notice = Notice(kind, endpoint.customer_id, lane.id, now, seconds, count, health.last_error)
        lane.context.outbox.notices.append(notice)


def _failing_notice_at(lane: Records) -> float:
    health = lane.health
    if health.failing_since is None or health.notified or lane.disabled:
        return math.inf
    return health.failing_since + lane.context.policy.notify_after
