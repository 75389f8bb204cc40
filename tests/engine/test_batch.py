"""Gangs and backfill, where a case can't say it: restarts, holds, what is stored and what is tried."""

import pytest

from placement_worker.engine import Hold
from placement_worker.engine.query.view import view_of
from placement_worker.engine.scheduling import gang as gang_module
from tests.engine.rig import Rig, brief, node, release, request


def adopt(task, on, cpu, **fields):
    return {"type": "task.adopt", "task": task, "node": on, "resources": {"cpu": cpu}, **fields}


def members(name, cpus, gang=None, **fields):
    gang = {"name": "g", "size": len(cpus), **(gang or {})}
    return [request(f"{name}{i}", job=name, resources={"cpu": cpu}, gang=gang, **fields) for i, cpu in enumerate(cpus)]


def info(rig, task):
    return view_of(rig.engine, "default").task(task)[-1]


def nodes_of(decisions):
    return [each["node"] for each in decisions if each["type"] == "task.assigned"]


@pytest.fixture
def holding():
    """`holder` has reserved n1, which is free at 100 s. n2 is free at 200 s."""
    rig = Rig()
    rig.feed(node("n1"), node("n2"), adopt("a", "n1", 3, max_runtime=100), adopt("b", "n2", 4, max_runtime=200))
    rig.feed(request("holder", resources={"cpu": 4}))
    rig.wait(10)
    return rig


def test_a_promise_and_an_expected_start_survive_a_restart(holding):
    holding.restart()
    assert info(holding, "a").ends_by == info(holding, "holder").expected_start == "2026-01-01T00:01:40.000000Z"
    assert holding.wait(89) == []
    assert brief(holding.wait(1)) == [("evicted", "a"), ("assigned", "holder")]


def test_no_promise_is_enforced_while_its_release_may_be_unread(holding):
    holding.engine.set_hold(Hold.EXPIRY)
    assert holding.wait(95) == []
    assert holding.engine.wake_at > holding.now
    holding.engine.set_hold(Hold.NONE)
    assert brief(holding.settle()) == [("evicted", "a"), ("assigned", "holder")]


def test_the_first_holder_moves_to_a_node_that_will_be_free_earlier(holding):
    holding.feed(node("n3"), adopt("c", "n3", 4, max_runtime=20))
    holder = info(holding, "holder")
    assert (holder.reserved, holder.expected_start) == ("n3", "2026-01-01T00:00:30.000000Z")


def test_a_task_ahead_can_move_the_expected_start(holding):
    holding.feed(request("urgent", priority=1, resources={"cpu": 1}, max_runtime=140))
    assert info(holding, "holder").expected_start == "2026-01-01T00:02:30.000000Z"


def test_a_holder_leaves_free_room_that_it_will_not_need():
    rig = Rig()
    rig.feed(node("n1", resources={"cpu": 2}), node("n2"), adopt("a", "n2", 4, max_runtime=100))
    rig.feed(*members("g", [1] * 4))
    rig.wait(10)
    assert nodes_of(rig.feed(request("endless", resources={"cpu": 2}))) == ["n1"]
    assert nodes_of(rig.wait(90)) == ["n2"] * 4


def test_a_gang_reserves_nodes_that_only_a_search_finds():
    rig = Rig()
    rig.feed(
        node("n1", resources={"cpu": 10}), node("n2", resources={"cpu": 6}), adopt("a", "n1", 2), adopt("b", "n2", 2)
    )
    rig.feed(*members("g", [5, 9]))
    rig.wait(10)
    assert [info(rig, task).reserved for task in ("g0", "g1")] == ["n2", "n1"]


def test_a_compact_gang_keeps_room_in_its_rack_for_its_extras():
    rig = Rig()
    rig.feed(node("n1", labels={"rack": "r1"}, resources={"cpu": 2}), node("n2", labels={"rack": "r2"}))
    assert nodes_of(rig.feed(*members("g", [1] * 4, {"min": 2, "compact": "rack"}))) == ["n2"] * 4


def test_an_extra_is_told_which_nodes_are_outside_its_gangs_rack():
    rig = Rig()
    rig.feed(node("n1", labels={"rack": "r1"}), node("n2", labels={"rack": "r2"}))
    *_, waiting = rig.feed(*members("g", [4, 4], {"min": 1, "within": "rack"}))
    assert waiting["explanation"]["ruled_out"] == {"within": 1, "resource:cpu": 1}
    steps = view_of(rig.engine, "default").explain("g1").steps
    assert [(step.check, step.left) for step in steps] == [("within", 1), ("state", 1), ("resource:cpu", 0)]


def test_a_gang_preempts_in_the_cheapest_of_many_racks_without_trying_each(monkeypatch):
    rig, tries, preempt_in = Rig(), [], gang_module.GangTry._preempt_in
    monkeypatch.setattr(gang_module.GangTry, "_preempt_in", lambda *args: tries.append(args) or preempt_in(*args))
    for i in range(40):
        sizes = [4] if i // 2 == 13 else [2, 2]
        victims = [adopt(f"v{i}-{k}", f"n{i}", cpu, preemptible=True) for k, cpu in enumerate(sizes)]
        rig.feed(node(f"n{i}", labels={"rack": f"r{i // 2}"}), *victims)
    assert nodes_of(rig.feed(*members("g", [4, 4], {"within": "rack"}, priority=1))) == ["n26", "n27"]
    assert len(tries) == 2


def test_a_lost_member_keeps_its_precedence_through_a_restart():
    rig = Rig()
    rig.feed(node("n1"), node("n2"), *members("g", [4, 4]), request("filler", resources={"cpu": 4}, reserve_after=0))
    rig.feed(release("g1"), adopt("other", "n2", 4), members("g", [4, 4], attempt=1)[1])
    rig.restart()
    assert brief(rig.feed(release("other"))) == [("released", "other"), ("assigned", "g1")]
