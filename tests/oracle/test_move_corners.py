"""Histories of moves that the seeds in the tests don't reach."""

import pytest

from tests.oracle.events import node, release, request
from tests.oracle.properties import equals_the_oracle, keeps_the_invariants, misses_no_wake_up, survives_restarts

HANDING_OVER = [
    node("n1", 2),
    request("old", 1),
    request("new", 1, replaces="old", handover="start_first", at=1),
    request("other", 1),
]
CORNERS = {
    "a task waits only for kept room": [*HANDING_OVER, release("old", at=2)],
    "a disrupted attempt outlasts the dedupe window": [
        {"type": "policy.update", "dedupe_window": 0},
        *HANDING_OVER,
        request("old", at=2),
        release("old", at=3),
    ],
}


@pytest.mark.parametrize("check", [equals_the_oracle, keeps_the_invariants, misses_no_wake_up, survives_restarts])
@pytest.mark.parametrize("name", CORNERS)
def test_a_corner(name, check):
    check(CORNERS[name])
