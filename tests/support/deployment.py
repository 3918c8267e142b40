"""Real `hooklane worker` processes on the test broker, and a client of their API.

    async def test_something(deployment):       # Shared by all tests: use a customer of your own.
        customer = deployment.customer()
        endpoint = await customer.create_endpoint(url)
        await customer.publish("invoice.paid", {"total": 12})

    async def test_failover(deploy):            # The test's own, with any settings.
        deployment = await deploy(workers=2, retry_schedule="1s")
        await deployment.workers[0].kill()

A test that fails shows what its workers logged.
"""

import asyncio
import base64
import io
import json
import os
import shutil
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from hooklane.pipeline.children import Child
from hooklane.pipeline.dev import LOOPBACK_NETWORKS, WORKER
from hooklane.pipeline.ports import LOOPBACK, free_port
from hooklane.pipeline.settings import PREFIX, parse_settings
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from tests.support.waiting import until

ADMIN_KEY = "admin-key-" + "a" * 32
PUBLISH_KEY = "publish-key-" + "p" * 32
MASTER_KEY = base64.b64encode(b"m" * 32).decode()
ENDPOINTS = "/v1/webhook_endpoints"


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body) if self.body else None


@dataclass(frozen=True)
class Api:
    """One caller of one worker. `get`, `post` and the like return the JSON of a success and fail
    on anything else; `request` returns whatever came. Keywords become the query."""

    url: str
    key: str | None = ADMIN_KEY
    customer_id: str | None = None

    def via(self, worker):
        return replace(self, url=worker.url)

    def with_key(self, key):
        return replace(self, key=key)

    async def request(self, method, path, body=None, *, headers=None, **query):
        """`body` is bytes to send as they are, or a value to send as JSON."""
        own = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        if self.customer_id and self.key == ADMIN_KEY:
            own["Hooklane-Customer"] = self.customer_id
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        url = URL(self.url + path, encoded=True)
        url = url.extend_query({name.rstrip("_"): value for name, value in query.items()})
        async with aiohttp.request(
            method, url, data=data and io.BytesIO(data), headers=own | (headers or {})
        ) as response:
            return Reply(response.status, response.headers, await response.read())

    async def succeed(self, method, path, body=None, **query):
        """Like a good client, it asks again after a 503."""
        reply = None

        async def answered():
            nonlocal reply
            reply = await self.request(method, path, body, **query)
            return reply.status != 503

        with suppress(AssertionError):
            await until(answered)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.body.decode()}"
        return reply.json

    async def get(self, path, **query):
        return await self.succeed("GET", path, **query)

    async def post(self, path, body=None):
        return await self.succeed("POST", path, body)

    async def put(self, path, body):
        return await self.succeed("PUT", path, body)

    async def patch(self, path, body):
        return await self.succeed("PATCH", path, body)

    async def delete(self, path):
        return await self.succeed("DELETE", path)

    async def list(self, path, **query):
        """The items of every page."""
        page = await self.get(path, **query)
        items = page["data"]
        while page["next_cursor"]:
            page = await self.get(path, **query, cursor=page["next_cursor"])
            items += page["data"]
        return items

    async def create_endpoint(self, url=None, event_types=("*",), **fields):
        return await self.post(ENDPOINTS, {"url": url, "event_types": event_types, **fields})

    async def publish(self, event_type="invoice.paid", payload=None, **fields):
        """An event for this customer, with `payload` as its object. Returns its id."""
        event = {"type": event_type, "object": {} if payload is None else payload, **fields}
        return (await self.publish_many([event]))[0]

    async def publish_many(self, events):
        """Each is a dict of the fields that matter to the test. Returns their ids."""
        usual = {"customer_id": self.customer_id, "type": "invoice.paid", "object": {}}
        body = [usual | {"id": f"evt_{uuid.uuid4().hex}"} | event for event in events]
        return (await self.with_key(PUBLISH_KEY).post("/v1/events", body))["ids"]

    async def with_token(self, **fields):
        """The same customer, calling with a new token."""
        path = f"/v1/customers/{self.customer_id}/tokens"
        return self.with_key((await self.with_key(ADMIN_KEY).post(path, fields))["token"])


class Worker:
    command = WORKER

    def __init__(self, deployment, name, settings):
        self.name = name
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.data_dir = deployment.folder / name
        self.log_path = deployment.folder / f"{name}.log"
        self.log_path.touch()
        own = variables(port=self.port, data_dir=self.data_dir, **settings)
        self.environment = deployment.environment | own
        self.process = None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return bool(self.process) and self.process.exit_code is None

    def launch(self, **settings):
        """Start without waiting. Settings that are given stay for later starts."""
        assert not self.running
        self.close()
        self.environment |= variables(**settings)
        with self.log_path.open("ab") as output:
            self.process = Child(self.command, output, self.environment)

    async def start(self, **settings):
        self.launch(**settings)
        await self.ready()

    async def ready(self, timeout=60):
        async def is_ready():
            assert self.running, f"{self.name} has ended:\n{self.log[-4000:]}"
            with suppress(aiohttp.ClientError):
                return (await Api(self.url).request("GET", "/readyz")).status == 200

        await until(is_ready, timeout)

    async def ended(self):
        """Wait for it to end by itself, and return its exit code."""
        await until(lambda: not self.running)
        return self.process.exit_code

    async def stop(self):
        """SIGTERM. Returns the exit code."""
        await asyncio.to_thread(self.process.stop)
        return self.process.exit_code

    async def kill(self):
        """kill -9"""
        await asyncio.to_thread(self.close)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def wipe(self):
        assert not self.running
        shutil.rmtree(self.data_dir)

    async def restart(self, *, kill=False, wipe=False, **settings):
        await (self.kill() if kill else self.stop())
        if wipe:
            self.wipe()
        await self.start(**settings)

    async def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        text = (await Api(self.url).request("GET", "/metrics")).body.decode()
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def close(self):
        process, self.process = self.process, None
        if process:
            with suppress(ValueError):  # Its pipe is closed if it was stopped.
                process.kill()


