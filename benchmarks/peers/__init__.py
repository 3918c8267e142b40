"""What Hooklane is compared with, on the same events and the same receiver."""

import asyncio
import json
import os
import shutil
import sys
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from yarl import URL

from benchmarks.load import Events, loading, running
from benchmarks.workloads import AHEAD
from hooklane.pipeline.children import Child
from hooklane.pipeline.ports import LOOPBACK, free_port, is_free
from hooklane.schemas.event import envelope
from hooklane.schemas.topics import Topic
from hooklane.tables.connection import Connection
from hooklane.tables.provision import ensure_topics
from tests.support.waiting import until

ENDPOINTS = 1000


class Unavailable(Exception):
    """A program that the peer needs is not installed."""


def _start(stack, rig, *arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables
    output = stack.enter_context((rig.folder / "peer.log").open("ab"))
    child = Child([sys.executable, "-m", *arguments], output, environment)
    stack.callback(child.kill)
    return child


def _urls(rig, tls=False):
    path = rig.folder / "urls.json"
    path.write_text(json.dumps({f"c{n}": rig.receiver.url(n, tls=tls) for n in range(ENDPOINTS)}))
    return str(path)


async def _measure_once_delivering(rig, child):
    before = rig.receiver.delivered
    try:
        await until(lambda: rig.receiver.delivered > before + 100)
    except AssertionError:
        print((rig.folder / "peer.log").read_text()[-4000:], file=sys.stderr)
        raise
    return await rig.measure([child.pid])


async def bare(rig, tls=False):
    with ExitStack() as stack:
        arguments = _urls(rig, tls), str(rig.receiver.ca_file), str(rig.seconds)
        return await _measure_once_delivering(
            rig, _start(stack, rig, "benchmarks.peers.bare", *arguments)
        )


async def plain_faust(rig):
    name, connection = f"faust-{uuid.uuid4().hex[:8]}", Connection((rig.broker.address,))
    topics = [Topic(f"{name}.{part}", 24, 3600) for part in ("events", "lanes", "attempts")]
    await ensure_topics(connection, topics, 1, create=True)
    with ExitStack() as stack:
        variables = {"NAME": name, "BROKER": rig.broker.address, "URLS": _urls(rig)}
        arguments = "--datadir", str(rig.folder / name), "-L", "uvloop", "worker", "--without-web"
        child = _start(stack, rig, "benchmarks.peers.plain_faust", *arguments, **variables)
        before = rig.receiver.delivered
        async with (
            loading(connection, topics[0], Events(ENDPOINTS)) as load,
            running(load.keep_ahead(lambda: rig.receiver.delivered - before, AHEAD)),
        ):
            figure = await _measure_once_delivering(rig, child)
    await rig.delete_topics(topics)
    return figure


async def celery(rig):
    """Only its worker is counted: not Redis, and not whatever would fan events out into tasks."""
    if not shutil.which("redis-server"):
        raise Unavailable("redis-server is not on the PATH")
    # The app is imported once, and keeps its address for every round.
    port = URL(os.environ.setdefault("BENCH_REDIS", f"redis://{LOOPBACK}:{free_port()}")).port
    from benchmarks.peers.celery_tasks import deliver

    events, urls = Events(ENDPOINTS), json.loads(Path(_urls(rig)).read_text())
    before, queued = rig.receiver.delivered, 0

    async def keep_queueing():
        nonlocal queued
        while True:
            if queued < rig.receiver.delivered - before + 1000:
                event = events.next()
                deliver.delay(urls[event.customer_id], event.id, envelope(event).decode())
                queued += 1
                await asyncio.sleep(0)
            else:
                await asyncio.sleep(0.02)

    with ExitStack() as stack:
        options = "--bind", LOOPBACK, "--port", str(port), "--save", "", "--loglevel", "warning"
        output = stack.enter_context((rig.folder / "redis.log").open("ab"))
        stack.callback(Child(["redis-server", *options], output).kill)
        await until(lambda: not is_free(port))
        arguments = "-A", "benchmarks.peers.celery_tasks", "worker", "-P", "gevent", "-c", "100"
        quiet = "--without-gossip", "--without-mingle", "--without-heartbeat"
        child = _start(stack, rig, "celery", *arguments, *quiet)
        async with running(keep_queueing()):
            return await _measure_once_delivering(rig, child)


PEERS = {
    "bare": bare,
    "bare-https": partial(bare, tls=True),
    "plain-faust": plain_faust,
    "celery": celery,
}
