"""Ledgers whose sums add up, but which say something that the input doesn't. Each stands beside an honest one."""

import json

import pytest

from tests.support.auditor import audit


def node(name="n", **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": 1}, "state": "ready", **fields}


def request(task, **fields):
    return {"type": "task.request", "task": task, **fields}


def release(task, **fields):
    return {"type": "task.release", "task": task, **fields}


def marker(task):
    return request(task), release(task)


def assigned(task, node="n", **fields):
    return {"type": "task.assigned", "task": task, "node": node, "resources": {}, **fields}


def evicted(task, reason, node="n", by=None, **fields):
    cause = {"by": {"task": by[0], "attempt": by[1]}} if by else {}
    return {"type": "task.evicted", "task": task, "node": node, "reason": reason, **cause, **fields}


def failed(task, reason="cancelled", **fields):
    return {"type": "task.failed", "task": task, "reason": reason, "rounds": 1, **fields}


def released(task):
    return {"type": "task.released", "task": task, "node": "n"}


NODES = (node(), node("m"))
DOWN, REMOVE = node(state="down"), {"type": "node.remove", "node": "n"}


def findings(tasks, decisions, nodes=NODES, rejected=None):
    """As one text. `rejected` is from an offset in `tasks` to a code."""
    topics = {"nodes": nodes, "tasks": tasks}
    inputs = {(topic, 0, n): json.dumps(event) for topic in topics for n, event in enumerate(topics[topic])}
    common = {"cell": "default", "attempt": 0, "round": 1, "snapshot": 1}
    ledger = [{**common, "seq": n, **decision} for n, decision in enumerate(decisions, 1)]
    rejections = [
        {"code": code, "source": {"topic": "tasks", "partition": 0, "offset": offset}}
        for offset, code in (rejected or {}).items()
    ]
    return "\n".join(finding.detail for finding in audit(inputs, ledger, rejections))


@pytest.mark.parametrize(("loss", "reason"), [(DOWN, "node_down"), (REMOVE, "node_removed")])
def test_a_loss_is_judged_where_it_happened_though_the_node_returns_and_all_is_released(loss, reason):
    nodes = [node(), *marker("before"), loss, *marker("after"), node(), *marker("back")]
    tasks = [request("a"), request("b"), release("a"), release("b")]
    a, b, before, after, back = assigned("a"), assigned("b"), failed("before"), failed("after"), failed("back")
    lose_a, lose_b = evicted("a", reason), evicted("b", reason)

    def found(*decisions):
        return findings(tasks, decisions, nodes)

    assert found(a, b, before, lose_a, lose_b, after, back) == ""
    assert found(a, before, lose_a, after, b, back, released("b")) == ""
    assert "('a', 0) is still on n" in found(a, b, before, after, back, released("a"), released("b"))
    assert "('b', 0) is still on n" in found(a, b, before, lose_a, after, back, released("b"))
    assert "('b', 0) is assigned to n, which is" in found(a, before, lose_a, b, after, back, released("b"))
    assert "('before', 0) was released and still waits" in found(a, lose_a, before, after, back, b, released("b"))
    assert f"as {reason} without grounds" in found(a, before, lose_a, after, back, b, lose_b)


def test_a_node_may_have_been_lost_and_regained_before_its_task_came():
    assert findings([request("a")], [assigned("a"), failed("x")], [node(), DOWN, node(), *marker("x")]) == ""


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        (NODES, "node_down"),
        (NODES, "node_removed"),
        (NODES, "revoked"),
        ([node(), node("m", state="down")], "node_down"),
        ([node(), node(state="cordoned")], "node_down"),
        ([node(version=2), node(state="down", version=1)], "node_down"),
        ([node(), REMOVE], "node_down"),
        ([node(), DOWN], "node_removed"),
    ],
)
def test_an_eviction_from_a_node_that_was_not_so_lost(nodes, reason):
    assert f"as {reason} without grounds" in findings([request("a")], [assigned("a"), evicted("a", reason)], nodes)


def test_a_cordoned_node_takes_nothing():
    assert "which is cordoned" in findings([], [assigned("a")], [node(state="cordoned"), request("a")])


@pytest.mark.parametrize("new", [request("a", attempt=1), request("b", replaces="a")], ids=["attempt", "replaces"])
def test_the_old_task_goes_before_the_new_one_is_placed(new):
    by = new["task"], new.get("attempt", 0)
    tasks, place_new, evict = [request("a"), new], assigned(by[0], "m", attempt=by[1]), evicted("a", "replaced", by=by)
    assert findings(tasks, [assigned("a"), evict, place_new]) == ""
    assert "placed at once" in findings(tasks, [assigned("a"), place_new])
    assert "placed at once" in findings(tasks, [assigned("a"), place_new, evict])
    assert "not assigned in that round" in findings(tasks, [assigned("a"), evict, place_new | {"round": 2}])


