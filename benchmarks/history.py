"""History's queries with 500,000 deliveries stored and with ten times as many.

    python -m benchmarks.history [--deliveries N] [--brokers HOST:PORT]

Two real workers read made-up notes from their attempts topics. The queries go over HTTP, to
each in turn, so that both meet the same noise.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
from aiokafka.admin import AIOKafkaAdminClient

from benchmarks.rig import cpu_seconds, pids_of
from hooklane.pipeline.kafka import Broker
from hooklane.schemas.delivery import NOTES, NOTES_A_RECORD, Attempt, Note, delivery_id, position_of
from hooklane.schemas.endpoint import lane_number
from hooklane.schemas.topics import DAY_SECONDS
from hooklane.tables.cluster import LATEST, Cluster
from hooklane.tables.log import Partition
from hooklane.tables.producer import Producer
from tests.support.deployment import ENDPOINTS, Deployment
from tests.support.receiver import Receiver
from tests.support.waiting import until

PARTITIONS, CUSTOMERS, EACH = 4, 20, 10
REAL_EVENTS = 500
CHUNK = 10_000
ROUNDS = 300
BIG = f"{ENDPOINTS}/ep_0"


class Stock:
    """Half of the deliveries are of one endpoint, and the rest of 199 others. Half are spread
    over 29 days, and the rest over the last hour. One in 100 waited first, and half of those died.
    One in 1,000 is of a rare type, and every third has an object."""

    def __init__(self, deployment, count):
        self.deployment, self.count, self.now = deployment, count, time.time()
        self.customer = deployment.customer("cus_0")
        self.stride = count // REAL_EVENTS
        """One delivery in so many has its event in Kafka."""

    def at(self, number):
        share = 2 * number / self.count
        ago = 3600 + 29 * DAY_SECONDS * (1 - share) if share < 1 else 3600 * (2 - share)
        return self.now - ago

    def position(self, number):
        return position_of(
            int(self.at(number) * 1000),
            self.events,
            number // self.stride if number % self.stride == 0 else REAL_EVENTS + number,
        )

    def notes(self, number):
        endpoint = f"ep_{number // 2 % (CUSTOMERS * EACH - 1) + 1 if number % 2 else 0}"
        kind = "refund.failed" if number % 1000 == 200 else f"invoice.{number % 7}"
        thing = f"obj_{number // 60}" if number % 3 == 0 else None
        at = self.at(number)
        head = endpoint, self.position(number), f"evt_{number}", kind, thing, number, at
        if number % 100 == 0:
            yield Note(*head, "pending")
        if number % 200 == 0:
            yield Note(*head, "dead", Attempt(at, 400, 40, None, b"unknown field"), True)
        else:
            yield Note(*head, "delivered", Attempt(at, 200, 20 + number % 83, None, b"ok"), True)

    async def fill(self):
        """Returns the worker's CPU microseconds a delivery, for each half."""
        ids = range(0, self.count, self.stride)
        await self.customer.publish_many([{"id": f"evt_{n}", "object_id": "one"} for n in ids])
        settings = self.deployment.settings
        async with Cluster(settings.connection, [settings.topics.events.name]) as cluster:
            ends = await cluster.offsets(cluster.partitions(settings.topics.events.name), LATEST)
        self.events = max(ends, key=ends.get).partition
        for number in range(CUSTOMERS * EACH):
            customer = self.deployment.customer(f"cus_{number // EACH}")
            await customer.create_endpoint(mode="pull", id=f"ep_{number}", event_types=["none"])
        half = self.count // 2
        return [await self._write(range(start, start + half)) for start in (0, half)]

    async def _write(self, numbers):
        settings, pids = self.deployment.settings, pids_of(self.deployment)
        topic = settings.topics.attempts.name
        producer = Producer(settings.connection, [topic])
        await producer.start()
        before = cpu_seconds(pids)
        for start in numbers[::CHUNK]:
            lanes = [[] for _ in range(PARTITIONS)]
            for number in range(start, min(start + CHUNK, numbers.stop)):
                for note in self.notes(number):
                    lanes[lane_number(note.endpoint_id, PARTITIONS)].append(note)
            await producer.write(
                {Partition(topic, n): packed(notes) for n, notes in enumerate(lanes)}
            )
        await producer.stop()

        async def caught_up():
            replies = [
                await self.customer.request("GET", f"{ENDPOINTS}/ep_{n}/deliveries", limit=1)
                for n in range(EACH)
            ]
            return all(reply.status == 200 for reply in replies)

        await until(caught_up, 1800)
        busy = 1
        while busy > 0.1:  # Compaction counts too.
            began = cpu_seconds(pids)
            await asyncio.sleep(1)
            busy = cpu_seconds(pids) - began
        return 1e6 * (cpu_seconds(pids) - before) / len(numbers)

    def queries(self, dice):
        number = dice.randrange(self.count // 4, self.count) // 6 * 6
        real = dice.randrange(REAL_EVENTS) * self.stride
        listing, at, thing = f"{BIG}/deliveries", self.at(number), f"obj_{number // 60}"
        return {
            "first page": listing,
            "page of 250, at any time": f"{listing}?limit=250&to={at}",
            "from and to": f"{listing}?from={at - 600}&to={at}",
            "status=delivered": f"{listing}?status=delivered&to={at}",
            "status=failed": f"{listing}?status=failed&to={at}",
            "status=pending, none": f"{listing}?status=pending",
            "rare type": f"{listing}?event_type=refund.failed&to={at}",
            "rare type by prefix": f"{listing}?event_type=refund.*&to={at}",
            "type and status": f"{listing}?event_type=invoice.3&status=dead&to={at}",
            "type and status, none": f"{listing}?event_type=refund.failed&status=delivered",
            "event_id": f"{listing}?event_id=evt_{number}",
            "object_id and status": f"{listing}?object_id={thing}&status=delivered",
            "search by event_id": f"/v1/deliveries?event_id=evt_{number}",
            "search by object_id": f"/v1/deliveries?object_id={thing}",
            "one delivery": f"/v1/deliveries/{delivery_id(self.position(real), 'ep_0')}",
            "health": f"{BIG}/health",
            "stats of a week": f"{BIG}/stats?period=week",
        }

    async def ask(self, session, name, path):
        """Returns milliseconds."""
        headers = {"Authorization": f"Bearer {self.customer.key}", "Hooklane-Customer": "cus_0"}
        began = time.perf_counter()
        async with session.get(self.customer.url + path, headers=headers) as response:
            body = await response.read()
        taken = time.perf_counter() - began
        assert response.status == 200, body
        assert b'"payload_expired":true' not in body
        assert (b'"data":[]' in body) == name.endswith("none"), path
        return 1000 * taken


def packed(notes):
    starts = range(0, len(notes), NOTES_A_RECORD)
    return [(None, NOTES.encode(notes[start : start + NOTES_A_RECORD])) for start in starts]


def percentile(values, rank):
    return statistics.quantiles(values, n=100)[rank - 1]


async def compare(stocks, session):
    dice, times = random.Random(1), {}
    for _ in range(ROUNDS):
        for asked in zip(*(stock.queries(dice).items() for stock in stocks), strict=True):
            for stock, (name, path) in zip(stocks, asked, strict=True):
                times.setdefault(name, {}).setdefault(stock, []).append(
                    await stock.ask(session, name, path)
                )
    print(
        f"{'ms':26}"
        + "".join(f"{f'{s.count:,}: p50':>16}{'p99':>7}" for s in stocks)
        + "  p99 ratio"
    )
    for name, by_stock in times.items():
        small, large = ([percentile(ms, 50), percentile(ms, 99)] for ms in by_stock.values())
        figures = "".join(f"{p50:16.1f}{p99:7.1f}" for p50, p99 in (small, large))
        print(f"{name:26}{figures}{large[1] / small[1]:11.2f}")


async def disturb(stock, session):
    """The delay of 200 events a second, in alternate seconds with and without 50 queries."""
    dice, delays = random.Random(2), {False: [], True: []}

    async def query():
        for _ in range(50):
            name, path = dice.choice(list(stock.queries(dice).items()))
            await asyncio.gather(stock.ask(session, name, path), asyncio.sleep(0.02))

    async with Receiver() as receiver:
        customer, hook = stock.deployment.customer(), receiver.hook()
        await customer.create_endpoint(hook.url)
        for second in range(40):
            querying = asyncio.ensure_future(query() if second % 2 else asyncio.sleep(1))
            while not querying.done():
                mark = {"at": time.time(), "queried": bool(second % 2)}
                await asyncio.gather(
                    customer.publish_many([{"object": mark}] * 4), asyncio.sleep(0.02)
                )
            await querying
        for request in hook.requests:
            mark = request.json["data"]["object"]
            delays[mark["queried"]].append(1000 * (request.at - mark["at"]))
    quiet, queried = (percentile(some, 99) for some in delays.values())
    print(f"delivery p99: {quiet:.0f} ms alone, {queried:.0f} ms with queries")


async def delete_topics(settings):
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.kafka_brokers)
    await admin.start()
    await admin.delete_topics([topic.name for topic in settings.topics.all()])
    await admin.close()


async def run(deliveries, brokers):
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hooklane-bench-")))
        brokers = brokers or stack.enter_context(Broker(folder / "kafka")).address
        stocks = []
        for count in (deliveries // 10, deliveries):
            (own := folder / str(count)).mkdir()
            deployment = Deployment(brokers, own, partitions=PARTITIONS, session_timeout="30s")
            stack.push_async_callback(delete_topics, deployment.settings)
            stack.callback(deployment.close)
            await deployment.start()
            stocks.append(Stock(deployment, count))
            sparse, dense = await stocks[-1].fill()
            size = sum(file.stat().st_size for file in own.glob("*/history/*/*"))
            print(
                f"{count:,} deliveries: {size / count:.0f} bytes each; CPU {dense:.1f} µs each in "
                f"the busy hour, {sparse:.1f} µs over the 29 days",
                flush=True,
            )
        session = await stack.enter_async_context(aiohttp.ClientSession())
        await compare(stocks, session)
        await disturb(stocks[-1], session)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--deliveries", type=int, default=5_000_000, help="a multiple of 100,000")
    parser.add_argument("--brokers", help="a broker that already runs")
    asyncio.run(run(**vars(parser.parse_args())))
