"""An app's start, health and end."""

import asyncio
import signal
import socket

import aiohttp
import pytest

from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.ports import LOOPBACK
from hooklane.tables import app as app_module
from hooklane.tables.premises import StartError
from tests.support.waiting import until
from tests.tables.toy import Site


async def test_faust_shows_no_table_and_opens_no_debugger(site):
    handler = signal.getsignal(signal.SIGUSR2)
    app = await site.start()
    async with aiohttp.ClientSession(app.config.url) as http:
        for path in ("/", "/table/", "/table/rows/a/", "/router/", "/graph/", "/assignment/"):
            async with http.get(path) as response:
                assert response.status == 404, path
    assert [host for host, *_ in app.web._runner.addresses] == [LOOPBACK]
    assert signal.getsignal(signal.SIGUSR2) is handler


async def test_a_data_directory_serves_one_app_at_a_time(site):
    first = await site.start("a")
    with pytest.raises(StartError, match=r"another worker is using .*HOOKLANE_DATA_DIR"):
        site.app("b", data_dir=first.config.data_dir)
    await first.finish()
    await site.start("b", data_dir=first.config.data_dir)


async def test_a_port_that_is_taken_is_named(site, caplog):
    app = site.app()
    with (
        socket.create_server((LOOPBACK, app.config.port)),
        pytest.raises(StartError, match=f"{app.config.port}: Address already in use"),
    ):
        await app.launch().serving
    assert not [record for record in caplog.records if record.exc_info]


async def test_a_hung_agent_is_stuck_unless_something_keeps_it_waiting(site, monkeypatch):
    app = await site.start()
    assert app.stuck() is None
    app.wide.gate.clear()
    await site.send(site.wide, 0, b"a")
    await until(lambda: app.wide.entered)
    assert app.stuck() is None

    monkeypatch.setattr(app_module, "STUCK_SECONDS", 0.1)
    await until(lambda: app.stuck() == site.wide.name)
    app.wide.waiting = True
    assert app.stuck() is None
    app.wide.waiting = False
    app.wide.gate.set()
    await until(lambda: app.stuck() is None)


async def test_an_app_waits_out_a_broker_that_is_down(prefix, tmp_path, monkeypatch):
    monkeypatch.setattr(app_module, "HAND_OVER_SECONDS", 0.5)
    monkeypatch.setattr(app_module, "STUCK_SECONDS", 1)
    broker = Broker(tmp_path / "kafka")
    try:
        broker.start()
        async with Site(broker.address, prefix, tmp_path) as site:
            app = await site.start()
            app.copier.gate.clear()
            await site.send(site.source, 0, b"a")
            await until(lambda: app.copier.entered)
            broker.kill()
            app.copier.gate.set()
            await until(lambda: app.watchdog.slowest()[1] > 1)
            assert app.stuck() is None

            await asyncio.to_thread(broker.start)
            await site.send(site.source, 0, b"b")
            await site.until_committed(site.source, 0, 2)
            await app.view.catch_up(0)
            assert await site.keys(site.output, 0) == [b"a", b"b"]
            assert app.on_disk(0) == dict(app.view.store(0).scan(b"a", b"z"))

            broker.kill()
            app.copier.pending.append((0, (b"unsent", b"v")))
            await app.finish()  # It can be stopped meanwhile, too.
    finally:
        broker.kill()
