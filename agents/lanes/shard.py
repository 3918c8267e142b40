"""The lanes of one partition: their restore, their intake and their part in a checkpoint."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hooklane.agents.lanes.backlog import PAYLOAD_ROWS, ROWS, endpoint_of
from hooklane.agents.lanes.context import Context, Outbox
from hooklane.agents.lanes.health import HEALTHS, Health, health_key
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.lanes.sightings import Entry, Sightings
from hooklane.schemas.delivery import DELIVERIES, Ack, Cause
from hooklane.tables.disk import after

RESTORE_ROWS = 2000
IDLE_SECONDS, CROWDED_IDLE_SECONDS = 90, 20
"""How long an empty lane is kept, since making one costs a quarter of a delivery."""
CROWDED_LANES = 5000

__all__ = ["Entry", "Shard"]


class Shard:
    def __init__(self, context: Context, offset: int) -> None:
        self.context = context
        self.lanes: dict[str, Lane] = {}
        """Those that are at work, have a backlog or are failing."""
        self.done = offset
        """Every record before this is finished or is a row, as of the last cut."""
        self._grace_from = self._read_to = offset
        self._stored: set[str] = set()
        self._tidied_at = 0.0

    def restore(self) -> Iterator[None]:
        """Derive the lanes from the rows, in steps. Then `refresh` each."""
        for rows in self._chunks(health_key(), after(health_key())):
            for key, row in rows:
                endpoint_id = key[1:].decode()
                self.lanes[endpoint_id] = Lane(endpoint_id, self.context, HEALTHS.decode(row))
                self._stored.add(endpoint_id)
            yield
        for rows in self._chunks(ROWS, after(ROWS)):
            for key, row in rows:
                endpoint_id, delivery = endpoint_of(key), DELIVERIES.decode(row)
                lane = self.lanes.get(endpoint_id) or self._add(endpoint_id, delivery.entered_at)
                lane.backlog.count_row(delivery)
                if delivery.cause is Cause.RETRY:
                    lane.queue.add(delivery)
            yield
        for lane in self.lanes.values():
            lane.queue.rewalk()
            lane.sweep_at = 0
        yield from self._drop_stray_payloads()

    def unsettled(self) -> set[Lane]:
        """Every lane with a backlog or a failure, and a few more. Most lanes have neither."""
        return {*self.context.changed, *map(self.lanes.__getitem__, self._stored)}

    def refresh(self, endpoint_id: str, now: float) -> None:
        """The endpoint or a pause may have changed."""
        if lane := self.lanes.get(endpoint_id):
            lane.configure(now)
            lane.wake(now)

    def refresh_pauses(self, now: float) -> None:
        is_paused = self.context.shell.is_paused
        for lane in list(self.lanes.values()):
            if lane.endpoint and is_paused(lane.endpoint) != bool(lane.health.paused_at):
                self.refresh(lane.id, now)

    def wake(self, endpoint_id: str, now: float) -> None:
        if lane := self.lanes.get(endpoint_id):
            lane.alarm_at = math.inf
            if not lane.endpoint:  # Just restored, it would pass for deleted.
                lane.configure(now)
            lane.wake(now)

    def take(self, entries: Sequence[Entry], read_to: int, seen: Sightings, now: float) -> None:
        touched: dict[Lane, None] = {}
        for key, seq, entry in entries:
            endpoint_id = key.decode()
            if not (lane := self.lanes.get(endpoint_id)):
                lane = self._add(endpoint_id, now)
                lane.configure(now)
            touched[lane] = None
            if isinstance(entry, Ack):
                lane.acknowledge(min(entry.before, seq), now)
                continue
            entry.seq = seq
            if entry.cause or seen.admit(key, entry, lane):
                lane.take(entry, now)
        self._read_to = read_to
        self.context.changed.update(touched)
        for lane in touched:
            lane.pump(now)

    def cut(self, final: bool, now: float) -> Outbox:
        """Write the rows of a checkpoint. What has outlived a whole interval becomes one."""
        context = self.context
        self.done = self._read_to if final else self._grace_from
        self._grace_from = self._read_to
        changed, context.changed = context.changed, {}
        for lane in changed:
            if lane.backlog.young or lane.backlog.rows or lane.id in self._stored:
                self._save(lane, now)
            elif not lane.health.is_blank(lane.health.clock(now)):
                self._save_health(lane)
        if abs(now - self._tidied_at) > CROWDED_IDLE_SECONDS / 2:
            self._forget_idle(now)
        outbox, context.outbox = context.outbox, Outbox()
        return outbox

    def close(self) -> None:
        """The partition is lost. Answers that are still to come change nothing."""
        self.context.sending = self.context.owned = False
        for lane in self.lanes.values():
            lane.queue.rewalk()

    def _save(self, lane: Lane, now: float) -> None:
        backlog = lane.backlog
        aging = next(iter(backlog.young), math.inf) < self.done
        if aging or backlog.rows or lane.id in self._stored or lane.health.failing_since:
            self._save_health(lane)  # First, for the rows' times are on its clock.
        if backlog.rows and not backlog.get(backlog.head):
            backlog.advance_head()
        if aging:
            for delivery in backlog.age(self.done, self.context.policy.lane_bytes):
                if not delivery.attempts and delivery.cause is not Cause.RETRY:
                    lane.note(delivery, "pending", now)
            lane.arm(lane.sweep_at, now)
        if backlog.young:
            self.context.changed[lane] = None

    def _save_health(self, lane: Lane) -> None:
        lane.health.in_flight, lane.health.backlog = lane.in_flight, len(lane.backlog)
        self.context.store.put(health_key(lane.id), HEALTHS.encode(lane.health))
        self._stored.add(lane.id)

    def _forget_idle(self, now: float) -> None:
        idle_seconds = CROWDED_IDLE_SECONDS if len(self.lanes) > CROWDED_LANES else IDLE_SECONDS
        self._tidied_at, busy_after = now, now - idle_seconds
        for lane in [lane for lane in self.lanes.values() if lane.active_at < busy_after]:
            empty = not (lane.backlog or lane.in_flight)
            if empty and lane.health.is_blank(lane.health.clock(now)):
                del self.lanes[lane.id]
                if lane.id in self._stored:
                    self._stored.remove(lane.id)
                    self.context.store.put(health_key(lane.id), None)

    def _add(self, endpoint_id: str, now: float) -> Lane:
        lane = self.lanes[endpoint_id] = Lane(endpoint_id, self.context, Health(arrivals_since=now))
        return lane

    def _drop_stray_payloads(self) -> Iterator[None]:
        """A frozen worker's late write can leave a payload without a row.

        Looking among a lane's rows would read all their payloads, so that is left to a restore
        after those rows have gone.
        """
        backlogs = [lane.backlog for lane in self.lanes.values() if lane.backlog.rows]
        ranges = sorted(backlog.payload_range() for backlog in backlogs)
        edges = [PAYLOAD_ROWS, *chain.from_iterable(ranges), after(PAYLOAD_ROWS)]
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            for rows in self._chunks(start, stop):
                for key, _ in rows:
                    self.context.store.put(key, None)
                yield

    def _chunks(self, start: bytes, stop: bytes) -> Iterator[list[tuple[bytes, bytes]]]:
        while rows := list(islice(self.context.store.scan(start, stop), RESTORE_ROWS)):
            start = rows[-1][0] + b"\0"
            yield rows
