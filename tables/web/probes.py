"""What every worker answers without a key: its health, readiness, metrics and OpenAPI document."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hooklane.tables.app import App
from hooklane.tables.web.openapi import openapi
from hooklane.tables.web.problems import unavailable
from hooklane.tables.web.routes import ANYONE, Content, Route, Routes
from hooklane.tables.web.values import JSON


class Fine(msgspec.Struct):
    status: Literal["ok"]


def probes(app: App, title: str, others: Sequence[Route]) -> Routes:
    routes = Routes("Probes")

    @cache
    def document() -> bytes:
        return msgspec.json.encode(openapi(title, [*others, *routes]))

    @routes.add("GET", "/healthz", ANYONE)
    async def get_health(_: web.Request) -> Fine:
        """Fails for a stuck worker, and never because Kafka is down or a restore runs."""
        if step := app.stuck():
            raise unavailable(f"the step {step} is stuck; restart this worker")
        return Fine("ok")

    @routes.add("GET", "/readyz", ANYONE)
    async def get_readiness(_: web.Request) -> Fine:
        """Succeeds once this worker has joined the group and restored its partitions."""
        if not app.sources.ready:
            raise unavailable("this worker is joining, restoring or leaving; try another")
        return Fine("ok")

    @routes.add("GET", "/metrics", ANYONE)
    async def get_metrics(_: web.Request) -> Annotated[web.Response, Content(str, "text/plain")]:
        """This worker's metrics, for Prometheus."""
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(), headers=headers)

    @routes.add("GET", "/openapi.json", ANYONE)
    async def get_openapi(_: web.Request) -> Annotated[web.Response, Content(dict[str, Any])]:
        """This document."""
        return web.Response(body=document(), content_type=JSON)

    return routes
