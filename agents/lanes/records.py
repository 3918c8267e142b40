"""How a lane's deliveries end or are put off, and what is told of it."""

import math

from hooklane.agents.lanes.backlog import Backlog
from hooklane.agents.lanes.context import Context
from hooklane.agents.lanes.health import Health
from hooklane.agents.lanes.queue import Queue
from hooklane.schemas.delivery import Attempt, Cause, Delivery, Note, Status, split_position
from hooklane.schemas.endpoint import Endpoint

SWEEP = 50
"""Deliveries that one sweep may end, so that no lane holds the worker."""

DISABLED = "endpoint_disabled"
EXPIRED = "retry_window_ended"
PAYLOAD_GONE = "payload_expired"


class Records:
    """The half of a lane that keeps the books. It starts no request."""

    __slots__ = ("backlog", "context", "died", "endpoint", "health", "id", "queue", "sweep_at")

    def __init__(self, endpoint_id: str, context: Context, health: Health) -> None:
        self.id = endpoint_id
        self.context = context
        self.health = health
        self.endpoint: Endpoint | None = None
        self.backlog = Backlog(context.store, endpoint_id)
        self.queue = Queue(self.backlog, health, context.scratch)
        self.sweep_at = math.inf
        """No waiting delivery comes to its end before this."""
        self.died: object = None
        """Stands for the latest death, until a reader has seen it made durable."""

    @property
    def disabled(self) -> bool:
        return self.health.disabling or bool(self.endpoint and self.endpoint.disabled_reason)

    def is_orphan(self, delivery: Delivery) -> bool:
        """Whether its endpoint was deleted, even if another has the id by now."""
        return not self.endpoint or delivery.table_offset < self.endpoint.since_offset

    def sibling(self, seq: int, position: bytes) -> Delivery | None:
        """The same delivery under an earlier `seq`, if it is unfinished."""
        sibling = self.backlog.get(seq)
        return sibling if sibling and sibling.position == position else None

    def note(
        self,
        delivery: Delivery,
        status: Status | None,
        now: float,
        attempt: Attempt | None = None,
        error: str | None = None,
    ) -> None:
        endpoint = self.endpoint
        since_offset = endpoint.since_offset if endpoint else 0
        stands_in = delivery.cause is Cause.RETRY and status != "delivered"
        self.context.outbox.notes.append(
            Note(
                self.id,
                delivery.position,
                delivery.event_id,
                delivery.event_type,
                delivery.object_id,
                delivery.sibling if stands_in else delivery.seq,
                now,
                status,
                attempt,
                attempt is not None and delivery.attempts == 1 and not delivery.cause,
                delivery.due + self.health.paused_seconds if status == "retrying" else None,
                error,
                0 if since_offset and self.is_orphan(delivery) else since_offset,
            )
        )

    def deliver(self, delivery: Delivery, now: float, attempt: Attempt | None = None) -> None:
        self.note(delivery, "delivered", now, attempt)
        self._remove(delivery)
        if delivery.cause is Cause.RETRY:
            sibling = self.sibling(delivery.sibling, delivery.position)
            if sibling and sibling.seq not in self.queue.taken:
                self._remove(sibling)

    def kill(
        self, delivery: Delivery, now: float, attempt: Attempt | None, error: str | None = None
    ) -> None:
        by_hand = delivery.cause is Cause.RETRY
        goes_on = by_hand and self.sibling(delivery.sibling, delivery.position)
        self.note(delivery, None if goes_on else "dead", now, attempt, error)
        self._remove(delivery)
        self.died = object()
        self.health.dead += not (by_hand or self.disabled)

    def put_back(self, delivery: Delivery) -> None:
        self.queue.put_back(delivery)
        ended = self.is_orphan(delivery) or self.disabled or delivery.seq < self.health.acked
        self.sweep_at = min(self.sweep_at, 0 if ended else self._ends_at(delivery))

    def sweep(self, now: float) -> None:
        """End the oldest deliveries, as far as they are dropped, acknowledged or dead."""
        clock, taken = self.health.clock(now), self.queue.taken
        self.backlog.advance_head()
        oldest = self.backlog.read(0, SWEEP + len(taken))
        self.sweep_at = 0 if len(oldest) < len(self.backlog) else math.inf
        for delivery in oldest:
            ends_at = self._ends_at(delivery)
            if delivery.seq in taken:
                continue
            if self.is_orphan(delivery):
                self._remove(delivery)
            elif delivery.seq < self.health.acked:
                self.note(delivery, "delivered", now)
                self._remove(delivery)
            elif self.disabled or ends_at <= clock:
                self.kill(delivery, now, None, DISABLED if self.disabled else EXPIRED)
            else:
                self.sweep_at = ends_at
                break

    def _ends_at(self, delivery: Delivery) -> float:
        """A frozen worker's late write can leave a row and its lane's clock with different counts
        of paused time. The broker's timestamp keeps that from cutting the window short."""
        published_at = split_position(delivery.position)[0] / 1000 - self.health.paused_seconds
        return max(delivery.entered_at, published_at) + self.context.policy.retry_window

    def _remove(self, delivery: Delivery) -> None:
        self.backlog.remove(delivery)
        self.queue.finish(delivery)
