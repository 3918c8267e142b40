"""Holds the engine to the contract, from what goes in and what comes out."""

from collections import Counter
from contextlib import contextmanager

from hooklane.agents.history.entry import Entry, fold
from hooklane.agents.lanes.backlog import PAYLOAD_ROWS, ROWS
from hooklane.schemas.delivery import Cause
from tests.simulator.watch import Term, require

SKEW_SECONDS = 3
"""No worker's clock is further off."""


class Referee:
    def __init__(self, world):
        self.world = world
        self.healthy = set()
        """Endpoints that always answer at once."""
        self.counts = Counter()
        self.published_at = {}
        self.arrived, self.visibly_dead = set(), set()
        """These, like most here, hold an endpoint's id with an event's."""
        self.settled, self.replayed, self.unanswered, self.copied = set(), set(), set(), set()
        self.before = {}
        """The event of the same object that was published before."""
        self.refusals = Counter()
        self.doomed = set()
        """Endpoints that have given cause to be disabled."""
        self.handed_over = {}
        self.ever_frozen = False
        self._latest, self._deaths = {}, {}
        self._terms = {}

    # What users do.

    def published(self, endpoint_id, event):
        key = endpoint_id, event.event_id
        if key in self.published_at:
            self.copied.add(key)
            return
        self.published_at[key] = self.world.clock.now
        if event.object_id is not None:
            self.before[key] = self._latest.get((endpoint_id, event.object_id))
            self._latest[endpoint_id, event.object_id] = key

    def asked(self, endpoint_id, event, replay):
        self.unanswered.add((endpoint_id, event.position))
        if replay:
            self.replayed.add((endpoint_id, event.event_id))

    def received(self, endpoint_id, deliveries):
        for delivery in deliveries:
            self.arrived.add((endpoint_id, delivery.event_id))
            self.settled.add((endpoint_id, delivery.event_id))
            self.unanswered.discard((endpoint_id, delivery.position))

    # What happens to workers.

    def opened(self, worker, shard):
        promises = self.handed_over.pop(shard.context.store.partition, {})
        self._terms[id(shard.context)] = Term(self, worker, shard, promises)

    def reconfigured(self, context, before):
        self._terms[id(context)].reconfigured(before)

    def cutting(self, context, final):
        term = self._terms[id(context)]
        self.read_outbox(context)
        term.notes_read = 0
        term.last_promises = term.promises() if final else {}

    def closed(self, context):
        if not self.ever_frozen:
            self.handed_over[context.store.partition] = self._terms[id(context)].last_promises

    def interrupted(self, worker, frozen=False):
        self.counts["freezes" if frozen else "crashes"] += 1
        self.ever_frozen |= frozen
        self.handed_over.clear()
        for shard in worker.shards.values():
            self._terms[id(shard.context)].punctual = False

    # What the engine does.

    def started(self, request):
        self._terms[id(request.lane.context)].started(request)

    @contextmanager
    def fetched(self, request):
        """Within this, the request may be posted."""
        term = self._terms[id(request.lane.context)]
        term.fetched(request)
        yield
        term.just_fetched = None  # The collector cannot free a cycle through a request.

    def posted(self, request):
        self.counts["requests"] += 1
        context, endpoint = request.lane.context, request.endpoint
        self._terms[id(context)].posted(request)
        require(context.sending and context.owned, "a request for a partition that is lost")
        require(context.shell.endpoint(endpoint.id) is endpoint, "a request to a former endpoint")
        require(not endpoint.disabled_reason, "a request to a disabled endpoint")
        require(not context.shell.is_paused(endpoint), "a request to a paused endpoint")
        require(endpoint.mode != "pull", "a request to a pull endpoint")
        most = 100 if endpoint.mode == "batch" else 1
        require(0 < len(request.deliveries) <= most, "a request with too many events")
        for delivery in request.deliveries:
            key = endpoint.id, delivery.event_id
            require(delivery.body == self.world.events[delivery.position].body, "a wrong payload")
            self.unanswered.discard((endpoint.id, delivery.position))
            if endpoint.mode == "ordered" and delivery.cause is Cause.FRESH:
                self.read_outbox(context)
                earlier = None if key in self.settled else self.before.get(key)
                require(not earlier or earlier in self.settled, "out of order", key, earlier)

    def answered(self, request, answer):
        self._terms[id(request.lane.context)].answered(request, answer)

    def read_outbox(self, context):
        if context.outbox.notes:
            term = self._terms[id(context)]
            for note in context.outbox.notes[term.notes_read :]:
                self._judge(term, note)
            term.notes_read = len(context.outbox.notes)

    def recorded(self, note):
        if note.status == "dead":
            self.visibly_dead.add((note.endpoint_id, note.event_id))
            self._deaths[note.endpoint_id, note.position] = note

    def _stays_dead(self, note):
        """Whether history, which has recorded the delivery's death, would ignore this note."""
        entry = Entry(note.event_id, note.event_type, note.object_id)
        for each in filter(None, (self._deaths.get((note.endpoint_id, note.position)), note)):
            fold(entry, each)
        return entry.status == "dead"

    def _judge(self, term, note):
        key = note.endpoint_id, note.event_id
        if note.status == "delivered":
            require(
                key in self.arrived or self._stays_dead(note), "delivered, never received", note
            )
        elif note.status == "dead":
            self.counts[f"dead: {note.error or 'refused'}"] += 1
            require(self._may_die(term, note, key), "dead without cause", note)
            self.settled.add(key)
        if note.status in ("delivered", "dead", None):
            self.unanswered.discard((note.endpoint_id, note.position))

    def _may_die(self, term, note, key):
        policy = self.world.policy
        match note.error:
            case "endpoint_disabled":
                endpoint = term.worker.endpoint(note.endpoint_id)
                return endpoint.disabled_reason or (endpoint.id, endpoint.epoch) in self.doomed
            case "retry_window_ended":
                age = self.world.clock.now - self.published_at[key]
                return age >= policy.retry_window - 2 * SKEW_SECONDS
            case "payload_expired":
                return note.position in self.world.past_retention
        return key in term.by_hand or self.refusals[key] >= policy.client_error_attempts

    # The end, once the faults have healed and the time has run.

    def check_end(self):
        world = self.world
        for key in self.published_at:
            ended = key in self.arrived or key in self.visibly_dead
            require(ended or key[0] not in world.endpoints, "lost", key)
        for key in self.unanswered:
            require(key[0] not in world.endpoints, "a retry or a replay came to nothing", key)
        for note in world.history.values():
            excused = self.ever_frozen or (note.endpoint_id, note.event_id) in self.copied
            gone = note.endpoint_id not in world.endpoints
            require(note.status in ("delivered", "dead") or excused or gone, "left open", note)
        for number, log in enumerate(world.changelogs):
            require(world.offsets[number] == len(world.lanes[number]), "offsets stay behind")
            left = [k for k, value in dict(log).items() if value and k[:1] in (ROWS, PAYLOAD_ROWS)]
            require(not left, "rows or payloads are left", left)
        for worker in world.workers:
            require(not worker.budgets.used, "a budget slot is left")
            require(not worker.scratch.rows, "an index is left")
            for shard in worker.shards.values():
                for lane in shard.lanes.values():
                    require(not (lane.backlog or lane.in_flight), "stranded", lane.id)
