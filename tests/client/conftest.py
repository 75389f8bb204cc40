import pytest

from placement_worker.client import Client


@pytest.fixture
async def client(installation):
    async with Client(installation) as client:
        yield client
