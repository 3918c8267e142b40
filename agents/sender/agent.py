"""The sender: feeds the lanes from their topic, and carries out what they decide."""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import partial
from random import Random

from hooklane.agents.delay import Delays
from hooklane.agents.directory import Directory
from hooklane.agents.egress import Answer
from hooklane.agents.eventlog import EventLog
from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.lanes.context import Context, Outbox, Request
from hooklane.agents.lanes.lane import Lane
from hooklane.agents.lanes.policy import Policy
from hooklane.agents.lanes.shard import Entry, Shard
from hooklane.agents.lanes.sightings import REMEMBERED_SECONDS, Sightings
from hooklane.agents.registrar.commands import auto_disable
from hooklane.agents.sender.courier import Courier
from hooklane.agents.sender.redials import Redials, may_wait
from hooklane.schemas.delivery import LANE_RECORDS, NOTES, NOTES_A_RECORD, NOTICES, Ack, Delivery
from hooklane.schemas.endpoint import Endpoint, lane_number
from hooklane.schemas.event import envelope
from hooklane.schemas.topics import MIB, Topics
from hooklane.tables.app import App
from hooklane.tables.checkpoint import Cut
from hooklane.tables.chores import Steps
from hooklane.tables.cluster import LATEST
from hooklane.tables.disk import Disk
from hooklane.tables.log import Batch, OffsetError, Partition
from hooklane.tables.processor import Claim, Fetched, Processor
from hooklane.tables.table import Table

INTAKE_BYTES = 32 * MIB
"""Read between two checkpoints at most, which bounds the deliveries that are in memory alone."""
SETTLE_SECONDS = 0.5
"""How long a hand-over waits for answers, each of which saves a duplicate."""


