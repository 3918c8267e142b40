import os
import uuid
from types import SimpleNamespace

import pytest

from hooklane.pipeline.kafka import Broker
from tests.support.browser import browser  # noqa: F401
from tests.support.deployment import deploy, deployment, shared_deployment  # noqa: F401
from tests.support.receiver import receiver  # noqa: F401


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The broker that tests share, so use only its `address`. A test that stops one starts its own.

    HOOKLANE_TEST_KAFKA names one that already runs, such as `hooklane kafka`, to save the start.
    """
    if address := os.environ.get("HOOKLANE_TEST_KAFKA"):
        yield SimpleNamespace(address=address)
        return
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
        broker.kill()  # Its data is thrown away, so flushing it would only cost time.


@pytest.fixture
def prefix():
    """A topic prefix that no other test has."""
    return f"test-{uuid.uuid4().hex[:12]}"
