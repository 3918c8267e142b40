"""A customer's server on loopback, which answers as a test tells it and keeps what it got."""

import asyncio
import inspect
import json
import time
from collections import Counter
from dataclasses import dataclass

import pytest
from aiohttp import web

from tests.support.waiting import until


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    at: float
    status: int | None = None

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body)


async def hang(_):
    await asyncio.Event().wait()


class Hook:
    """One URL. `answer` is a status, a `web.Response`, or a plain or async function of the
    `Received` that returns either. It may be changed at any time."""

    def __init__(self, url, answer):
        self.url = url
        self.answer = answer
        self.requests = []
        self.open = self.most_open = 0

    @property
    def delivered(self):
        """How often each id was answered with a 2xx."""
        return Counter(r.id for r in self.requests if r.status and r.status < 300)

    async def wait(self, count):
        await until(lambda: len(self.requests) >= count)
        return self.requests

    async def wait_delivered(self, ids):
        await until(lambda: self.delivered.keys() >= set(ids))

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.raw_path, headers, await request.read(), time.time())
        self.requests.append(received)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            answer = self.answer(received) if callable(self.answer) else self.answer
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.open -= 1
        response = web.Response(status=answer) if isinstance(answer, int) else answer
        received.status = response.status
        return response


class Receiver:
    def __init__(self, tls=None):
        self._tls = tls

    async def __aenter__(self):
        self._hooks = []
        app = web.Application(client_max_size=4 << 20)
        app.router.add_post(r"/{number:\d+}{rest:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def hook(self, answer=200):
        scheme = "https" if self._tls else "http"
        self._hooks.append(Hook(f"{scheme}://127.0.0.1:{self.port}/{len(self._hooks)}", answer))
        return self._hooks[-1]

    async def _handle(self, request):
        return await self._hooks[int(request.match_info["number"])].handle(request)


@pytest.fixture
async def receiver():
    async with Receiver() as running:
        yield running
