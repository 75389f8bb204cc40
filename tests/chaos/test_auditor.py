"""The auditor passes good books, and names each way of spoiling them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.auditor import audit

NODE = {"type": "node.update", "node": "n", "resources": {"cpu": 2, "memory": 2048, "gpu": 1}, "ports": ["80-81"]}
NEED = {"cpu": 1, "memory": 1024, "gpu": 0.5}
REQUESTS = [{"type": "task.request", "task": task, "resources": NEED, "ports": 1} for task in "abc"]
INPUT = [NODE, *REQUESTS, {"type": "task.release", "task": "a"}]


def assigned(task, port, gpu=0, **fields):
    resources = {"cpu": "1000m", "memory": "1Ki", "gpu": 0.5}
    held = {"node": "n", "resources": resources, "ports": [port], "gpus": [gpu]}
    return {"type": "task.assigned", "task": task, **held, **fields}


A, B, C = assigned("a", 80), assigned("b", 81), assigned("c", 80)
C_WAITS = {"type": "task.waiting", "task": "c"}
C_FAILS = {"type": "task.failed", "task": "c", "reason": "deadline_exceeded"}
A_ENDS = {"type": "task.released", "task": "a", "node": "n"}
GOOD = [A, B, C_WAITS, A_ENDS, C]


def findings(decisions, events=INPUT, rejected=()):
    inputs = {("in", 0, n): e if isinstance(e, bytes) else json.dumps(e) for n, e in enumerate(events)}
    common = {"cell": "default", "attempt": 0, "round": 1, "snapshot": 1}
    return audit(inputs, [{**common, "seq": n, **d} for n, d in enumerate(decisions, 1)], rejected)


def test_good_books_pass():
    assert findings(GOOD) == []


@pytest.mark.parametrize(
    ("decisions", "kind", "detail"),
    [
        ([A, B, A_ENDS], "lost", "('c', 0) has no answer"),
        ([A, B, C_FAILS], "lost", "was released and is still placed"),
        ([*GOOD, C], "repeated", "answered twice"),
        ([*GOOD, C_FAILS], "repeated", "answered twice"),
        ([*GOOD, A_ENDS], "repeated", "ended twice"),
        ([A, B, C_WAITS, C_WAITS, A_ENDS, C], "repeated", "said to wait twice"),
        ([A, B, A_ENDS, C, C_WAITS], "repeated", "waits after its answer"),
        ([A, B, C, A_ENDS], "over-booked", "cpu on n is at 3 of 2"),
        ([A, B, C, A_ENDS], "over-booked", "GPU 0 on n is at 1.5 of 1"),
        ([A, B, A_ENDS, assigned("c", 80, gpu=1)], "over-booked", "GPU 1 on n"),
        ([A, B, A_ENDS, assigned("c", 81)], "over-booked", "port 81 on n"),
        ([A, B, A_ENDS, assigned("c", 82)], "over-booked", "port 82 on n"),
        ([A, B, A_ENDS, {**C, "seq": 5}], "sequence", "seq 5 follows 3"),
        ([A, B, A_ENDS, {**C, "seq": 3}], "sequence", "seq 3 follows 3"),
        ([A, B, A_ENDS, {**C, "snapshot": 0}], "sequence", "snapshot falls"),
        ([A, B, A_ENDS, {**C, "gpus": []}], "wrong", "did not get what it asked for"),
        ([A, B, A_ENDS, {**C, "node": "m"}], "wrong", "unknown node"),
        ([*GOOD, {**C_FAILS, "task": "d"}], "wrong", "never requested"),
        ([*GOOD, {**A_ENDS, "task": "b"}], "wrong", "nobody released"),
    ],
)
def test_spoilt_books_are_found(decisions, kind, detail):
    found = findings(decisions)
    assert {finding.kind for finding in found} == {kind}
    assert any(detail in finding.detail for finding in found), found


def test_a_removed_node_must_lose_its_tasks():
    found = findings(GOOD, [*INPUT, {"type": "node.remove", "node": "n"}])
    assert [finding.kind for finding in found] == ["lost", "lost"]


def test_half_a_gang_is_found():
    members = [{**request, "gang": {"name": "g", "size": 2}} for request in REQUESTS[1:]]
    assert [finding.kind for finding in findings([B, C_FAILS], [NODE, *members])] == ["lost"]


@pytest.mark.parametrize(("times", "kinds"), [(0, ["lost"]), (1, []), (2, ["repeated"])])
def test_junk_must_be_rejected_once(times, kinds):
    rejection = {"code": "malformed", "source": {"topic": "in", "partition": 0, "offset": 0}}
    assert [finding.kind for finding in findings([], [b"junk"], [rejection] * times)] == kinds


def test_the_auditor_imports_nothing_from_the_product():
    code = "import sys, tests.support.auditor; sys.exit('placement_worker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
