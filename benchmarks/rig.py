"""A broker, a receiver and workers, and the measuring of them."""

import asyncio
import json
import logging
import os
import shutil
import statistics
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import psutil
from aiokafka.admin import AIOKafkaAdminClient

from benchmarks.receiver import SECRET, Receiver
from hooklane.pipeline.kafka import Broker
from tests.support.deployment import Deployment

WARM_SECONDS = 4


def cpu_seconds(pids):
    """Of all the processes' threads, in user and kernel mode."""
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def confine(pids, cores):
    for pid in pids:
        for thread in psutil.Process(pid).threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


@contextmanager
def apart(measured, others):
    """Each measured process gets a core, and the others keep off those if any is left."""
    cores = sorted(os.sched_getaffinity(0))
    for pid, core in zip(measured, cycle(reversed(cores))):
        confine([pid], [core])
    confine(others, cores[: -len(measured)] or cores)
    try:
        yield
    finally:
        confine(filter(psutil.pid_exists, [*measured, *others]), cores)


def pids_of(deployment):
    return [worker.process.pid for worker in deployment.workers if worker.running]


@dataclass
class Figure:
    count: int
    seconds: float
    cpu_seconds: float
    broker_cpu_seconds: float
    p50_ms: float = 0
    p99_ms: float = 0
    requests: int = 0
    most_open: int = 0
    history_behind: bool = False
    """If so, some of the cost was put off past the measuring."""

    @property
    def per_cpu_second(self):
        return self.count / self.cpu_seconds

    @property
    def cpu_us(self):
        return 1e6 * self.cpu_seconds / self.count


def middle(figures, key):
    """The median one, or the higher of the two."""
    return sorted(figures, key=key)[len(figures) // 2]


class Rig:
    def __init__(self, folder, broker, receiver, seconds):
        self.folder = folder
        self.broker = broker
        self.receiver = receiver
        self.seconds = seconds

    @asynccontextmanager
    async def deployment(self, endpoints, workers=1, **settings):
        """With the default settings, but for what it takes to reach the receiver."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        usual = {"partitions": 24, "session_timeout": "", "max_endpoints": 100}
        reach = {"ca_file": self.receiver.ca_file, "dns_servers": self.receiver.dns}
        deployment = Deployment(self.broker.address, folder, **usual | reach | settings)
        try:
            await deployment.start(workers)
            await self._import(deployment, endpoints)
            yield deployment
        except Exception:
            deployment.print_logs()
            raise
        finally:
            deployment.close()
            shutil.rmtree(folder)
            await self.delete_topics(deployment.settings.topics.all())

    async def delete_topics(self, topics):
        admin = AIOKafkaAdminClient(bootstrap_servers=self.broker.address)
        await admin.start()
        await admin.delete_topics([topic.name for topic in topics])
        await admin.close()

    async def measure(self, pids, *, warm_seconds=WARM_SECONDS, until=None, count=None, beside=()):
        """The distinct verified deliveries, or `count`, of one window and what they cost."""
        count = count or (lambda: self.receiver.delivered)

        def read():
            return count(), time.monotonic(), cpu_seconds(pids), cpu_seconds([self.broker.pid])

        with apart(pids, [os.getpid(), self.broker.pid, self.receiver.pid, *beside]):
            await asyncio.sleep(warm_seconds)
            self.receiver.take()
            before = read()
            await (until or asyncio.sleep(self.seconds))
            figure = Figure(*(end - start for start, end in zip(before, read(), strict=True)))
        taken = self.receiver.take()
        figure.requests, figure.most_open = taken["requests"], taken["most_open"]
        if len(taken["delays"]) > 100:
            percentiles = statistics.quantiles(taken["delays"], n=100)
            figure.p50_ms, figure.p99_ms = 1000 * percentiles[49], 1000 * percentiles[98]
        return figure

    async def _import(self, deployment, endpoints):
        path = deployment.folder / "endpoints.jsonl"
        with path.open("w") as file:
            for number, fields in enumerate(endpoints):
                usual = {"id": f"ep_{number}", "event_types": ["*"], "secret": SECRET}
                print(json.dumps(usual | fields), file=file)
        if path.stat().st_size:
            code, output, errors = await deployment.command("endpoints", "import", path)
            assert code == 0, output + errors


@contextmanager
def rig(seconds):
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="hooklane-bench-") as name:
        folder = Path(name)
        quick_deletes = {"log.segment.delete.delay.ms": 0}
        with (
            Broker(folder / "kafka", properties=quick_deletes, full_jit=True) as broker,
            Receiver(folder) as receiver,
        ):
            try:
                yield Rig(folder, broker, receiver, seconds)
            finally:
                broker.kill()
