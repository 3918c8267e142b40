"""Publishes with another client than Hooklane's, and compares what Kafka acknowledged with what
the endpoints got."""

import asyncio
import io
import json
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import fastavro
from confluent_kafka import Producer

from hooklane.schemas.event import SCHEMA_TEXT

SCHEMA = fastavro.parse_schema(json.loads(SCHEMA_TEXT))
OBJECTS_A_CUSTOMER = 20


@dataclass
class Account:
    """One endpoint's. Events are known by their number, which follows the order of publishing."""

    customer_id: str
    kind: str
    received: Counter = field(default_factory=Counter)
    newest: dict = field(default_factory=dict)
    out_of_order: int = 0


class Ledger:
    def __init__(self, brokers, topic, rng):
        options = {"bootstrap.servers": brokers, "enable.idempotence": True, "log_level": 0}
        # Every request costs three brokers' time, which a small machine runs out of.
        self._producer = Producer(options | {"linger.ms": 100})
        self._topic = topic
        self._rng = rng
        self.accounts = []
        self.acknowledged = defaultdict(dict)
        """When, by customer and number."""
        self.published = 0
        self.delays = []
        """For healthy endpoints: when each event was acknowledged, and how long it then took."""

    def open(self, customer_id, kind):
        self.accounts.append(Account(customer_id, kind))
        return self.accounts[-1]

    async def keep_publishing(self, rate, enough):
        customers = sorted({account.customer_id for account in self.accounts})
        started = time.monotonic()
        while not enough():
            while self.published < (time.monotonic() - started) * rate:
                self._publish(self._rng.choice(customers))
            self._producer.poll(0)
            await asyncio.sleep(0.02)
        await asyncio.to_thread(self._producer.flush, 120)

    def receive(self, account, envelope):
        number, payload = int(envelope["id"][4:]), envelope["data"]["object"]
        account.received[number] += 1
        if account.received[number] > 1:
            return
        if account.kind == "ordered":
            account.out_of_order += number < account.newest.get(payload["object"], -1)
            account.newest[payload["object"]] = number
        if account.kind == "healthy" and (at := self.acknowledged[account.customer_id].get(number)):
            self.delays.append((at, time.time() - at))

    def missing(self):
        return sum(
            len(self.acknowledged[account.customer_id].keys() - account.received.keys())
            for account in self.accounts
        )

    def longest_delay(self, start, end):
        return max((delay for at, delay in self.delays if start <= at <= end), default=0)

    def totals(self):
        return Counter(
            acknowledged=sum(map(len, self.acknowledged.values())),
            deliveries=sum(len(account.received) for account in self.accounts),
            duplicates=sum(a.received.total() - len(a.received) for a in self.accounts),
            lost=self.missing(),
            out_of_order=sum(account.out_of_order for account in self.accounts),
        )

    def _publish(self, customer_id):
        number, self.published = self.published, self.published + 1
        object_id = f"{customer_id}/{self._rng.randrange(OBJECTS_A_CUSTOMER)}"
        event = {
            "id": f"evt_{number}",
            "customer_id": customer_id,
            "type": "invoice.paid",
            "created": int(time.time() * 1000),
            "object": json.dumps({"object": object_id, "padding": "x" * self._rng.randrange(2000)}),
            "object_id": object_id,
        }
        fastavro.schemaless_writer(value := io.BytesIO(), SCHEMA, event)

        def acknowledge(error, _):
            if not error:
                self.acknowledged[customer_id][number] = time.time()

        self._producer.produce(self._topic, value.getvalue(), object_id, on_delivery=acknowledge)
