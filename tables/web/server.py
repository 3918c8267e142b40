"""Serves routes: admits the caller, checks the input, and turns every error into a problem."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from msgspec.structs import asdict
from prometheus_client import Counter

from hooklane.tables.app import App
from hooklane.tables.web.forwarding import FORWARDER, Elsewhere, Forwarder
from hooklane.tables.web.probes import probes
from hooklane.tables.web.problems import Problem, missing
from hooklane.tables.web.routes import PATH_PARAMETER, Route
from hooklane.tables.web.values import from_json, from_texts, json_response

log = logging.getLogger(__name__)

BODY_SECONDS = 60
OUR_FAULT = "the request failed through no fault of yours; the worker's log has the cause"

REQUESTS = Counter("hooklane_api_requests", "Answers of the API", ["route", "status"])

Explain = Callable[[Exception], Problem | None]
"""Gives the problem that one of an application's own exceptions stands for."""


def serve_routes(
    app: App,
    title: str,
    routes: Iterable[Route],
    max_body_bytes: int,
    explain: Explain = lambda _: None,
) -> web.Application:
    """Put the routes and the probes on the app's web server, before it starts."""
    routes = list(routes)
    server = cast(Any, app.web)
    site: web.Application = server.web_app
    mount(site, [*routes, *probes(app, title, routes)], max_body_bytes, explain)
    server._runner.__class__ = _Runner
    return site


def mount(
    site: web.Application, routes: Iterable[Route], max_body_bytes: int, explain: Explain
) -> None:
    forwarder = site[FORWARDER] = Forwarder()

    async def handle(route: Route, request: web.Request) -> web.StreamResponse:
        try:
            response = await _call(route, request, max_body_bytes, forwarder)
        except Problem as problem:
            response = problem.response()
        except Exception as error:
            response = (explain(error) or _our_fault(route, error)).response()
        REQUESTS.labels(route.handler.__name__, response.status).inc()
        return response

    for route in routes:
        path = PATH_PARAMETER.sub(r"{\1:[^/]+}", route.path)
        site.router.add_route(route.method, path, partial(handle, route))
        if route.method == "GET" and not route.access.needs_key:
            site.router.add_route("HEAD", path, partial(handle, route))
    site.middlewares.append(_unrouted)
    site.on_response_prepare.append(_protect)
    site.on_cleanup.append(forwarder.close)


async def _call(
    route: Route, request: web.Request, max_body_bytes: int, forwarder: Forwarder
) -> web.StreamResponse:
    body = b""
    try:
        caller = await route.access.admit(request, route)
        arguments = asdict(from_texts(request.match_info.items(), route.parameters))
        if route.query:
            arguments["query"] = from_texts(request.query.items(), route.query)
        if route.body:
            body = await _read(request, min(route.max_body_bytes or max_body_bytes, max_body_bytes))
            arguments["body"] = body if route.body.raw else from_json(body, route.body.kind)
        answer = await route.handler(caller, **arguments)
    except Elsewhere as elsewhere:
        return await forwarder.forward(request, body, elsewhere)
    if isinstance(answer, web.StreamResponse):
        return answer
    status = route.statuses[0]
    return json_response(answer, status) if route.answer else web.Response(status=status)


async def _read(request: web.Request, limit: int) -> bytes:
    """The limit holds for the body as sent and as decompressed."""
    chunks, size = [], 0
    try:
        if (request.content_length or 0) <= limit:
            async with asyncio.timeout(BODY_SECONDS):
                while size <= limit and (chunk := await request.content.readany()):
                    chunks.append(chunk)
                    size += len(chunk)
    except TimeoutError:
        raise Problem(408, f"body: did not arrive in {BODY_SECONDS} s; send it again") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise Problem(400, "body: is cut short or wrongly encoded; send it again") from None
    if max(size, request.content_length or 0) > limit:
        raise Problem(413, f"body: is over the limit of {limit} bytes; send less at a time")
    return b"".join(chunks)


def _our_fault(route: Route, error: Exception) -> Problem:
    extra = {"action": "request_failed", "route": route.handler.__name__}
    log.error("a request failed", exc_info=error, extra=extra)
    return Problem(500, OUR_FAULT)


@web.middleware
async def _unrouted(request: web.Request, handler: Handler) -> web.StreamResponse:
    if isinstance(refusal := request.match_info.http_exception, web.HTTPMethodNotAllowed):
        allowed = ", ".join(sorted(refusal.allowed_methods))
        detail = f"method: this path does not take {request.method}; use {allowed}"
        return Problem(405, detail, {"Allow": allowed}).response()
    if refusal:
        return missing("path: there is no such route; /openapi.json lists them").response()
    return await handler(request)


async def _protect(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Server"] = "Hooklane"


class _Connection(web.RequestHandler):
    """aiohttp quotes a request that it cannot parse, key and all, in its log and its answer."""

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        super().handle_error(request, status, exc)
        malformed = "request: is not valid HTTP, or has a line over 8190 bytes; check its head"
        response = Problem(status, malformed if status < 500 else OUR_FAULT).response()
        response.force_close()
        return response

    def log_exception(self, *arguments: Any, **options: Any) -> None:
        if not isinstance(options.get("exc_info"), HttpProcessingError | web.RequestPayloadError):
            super().log_exception(*arguments, **options)


class _Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        return _Connection(self, loop=self._loop, **self._kwargs)


class _Runner(web.AppRunner):
    __slots__ = ()

    async def _make_server(self) -> web.Server:
        server = await super()._make_server()
        server.__class__ = _Server
        return server
