"""The audit passes the oracle's log, and names each way of spoiling it."""

import pytest

from placement_worker.events.model import SECOND
from tests.oracle.events import node, request
from tests.oracle.invariants import audit
from tests.oracle.playback import START, play
from tests.oracle.reference import Oracle


def honest_log(*history):
    log = play(Oracle(), list(history))
    audit(log)
    return log


def with_request_changed(log, task, **fields):
    """The same decisions, for a task that had asked for something else."""
    return [
        (now, kind, what | fields if kind == "accepted" and what.get("task") == task else what)
        for now, kind, what in log
    ]


@pytest.mark.parametrize(
    ("tampering", "complaint"),
    [
        ({"ports": [100]}, "a port has two holders"),
        ({"gpus": [0]}, "a GPU is over-booked"),
        ({"node": "tainted"}, "breaks taint"),
        ({"type": "task.waiting"}, "sleeps while"),
        ({"task": "a"}, "doesn't wait"),
    ],
)
def test_a_wrong_decision(tampering, complaint):
    room, needs = {"resources": {"gpu": 2}, "ports": ["100-101"]}, {"resources": {"gpu": 1}, "ports": 1}
    nodes = node("n1", **room), node("tainted", taints=["x"], **room)
    *log, (now, kind, last) = honest_log(*nodes, request("a", **needs), request("b", **needs))
    with pytest.raises(AssertionError, match=complaint):
        audit([*log, (now, kind, last | tampering)])


def test_a_gang_that_waits_though_it_fits_in_another_order():
    gang = {"name": "g", "size": 2}
    log = honest_log(node("n1", 10), node("n2", 6), request("a", 7, gang=gang), request("b", 9, gang=gang))
    with pytest.raises(AssertionError, match="sleeps while"):
        audit(with_request_changed(log, "a", resources={"cpu": 5}))


@pytest.mark.parametrize("promise", [0, 4, 6])
def test_an_eviction_at_another_time_than_promised(promise):
    log = honest_log(node("n1"), request("a", max_runtime=5))
    with pytest.raises(AssertionError, match="not at its promised time"):
        audit(with_request_changed(log, "a", max_runtime=promise))


def test_a_task_that_outlives_its_promise():
    log = honest_log(node("n1"), request("a"), request("b", at=9))
    with pytest.raises(AssertionError, match="outlives its promise"):
        audit(with_request_changed(log, "a", max_runtime=5))


def test_a_victim_of_a_task_that_never_preempts():
    log = honest_log(node("n1"), request("a", 1, preemptible=True), request("b", 1, priority=1, at=1))
    with pytest.raises(AssertionError, match="may not be preempted"):
        audit(with_request_changed(log, "b", preempts=False))


def test_an_elastic_gang_that_is_left_below_its_minimum():
    gang = {"name": "g", "size": 3, "min": 1}
    members = [request(task, 1, preemptible=True, gang=gang) for task in "abc"]
    log = honest_log(node("n1", 3), *members, request("urgent", 2, priority=1, at=1))
    with pytest.raises(AssertionError, match="torn apart"):
        audit(with_request_changed(log, "a", gang=gang | {"min": 2}))


def test_a_replacement_past_its_budget():
    first = [request(task, job="web") for task in "ab"]
    log = honest_log(node("n1"), *first, *(each | {"attempt": 1, "max_disrupted": 2, "at": 1} for each in first))
    with pytest.raises(AssertionError, match="replaces past its budget"):
        audit(with_request_changed(log, "b", max_disrupted=1))


def test_advice_past_its_budget():
    tasks = [request(task, job="web", max_disrupted=2) for task in "ab"]
    log = honest_log(node("n1"), *tasks, node("n2", at=1), node("n1", state="draining"))
    with pytest.raises(AssertionError, match="advised past its budget"):
        audit(with_request_changed(log, "b", max_disrupted=1))


def test_a_task_in_the_room_that_start_first_keeps():
    log = honest_log(node("n1", 2), request("old", 1), request("new", 1, replaces="old", at=1), request("other", 1))
    with pytest.raises(AssertionError, match="cpu is over-booked"):
        audit(with_request_changed(log, "new", handover="start_first"))


@pytest.mark.parametrize(("start", "complaint"), [(101, "slips"), (None, "slips"), (20, "has passed")])
def test_an_expected_start_that_is_not_kept(start, complaint):
    log = honest_log(
        node("n1", 8),
        request("running", 4, max_runtime=100),
        request("holder", 8),
        request("behind", 4, max_runtime=5, at=20),
    )
    index = next(index for index, (now, _, _) in enumerate(log) if now > START + 20 * SECOND)
    holders = [{"seats": {"holder": "n1"}, "start": start and START + start * SECOND}]
    log.insert(index, (START + 20 * SECOND, "reserved", {"cell": "default", "holders": holders}))
    with pytest.raises(AssertionError, match=complaint):
        audit(log)
