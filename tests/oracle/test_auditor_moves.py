"""The auditor passes honest books on drains, advice and handovers, and names each way of spoiling them."""

import pytest

from tests.oracle.events import node, release, request
from tests.oracle.test_auditor_changes import findings, report

DRAINING = [
    node("n", 2),
    request("a", 1, job="web"),
    node("other", 2, at=1),
    report(state="draining", at=2),
    request("a", 1, job="web", attempt=1, preferred_node="other", handover="start_first", max_disrupted=1, at=3),
    release("a", attempt=0, at=4),
    report(state="ready", at=5),
    request("b", 2, at=6),
]
ASKING = [
    node("n"),
    request("a", 1),
    node("other", at=1),
    {"type": "move.request", "task": "a", "to": "other", "at": 2},
    request("b", 1, replaces="a", preferred_node="other", handover="stop_first", at=3),
]
MOVE = {"type": "task.move"}


@pytest.mark.parametrize("history", [DRAINING, ASKING])
def test_honest_books_pass(history):
    assert findings(history) == ""


@pytest.mark.parametrize(
    ("history", "which", "change", "complaint"),
    [
        (DRAINING, MOVE, {"from": "other"}, "where it is not placed"),
        (DRAINING, MOVE, {"to": "n"}, "no other node"),
        (DRAINING, MOVE, {"reason": "requested"}, "to move without grounds"),
        (DRAINING, {"status": "drained"}, {"node": "other"}, "drained more often"),
        (DRAINING, {"reason": "replaced"}, None, "still has tasks"),
        (DRAINING, {"reason": "replaced"}, {"handover": None}, "another handover"),
        (DRAINING[:6], {"type": "task.assigned", "attempt": 1}, {"node": "n"}, "which is draining"),
        (ASKING, {"reason": "replaced"}, {"handover": "start_first"}, "another handover"),
    ],
)
def test_a_decision_that_is_changed_or_dropped(history, which, change, complaint):
    def spoil(decision):
        return (change and decision | change) if which.items() <= decision.items() else decision

    assert complaint in findings(history, spoil)


def test_advice_for_a_task_that_may_not_be_moved():
    assert "may not be moved" in findings(ASKING, sent=lambda event: event | {"movable": False})
