"""Fixtures for tests that need only a running worker: they share one, and each has a cell of its own."""

import uuid

import pytest

from placement_worker.kafka.settings import Connection
from tests.support.brokers import unique_prefix
from tests.support.workers import Worker


@pytest.fixture(scope="session")
def installation(kafka, tmp_path_factory):
    """The connection to the shared worker."""
    prefix = unique_prefix()
    with Worker(kafka, prefix, tmp_path_factory.mktemp("worker") / "log", "--partitions", 2) as worker:
        worker.wait_for_log("took the partition", 2)
        yield Connection(bootstrap_servers=kafka, prefix=prefix)


@pytest.fixture
def cell():
    return f"cell-{uuid.uuid4().hex[:8]}"
