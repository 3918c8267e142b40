"""The demo customer's server."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from hooklane.agents.signing import verify

Show = Callable[[str, str, str], None]
"""Takes an endpoint's name, an event's id and what happened."""


@dataclass
class Endpoint:
    name: str
    description: str
    failures: int = 0
    """How often each event is answered with a 500 before it is taken."""
    hangs: bool = False
    secret: str = ""
    requests: Counter[str] = field(default_factory=Counter)
    delivered_at: dict[str, float] = field(default_factory=dict)

    async def receive(self, show: Show, request: web.Request) -> web.Response:
        try:
            verify(self.secret, request.headers, await request.read(), time.time())
        except ValueError as error:
            show(self.name, "", f"[red]refused: {error}")
            return web.Response(status=401)
        event_id = request.headers["webhook-id"]
        self.requests[event_id] += 1
        attempt = self.requests[event_id]
        if self.hangs:
            show(self.name, event_id, "[magenta]never answers")
            await asyncio.Event().wait()
        if attempt <= self.failures:
            show(self.name, event_id, "[yellow]answers 500, and will be retried")
            return web.json_response({"error": "database is busy"}, status=500)
        self.delivered_at.setdefault(event_id, time.time())
        show(self.name, event_id, f"[green]verified and delivered[/] on attempt {attempt}")
        return web.json_response({"ok": True})


def demo_endpoints() -> list[Endpoint]:
    return [
        Endpoint("healthy", "Answers at once"),
        Endpoint("flaky", "Fails each event once", failures=1),
        Endpoint("hanging", "Never answers", hangs=True),
    ]
