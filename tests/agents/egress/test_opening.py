"""Names, the address rule at connect time, TLS and the egress proxy."""

import asyncio
import resource
import socket
from ipaddress import ip_network

import pytest

from hooklane.agents.egress import Answer, client
from hooklane.agents.egress.handshakes import Handshakes
from hooklane.tables.chores import Chores
from tests.agents.egress.peers import Peer, post
from tests.support.dns import HANG, SERVFAIL
from tests.support.proxy import proxy_server
from tests.support.waiting import until


@pytest.fixture
def closed_port():
    """Held, so that nothing else can listen on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "hooks.test", "[::ffff:127.0.0.1]"])
async def test_by_default_loopback_is_never_connected_to(make_egress, serve, host):
    egress, receiver = make_egress(allow_networks=()), await serve()
    for scheme in ("http", "https"):
        answer = await post(egress, f"{scheme}://{host}:{receiver.port}/")
        assert answer.error.startswith("blocked address")
        assert not answer.ours
    await post(make_egress(), receiver.url)
    assert len(receiver.peers) == 1


async def test_of_a_names_addresses_only_permitted_ones_are_tried(make_egress, serve, dns):
    receiver = await serve()
    dns.names["hooks.test"] = ["127.0.0.1", "127.0.0.2"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", receiver.port))
        strict = make_egress(allow_networks=[ip_network("127.0.0.2/32")])
        assert await post(strict, receiver.url) == Answer(error="connection refused")
        assert not receiver.peers
        dns.names["hooks.test"].reverse()
        egress = make_egress()
        assert (await post(egress, receiver.url)).status == 200
        assert egress.open_sockets == 1


async def test_one_lookup_serves_many_connections(egress, serve, dns):
    receiver = await serve()
    await post(egress, receiver.url)
    dns.names.clear()
    answers = await asyncio.gather(*(post(egress, receiver.url) for _ in range(5)))
    assert {answer.status for answer in answers} == {200}
    assert len(receiver.peers) == 5


@pytest.mark.parametrize("name", ["unknown.test", "broken.test"])
async def test_a_name_that_does_not_resolve_is_the_endpoints_fault(egress, dns, name):
    dns.names["broken.test"] = SERVFAIL
    answer = await post(egress, f"https://{name}./")
    assert answer.error.startswith("DNS lookup failed: ")
    assert not answer.ours


@pytest.mark.parametrize("label", ["_a_", "-a-", "xn--a", "xn--", "ab--c", "x" * 63])
async def test_an_odd_name_is_looked_up_as_written(egress, serve, dns, label):
    receiver = await serve(tls=True)
    dns.names[f"{label}.test"] = ["127.0.0.1"]
    answer = await post(egress, receiver.url.replace("hooks", label))
    assert "Hostname mismatch" in answer.error
    assert not answer.ours


async def test_hanging_names_and_handshakes_hold_up_nobody(egress, serve, dns):
    silent, healthy = await serve(Peer.hang), await serve(tls=True)
    stuck = []
    for number in range(100):
        dns.names[f"slow{number}.test"] = HANG
        egress.post(egress.target(f"https://slow{number}.test/", {}), b"", b"", lambda _: None)
        egress.post(egress.target(f"https://127.0.0.1:{silent.port}/", {}), b"", b"", stuck.append)
    await until(lambda: len(silent.peers) == 100 and "slow99.test" in dns.asked)
    assert (await post(egress, healthy.url)).status == 200
    assert not stuck


async def test_the_connect_timeout_names_what_hung(make_egress, serve, dns, monkeypatch):
    monkeypatch.setattr(client, "STALL_SECONDS", 60)
    dns.names["slow.test"] = HANG
    answer = await post(make_egress(connect_timeout=0.05), "https://slow.test/")
    assert answer == Answer(error="timeout waiting for the DNS lookup")
    egress, silent = make_egress(connect_timeout=1), await serve(Peer.hang)
    answer = await post(egress, f"https://127.0.0.1:{silent.port}/")
    assert answer == Answer(error="timeout waiting for the TLS handshake")
    await until(lambda: silent.tasks[0].done() and not egress.open_sockets)


async def test_handshakes_start_a_few_at_a_time_and_a_quiet_origin_goes_first():
    handshakes, started = Handshakes(Chores()), []

    async def shake(origin):
        async with handshakes.turn(origin):
            started.append(origin)
            await asyncio.Event().wait()

    tasks = [asyncio.create_task(shake(origin)) for origin in ["storm"] * 50 + ["quiet"]]
    while not started:
        await asyncio.sleep(0)
    assert len(started) < 51
    await until(lambda: len(started) == 51)
    assert "quiet" in started[:2]
    for task in tasks:
        task.cancel()


async def test_certificates_are_verified(make_egress, serve):
    secure, plain = await serve(tls=True), await serve(lambda peer: peer.reader.read(1))
    untrusted = await post(make_egress(ca_file=None), secure.url)
    assert untrusted.error.startswith("TLS certificate refused: unable to get local issuer")
    egress = make_egress()
    misnamed = await post(egress, secure.url.replace("hooks.", "other."))
    assert misnamed.error.startswith("TLS certificate refused: Hostname mismatch")
    no_tls = await post(egress, plain.url.replace("http", "https"))
    assert no_tls.error
    assert not any(answer.ours for answer in (untrusted, misnamed, no_tls))
    assert not secure.requests
    assert (await post(egress, secure.url.replace(".test", ".test."))).status == 200


async def test_running_out_of_descriptors_is_our_fault(egress, serve):
    receiver = await serve()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        by_address = await post(egress, f"http://127.0.0.1:{receiver.port}/")
        by_name = await post(egress, receiver.url)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert by_address == Answer(error="too many open files", ours=True)
    assert by_name.ours
    assert (await post(egress, f"http://127.0.0.1:{receiver.port}/")).status == 200


async def test_the_proxy_tunnels_to_the_address_that_we_checked(make_egress, serve, tls):
    receiver = await serve(tls=tls)
    async with proxy_server("me:p@ss") as proxy:
        egress = make_egress(proxy_url=f"http://me:p%40ss@{proxy.address}")
        for _ in range(2):
            assert (await post(egress, receiver.url)).status == 200
        assert proxy.tunnels == [f"127.0.0.1:{receiver.port}"]
        assert b"proxy-" not in receiver.requests[0][0]
        if tls:
            misnamed = await post(egress, receiver.url.replace("hooks.", "other."))
            assert "Hostname mismatch" in misnamed.error


async def test_a_blocked_target_never_reaches_the_proxy(make_egress, serve):
    receiver = await serve(tls=True)
    async with proxy_server() as proxy:
        egress = make_egress(proxy_url=f"http://{proxy.address}", allow_networks=())
        assert (await post(egress, receiver.url)).error.startswith("blocked address")
        assert not proxy.tunnels


async def test_the_proxys_faults_are_ours_and_the_hosts_are_not(make_egress, serve, closed_port):
    receiver = await serve()
    down = await post(make_egress(proxy_url=f"http://127.0.0.1:{closed_port}"), receiver.url)
    assert down == Answer(error="the egress proxy is unavailable: connection refused", ours=True)
    async with proxy_server("me:right") as proxy:
        refused = await post(make_egress(proxy_url=f"http://me:no@{proxy.address}"), receiver.url)
        assert refused == Answer(error="the egress proxy refused our credentials", ours=True)
        egress = make_egress(proxy_url=f"http://me:right@{proxy.address}")
        unreachable = await post(egress, f"http://hooks.test:{closed_port}/")
        assert "502" in unreachable.error
        assert not unreachable.ours
