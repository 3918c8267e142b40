"""Pull mode: a lane's deliveries, a page at a time, on the worker that owns the lane."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from hooklane.agents.lanes.lane import Lane
from hooklane.agents.lanes.records import PAYLOAD_GONE
from hooklane.agents.lanes.shard import Entry
from hooklane.agents.sender.agent import Sender
from hooklane.schemas.delivery import Ack, Delivery
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.topics import MIB

PAGE_BYTES = 4 * MIB
LOADED_AT_ONCE = 32
APPLY_SECONDS = 1


class Pulled(NamedTuple):
    envelopes: list[bytes]
    next: int
    """Every delivery before this `seq` is among them, or came before, or is dead."""


class Pull:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._pollers: defaultdict[bytes, set[asyncio.Event]] = defaultdict(set)
        sender.on_taken.append(self._wake)

    async def acknowledge(self, endpoint_id: str, before: int) -> None:
        """Returns once Kafka has it and, unless the lane is behind, the lane too."""
        if self._acked(endpoint_id) < before:
            await self._sender.submit(endpoint_id, [Ack(before)])
            if self._acked(endpoint_id) < before:
                await self.wait(endpoint_id, APPLY_SECONDS)

    async def read(self, endpoint: Endpoint, start: int, limit: int) -> Pulled:
        """Empty only if nothing waits from `start` on."""
        envelopes, size = list[bytes](), 0
        while len(envelopes) < limit and (lane := self._sender.lane(endpoint.id)):
            count = min(limit - len(envelopes), LOADED_AT_ONCE)
            if not (deliveries := lane.backlog.read(max(start, lane.health.acked), count)):
                break
            if orphans := [delivery.seq for delivery in deliveries if lane.is_orphan(delivery)]:
                start = orphans[-1] + 1  # They are the oldest.
                await asyncio.sleep(0)
                continue
            for delivery in deliveries:
                lane.backlog.load_body(delivery)
            await self._sender.load_bodies(endpoint.customer_id, deliveries)
            for gone in (delivery for delivery in deliveries if delivery.body is None):
                _bury(lane, gone)
            await self._log_deaths(lane)
            for delivery in deliveries:
                if delivery.body is not None:
                    if (size := size + len(delivery.body)) > PAGE_BYTES:
                        return Pulled(envelopes, start)
                    envelopes.append(delivery.body)
                start = delivery.seq + 1
        return Pulled(envelopes, start)

    async def wait(self, endpoint_id: str, seconds: float) -> None:
        """Until the lane takes a record, or this long."""
        key, taken = endpoint_id.encode(), asyncio.Event()
        self._pollers[key].add(taken)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await taken.wait()
        finally:
            self._pollers[key].remove(taken)
            if not self._pollers[key]:
                del self._pollers[key]

    async def _log_deaths(self, lane: Lane) -> None:
        """Or a crash would bring them back unrecorded, for the cursor to mark them delivered."""
        if death := lane.died:
            await self._sender.checkpoint()
            if lane.died is death:
                lane.died = None

    def _acked(self, endpoint_id: str) -> int:
        lane = self._sender.lane(endpoint_id)
        return lane.health.acked if lane else 0

    def _wake(self, entries: list[Entry]) -> None:
        if self._pollers:
            for key in self._pollers.keys() & {key for key, _, _ in entries}:
                for taken in self._pollers[key]:
                    taken.set()


def _bury(lane: Lane, gone: Delivery) -> None:
    """Its event has passed retention."""
    delivery = lane.backlog.get(gone.seq) if lane.context.owned else None
    if delivery and delivery.seq not in lane.queue.taken:
        lane.kill(delivery, time.time(), None, PAYLOAD_GONE)
        lane.wake(time.time())
