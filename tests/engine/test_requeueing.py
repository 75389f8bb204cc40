"""A waiting task is not tried again for a change that can't help it."""

import random

import pytest

from placement_worker.engine import Budget, Driver
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.events.model import SECOND
from tests.engine.rig import START, Rig, brief, node, release, request
from tests.oracle.histories import random_history
from tests.support.restoring import restore

WHOLE_NODE = {"resources": {"cpu": 4}}
DISTINCT_HOSTS = {"distinct": [{"by": "node"}]}


@pytest.fixture
def tried(monkeypatch):
    tasks, schedule = [], Scheduler.schedule

    def noting(scheduler, plan, task, *cycle):
        tasks.append(task.request.task)
        schedule(scheduler, plan, task, *cycle)

    monkeypatch.setattr(Scheduler, "schedule", noting)
    return tasks


@pytest.mark.parametrize("rules", [{}, DISTINCT_HOSTS])
def test_a_gang_is_not_tried_until_the_cell_has_a_place_for_every_member(tried, rules):
    rig = Rig()
    rig.feed(*(node(f"n{i}") for i in range(3)), *(request(f"t{i}", **WHOLE_NODE) for i in range(3)))
    rig.feed(*(request(f"g{i}", job="j", gang={"name": "g", "size": 3}, **WHOLE_NODE, **rules) for i in range(3)))
    tried.clear()
    rig.feed(release("t0"))
    rig.feed(release("t1"))
    assert tried == []
    assert brief(rig.feed(release("t2")))[1:] == [("assigned", f"g{i}") for i in range(3)]


def test_a_gang_whose_launcher_has_no_node_is_not_tried_until_one_joins(tried):
    rig, gang = Rig(), {"job": "j", "gang": {"name": "g", "size": 2}}
    in_pool = [{"attribute": "pool", "op": "==", "value": "cpu"}]
    rig.feed(node("n1"), request("t"), request("worker", **gang), request("launcher", constraints=in_pool, **gang))
    tried.clear()
    rig.feed(release("t"), node("n2"))
    assert tried == []
    assert brief(rig.feed(node("n3", labels={"pool": "cpu"}))) == [("assigned", "worker"), ("assigned", "launcher")]


def test_a_holder_is_not_tried_for_a_label_that_no_rule_reads_or_a_task_that_it_counted_on(tried):
    rig = Rig()
    rig.feed(node("n1"), *(request(f"t{i}", resources={"cpu": 2}, max_runtime=50 * i) for i in (1, 2)))
    rig.feed(request("holder", **WHOLE_NODE))
    rig.wait(11)
    tried.clear()
    rig.feed(node("n1", labels={"seen": "now"}), release("t1"))
    assert tried == []


def test_a_host_that_a_job_leaves_activates_only_the_task_that_gets_it(tried):
    rig = Rig()
    rig.feed(
        node("n1"), *(request(f"t{i}", job="j", resources={"cpu": 1 + i / 10}, **DISTINCT_HOSTS) for i in range(9))
    )
    tried.clear()
    assert brief(rig.feed(release("t0"))) == [("released", "t0"), ("assigned", "t1")]
    assert tried == ["t1"]


def test_a_host_that_a_job_leaves_can_be_reserved_though_it_has_no_room():
    rig = Rig()
    rig.feed(node("n1"), request("old", job="j"), request("other", resources={"cpu": 2}))
    rig.feed(request("new", job="j", **WHOLE_NODE, **DISTINCT_HOSTS))
    rig.wait(11)
    rig.feed(release("old"))
    (waiting,) = rig.feed(request("late", resources={"cpu": 1}))
    assert waiting["explanation"]["ruled_out"] == {"reserved": 1}


def test_a_task_that_is_activated_again_and_again_is_tried_once(tried):
    rig = Rig()
    rig.feed(node("n1"), request("near", priority=-1, neighbors=[{"job": "j", "min": 1}]))
    tried.clear()
    rig.feed(*(request(f"t{i}", job="j") for i in range(3)))
    assert tried == ["t0", "t1", "t2", "near"]


def test_a_mixed_gang_is_not_tried_until_there_is_room_for_its_workers(tried):
    rig, member = Rig(), {"gang": {"name": "g", "size": 3}}
    rig.feed(*(node(f"n{i}") for i in range(2)), *(request(f"t{i}", **WHOLE_NODE) for i in range(2)))
    rig.feed(request("launcher", **member), *(request(f"worker{i}", **member, **WHOLE_NODE) for i in range(2)))
    tried.clear()
    rig.feed(request("other"), release("t0"))
    assert tried == ["other"]
    assert [task for _, task in brief(rig.feed(release("t1")))] == ["t1", "launcher", "worker0", "worker1"]


@pytest.mark.parametrize("seed", range(40))
def test_a_round_that_an_event_cuts_short_loses_no_wake_up(seed):
    """A restored engine tries every task, so it places any that was passed over."""
    rig, chance = Rig(), random.Random(seed)
    rig.driver = Driver(rig.engine, Budget(work=1), in_turn=True)
    for count, event in enumerate(random_history(seed), 1):
        rig.now = START + int(event["at"] * SECOND)
        rig.apply(event)
        for _ in range(chance.randrange(4)):
            rig.driver.step(rig.now)
        if count % 12 == 0:
            rig.settle()
            assert Rig(restore(rig.stored.items()), seconds=event["at"]).settle() == []


def test_rounds_that_are_cut_short_again_and_again_still_reach_the_end_of_the_queue():
    rig = Rig()
    rig.driver = Driver(rig.engine, Budget(work=1), in_turn=True)
    rig.feed(node("n1"), *(request(f"w{i}", neighbors=[{"job": "j", "min": 99 + i}]) for i in range(5)))
    rig.apply(request("last", priority=-1))
    decisions = []
    for count in range(60):
        if not rig.driver.is_repeating:
            rig.apply(request(f"t{count}", job="j", priority=1))  # which has all five tried again
        rig.driver.step(rig.now)
        rig.driver.step(rig.now)
        decisions += rig.take()
    assert ("assigned", "last") in brief(decisions)


@pytest.mark.parametrize("counted", [{}, {"match": [{"attribute": "app", "op": "==", "value": "web"}]}])
def test_a_task_held_by_its_skew_is_placed_once_the_emptiest_zone_gains_one(counted):
    rig, web = Rig(), {"job": "web", "labels": {"app": "web"}}
    rig.feed(node("n1", zone="a"), node("n2", zone="b", resources={}), request("first", resources={"cpu": 1}, **web))
    rig.feed(request("held", resources={"cpu": 1}, skew=[{"by": "zone", **counted}], **web))
    assert brief(rig.feed(request("small", preferred_node="n2", **web))) == [
        ("assigned", "small"),
        ("assigned", "held"),
    ]
