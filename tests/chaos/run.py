"""One run: three brokers and three workers under load, and one fault after another."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from random import Random

import aiohttp

from tests.chaos.faults import FAULTS
from tests.chaos.ledger import Ledger
from tests.support.deployment import ENDPOINTS, Deployment
from tests.support.receiver import Receiver
from tests.support.waiting import until

SETTINGS = {
    "partitions": 6,
    "replication_factor": 3,
    "session_timeout": "",
    "retry_schedule": "1s,2s,4s",
    "breaker_cooldown": "2s",
    "request_timeout": "3s",
}
KINDS = {"healthy": 24, "flaky": 6, "outages": 6, "ordered": 6, "batch": 4, "pull": 2}
CUSTOMERS = 40
SETTLE_SECONDS = 180


class Run:
    def __init__(self, seed, cluster, folder):
        self.rng = Random(seed)
        self.cluster = cluster
        self.deployment = Deployment(cluster.address, folder, **SETTINGS)
        topic = self.deployment.settings.topics.events.name
        self.ledger = Ledger(cluster.address, topic, Random(seed))
        self.spans = defaultdict(list)
        self._luck = Random(seed)
        self._healed = False
        self._pullers = []

    async def play(self, events, faults, rate):
        """The ledger's totals, with the rows that never ended as `stranded`."""
        async with Receiver() as receiver:
            try:
                await self.deployment.start(3)
                await self._register(receiver)
                await asyncio.gather(
                    self.ledger.keep_publishing(
                        rate, lambda: self._healed and self.ledger.published >= events
                    ),
                    self._strike(faults),
                )
                with suppress(AssertionError):
                    await until(lambda: not self.ledger.missing(), SETTLE_SECONDS)
                totals = self.ledger.totals()
                totals["stranded"] = await self._rows_left()
                return totals
            finally:
                for puller in self._pullers:
                    puller.cancel()
                self.deployment.close()

    @asynccontextmanager
    async def timing(self, name):
        started = time.time()
        yield
        self.spans[name].append((started, time.time() - 1))

    def pauses(self, name):
        """The longest that a healthy endpoint waited for an event, after each such fault."""
        return [self.ledger.longest_delay(*span) for span in self.spans[name]]

    async def _strike(self, count):
        workers = self.deployment.workers
        faults = self.rng.sample(FAULTS, len(FAULTS)) + self.rng.choices(FAULTS, k=count)
        for fault in faults[:count]:
            await asyncio.sleep(self.rng.uniform(2, 5))
            print(f"  {time.strftime('%X')} {fault.__name__}", flush=True)
            await fault(self, self.rng.choice(workers))
            await asyncio.gather(*(worker.ready() for worker in workers))
            await self._caught_up()
        self._healed = True

    async def _caught_up(self):
        """So that one fault's pause is not laid at the door of the next."""
        since = time.time()

        def prompt():
            recent = self.ledger.delays[-500:]
            return recent and all(at > since and delay < 1 for at, delay in recent)

        with suppress(AssertionError):
            await until(prompt, 30)

    async def _register(self, receiver):
        kinds = [kind for kind, count in KINDS.items() for _ in range(count)]
        for number, kind in enumerate(kinds):
            customer = self.deployment.customer(f"c{number % CUSTOMERS}")
            account = self.ledger.open(customer.customer_id, kind)
            if kind == "pull":
                endpoint = await customer.create_endpoint(mode="pull")
                self._pullers.append(asyncio.create_task(self._pull(customer, endpoint, account)))
                continue
            hook = receiver.hook()
            hook.answer = self._answerer(hook, account)
            await customer.create_endpoint(
                hook.url, mode=kind if kind in ("ordered", "batch") else "push"
            )

    def _answerer(self, hook, account):
        failure_rate = {"flaky": 0.3, "ordered": 0.03, "batch": 0.1}.get(account.kind, 0)
        phase = self._luck.uniform(0, 30)

        async def answer(request):
            hook.requests.clear()
            if account.kind == "outages" and not self._healed and (time.time() + phase) % 30 < 12:
                await asyncio.sleep(self._luck.choice((0, 5)))
                return 503
            if self._luck.random() < failure_rate:
                return 500
            for envelope in request.json["events"] if account.kind == "batch" else [request.json]:
                self.ledger.receive(account, envelope)
            return 200

        return answer

    async def _pull(self, customer, endpoint, account):
        path, cursor = f"{ENDPOINTS}/{endpoint['id']}/events", {}
        while True:
            await asyncio.sleep(0.2)
            with suppress(aiohttp.ClientError, TimeoutError):
                api = customer.via(self._luck.choice(self.deployment.workers))
                reply = await asyncio.wait_for(api.request("GET", path, limit=250, **cursor), 3)
                if reply.status == 200 and self._luck.random() > 0.1:  # Or else the client crashed.
                    for envelope in reply.json["data"]:
                        self.ledger.receive(account, envelope)
                    cursor = {"cursor": reply.json["next_cursor"]}

    async def _rows_left(self):
        """A frozen worker's late write may revive a finished row, which only the next restore
        sees. So every worker starts again, and then the changelog must come to hold no delivery."""
        await asyncio.gather(*(worker.restart() for worker in self.deployment.workers))
        deadline = time.monotonic() + 60
        while True:
            await asyncio.sleep(3)
            records = await self.deployment.records(self.deployment.settings.topics.backlog)
            rows = {record.key: record.value for record in records}
            left = sum(key[:1] in b"dp" and value is not None for key, value in rows.items())
            if not left or time.monotonic() > deadline:
                return left
