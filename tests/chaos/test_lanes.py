import threading
from collections import Counter
from unittest.mock import create_autospec

from tests.chaos.faults import Faults
from tests.chaos.lanes import FULL, run_lane, scaled


def test_a_full_run_has_at_least_fifty_faults():
    """Counts the calls that the lanes make. The short run shows what each call does to real workers and brokers."""
    faults = create_autospec(Faults, instance=True)
    reported = Counter(kind for lane in FULL for kind in run_lane(lane, 1, faults, lambda: None, threading.Event()))
    struck = Counter(name for name, _, _ in faults.method_calls)
    assert struck.total() >= 50
    assert struck.keys() == {name for name in vars(Faults) if not name.startswith("_")}
    assert reported == struck


def test_a_run_can_have_any_number_of_faults_in_the_same_mix():
    def kinds(lanes):
        return sum(map(Counter, lanes), Counter())

    assert [kinds(scaled(FULL, total)).total() for total in (1, 17, 1000)] == [1, 17, 1000]
    assert kinds(scaled(FULL, 2 * kinds(FULL).total())) == kinds(FULL) + kinds(FULL)
