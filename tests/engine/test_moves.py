"""Rollouts and drains, where a case can't say it: restarts, what is tried, and what blocks a drain."""

import pytest

from placement_worker.engine import Budget
from placement_worker.engine.query.view import view_of
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.engine.store.export import export_cell
from tests.engine.rig import Rig, brief, node, release, request

DRAIN = {"type": "node.update", "node": "n1", "state": "draining"}


def adopt(task, cpu=1, **fields):
    return {"type": "task.adopt", "task": task, "node": "n1", "resources": {"cpu": cpu}, **fields}


def test_kept_room_and_a_stopped_timeout_survive_a_restart():
    rig, new = Rig(), {"attempt": 1, "job": "web", "resources": {"cpu": 1}, "max_disrupted": 1}
    rig.feed(node("n1"), adopt("a", job="web"), adopt("b", job="web"))
    rig.feed(request("a", handover="start_first", **new), request("b", **new | {"resources": {"cpu": 9}}))
    rig.restart()
    assert brief(rig.feed(request("large", resources={"cpu": 2}, timeout=0))) == [("waiting", "large")]
    assert rig.wait(1000) == []
    assert brief(rig.feed(release("a", attempt=0))) == [("assigned", "large")]
    assert (rig.wait(299), brief(rig.wait(1))) == ([], [("failed", "b")])


def test_advice_and_a_request_for_it_survive_a_restart():
    rig = Rig()
    rig.feed(node("n1"), node("n2"), adopt("a", job="web"), adopt("b", job="web"))
    assert brief(rig.feed(*[{"type": "move.request", "task": task} for task in "ab"])) == [("move", "a")]
    rig.restart()
    assert rig.wait(299) == []
    assert [(each["task"], each["to"]) for each in rig.wait(1)] == [("b", "n2")]


def test_a_release_in_a_long_rollout_tries_only_the_next_few(monkeypatch):
    rig, tried, schedule = Rig(), [], Scheduler.schedule
    rig.feed(node("n1"), *[request(f"w{i}", job="web") for i in range(200)])
    rig.feed(*[request(f"w{i}", job="web", attempt=1, max_disrupted=3) for i in range(200)])
    monkeypatch.setattr(Scheduler, "schedule", lambda *args: (tried.append(args[2]), schedule(*args)))
    assert brief(rig.feed(release("w1", attempt=0))) == [("evicted", "w3"), ("assigned", "w3")]
    assert len(tried) <= 3


def test_a_large_drain_is_advised_within_the_budget():
    rig = Rig(budget=Budget(work=10, output=10))
    rig.feed(node("n1"), node("n2"))
    for index in range(100):
        rig.feed(adopt(f"t{index}", cpu=0.01))
    assert brief(rig.feed(DRAIN)) == [("move", f"t{index}") for index in range(100)]
    assert rig.largest_take <= 35


@pytest.mark.parametrize("restarted", [False, True])
def test_each_task_says_why_it_blocks_a_drain(restarted):
    rig = Rig()
    rig.feed(node("n1", resources={"cpu": 16}), node("n2"), adopt("pinned", movable=False), adopt("large", 5))
    rig.feed(adopt("member", gang={"name": "g", "size": 1}), adopt("a", job="web"), adopt("b", job="web"))
    rig.feed(adopt("old"), adopt("stuck"), request("stuck", attempt=1, resources={"cpu": 99}), DRAIN)
    rig.feed(request("old", attempt=1, handover="start_first"))
    if restarted:
        rig.restart()
    found = {each.task: each for each in view_of(rig.engine, "default").blockers("n1")}
    assert {task: each.reason for task, each in found.items()} == {
        "pinned": "not_movable",
        "large": "no_room",
        "member": "gang",
        "a": "advised",
        "b": "budget",
        "stuck": "replacement_waits",
        "old": "stopping",
    }
    assert "the closest is n2, short of 2 cpu" in found["large"].message
    assert rig.settle() == []


def test_an_attempt_that_is_still_disrupted_is_not_forgotten():
    rig = Rig()
    rig.feed(node("n1"), adopt("old"), request("new", replaces="old", handover="start_first"))
    rig.wait(7200)
    assert rig.feed(request("old")) == []
    assert [each.code for each in rig.rejections] == ["duplicate"]


def test_an_adopted_task_is_advised_only_a_node_with_as_many_ports_as_it_holds():
    rig = Rig()
    rig.feed(node("n1"), node("n2"), node("n3", ports=[90]), adopt("t", ports=[80]))
    assert [each["to"] for each in rig.feed(DRAIN)] == ["n3"]


def test_an_export_says_which_placed_tasks_may_move_and_how_many_at_once():
    rig = Rig()
    rig.feed(node("n1"), request("t", job="web", movable=False, max_disrupted=3))
    *_, adoption = export_cell(view_of(rig.engine, "default").state, rig.now)
    assert (adoption["type"], adoption["movable"], adoption["max_disrupted"]) == ("task.adopt", False, 3)
