import pytest

from tests.tables.toy import Site


@pytest.fixture
async def site(kafka, prefix, tmp_path):
    async with Site(kafka.address, prefix, tmp_path) as made:
        yield made
