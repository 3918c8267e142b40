import pytest

from tests.director.site import Site, commit_all
from tests.support.deployment import lent, started, starter


@pytest.fixture(scope="package")
def shared_site(kafka, tmp_path_factory):
    site = Site(kafka.address, tmp_path_factory.mktemp("director"))

    async def start():
        await site.start()
        await site.add_executors("one", "two")

    yield from started(site, start())


@pytest.fixture
def site(shared_site):
    """The service and two executors, shared by all tests: never stop them."""
    yield from lent(shared_site)


@pytest.fixture
def own_site(kafka, tmp_path_factory):
    """Starts sites, without executors, that end with the test."""
    yield from starter(Site, kafka, tmp_path_factory)


@pytest.fixture
def repository(tmp_path):
    """Its folder and its one commit."""
    (folder := tmp_path / "repository").mkdir()
    (folder / "greeting").write_text("hello\n")
    return folder, commit_all(folder)
