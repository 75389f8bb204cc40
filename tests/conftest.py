"""Fixtures for tests on real Kafka. Set TEST_KAFKA=HOST:PORT to use a running broker in place of a new one."""

import os

import pytest

from tests.support.brokers import require_kafka, small_broker, unique_prefix
from tests.support.workers import Worker

pytest_plugins = ["tests.support.installation"]

# The last two ask for a broker only when they are called, so pytest can't see that they depend on one.
KAFKA_FIXTURES = {"kafka_installation", "kafka", "start_worker", "local_worker"}


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if KAFKA_FIXTURES.intersection(item.fixturenames):
            item.add_marker("kafka")
        if "api_server" in item.fixturenames:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def kafka_installation():
    return require_kafka()


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """The address of a broker that all tests share. A test that stops or reconfigures one uses `new_broker`."""
    if address := os.environ.get("TEST_KAFKA"):
        yield address
        return
    with small_broker(request.getfixturevalue("kafka_installation"), tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.address
        broker.kill()


@pytest.fixture
def new_broker(kafka_installation, tmp_path):
    """Makes brokers of the test's own from extra properties. Start one with `start()` and `wait_ready()`."""
    brokers = []

    def make(properties=None, **options):
        brokers.append(small_broker(kafka_installation, tmp_path / f"kafka-{len(brokers)}", properties, **options))
        return brokers[-1]

    yield make
    for broker in brokers:
        broker.kill()


@pytest.fixture
def prefix():
    """A topic prefix that no other test has."""
    return unique_prefix()


@pytest.fixture
def start_worker(request, prefix, tmp_path):
    """Starts workers on the test's prefix, with further flags; on the shared broker unless `address` is given."""
    workers = []

    def start(*flags, address=None, **options):
        log_path = tmp_path / f"worker-{len(workers)}.log"
        workers.append(Worker(address or request.getfixturevalue("kafka"), prefix, log_path, *flags, **options))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        print(f"--- {worker.log_path}\n{worker.log[-5000:]}")  # pytest shows it for a failed test
