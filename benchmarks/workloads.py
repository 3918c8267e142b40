"""What Hooklane is measured on. Each takes the rig and returns a `Figure`."""

import asyncio
import json
from functools import partial

import aiohttp

from benchmarks.load import Events, loading, running
from benchmarks.receiver import DOMAIN
from benchmarks.rig import pids_of
from tests.support.deployment import PUBLISH_KEY
from tests.support.waiting import until

AHEAD = 4000
"""Deliveries that are kept unfinished."""


def endpoints_of(rig, customers, fan_out=1.0, *, manner="ok", tls=False, hosts=False, **fields):
    for number in range(round(customers * fan_out)):
        host = {"host": f"h{number}.{DOMAIN}"} if hosts else {}
        url = rig.receiver.url(number, manner, tls=tls, **host)
        yield {"customer_id": f"c{number % customers}", "url": url, **fields}


def load_of(deployment, events):
    return loading(deployment.settings.connection, deployment.settings.topics.events, events)


async def saturated(
    rig, customers=1000, fan_out=1.0, *, size=2048, ahead=AHEAD, workers=1, warm=0, **endpoint
):
    """The measuring starts after `warm` deliveries."""
    events = Events(customers, size, objects=100_000 if "mode" in endpoint else 0)
    endpoints = endpoints_of(rig, customers, fan_out, **endpoint)
    async with (
        rig.deployment(endpoints, workers) as deployment,
        load_of(deployment, events) as load,
    ):
        before = rig.receiver.delivered

        def finished():
            return (rig.receiver.delivered - before) / fan_out

        async with running(load.keep_ahead(finished, ahead / fan_out)):
            await until(lambda: finished() >= warm, timeout=300)
            figure = await rig.measure(pids_of(deployment))
            reply = await deployment.customer("c0").request("GET", "/v1/deliveries", limit=1)
            figure.history_behind = reply.status != 200
            return figure


async def steady(rig, rate=2000):
    async with (
        rig.deployment(endpoints_of(rig, 1000)) as deployment,
        load_of(deployment, Events(1000)) as load,
        running(load.keep_rate(rate)),
    ):
        return await rig.measure(pids_of(deployment))


async def backlog_of(deployment, count):
    async def is_stored():
        return await deployment.workers[0].metric("hooklane_backlog") >= count

    await until(is_stored, timeout=600)
    await asyncio.sleep(2)  # The last of them become rows.


async def drain(rig, count=150_000):
    """From rows on disk, after a pause, which lifts without a ramp."""
    async with (
        rig.deployment(endpoints_of(rig, 100)) as deployment,
        load_of(deployment, Events(100)) as load,
    ):
        await deployment.admin.post("/v1/admin/pause", {})
        await load.fill(count)
        await backlog_of(deployment, count)
        goal = rig.receiver.delivered + count

        async def drained():
            await deployment.admin.post("/v1/admin/resume", {})
            await until(lambda: rig.receiver.delivered >= goal, timeout=600)
            await asyncio.sleep(1)  # Their rows are deleted and their history is written.

        return await rig.measure(pids_of(deployment), warm_seconds=0, until=drained())


async def over_http(rig, batch):
    """The worker also reads each event back, and finds no endpoint for it."""
    events, accepted = Events(1000), 0

    def submission():
        event = events.next()
        fields = {"customer_id": event.customer_id, "type": event.type}
        return fields | {"object": json.loads(event.object)}

    body = json.dumps(submission() if batch == 1 else [submission() for _ in range(batch)]).encode()

    async def keep_posting(session):
        nonlocal accepted
        while True:
            async with session.post("/v1/events", data=body) as response:
                await response.read()
            accepted += batch

    async with rig.deployment([]) as deployment:
        headers = {"Authorization": f"Bearer {PUBLISH_KEY}", "Content-Type": "application/json"}
        url = deployment.workers[0].url
        async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as session:

            async def clients():
                await asyncio.gather(
                    *(keep_posting(session) for _ in range(8 if batch > 1 else 64))
                )

            async with running(clients()):
                return await rig.measure(pids_of(deployment), count=lambda: accepted)


WORKLOADS = {
    "http": saturated,
    "https": partial(saturated, tls=True, warm=50_000),
    "https-long-tail": partial(saturated, customers=20_000, tls=True, hosts=True, ahead=200),
    "200-bytes": partial(saturated, size=200),
    "256-kib": partial(saturated, size=256 * 1024, ahead=64),
    "1-endpoint": partial(saturated, customers=1, max_concurrency=100, ahead=2000),
    "100000-endpoints": partial(saturated, customers=100_000, warm=300_000),
    "fan-out-1.2": partial(saturated, fan_out=1.2),
    "fan-out-50": partial(saturated, customers=20, fan_out=50),
    "200-ms": partial(saturated, manner="slow", ahead=2600),
    "drain": drain,
    "ordered": partial(saturated, mode="ordered"),
    "batch": partial(saturated, customers=20, mode="batch", ahead=8000),
    "two-workers": partial(saturated, workers=2, ahead=2 * AHEAD),
    "2000-a-second": steady,
    "post-1": partial(over_http, batch=1),
    "post-100": partial(over_http, batch=100),
}
