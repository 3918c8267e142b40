"""Events, and two ways to publish them: as fast as they are delivered, or at a steady rate."""

import asyncio
import itertools
import json
import random
import string
import time
from collections import defaultdict
from contextlib import asynccontextmanager

from hooklane.schemas.event import Event, encode
from hooklane.tables.log import Partition
from hooklane.tables.producer import Producer

TYPES = ("invoice.paid", "invoice.sent", "order.shipped")
_numbers = itertools.count()


def payload(rng, size):
    """JSON of about this size, in short fields of random letters and digits."""
    fields = {}
    for number in range(max(1, size // 50)):
        text = "".join(rng.choices(string.ascii_letters + string.digits, k=24))
        fields[f"f{number:05}"] = [text, rng.randrange(10**7, 10**8)]
    return json.dumps(fields).encode()


class Events:
    """For customers from `c<first>` up, drawn at random. Objects are 0.5 to 1.5 times `size`."""

    def __init__(self, customers, size=2048, objects=0, first=0):
        self._rng = rng = random.Random()
        self._customers = range(first, first + customers)
        self._objects = objects
        sizes = [min(size * rng.uniform(0.5, 1.5), 250_000) for _ in range(50)]
        self._payloads = [payload(rng, int(size if size > 250_000 else s)) for s in sizes]

    def next(self):
        rng, now = self._rng, time.time()
        return Event(
            f"evt_{next(_numbers)}-{int(now * 1e6)}",
            f"c{rng.choice(self._customers)}",
            rng.choice(TYPES),
            int(now * 1000),
            rng.choice(self._payloads),
            f"obj_{rng.randrange(self._objects)}" if self._objects else None,
        )


class Load:
    """Each event goes to a partition of its own choosing, as with a keyed producer."""

    def __init__(self, producer, topic, events):
        self._producer = producer
        self._partitions = [Partition(topic.name, n) for n in range(topic.partitions)]
        self._events = events
        self.published = 0

    async def publish(self, count):
        outputs = defaultdict(list)
        for _ in range(count):
            event = self._events.next()
            key = (event.object_id or event.id).encode()
            outputs[self._partitions[hash(key) % len(self._partitions)]].append(
                (key, encode(event))
            )
        self.published += count
        await self._producer.write(outputs)

    async def fill(self, count):
        for start in range(0, count, 2000):
            await self.publish(min(2000, count - start))

    async def keep_ahead(self, finished, ahead):
        """Keep this many events unfinished, so that the consumer always has work."""
        while True:
            if (room := int(finished() + ahead - self.published)) >= ahead / 4:
                await self.publish(min(room, 2000))
            else:
                await asyncio.sleep(0.005)

    async def keep_rate(self, rate):
        started, before = time.monotonic(), self.published
        while True:
            await self.publish(int((time.monotonic() - started) * rate) + before - self.published)
            await asyncio.sleep(0.002)


@asynccontextmanager
async def loading(connection, topic, events):
    producer = Producer(connection, [topic.name])
    await producer.start()
    try:
        yield Load(producer, topic, events)
    finally:
        await producer.stop()


@asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        if task.done():
            task.result()
        task.cancel()
