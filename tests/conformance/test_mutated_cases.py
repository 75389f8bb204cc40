import copy
import random

from tests.conformance.cases import CASES
from tests.events.mutation import as_lines, mutate
from tests.events.properties import check_engine


def test_the_engine_takes_or_rejects_whatever_the_cases_are_bent_into():
    chance = random.Random(1)
    for case in CASES * 2:
        events = [copy.deepcopy(event) for event in case["events"] if isinstance(event, dict)]
        for _ in range(12):
            mutate(events, chance)
        check_engine(as_lines(events))