def test_an_earlier_attempt_is_not_placed_after_a_later_one():
    tasks, later = [request("a"), request("a", attempt=1)], assigned("a", attempt=1)
    assert findings(tasks, [failed("a"), later]) == ""
    assert "placed at once" in findings(tasks, [later, assigned("a")])
    assert "has a later attempt and still waits" in findings(tasks, [later, failed("a")])


def test_a_release_is_judged_where_it_happened():
    tasks = [request("a"), release("a"), request("b")]
    assert findings(tasks, [assigned("a"), released("a"), assigned("b")]) == ""
    assert "was released and is still placed" in findings(tasks, [assigned("a"), assigned("b"), released("a")])


def test_a_gang_is_preempted_whole():
    tasks = [
        *(request(task, preemptible=True, gang={"name": "g", "size": 2}) for task in "ab"),
        request("c", priority=1),
    ]
    start = [assigned("a"), assigned("b", "m")]
    evict_a, evict_b = evicted("a", "preempted", by=("c", 0)), evicted("b", "preempted", "m", by=("c", 0))
    assert findings(tasks, [*start, evict_a, evict_b, assigned("c")]) == ""
    assert "preempted in part: [('b', 0)] stayed" in findings(tasks, [*start, evict_a, assigned("c")])
    assert "preempted in part" in findings([*tasks, release("b")], [*start, evict_a, assigned("c"), released("b")])
    assert findings(tasks, [*start, evicted("a", "node_down"), assigned("c", "m")], [*NODES, DOWN]) == ""


def elastic(*tasks):
    return [request(task, preemptible=True, gang={"name": "g", "size": 4, "min": 2}) for task in tasks]


def test_an_elastic_gang_grows_only_from_its_minimum():
    start, late, later = [assigned("a"), assigned("b")], assigned("c", round=2), assigned("d", round=3)
    assert findings(elastic(*"abcd"), [*start, late, failed("d", "deadline_exceeded", round=2)]) == ""
    assert "round 1 left gang (None, 'g') with 1 of the 2" in findings(elastic(*"acd"), [assigned("a"), late, later])
    tasks, ends = [*elastic(*"abcd"), release("a"), release("b")], [released("a"), released("b")]
    assert findings(tasks, [*start, *ends, late, later | {"round": 2}]) == ""
    assert "round 2 left gang (None, 'g') with 1 of the 2" in findings(tasks, [*start, *ends, late, later])


def test_an_elastic_gang_is_preempted_down_to_its_minimum_or_whole():
    tasks, start = [*elastic(*"abc"), request("x", priority=1)], [assigned("a", "m"), assigned("b"), assigned("c")]

    def found(*victims):
        evictions = [evicted(task, "preempted", "m" if task == "a" else "n", by=("x", 0)) for task in victims]
        return findings(tasks, [*start, *evictions, assigned("x")])

    assert found("c") == found("a", "b", "c") == ""
    assert "preempted in part: [('a', 0)] stayed" in found("b", "c")
    assert "went to another node" in found("a")
    tasks, start = [*elastic("d"), *tasks], [assigned("d"), *start]
    assert "preempted in part" in found("a", "c")


def test_a_task_that_never_preempts_has_no_victims():
    ledger = [assigned("a"), evicted("a", "preempted", by=("b", 0)), assigned("b")]
    victim = request("a", preemptible=True)
    assert findings([victim, request("b", priority=1, preempts=True)], ledger) == ""
    assert "as preempted without grounds" in findings([victim, request("b", priority=1, preempts=False)], ledger)


@pytest.mark.parametrize(
    ("promise", "is_over"),
    [({}, False), ({"max_runtime": 0}, False), ({"max_runtime": 2.6}, False), ({"max_runtime": 2.5}, True)],
)
def test_a_task_is_evicted_for_its_runtime_only_once_that_is_over(promise, is_over):
    start = assigned("a", time="2026-01-01T00:00:01.000000Z")
    end = evicted("a", "runtime_exceeded", time="2026-01-01T00:00:03.500000Z")
    complaint = "default: ('a', 0) was evicted from n as runtime_exceeded without grounds"
    assert findings([request("a", **promise)], [start, end]) == ("" if is_over else complaint)


@pytest.mark.parametrize(
    ("victim", "reason", "by", "answer", "detail"),
    [
        ({}, "preempted", ("b", 0), assigned("b"), "without grounds"),
        ({"preemptible": True, "priority": 1}, "preempted", ("b", 0), assigned("b"), "without grounds"),
        ({"preemptible": True}, "preempted", None, assigned("b"), "without grounds"),
        ({"preemptible": True}, "preempted", ("nobody", 0), assigned("b"), "without grounds"),
        ({"preemptible": True}, "replaced", ("b", 0), assigned("b"), "without grounds"),
        ({"preemptible": True}, "preempted", ("b", 0), assigned("b", "m"), "went to another node"),
        ({"preemptible": True}, "preempted", ("b", 0), failed("b", "deadline_exceeded"), "not assigned in that round"),
    ],
)
def test_a_task_that_is_pushed_out_without_right(victim, reason, by, answer, detail):
    tasks = [request("a", **victim), request("b", priority=1)]
    assert detail in findings(tasks, [assigned("a"), evicted("a", reason, by=by), answer])