class Deployment:
    """Settings are named like the fields of `Settings`, and written as in the environment."""

    def __init__(self, brokers, folder, **settings):
        self.folder = folder
        self.workers = []
        usual = {
            "kafka_brokers": brokers,
            "topic_prefix": f"test-{uuid.uuid4().hex[:12]}",
            "partitions": 2,
            "replication_factor": 1,
            "admin_key": ADMIN_KEY,
            "publish_key": PUBLISH_KEY,
            "master_key": MASTER_KEY,
            "allow_networks": ",".join(LOOPBACK_NETWORKS),
            "session_timeout": "6s",
        }
        others = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        self.environment = others | variables(**usual | settings)
        self.settings = parse_settings(self.environment)

    @property
    def admin(self):
        """The admin key, at the first worker that runs."""
        return Api(next(worker.url for worker in self.workers if worker.running))

    def customer(self, customer_id=None):
        """The admin key, acting for a new customer unless one is named."""
        return replace(self.admin, customer_id=customer_id or f"cus_{uuid.uuid4().hex[:12]}")

    def new_worker(self, **settings):
        """One that is not started yet."""
        self.workers.append(Worker(self, f"worker-{len(self.workers)}", settings))
        return self.workers[-1]

    async def add_worker(self, **settings):
        await (worker := self.new_worker(**settings)).start()
        return worker

    async def start(self, workers=1):
        await asyncio.gather(*(self.add_worker() for _ in range(workers)))
        await asyncio.gather(*(worker.ready() for worker in self.workers))

    async def command(self, *arguments):
        """Run `hooklane …` against this deployment. Returns its exit code, stdout and stderr."""
        url = next((worker.url for worker in self.workers if worker.running), "")
        process = await asyncio.create_subprocess_exec(
            *WORKER[:-1],
            *map(str, arguments),
            env=self.environment | variables(url=url),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = await process.communicate()
        return process.returncode, output.decode(), errors.decode()

    async def records(self, topic):
        """All that a `Topic` holds now."""
        async with Cluster(self.settings.connection, [topic.name]) as cluster:
            await until(lambda: cluster.partitions(topic.name))
            partitions = cluster.partitions(topic.name)
            starts = await cluster.offsets(partitions, EARLIEST)
            ends = await cluster.offsets(partitions, LATEST)
            return [
                record
                for partition in partitions
                async for batch in cluster.read(partition, starts[partition], ends[partition])
                for record in batch.records
            ]

    def print_logs(self, since=None):
        for worker in self.workers:
            log = worker.log[(since or {}).get(worker, 0) :]
            print(f"----- {worker.name} -----\n{log[-20_000:]}", file=sys.stderr)

    def close(self):
        for worker in self.workers:
            worker.close()


def variables(**settings):
    return {PREFIX + name.upper(): str(value) for name, value in settings.items()}


def started(deployment, starting):
    """The body of a fixture that outlives each test's event loop."""
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(starting)
        yield deployment
    finally:
        deployment.close()


def lent(deployment):
    """The body of a fixture that shows what a shared deployment logged during one test."""
    since = {worker: len(worker.log) for worker in deployment.workers}
    yield deployment
    deployment.print_logs(since)


def starter(kind, kafka, tmp_path_factory):
    """The body of a fixture that starts deployments of this kind, which end with the test."""
    made = []

    async def start(workers=1, **settings):
        made.append(kind(kafka.address, tmp_path_factory.mktemp("own"), **settings))
        await (deployment := made[-1]).start(workers)
        return deployment

    yield start
    for deployment in made:
        deployment.close()
        deployment.print_logs()


@pytest.fixture
def deploy(kafka, tmp_path_factory):
    """`kafka_brokers=` names another broker."""
    yield from starter(Deployment, kafka, tmp_path_factory)


@pytest.fixture(scope="session")
def shared_deployment(kafka, tmp_path_factory):
    deployment = Deployment(kafka.address, tmp_path_factory.mktemp("shared"))
    yield from started(deployment, deployment.start(workers=2))


@pytest.fixture
def deployment(shared_deployment):
    """Two workers with the usual settings, shared by all tests: never stop or pause them."""
    yield from lent(shared_deployment)
