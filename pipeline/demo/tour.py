"""What the demo does once Hooklane is up, through the API and Kafka alone."""

import asyncio
import itertools
import socket
import statistics
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web
from rich import box
from rich.console import Console
from rich.table import Table

from hooklane.pipeline.demo.endpoints import demo_endpoints
from hooklane.pipeline.ports import LOOPBACK
from hooklane.pipeline.publisher import Publisher
from hooklane.pipeline.settings import Settings

CUSTOMER = "acme"
EVENTS = 6
EVENT_TYPES = {
    "invoice.paid": "An invoice was paid in full.",
    "invoice.sent": "An invoice went out to its customer.",
    "order.shipped": "An order left the warehouse.",
}
PATIENCE_SECONDS = 60


class Tour:
    def __init__(self, settings: Settings, console: Console) -> None:
        self._settings = settings
        self._console = console
        self._endpoints = demo_endpoints()
        self._published_at: dict[str, float] = {}
        self._numbers = itertools.count(1)
        self._quiet = False

    async def run(self, stay: bool) -> bool:
        """Whether every event reached both endpoints that answer."""
        settings = self._settings
        headers = {
            "Authorization": f"Bearer {settings.admin_key[0]}",
            "Hooklane-Customer": CUSTOMER,
        }
        async with AsyncExitStack() as stack:
            self._api = await stack.enter_async_context(
                aiohttp.ClientSession(settings.url, headers=headers, raise_for_status=True)
            )
            self._publisher = await stack.enter_async_context(
                Publisher(settings.connection, settings.topic_prefix)
            )
            await self._register(await self._listen(stack))
            self._console.print(f"\nPublishing {EVENTS} Avro events to {self._publisher.topic}\n")
            for _ in range(EVENTS):
                await self._publish()
                await asyncio.sleep(0.3)
            complete = await self._wait_for_deliveries()
            self._quiet = True
            self._summarize(complete)
            if stay:
                await self._stay()
        return complete

    async def _listen(self, stack: AsyncExitStack) -> str:
        app = web.Application()
        for endpoint in self._endpoints:
            app.router.add_post(f"/{endpoint.name}", partial(endpoint.receive, self._show))
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        listener = socket.create_server((LOOPBACK, 0))
        await web.SockSite(runner, listener).start()
        return f"http://{LOOPBACK}:{listener.getsockname()[1]}"

    async def _register(self, origin: str) -> None:
        for name, description in EVENT_TYPES.items():
            entry = {"description": description, "example": _example(1)}
            await self._call("PUT", f"/v1/event_types/{name}", entry)
        for endpoint in self._endpoints:
            url = f"{origin}/{endpoint.name}"
            fields = {"url": url, "event_types": ["*"], "description": endpoint.description}
            endpoint.secret = (await self._call("POST", "/v1/webhook_endpoints", fields))["secret"]
            self._console.print(f"Registered {url}: {endpoint.description.lower()}")

    async def _publish(self) -> None:
        number = next(self._numbers)
        event_id, event_type = f"evt_{number}", list(EVENT_TYPES)[number % len(EVENT_TYPES)]
        self._published_at[event_id] = time.time()
        await self._publisher.publish(
            CUSTOMER, event_type, _example(number), id=event_id, object_id=f"in_{number}"
        )

    async def _wait_for_deliveries(self) -> bool:
        answering = [endpoint for endpoint in self._endpoints if not endpoint.hangs]
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while True:
                    if all(len(endpoint.delivered_at) == EVENTS for endpoint in answering):
                        return True
                    await asyncio.sleep(0.05)
        return False

    def _show(self, name: str, event_id: str, outcome: str) -> None:
        if not self._quiet:
            after_ms = 1000 * (time.time() - self._published_at.get(event_id, time.time()))
            self._console.print(f"  {name:8} {event_id:6} [dim]{after_ms:5.0f} ms[/]  {outcome}")

    def _summarize(self, complete: bool) -> None:
        table = Table("Endpoint", "Requests", "Delivered", "Median delay", box=box.SIMPLE_HEAD)
        for endpoint in self._endpoints:
            delays = [at - self._published_at[key] for key, at in endpoint.delivered_at.items()]
            table.add_row(
                endpoint.name,
                str(endpoint.requests.total()),
                f"{len(delays)} of {EVENTS}",
                f"{1000 * statistics.median(delays):.0f} ms" if delays else "still waiting",
            )
        self._console.print(table)
        if complete:
            self._console.print(
                "The hanging endpoint's deliveries wait in its own lane, and held up no other."
            )

    async def _stay(self) -> None:
        token = await self._call("POST", f"/v1/customers/{CUSTOMER}/tokens", {})
        self._console.print(
            f"\nThe customer's portal (the link works once):\n  {token['portal_url']}\n"
            f"The operator's portal:\n  {self._settings.url}/portal\n"
            f"  with the admin key {self._settings.admin_key[0]}\n"
            "\nAn event is published every second. Ctrl-C stops it all."
        )
        while True:
            await self._publish()
            await asyncio.sleep(1)

    async def _call(self, method: str, path: str, body: object) -> Any:
        async with self._api.request(method, path, json=body) as response:
            return await response.json()


def _example(number: int) -> dict[str, object]:
    return {"id": f"in_{number}", "total": 1200 + 35 * number, "currency": "eur"}
