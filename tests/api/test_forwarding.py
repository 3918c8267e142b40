"""Two apps in this process, with routes that only a partition's owner may answer."""

import asyncio
import gzip
from typing import Annotated

import aiohttp
import pytest
from aiohttp import web

from hooklane.pipeline.ports import LOOPBACK, free_port
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App, AppConfig
from hooklane.tables.connection import Connection
from hooklane.tables.log import Partition
from hooklane.tables.processor import Processor
from hooklane.tables.provision import ensure_topics
from hooklane.tables.web.forwarding import require_owner
from hooklane.tables.web.routes import ANYONE, Content, Routes
from hooklane.tables.web.server import serve_routes
from tests.api.problems import assert_problem
from tests.support.deployment import Api
from tests.support.waiting import until


class Owner(Processor):
    def __init__(self, app, topic):
        self.topic, self.app, self.api = topic, app, Api(app.config.url, "the-key")
        self.restored, self.proceed = asyncio.Event(), asyncio.Event()
        self.partition = Partition(topic.name, 0)
        routes = Routes()

        @routes.add("POST", "/echo/{name}", ANYONE)
        async def echo(request, name: str, body: Annotated[bytes, Content(str)]) -> web.Response:
            require_owner(app, self.partition)
            seen = {
                "at": app.config.url,
                "target": request.raw_path,
                "key": request.headers["Authorization"],
                "body": body.decode(),
            }
            return web.json_response(seen, status=201, headers={"Location": name})

        @routes.add("GET", "/stream", ANYONE)
        async def stream(request) -> web.StreamResponse:
            require_owner(app, self.partition)
            await (response := web.StreamResponse()).prepare(request)
            await response.write(b"first\n")
            await self.proceed.wait()
            request.transport.abort()
            return response

        @routes.add("GET", "/bug", ANYONE)
        async def bug(request) -> None:
            raise KeyError("an inner detail")

        app.add_processor(self)
        serve_routes(app, "Test", routes, 1000)

    async def open(self, claim):
        await self.restored.wait()


@pytest.fixture
async def pair(kafka, prefix, tmp_path):
    """The owner of the one partition, which is still restoring it, and the other worker."""
    connection, topics = Connection((kafka.address,)), [Topic(f"{prefix}.work", 1, 3600)]
    topic_ids = await ensure_topics(connection, topics, 1, True)
    workers, stop = [], asyncio.Event()
    for port in (free_port(), free_port()):
        url = f"http://{LOOPBACK}:{port}"
        config = AppConfig(connection, prefix, topics, tmp_path / str(port), LOOPBACK, port, url)
        workers.append(Owner(App(config, topic_ids), topics[0]))
    serving = asyncio.gather(*(worker.app.serve(stop.wait()) for worker in workers))

    def settled():
        other, owner = sorted(workers, key=lambda worker: len(worker.app.sources.claims))
        told = other.app.sources.ready and other.app.owner(other.partition) == owner.api.url
        return told and owner.app.sources.claims and (owner, other)

    yield await until(settled)
    stop.set()
    await serving


async def test_a_request_reaches_the_owner_whole_once_it_has_caught_up(pair):
    owner, other = pair
    waiting = await other.api.request("POST", "/echo/a")
    assert_problem(waiting, 503)
    assert waiting.headers["Retry-After"] == "1"
    assert (await owner.api.request("GET", "/readyz")).status == 503
    assert (await owner.api.request("GET", "/healthz")).status == 200

    owner.restored.set()
    await until(lambda: owner.app.sources.ready)
    target, zipped = "/echo/a%2Fb?q=%2F+%26", {"Content-Encoding": "gzip"}
    reply = await other.api.request("POST", target, gzip.compress(b" body "), headers=zipped)
    assert (reply.status, reply.headers["Location"]) == (201, "a/b")
    seen = {"at": owner.api.url, "target": target, "key": "Bearer the-key", "body": " body "}
    assert reply.json == seen

    async with aiohttp.request("GET", f"{other.api.url}/stream") as stream:
        assert await stream.content.readline() == b"first\n"
        owner.proceed.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await stream.read()


async def test_a_stale_owner_is_a_503_and_never_a_loop(pair, monkeypatch):
    owner, other = pair
    owner.partition = Partition(owner.topic.name, 1)
    monkeypatch.setattr(owner.app, "owner", lambda _: other.api.url)
    assert "moving" in (await other.api.request("POST", "/echo/a")).json["detail"]
    monkeypatch.setattr(owner.app, "owner", lambda _: f"http://{LOOPBACK}:{free_port()}")
    reply = await owner.api.request("POST", "/echo/a")
    assert_problem(reply, 503)
    assert "does not answer" in reply.json["detail"]


async def test_a_fault_of_ours_and_a_stuck_step_are_problems(pair, monkeypatch):
    _, worker = pair
    reply = await worker.api.request("GET", "/bug")
    assert_problem(reply, 500)
    assert b"inner detail" not in reply.body
    monkeypatch.setattr(worker.app, "stuck", lambda: "checkpoint")
    assert "checkpoint" in (await worker.api.request("GET", "/healthz")).json["detail"]
