import ssl
from types import SimpleNamespace

import pytest
import trustme

from tests.support.deployment import Deployment, lent, started


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """Its `file`, and a `server` context whose certificate is for 127.0.0.1."""
    issuer, file = trustme.CA(), tmp_path_factory.mktemp("ca") / "ca.pem"
    issuer.cert_pem.write_to_path(file)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("127.0.0.1").configure_cert(server)
    return SimpleNamespace(file=file, server=server)


@pytest.fixture(scope="package")
def shared_quick(kafka, authority, tmp_path_factory):
    deployment = Deployment(
        kafka.address,
        tmp_path_factory.mktemp("quick"),
        retry_schedule="200ms",
        breaker_threshold=5,
        breaker_cooldown="300ms",
        request_timeout="2m",
        header_prefixes="webhook,svix",
        ca_file=authority.file,
    )
    yield from started(deployment, deployment.start())


@pytest.fixture
def quick(shared_quick):
    """Like `deployment`, but one worker whose retries and probes come at once."""
    yield from lent(shared_quick)
