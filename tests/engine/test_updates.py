"""`task.update`, where a case can't say it: queues, pools, gangs, restarts and exports."""

import pytest

from placement_worker.engine.query.view import view_of
from placement_worker.engine.store.export import export_cell
from tests.engine.rig import Rig, brief, node, release, request

QUEUES = {"ml": {"limit": {"cpu": 3}, "max_priority": 5}, "ml/a": {}, "ml/b": {}, "owed": {"guarantee": {"cpu": 6}}}


def update(task, **fields):
    return {"type": "task.update", "task": task, **fields}


def cpus(count):
    return {"resources": {"cpu": count}}


def info(rig, task):
    return view_of(rig.engine, "default").task(task)[-1]


@pytest.fixture
def shared():
    rig = Rig()
    rig.feed({"type": "policy.update", "queues": QUEUES}, node("n1", **cpus(8)))
    rig.feed(request("t", queue="ml/a", preemptible=True, **cpus(3)))
    return rig


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        (cpus(4), "conflict", "past its limit of 3"),
        ({"preemptible": False}, "conflict", "guarantees leave it 2"),
        ({"priority": 6, "force": True}, "invalid", "max_priority"),
        ({"queue": "ml/c", "force": True}, "invalid", "not listed"),
        ({"queue": "ml"}, "invalid", "queues below it"),
    ],
)
def test_an_update_gets_round_no_bound_of_a_queue(shared, fields, code, words):
    before = dict(shared.stored)
    assert shared.feed(update("t", labels={"a": "b"}, version=1, **fields)) == []
    [rejection] = shared.rejections
    assert (rejection.code, words in rejection.message) == (code, True)
    assert shared.stored == before


def test_a_task_past_its_limit_may_still_shrink_or_move_below_that_limit(shared):
    decisions = shared.feed(update("t", force=True, **cpus(5)), update("t", **cpus(4)), update("t", queue="ml/b"))
    assert [each["fields"] for each in decisions] == [["resources"], ["resources"], ["queue"]]
    queues = {each.queue: each.used for each in view_of(shared.engine, "default").queues()}
    assert (queues["ml/a"], queues["ml/b"]) == ({}, {"cpu": 4})


def test_a_task_that_changes_its_queue_frees_that_queues_limit(shared):
    shared.feed(request("next", queue="ml/b", preemptible=True, **cpus(1)))
    assert brief(shared.feed(update("t", queue="default"))) == [("updated", "t"), ("assigned", "next")]


def test_a_revocable_task_grows_in_its_pool():
    rig = Rig()
    rig.feed(node("n1", revocable={"cpu": 2}), request("t", revocable=True, **cpus(1)))
    assert brief(rig.feed(update("t", **cpus(3)), update("t", **cpus(2)))) == [("updated", "t")]
    assert "has 1 free" in rig.rejections[0].message
    assert brief(rig.feed(request("whole", **cpus(4)))) == [("assigned", "whole")]


def test_an_updated_task_keeps_its_age():
    rig = Rig()
    rig.feed(node("n1"), *[request(task, preemptible=True, **cpus(2)) for task in ("old", "new")])
    rig.feed(update("old", labels={"a": "b"}))
    assert brief(rig.feed(request("urgent", priority=1, **cpus(2))))[0] == ("evicted", "new")


@pytest.mark.parametrize("through", ["restart", "export"])
def test_what_updates_did_is_remembered(through):
    rig, gang = Rig(), {"name": "g", "size": 2}
    first = request("m1", gang=gang, **cpus(1))
    rig.feed(node("n1"), first, request("placed"))
    rig.feed(update("m1", priority=7), update("placed", version=5, labels={"v": "5"}))
    if through == "restart":
        rig.restart()
    else:
        events, rig = list(export_cell(view_of(rig.engine, "default").state, rig.now)), Rig()
        rig.feed(*events)
    decisions = rig.feed(first, update("placed", version=4, labels={}), request("m2", gang=gang, **cpus(1)))
    assert (brief(decisions), rig.rejections) == ([("assigned", "m1"), ("assigned", "m2")], [])
    assert (info(rig, "m2").priority, info(rig, "placed").labels) == (7, {"v": "5"})


def test_an_adoption_takes_its_gangs_values_when_it_takes_effect():
    rig, gang = Rig(), {"name": "g", "size": 3}
    rig.feed(request("m1", gang=gang), {"type": "task.adopt", "task": "m2", "node": "n1", "gang": gang})
    rig.feed(update("m1", priority=7), node("n1"), request("m3", gang=gang))
    assert [info(rig, task).priority for task in ("m1", "m2", "m3")] == [7, 7, 7]


def test_guarantees_are_weighed_against_nodes_of_the_same_batch(shared):
    assert brief(shared.feed(node("n2"), update("t", preemptible=False))) == [("updated", "t")]


def test_a_waiting_task_that_shrinks_is_placed_and_an_equal_one_is_not():
    rig = Rig()
    rig.feed(node("n1"), request("busy", **cpus(2)), request("a", **cpus(3)), request("b", **cpus(3)))
    assert brief(rig.feed(update("a", **cpus(1)))) == [("updated", "a"), ("assigned", "a")]
    assert brief(rig.feed(release("busy"))) == [("released", "busy"), ("assigned", "b")]
