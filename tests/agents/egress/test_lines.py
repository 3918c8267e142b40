import asyncio

import pytest

from hooklane.agents.egress import Egress, EgressConfig
from hooklane.pipeline.settings import parse_settings
from hooklane.tables.chores import Chores
from tests.support.receiver import hang


@pytest.fixture
async def egress():
    networks = parse_settings({"HOOKLANE_ALLOW_NETWORKS": "127.0.0.1/32"}).allow_networks
    yield (client := Egress(EgressConfig(120, 120, "test", networks), Chores()))
    await client.close()


async def test_a_burst_shares_connections(egress, receiver):
    target = egress.target(receiver.hook().url, {})
    answers = await asyncio.gather(*(egress.request(target, b"", b"{}") for _ in range(1000)))
    assert {answer.status for answer in answers} == {200}
    assert egress.open_sockets < 1000


async def test_requests_that_hang_hold_up_no_other_to_their_origin(egress, receiver):
    hanging = receiver.hook(hang)
    for _ in range(200):
        egress.post(egress.target(hanging.url, {}), b"", b"{}", lambda _: None)
    answer = await egress.request(egress.target(receiver.hook().url, {}), b"", b"{}")
    await hanging.wait(200)
    assert answer.status == 200


async def test_a_request_that_is_kept_apart_takes_no_warm_connection(egress, receiver):
    healthy, hanging = egress.target(receiver.hook().url, {}), receiver.hook(hang)
    await egress.request(healthy, b"", b"{}")
    egress.post(egress.target(hanging.url, {}), b"", b"{}", lambda _: None, apart=True)
    await hanging.wait(1)
    assert egress.open_sockets == 2
