"""How soon each page shows its content, for an endpoint with a million deliveries.

python -m tests.portal.timing [BROKERS]
"""

import asyncio
import os
import statistics
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.history import PARTITIONS, Stock, delete_topics
from hooklane.pipeline.kafka import Broker
from hooklane.schemas.delivery import delivery_id
from tests.portal.steps import open_portal
from tests.support.browser import launch
from tests.support.deployment import Deployment

DELIVERIES, ROUNDS = 1_000_000, 7
WATCH = """window.shown = (selector) => new Promise((resolve) => {
    const look = () => document.querySelector(selector) ? resolve(performance.now())
        : requestAnimationFrame(look);
    look();
})"""


class OneEndpoint(Stock):
    def notes(self, number):
        for note in super().notes(number):
            note.endpoint_id = "ep_0"
            yield note


async def measure(stock, browser):
    """Each is a whole load of the page, without the browser's cache."""
    page = await open_portal(browser, stock.customer)
    await page.add_init_script(WATCH)
    tools = await page.context.new_cdp_session(page)
    await tools.send("Network.enable")
    await tools.send("Network.setCacheDisabled", {"cacheDisabled": True})
    portal, own = page.url.removesuffix("/"), "/endpoints/ep_0"
    pages = {
        "endpoints": ("/", "td"),
        "overview": (own, "canvas[width]"),
        "overview of a week": (f"{own}?period=week", "canvas[width]"),
        "deliveries": (f"{own}/deliveries", "td"),
        "failed deliveries": (f"{own}/deliveries?status=failed", "td"),
        "a rare type": (f"{own}/deliveries?event_type=refund.*", "td"),
        "search": ("/search?id=evt_600000", "td"),
        "one delivery": (f"/deliveries/{delivery_id(stock.position(stock.stride), 'ep_0')}", "pre"),
    }
    for name, (route, selector) in pages.items():
        times = []
        for _ in range(ROUNDS):
            await page.goto("about:blank")
            await page.goto(portal + route, wait_until="commit")
            times.append(await page.evaluate("selector => shown(selector)", selector))
        figures = f"median {statistics.median(times):5.0f} ms, worst {max(times):5.0f} ms"
        print(f"{name:20} {figures}, load {os.getloadavg()[0]:.1f}", flush=True)


async def run(brokers=None):
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hooklane-portal-")))
        brokers = brokers or stack.enter_context(Broker(folder / "kafka")).address
        deployment = Deployment(brokers, folder, partitions=PARTITIONS, session_timeout="30s")
        stack.push_async_callback(delete_topics, deployment.settings)
        stack.callback(deployment.close)
        await deployment.start()
        await (stock := OneEndpoint(deployment, DELIVERIES)).fill()
        await measure(stock, await stack.enter_async_context(launch()))


if __name__ == "__main__":
    asyncio.run(run(*sys.argv[1:]))
