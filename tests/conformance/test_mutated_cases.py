import copy
import random
from collections import Counter

from tests.conformance.cases import CASES
from tests.events.mutation import as_lines, mutate
from tests.events.properties import check_engine

DECISIONS = {"task.assigned", "task.waiting", "task.failed", "task.evicted", "task.released", "task.adopted"}


def test_the_engine_takes_or_rejects_whatever_the_cases_are_bent_into():
    chance = random.Random(1)
    seen = Counter()
    for case in CASES * 2:
        events = [copy.deepcopy(event) for event in case["events"] if isinstance(event, dict)]
        for _ in range(12):
            mutate(events, chance)
        seen.update(event["type"] for event in check_engine(as_lines(events)))
    # Rejecting everything, or placing nothing, would satisfy check_engine.
    assert seen.keys() >= {"event.rejected", *DECISIONS}
