import asyncio

import pytest

from tests.director.site import Site, commit_all


@pytest.fixture(scope="package")
def shared_site(kafka, tmp_path_factory):
    site = Site(kafka.address, tmp_path_factory.mktemp("director"))

    async def start():
        await site.start()
        await site.add_executors("one", "two")

    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(start())
        yield site
    finally:
        site.close()


@pytest.fixture
def site(shared_site):
    """The service and two executors, shared by all tests: never stop them."""
    since = {service: len(service.log) for service in shared_site.workers}
    yield shared_site
    shared_site.print_logs(since)


@pytest.fixture
def own_site(kafka, tmp_path_factory):
    """Starts sites, without executors, that end with the test."""
    sites = []

    async def start(services=1, **settings):
        sites.append(Site(kafka.address, tmp_path_factory.mktemp("director"), **settings))
        await sites[-1].start(services)
        return sites[-1]

    yield start
    for site in sites:
        site.close()
        site.print_logs()


@pytest.fixture
def repository(tmp_path):
    """Its folder and its one commit."""
    (folder := tmp_path / "repository").mkdir()
    (folder / "greeting").write_text("hello\n")
    return folder, commit_all(folder)