class Sender(Processor):
    def __init__(
        self,
        app: App,
        topics: Topics,
        directory: Directory,
        courier: Courier,
        events: EventLog,
        policy: Policy,
        budgets: Budgets,
    ) -> None:
        self.topic = topics.lanes
        self.courier = courier
        self.budgets = budgets
        self.table = Table(app, "backlog", topics.backlog)
        self.delays = Delays(app, topics.tiers, self._wake)
        self.shards: dict[int, Shard] = {}
        """The partitions that are restored and at work here."""
        self.in_flight = 0
        self.on_outbox: list[Callable[[Outbox], None]] = []
        self.on_taken: list[Callable[[list[Entry]], None]] = []
        self._app = app
        self._topics = topics
        self._directory = directory
        self._events = events
        self._policy = policy
        self._claims: dict[int, Claim] = {}
        self._steps = Steps(app.tasks, app.chores.turn)
        self._redials = Redials(app.tasks, self._let_go)
        self._held = False
        self._intake_bytes = 0
        data_dir = app.config.data_dir
        self._scratch = Disk(data_dir / "scratch", fresh=True)
        sightings = data_dir / "sightings" / app.topic_ids[topics.lanes.name].hex()
        self._sightings = Disk(sightings, ttl_seconds=REMEMBERED_SECONDS)
        directory.on_endpoint.append(self._endpoint_changed)
        directory.on_pause.append(self._pause_changed)

    def partition_of(self, endpoint_id: str) -> Partition:
        return Partition(self.topic.name, lane_number(endpoint_id, self.topic.partitions))

    def lane(self, endpoint_id: str) -> Lane | None:
        """The endpoint's lane, if it is here and not idle."""
        shard = self.shards.get(lane_number(endpoint_id, self.topic.partitions))
        return shard.lanes.get(endpoint_id) if shard else None

    async def submit(self, endpoint_id: str, entries: Iterable[Delivery | Ack]) -> None:
        """Put retries, replays or an acknowledgement into a lane, whoever owns it."""
        items = []
        for entry in entries:
            entry.table_offset = self._directory.table.position(0)
            items.append((endpoint_id.encode(), LANE_RECORDS.encode(entry)))
        await self._app.writer.write({self.partition_of(endpoint_id): items})

    async def checkpoint(self) -> None:
        """For a caller that may be cancelled, which a checkpoint must never be."""
        await asyncio.shield(self._app.tasks.spawn(self._app.sources.checkpoint()))

    async def open(self, claim: Claim) -> None:
        number = claim.partition.partition
        store = await self.table.own(number)
        context = Context(self._policy, Random(), self.budgets, self, self._scratch, store)
        shard = Shard(context, claim.done)
        for _ in shard.restore():
            await self._app.chores.turn()
        end = await self._app.cluster.offset(claim.partition, LATEST)
        if any(lane.backlog.last_row >= end for lane in shard.lanes.values()):
            raise OffsetError(
                f"{self.table.topic.name} has rows from beyond the end of {self.topic.name}, which "
                "must have been recreated. Delete both topics, then replay the events."
            )
        await self._directory.table.catch_up()
        self.shards[number], self._claims[number] = shard, claim
        context.sending = not self._held
        await self._refresh(shard, list(shard.lanes.values()))

    async def process(self, fetched: Fetched) -> None:
        decoded = [(claim, batch, self._decode(batch)) for claim, batch in fetched]
        entries = [entry for _, _, some in decoded for entry in some]
        table = self._directory.table
        if max((entry.table_offset for _, _, entry in entries), default=0) > table.position(0):
            await table.catch_up()
        seen = Sightings(self._sightings, entries)
        for claim, batch, some in decoded:
            if claim.live:
                self.shards[batch.partition.partition].take(some, batch.next, seen, time.time())
        for listener in self.on_taken:
            listener(entries)
        await self._sightings.write(seen.new)
        if self._intake_bytes > INTAKE_BYTES:
            await self._app.sources.checkpoint()

    async def cut_ahead(self, cut: Cut) -> None:
        self._intake_bytes = 0
        done = set[int]()
        while uncut := self.shards.keys() - done:  # One may open meanwhile.
            for number in uncut:
                if not cut.final:
                    await self._app.chores.turn()
                if shard := self.shards.get(number):
                    self._cut(number, shard, cut)
            done |= uncut

    async def hold(self) -> None:
        self._held = True
        for shard in self.shards.values():
            shard.context.sending = False
        for _ in range(int(SETTLE_SECONDS / 0.01)):
            if self.in_flight:
                await asyncio.sleep(0.01)

    def resume(self) -> None:
        self._held = False
        for shard in self.shards.values():
            shard.context.sending = True
            self._app.tasks.spawn(self._refresh(shard, shard.unsettled()))

    def close(self, claim: Claim) -> None:
        number = claim.partition.partition
        if shard := self.shards.pop(number, None):
            shard.close()
            del self._claims[number]
        self.delays.forget(number)
        self.table.disown(number)

    async def stop(self) -> None:
        for claim in list(self._claims.values()):
            self.close(claim)
        await self.courier.egress.close()
        self._scratch.close()
        self._sightings.close()

    # What the lanes ask of their shell.

    def endpoint(self, endpoint_id: str) -> Endpoint | None:
        return self.courier.endpoint(endpoint_id)

    def is_paused(self, endpoint: Endpoint) -> bool:
        return self._directory.is_paused(endpoint)

    def post(self, request: Request) -> None:
        self.in_flight += 1
        done = partial(self._answered, request)
        now = request.started_at
        self.courier.post(request.endpoint, request.deliveries, now, done, request.lane.ails(now))

    def prepare(self, request: Request) -> None:
        if any(delivery.body is None for delivery in request.deliveries):
            self._app.tasks.spawn(self._fetch(request))
        elif may_wait(request, time.time()) and self.courier.needs_handshake(request.endpoint):
            self._redials.add(request)
        else:
            self._let_go(request)

    def wake_at(self, partition: int, endpoint_id: str, at: float) -> None:
        self.delays.set(partition, endpoint_id, at)

    async def load_bodies(self, customer_id: str, deliveries: Iterable[Delivery]) -> None:
        """Those whose event has passed retention stay without."""
        missing = [delivery for delivery in deliveries if delivery.body is None]
        events = await self._events.fetch(customer_id, [(d.position, d.event_id) for d in missing])
        for delivery in missing:
            if event := events.get(delivery.position):
                delivery.body = envelope(event)

    def _cut(self, number: int, shard: Shard, cut: Cut) -> None:
        topics, store = self._topics, shard.context.store
        outbox = shard.cut(cut.final, time.time())
        cut.changes[store] = store.cut()
        self._claims[number].done = shard.done
        for start in range(0, len(outbox.notes), NOTES_A_RECORD):
            packed = NOTES.encode(outbox.notes[start : start + NOTES_A_RECORD])
            cut.outputs[Partition(topics.attempts.name, number)].append((None, packed))
        for notice in outbox.notices:
            cut.outputs[Partition(topics.notices.name, 0)].append((None, NOTICES.encode(notice)))
        for endpoint, reason in outbox.disables:
            command = auto_disable(self._directory.keyring, endpoint, reason)
            cut.outputs[Partition(topics.changes.name, 0)].append(command)
        for listener in self.on_outbox:
            listener(outbox)

    def _decode(self, batch: Batch) -> list[Entry]:
        entries: list[Entry] = []
        for record in batch.records:
            value = record.value or b""
            self._intake_bytes += len(value)
            entries.append((record.key or b"", record.offset, LANE_RECORDS.decode(value)))
        return entries

    def _answered(self, request: Request, answer: Answer) -> None:
        self.in_flight -= 1
        try:
            request.lane.answered(request, answer, time.time())
        except Exception as error:
            self._app.tasks.fail(error)
        if not request.lane.health.failures:
            self._redials.release(request.lane)

    async def _fetch(self, request: Request) -> None:
        await self.load_bodies(request.endpoint.customer_id, request.deliveries)
        self._let_go(request)

    def _let_go(self, request: Request) -> None:
        self._steps.add(lambda: request.lane.prepared(request, time.time()))

    def _wake(self, partition: int, endpoint_id: str) -> None:
        """A lane that has rows may have many to go through, and is behind in any case."""
        shard = self.shards[partition]

        def wake() -> None:
            if shard.context.owned:
                shard.wake(endpoint_id, time.time())

        if (lane := shard.lanes.get(endpoint_id)) and lane.backlog.rows:
            self._steps.add(wake)
        else:
            wake()

    def _endpoint_changed(self, _customer_id: str, endpoint_id: str) -> None:
        if shard := self.shards.get(self.partition_of(endpoint_id).partition):
            shard.refresh(endpoint_id, time.time())

    def _pause_changed(self) -> None:
        for shard in self.shards.values():
            shard.refresh_pauses(time.time())

    async def _refresh(self, shard: Shard, lanes: Iterable[Lane]) -> None:
        for lane in lanes:
            await self._app.chores.turn()
            if shard.context.owned:
                shard.refresh(lane.id, time.time())
