import gc

import pytest


@pytest.fixture(autouse=True)
def _frozen_heap():
    """Every measurement collects garbage first, which would otherwise walk all that the test run has loaded."""
    gc.freeze()
    yield
    gc.unfreeze()
