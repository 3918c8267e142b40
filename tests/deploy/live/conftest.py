import asyncio
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.deploy.live.image import Image
from tests.deploy.live.kubernetes import Kubernetes
from tests.deploy.live.programs import fetch
from tests.deploy.live.release import Release
from tests.support.brokers import SecuredBroker
from tests.support.registry import Registry


def pytest_collection_modifyitems(items):
    """Any of them may be the one that waits for the downloads."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session")
def programs():
    return fetch()


@pytest.fixture(scope="session")
def kubernetes(programs, tmp_path_factory):
    with Kubernetes(programs, tmp_path_factory.mktemp("kubernetes")) as started:
        started.start()
        yield started


@pytest.fixture(scope="session")
def open_folder():
    """One that the pods' user can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="hooklane-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def image(open_folder):
    return Image(open_folder)


@pytest.fixture(scope="session")
def registry():
    with Registry() as running:
        yield running


@pytest.fixture(scope="session")
def shared_release(kubernetes, image, registry, open_folder, tmp_path_factory):
    with (
        SecuredBroker(tmp_path_factory.mktemp("secured")) as broker,
        closing(Release(kubernetes, image, broker, registry, open_folder)) as installed,
    ):
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(installed.start())
        yield installed


@pytest.fixture
def release(shared_release):
    """Two running workers. Leave them running."""
    yield shared_release
    shared_release.print_logs()
