import logging

import pytest

from tests.kafka.bed import Bed, LocalWorker


@pytest.fixture
def bed(kafka, prefix):
    return Bed(kafka, prefix)


@pytest.fixture
def local_worker(request, caplog):
    """Starts workers in this process, with the given settings or with changes to the bed's."""
    caplog.set_level(logging.CRITICAL, "aiokafka")
    caplog.set_level(logging.INFO, "placement_worker")
    workers = []

    def start(settings=None, **changes):
        workers.append(LocalWorker(settings or request.getfixturevalue("bed").settings(**changes)))
        return workers[-1]

    yield start
    for worker in workers:
        worker.stop()
