"""The auditor passes honest books on updates, leases and bad GPUs, and names each way of spoiling them."""

import json

import pytest

from tests.oracle.events import node, release, request
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.playback import play
from tests.support.auditor import audit


def update(task, **fields):
    return {"type": "task.update", "task": task, **fields}


def report(**fields):
    return {"type": "node.update", "node": "n", **fields}


GANG, GPU = {"gang": {"name": "g", "size": 2}}, {"resources": {"gpu": 1}}
RESIZING = [
    node("n", 4),
    request("a", 3),
    request("b", 2),
    update("a", resources={"cpu": 2}, version=2, at=1),
    update("a", resources={"cpu": 1}, version=1, timeout=5, at=2),
    update("a", resources={"cpu": 3}, at=3),
    update("b", resources={"cpu": 3}, force=True, at=4),
    release("b", at=5),
    update("b", priority=1, at=6),
]
YIELDING = [
    node("n", 2),
    request("a", 1, **GANG),
    request("b", 1, **GANG),
    request("c", 1, priority=1, at=1),
    update("b", preemptible=True, queue="q", at=2),
]
SILENCE = [
    {"type": "policy.update", "lease_grace": 5},
    node("n", lease=5),
    request("a"),
    request("b", at=6),
    report(at=20),
    report(state="down", at=26),
    report(state="ready", at=27),
    request("c", at=28),
]
BREAKING = [node("n", resources={"gpu": 2}), request("a", **GPU), report(bad_gpus=[0], at=1), request("b", **GPU, at=2)]


def findings(history, spoil=lambda decision: decision, sent=lambda event: event):
    """As one text. `spoil` changes or drops a decision, and `sent` changes an event after the engine has seen it."""
    log = [(kind, what) for _, kind, what in play(HostedEngine(), history)]
    inputs = {("in", 0, offset): json.dumps(sent(event)) for offset, event in enumerate(history)}
    kept = filter(None, (spoil(what) for kind, what in log if kind == "decision"))
    rejected = [
        {"code": what["code"], "source": {"topic": "in", "partition": 0, "offset": history.index(what["event"])}}
        for kind, what in log
        if kind == "rejected"
    ]
    decisions = [decision | {"seq": seq} for seq, decision in enumerate(kept, 1)]
    return "\n".join(finding.detail for finding in audit(inputs, decisions, rejected))


@pytest.mark.parametrize("history", [RESIZING, YIELDING, SILENCE, BREAKING])
def test_honest_books_pass(history):
    assert findings(history) == ""


@pytest.mark.parametrize(
    ("history", "which", "change", "complaint"),
    [
        (RESIZING, {"type": "task.updated", "task": "a"}, None, "cpu on n is at 5 of 4"),
        (RESIZING, {"type": "task.updated", "task": "b"}, None, "neither published nor rejected"),
        (RESIZING, {"type": "task.updated"}, {"fields": ["priority"]}, "updated without grounds"),
        (RESIZING, {"type": "task.updated"}, {"resources": {"cpu": 1}}, "did not get the resources"),
        (YIELDING, {"type": "task.updated", "task": "a"}, None, "as preempted without grounds"),
        (SILENCE, {"status": "silent"}, None, "is lost after being alive"),
        (SILENCE[:5], {"status": "lost"}, None, "as node_down without grounds"),
        (SILENCE[:5], {"status": "alive"}, None, "is assigned to n, which is lost"),
        (SILENCE, {"reason": "node_down", "task": "a"}, None, "still on n, which is lost"),
        (BREAKING, {"reason": "revoked"}, None, "still on a bad GPU"),
        (BREAKING, {"type": "task.assigned", "task": "b"}, {"gpus": [0]}, "is given a bad GPU"),
        (BREAKING, {"type": "task.assigned", "task": "a"}, {"gpus": [1]}, "as revoked without grounds"),
    ],
)
def test_a_decision_that_is_changed_or_dropped(history, which, change, complaint):
    def spoil(decision):
        return (change and decision | change) if which.items() <= decision.items() else decision

    assert complaint in findings(history, spoil)


@pytest.mark.parametrize(
    ("history", "field", "complaint"), [(RESIZING, "force", "is at 5 of 4"), (SILENCE, "lease", "has no lease")]
)
def test_a_field_that_was_never_sent(history, field, complaint):
    assert complaint in findings(history, sent=lambda event: {name: event[name] for name in event.keys() - {field}})