@pytest.mark.parametrize(
    ("reason", "groundless", "grounded"),
    [
        ("invalid", [request("a")], None),
        ("overloaded", [request("a")], None),
        ("cancelled", [request("a"), release("a", attempt=1)], [request("a"), release("a")]),
        ("deadline_exceeded", [request("a", timeout=0)], [request("a")]),
        ("max_rounds_exceeded", [request("a")], [{"type": "policy.update", "max_rounds": 1}, request("a")]),
        ("max_rounds_exceeded", [request("a", max_rounds=2)], [request("a", max_rounds=1)]),
        ("gang_failed", [request("a")], None),
    ],
)
def test_a_failure_needs_grounds(reason, groundless, grounded):
    assert f"failed as {reason} without grounds" in findings(groundless, [failed("a", reason)])
    if grounded:
        assert findings(grounded, [failed("a", reason)]) == ""


def test_a_gang_fails_only_with_one_of_its_members():
    tasks = [request(task, gang={"name": "g", "size": 2}) for task in "ab"]
    assert findings(tasks, [failed("a", "gang_failed"), failed("b", "deadline_exceeded")]) == ""
    assert "no member failed by itself" in findings(tasks, [failed("a", "gang_failed"), failed("b", "gang_failed")])


def test_a_request_is_accepted_or_rejected_but_not_both():
    assert "first request" in findings([request("a")], [assigned("a")], rejected={0: "duplicate"})
    stale = [release("a"), request("a")]
    assert findings(stale, [], rejected={1: "duplicate"}) == ""
    assert "only too late" in findings(stale, [assigned("a")], rejected={1: "duplicate"})
    assert "was not rejected" in findings(stale, [])


def test_a_copy_is_a_duplicate_only_once_its_attempt_has_ended():
    early, late = [request("a"), request("a"), release("a")], [request("a"), release("a"), request("a")]
    ledger = [assigned("a"), released("a")]
    assert findings(early, ledger) == ""
    assert findings(early, [failed("a", "deadline_exceeded")], rejected={1: "duplicate"}) == ""
    assert findings(late, ledger, rejected={2: "duplicate"}) == ""
    assert "duplicate and is still placed" in findings(early, ledger, rejected={1: "duplicate"})
    assert "duplicate and is still placed" in findings(early[:2], ledger[:1], rejected={1: "duplicate"})
    assert "was not rejected" in findings(late, ledger)


@pytest.mark.parametrize(
    ("offset", "code", "detail"),
    [
        (0, "malformed", "valid input was rejected"),
        (0, "invalid", "valid input was rejected"),
        (1, "duplicate", "valid input was rejected"),
        (2, "malformed", "never sent"),
    ],
)
def test_any_other_rejection_of_valid_input(offset, code, detail):
    assert detail in findings([request("a"), release("a")], [assigned("a"), released("a")], rejected={offset: code})


def reclaiming(victim=None, taker=None, reason="reclaimed", node="n", queues=None):
    victim = request("a", queue="p/a", preemptible=True) | (victim or {})
    taker = request("b", queue="p/b") | (taker or {})
    of_a, of_b = {"queue": victim["queue"]}, {"queue": taker["queue"]}
    decisions = [assigned("a", **of_a), evicted("a", reason, by=("b", 0), **of_a), assigned("b", node, **of_b)]
    return findings([victim, taker], decisions, [*NODES, {"type": "policy.update", "queues": queues or {}}])


def test_only_another_queues_preemptible_task_of_no_lower_priority_is_reclaimed():
    assert reclaiming() == reclaiming(victim={"priority": 1}) == ""
    assert reclaiming(taker={"priority": 1}, reason="preempted") == ""
    assert "as preempted without grounds" in reclaiming(reason="preempted")
    assert "as reclaimed without grounds" in reclaiming(victim={"preemptible": False})
    for taker in ({"queue": "p/a"}, {"priority": 1}, {"preempts": False}):
        assert "as reclaimed without grounds" in reclaiming(taker=taker)


def test_a_victim_is_on_another_node_only_under_a_limit_that_covers_both():
    limit = {"limit": {"cpu": 1}}
    assert reclaiming(node="m", queues={"p": limit}) == ""
    assert reclaiming(taker={"queue": "p/a", "priority": 1}, reason="preempted", node="m", queues={"*": limit}) == ""
    for queues in ({}, {"p": {"weight": 2}}, {"p/b": limit}, {"*": limit}):
        assert "went to another node" in reclaiming(node="m", queues=queues)


def test_a_decision_names_the_queue_of_its_request():
    assert findings([request("a", queue="q")], [assigned("a", queue="q")]) == ""
    assert findings([request("a", queue="default")], [assigned("a")]) == ""
    assert "is of the queue q" in findings([request("a", queue="q")], [assigned("a")])
    assert "is of the queue default" in findings([request("a")], [assigned("a", queue="q")])
