"""A worker: the shell around the real engine, as `Sender` is in production."""

from collections import Counter
from random import Random

from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.lanes.context import Context
from hooklane.agents.lanes.shard import Shard
from hooklane.agents.lanes.sightings import Sightings
from hooklane.agents.timers import RESCUE_SECONDS, Timetable
from hooklane.schemas.delivery import LANE_RECORDS
from hooklane.schemas.topics import TIER_SECONDS
from hooklane.tables import checkpoint
from hooklane.tables.log import Partition
from hooklane.tables.store import Store
from tests.simulator.machinery import Call, Wait

CHECKPOINT_SECONDS = 0.25
IDLE_CHECKPOINT_SECONDS = 30
"""Checkpoints with nothing to do are left out, but for one this often."""
TIERS = list(TIER_SECONDS.values())


class Worker:
    def __init__(self, world, disks=None, skew=0.0):
        self.world, self.skew, self.referee = world, skew, world.referee
        self.disks = self.disk, self.sightings = disks or (world.make_disk(), world.make_disk())
        self.scratch = world.make_disk()
        self.budgets = Budgets(*world.slots)
        self.charged = Counter()
        """The referee's own count of the slots in use, by customer."""
        self.timetable = Timetable(TIERS, self.later, self.wake)
        self.endpoints, self.pauses = dict(world.endpoints), set(world.pauses)
        self.shards, self.read_to, self.opening = {}, {}, set()
        self.alive = True
        self.deferred = None
        """While frozen, what happens on thawing."""
        self.doom = None
        """A count of checkpoint steps, and the fault that strikes after them."""
        self.leaving = self.checkpointing = self.reading = False
        self._every(RESCUE_SECONDS, lambda: self.timetable.rescue(self.now))
        self._every(IDLE_CHECKPOINT_SECONDS, self.stir)

    @property
    def now(self):
        return self.world.clock.now + self.skew

    def later(self, seconds, function, *arguments):
        call = Call(function, arguments)
        self.world.clock.later(seconds, self.run, call)
        return call

    def run(self, call):
        if self.deferred is not None:
            self.deferred.append(call)
        elif self.alive:
            call()

    def act(self, function, *arguments):
        """Call into the engine, with the time."""
        function(*arguments, self.now)
        for shard in self.shards.values():
            self.referee.read_outbox(shard.context)
        self.stir()

    def spawn(self, task, fragile=False):
        try:
            seconds = task.send(None)
        except StopIteration:
            return
        self.later(seconds, self.spawn, task, fragile)
        if fragile and self.doom:
            steps, fault = self.doom
            self.doom = (steps - 1, fault) if steps else None
            if not steps:
                fault()

    def _every(self, seconds, function):
        function()
        self.later(seconds, self._every, seconds, function)

    # Partitions.

    async def open(self, number):
        self.opening.add(number)
        world, store = self.world, Store(self.disk, Partition("backlog", number))
        await Wait(world.random.uniform(0.01, 0.3))
        log = world.changelogs[number]
        await store.apply(log[store.mark.position :], len(log), self.now)
        random = Random(world.random.random())
        context = Context(world.policy, random, self.budgets, self, self.scratch, store)
        shard = Shard(context, world.offsets[number])
        for _ in shard.restore():
            await Wait()
        self.opening.remove(number)
        if world.owners[number] is self:
            self.shards[number], self.read_to[number] = shard, shard.done
            self.referee.opened(self, shard)
            context.sending = not self.leaving
            for endpoint_id in list(shard.lanes):
                self.act(shard.refresh, endpoint_id)
            self.poll()

    def close_all(self):
        for number, shard in self.shards.items():
            shard.close()
            self.timetable.forget(number)
            self.referee.closed(shard.context)
        self.shards, self.leaving = {}, False
        self.world.release(self)

    def hand_over(self):
        for shard in self.shards.values():
            shard.context.sending = False
        self.leaving = True
        self.stir()

    def poll(self):
        if not self.reading:
            self.reading = True
            self.later(0.005, lambda: self.spawn(self._read()))

    async def _read(self):
        self.reading = False
        for number, shard in list(self.shards.items()):
            log, start = self.world.lanes[number], self.read_to.get(number)
            if self.shards.get(number) is shard and not self.leaving and start < len(log):
                self.read_to[number] = end = len(log)
                entries = [
                    (log[seq][0], seq, LANE_RECORDS.decode(log[seq][1]))
                    for seq in range(start, end)
                ]
                seen = Sightings(self.sightings, entries)
                self.act(shard.take, entries, end, seen)
                await self.sightings.write(seen.new)

    def see(self, endpoints, pauses):
        """The endpoint table has changed."""
        before, self.endpoints, self.pauses = self.endpoints, endpoints, pauses
        changed = [key for key, endpoint in before.items() if endpoints.get(key) is not endpoint]
        for shard in self.shards.values():
            self.referee.reconfigured(shard.context, before)
            self.act(shard.refresh_pauses)
            for endpoint_id in changed:
                self.act(shard.refresh, endpoint_id)

    def wake(self, number, endpoint_id):
        if shard := self.shards.get(number):
            self.act(shard.wake, endpoint_id)

    # Checkpoints.

    def stir(self):
        if not self.checkpointing:
            self.checkpointing = True
            self.later(CHECKPOINT_SECONDS, lambda: self.spawn(self._checkpoint(), fragile=True))

    async def _checkpoint(self):
        cut, shards = checkpoint.Cut(final=self.leaving), dict(self.shards)
        for number, shard in shards.items():
            if not cut.final:
                await Wait()
            self.referee.cutting(shard.context, cut.final)
            outbox = shard.cut(cut.final, self.now)
            cut.changes[shard.context.store] = shard.context.store.cut()
            cut.outputs[Partition("outbox", number)].append(outbox)
            cut.offsets[number] = shard.done
        for tier in TIERS:
            for number, record in self.timetable.cut(tier, self.now):
                cut.outputs[Partition("tier", number)].append((tier, record))
        await checkpoint.checkpoint(cut, [], self._write, self._commit, Wait, self.now)
        self.checkpointing = False
        if cut.final or any(self.world.owners[number] is not self for number in self.shards):
            self.close_all()
        elif self.leaving or any(
            shard.context.changed or shard.done < self.read_to[number]
            for number, shard in self.shards.items()
        ):
            self.stir()

    async def _write(self, outputs):
        """In two parts, so that a fault can tear it."""
        positions = {}
        for partition, items in outputs.items():
            tear = self.world.random.randint(0, len(items))
            for part in filter(None, (items[:tear], items[tear:])):
                await Wait()
                positions[partition] = self.world.append(partition, part)
        return positions

    async def _commit(self, offsets):
        await Wait()
        for number, offset in offsets.items():
            if self.world.owners[number] is self:
                self.world.offsets[number] = offset

    # What the lanes ask of their shell.

    def endpoint(self, endpoint_id):
        return self.endpoints.get(endpoint_id)

    def is_paused(self, endpoint):
        return not self.pauses.isdisjoint(("", endpoint.customer_id, endpoint.id))

    def post(self, request):
        self.referee.posted(request)
        seconds, answer = self.world.receive(request)
        self.later(seconds, self._answered, request, answer)

    def prepare(self, request):
        self.referee.started(request)
        self.later(self.world.random.uniform(0.001, 0.05), self._fetched, request)

    def wake_at(self, partition, endpoint_id, at):
        self.timetable.set(partition, endpoint_id, at, self.now)

    def _answered(self, request, answer):
        self.referee.answered(request, answer)
        self.act(request.lane.answered, request, answer)

    def _fetched(self, request):
        for delivery in request.deliveries:
            if delivery.body is None and delivery.position not in self.world.past_retention:
                delivery.body = self.world.events[delivery.position].body
        with self.referee.fetched(request):
            self.act(request.lane.prepared, request)
