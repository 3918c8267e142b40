from dataclasses import replace

import pytest

from tests.simulator.world import DEFAULTS, World


class Bench(World):
    """One worker, with a record of its requests. The referee watches these tests too."""

    def __init__(self, slots=(100, 1000), **policy):
        super().__init__(policy=replace(DEFAULTS, **policy), slots=slots)
        self.requests = []
        """The time of each, with its events' ids."""
        self.on_request.append(self._record)
        self.run(1)

    def _record(self, request):
        self.requests.append((self.clock.now, [d.event_id for d in request.deliveries]))

    def note(self, event, endpoint_id="ep"):
        return self.history[endpoint_id, event.position]

    def fate(self, event, endpoint_id="ep"):
        note = self.note(event, endpoint_id)
        return note.status, note.error

    def times(self, event):
        return [at for at, ids in self.requests if event.event_id in ids]

    def publish_many(self, count, object_id=None, endpoint_id="ep", **more):
        return [self.publish(endpoint_id, object_id, **more) for _ in range(count)]

    def kinds(self):
        return [notice.kind for notice in self.notices]

    def restart(self, wipe=True, skew=0.0):
        self.crash(self.workers[0], wipe, skew)
        while not self.workers[0].shards:
            self.run(0.01)


@pytest.fixture
def bench():
    return Bench
