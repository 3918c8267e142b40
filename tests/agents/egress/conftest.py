import asyncio
import ssl
from ipaddress import ip_network

import pytest
import trustme
import uvloop

from hooklane.agents.egress import Egress, EgressConfig
from hooklane.tables.chores import Chores
from tests.agents.egress.peers import OK, Receiver, answering
from tests.support.dns import dns_server


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("ca") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return path


@pytest.fixture(params=[False, True], ids=["http", "https"])
def tls(request):
    return request.param


@pytest.fixture
async def dns():
    async with dns_server({"hooks.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}) as server:
        yield server


@pytest.fixture
async def errors():
    """What reached the loop's exception handler. A test that expects any takes them out."""
    caught = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: caught.append(context))
    yield caught
    assert not caught


@pytest.fixture
async def serve(authority, errors):
    started = []

    async def start(script=None, tls=False):
        context = None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("hooks.test").configure_cert(context)
        receiver = Receiver(script or answering(OK))
        server = await asyncio.start_server(
            receiver.accept, "127.0.0.1", 0, ssl=context, backlog=1000
        )
        receiver.port = server.sockets[0].getsockname()[1]
        receiver.url = f"{'https' if tls else 'http'}://hooks.test:{receiver.port}/"
        started.append((server, receiver))
        return receiver

    yield start
    for server, receiver in started:
        server.close()
        for task in receiver.tasks:
            task.cancel()
        await asyncio.gather(*receiver.tasks, return_exceptions=True)


@pytest.fixture
async def make_egress(dns, ca_file, errors):
    made = []

    def make(timeout=60, connect_timeout=60, **settings):
        defaults = {
            "allow_networks": [ip_network("127.0.0.0/8")],
            "ca_file": ca_file,
            "dns_servers": [dns.address],
        }
        config = EgressConfig(timeout, connect_timeout, "tests", **defaults | settings)
        made.append(Egress(config, Chores()))
        return made[-1]

    yield make
    for egress in made:
        await egress.close()
        assert egress.open_sockets == 0


@pytest.fixture
async def egress(make_egress):
    return make_egress()
