import pytest

from tests.chaos.lanes import FULL, SHORT
from tests.chaos.scenario import Scenario


@pytest.mark.long
def test_the_books_are_exact_after_one_fault_of_each_kind(kafka_installation, tmp_path):
    outcome = Scenario(kafka_installation, tmp_path, seed=1, lanes=SHORT).run()
    assert outcome.findings == []
    assert outcome.faults.keys() == {kind for lane in FULL for kind in lane}
    assert outcome.decisions.keys() == {"task.assigned", "task.waiting", "task.failed", "task.evicted", "task.released"}
    assert outcome.compacted_offsets > 0
