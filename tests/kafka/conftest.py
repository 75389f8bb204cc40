import logging

import pytest

from placement_worker.kafka.budgets import DEFAULT_BUDGETS
from placement_worker.kafka.crash_points import carry_on
from tests.kafka.bed import Bed, LocalWorker
from tests.kafka.secured import listeners, pki, secured  # noqa: F401 (fixtures)


@pytest.fixture
def bed(kafka, prefix):
    return Bed(kafka, prefix)


@pytest.fixture
def local_worker(request, caplog):
    """Starts workers in this process, with the given settings or with changes to the bed's."""
    caplog.set_level(logging.CRITICAL, "aiokafka")
    caplog.set_level(logging.INFO, "placement_worker")
    workers = []

    def start(settings=None, budgets=DEFAULT_BUDGETS, crash_hook=carry_on, **changes):
        settings = settings or request.getfixturevalue("bed").settings(**changes)
        workers.append(LocalWorker(settings, budgets=budgets, crash_hook=crash_hook))
        return workers[-1]

    yield start
    for worker in workers:
        worker.stop()
