"""The shortcuts are taken where they should be. The oracle's `ignores_shortcuts` checks that they change nothing."""

import json
import random
from collections import Counter

import pytest

from placement_worker.cluster.tuning import Tuning
from placement_worker.engine.context import Budget
from placement_worker.engine.queue.hints import QueueingHint
from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.engine.store.codec import Codec
from placement_worker.engine.store.task_codec import TaskCodec
from placement_worker.selection import search
from placement_worker.selection.defrag import strategy
from placement_worker.selection.shared_ranking import SharedRanking
from tests.engine.rig import Rig, brief, node, release, request

ONE_CPU = {"resources": {"cpu": 1}}
DISTINCT_HOSTS = {"job": "j", "distinct": [{"by": "node"}]}
WEB = [{"attribute": "app", "op": "==", "value": "web"}]
COUNTED = {"job": "j", "labels": {"app": "web"}}
KEPT_OFF = {
    "distinct nodes": DISTINCT_HOSTS,
    "distinct zones": {"job": "j", "distinct": [{"by": "zone"}]},
    "a job's zone": {"neighbors": [{"job": "j", "by": "zone", "max": 0}]},
    "a label's node": {"neighbors": [{"match": WEB, "max": 0}]},
}


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def count(name, owner, method):
        original = getattr(owner, method)

        def counting(*args):
            counts[name] += 1
            return original(*args)

        monkeypatch.setattr(owner, method, counting)

    count("cycles", Scheduler, "schedule")
    count("hint tests", QueueingHint, "advance")
    count("scans", search, "scan")
    count("builds", SharedRanking, "__init__")
    count("encodings", TaskCodec, "encode")
    return counts


def adopt(task, node_id, **fields):
    return {"type": "task.adopt", "task": task, "node": node_id, **fields}


def come_and_go(rig, task, node_id="n1", **fields):
    rig.feed(adopt(task, node_id, **fields))
    rig.feed(release(task))


@pytest.mark.parametrize("rules", KEPT_OFF.values(), ids=KEPT_OFF)
def test_a_stuck_task_is_neither_tried_nor_tested_while_unrelated_tasks_come_and_go(calls, rules):
    rig = Rig()
    rig.feed(node("n1", zone="a"), adopt("counted", "n1", **COUNTED), request("stuck", **ONE_CPU, **rules))
    come_and_go(rig, "first", **ONE_CPU)
    calls.clear()
    for index in range(3):
        come_and_go(rig, f"t{index}", **ONE_CPU)
    assert (calls["cycles"], calls["hint tests"]) == (0, 0)
    assert ("assigned", "stuck") in brief(rig.feed(release("counted")))


@pytest.mark.parametrize("rules", KEPT_OFF.values(), ids=KEPT_OFF)
def test_a_stuck_task_is_not_tried_while_the_count_stays_too_high(calls, rules):
    rig = Rig()
    rig.feed(node("n1", zone="a"), adopt("counted", "n1", **COUNTED), request("stuck", **ONE_CPU, **rules))
    come_and_go(rig, "first", **ONE_CPU)
    calls.clear()
    come_and_go(rig, "second", **COUNTED)
    assert (calls["cycles"], calls["hint tests"]) == (0, 0)


@pytest.mark.parametrize("rules", KEPT_OFF.values(), ids=KEPT_OFF)
def test_a_stuck_task_preempts_once_only_preemptible_tasks_keep_it_off(rules):
    rig = Rig()
    rig.feed(node("n1", zone="a"), adopt("firm", "n1", **COUNTED), request("stuck", priority=1, **ONE_CPU, **rules))
    come_and_go(rig, "first", **ONE_CPU)
    rig.feed(adopt("weak", "n1", preemptible=True, **COUNTED))
    assert ("assigned", "stuck") in brief(rig.feed(release("firm")))


def test_a_stuck_task_is_placed_once_the_counted_task_is_relabelled_into_another_zone():
    rig = Rig()
    rig.feed(node("n1", zone="a"), node("n2", zone="a", resources={}), adopt("counted", "n2", **COUNTED))
    rig.feed(request("stuck", **ONE_CPU, **KEPT_OFF["distinct zones"]))
    come_and_go(rig, "first", **ONE_CPU)
    assert brief(rig.feed(node("n2", zone="b", resources={}))) == [("assigned", "stuck")]


def test_a_task_that_is_no_longer_kept_off_a_zone_hears_of_room_there():
    rig = Rig()
    rig.feed(node("n1", zone="a"), adopt("counted", "n1", **COUNTED))
    rig.feed(request("stuck", **ONE_CPU, **KEPT_OFF["distinct zones"]))
    come_and_go(rig, "first", **ONE_CPU)
    assert brief(rig.feed(adopt("filler", "n1", resources={"cpu": 4}), release("counted")))[-1][1] == "counted"
    assert brief(rig.feed(release("filler"))) == [("released", "filler"), ("assigned", "stuck")]


def test_a_task_hears_that_a_node_has_grown_while_its_job_keeps_it_off_that_node():
    rig, rules = Rig(), DISTINCT_HOSTS | {"reserve_after": 0}
    rig.feed(node("n1"), request("old", **rules))
    rig.feed(request("small", **ONE_CPU, **rules), request("large", resources={"cpu": 8}, **rules))
    come_and_go(rig, "first", **ONE_CPU)
    rig.feed(release("small"), node("n1", resources={"cpu": 8}))
    assert brief(rig.feed(release("old"))) == [("released", "old"), ("assigned", "large")]


def test_a_task_whose_job_comes_to_be_shunned_does_not_hold_up_like_tasks_of_other_jobs():
    rig, whole_node = Rig(), {"resources": {"cpu": 4}}
    rig.feed(node("n1"), request("old", **whole_node))
    rig.feed(request("shunned", job="x", **whole_node), request("other", job="y", **whole_node))
    rig.feed(request("shy", neighbors=[{"job": "x", "max": 0, "mutual": True}]))
    assert brief(rig.feed(release("old"))) == [("released", "old"), ("assigned", "other")]


def test_a_preemptible_task_hears_of_room_on_a_reserved_node_after_queues_have_gone():
    rig, half, whole = Rig(), {"resources": {"cpu": 2}}, {"resources": {"cpu": 4}}
    rig.feed(node("n1"), request("leaves", **half), request("stays", **half), request("a1", queue="a", **whole))
    rig.wait(11)
    rig.feed(request("a2", queue="a", **whole))
    rig.feed(release("a1"), release("a2"))
    rig.feed(request("plain"))
    rig.wait(700)
    rig.feed(release("plain"))
    rig.feed(request("holder", priority=5, **whole), request("weak", preemptible=True, reserve_after=0, **half))
    rig.wait(11)
    assert brief(rig.feed(release("leaves"))) == [("released", "leaves"), ("assigned", "weak")]


def test_a_skew_stops_counting_the_tasks_of_a_node_that_is_cordoned():
    rig, web = Rig(), {"job": "web", "skew": [{"by": "zone", "honor": ["state"]}]}
    rig.feed(node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b", resources={}))
    rig.feed(request("first", **ONE_CPU, **web))
    assert brief(rig.feed(request("second", **ONE_CPU, **web))) == [("waiting", "second")]
    assert brief(rig.feed(node("a1", state="cordoned"))) == [("assigned", "second")]


def test_nodes_that_join_leave_or_move_cost_no_scan_and_no_new_shared_ranking(calls):
    rig = Rig(tuning=Tuning(scan_micros=1000))
    rig.feed(*(node(f"n{index}", zone="abc"[index % 3]) for index in range(20)))

    def place(name):
        (decision,) = rig.feed(request(name, job=name, spread=["zone"], **ONE_CPU))
        return decision["node"]

    place("first")
    assert calls["builds"] == 1
    calls.clear()
    rig.feed(node("a-joined", zone="d"))
    assert place("second") == "a-joined"
    rig.feed({"type": "node.remove", "node": "n1"}, node("n10", zone="d"))
    assert place("third") == "n10"
    assert (calls["builds"], calls["scans"]) == (0, 0)


@pytest.mark.parametrize("step", [0, 0.01], ids=["equal needs", "differing needs"])
@pytest.mark.parametrize("rules", [{}, {"spread": ["zone"]}, {"distinct": [{"by": "node", "limit": 9}]}])
def test_a_run_of_like_tasks_takes_no_cycles(calls, rules, step):
    rig = Rig()
    rig.feed(*(node(f"n{index}", zone="ab"[index % 2]) for index in range(4)))
    needs = [{"cpu": round(0.5 + index * step, 2)} for index in range(12)]
    decisions = rig.feed(*(request(f"t{i}", job="j", resources=each, **rules) for i, each in enumerate(needs)))
    assert brief(decisions) == [("assigned", f"t{index}") for index in range(12)]
    assert calls["cycles"] == 0


def test_a_run_ends_at_the_task_after_which_its_step_is_interrupted():
    def placed_by_step(budget):
        rig = Rig(budget=budget)
        rig.feed(node("n1"), node("n2"))
        rig.apply(*(request(f"t{index}", **ONE_CPU) for index in range(5)))
        steps = []
        while rig.driver.step(rig.now):
            steps.append([each["node"] for each in rig.take()])
        return list(filter(None, steps))

    [nodes] = placed_by_step(None)
    assert placed_by_step(Budget(interrupt=lambda: True)) == [[each] for each in nodes]


def test_a_run_avoids_a_node_on_which_its_job_keeps_failing():
    rig = Rig()
    rig.feed(node("n1"), node("n2"))
    for index in range(6):
        rig.feed(adopt(f"crash{index}", "n1", job="j"), release(f"crash{index}", outcome="failed"))
    decisions = rig.feed(*(request(f"t{index}", job="j", **ONE_CPU) for index in range(3)))
    assert [each["node"] for each in decisions] == ["n2"] * 3


def test_a_run_holds_its_static_ports():
    rig = Rig()
    rig.feed(node("n1"), node("n2"))
    decisions = rig.feed(*(request(f"t{index}", static_ports=[80]) for index in range(3)))
    assert brief(decisions) == [("assigned", "t0"), ("assigned", "t1"), ("waiting", "t2")]


def stored_after_every_kind_of_placed_task():
    """Each special task follows a plain one with the same needs and, where it can, the same spec."""
    rig = Rig()
    rig.feed(node("n1", resources={"cpu": 99, "gpu": 8}, ports=["100-199"], revocable={"cpu": 9}))
    specs = (
        {},
        {"labels": {"app": "web"}},
        {"max_runtime": 60},
        {"ports": 1},
        {"revocable": True},
        {"resources": {"gpu": 0.5}},
    )
    extras = ({}, {"metadata": {"a": 1}}, {"preferred_node": "n1"}, {"deadline": "2027-01-01T00:00:00Z"}, {"job": "k"})
    for number, spec in enumerate(specs):
        alike = ONE_CPU | {"job": "j"} | spec
        rig.feed(*(request(f"t{number}-{index}", **alike | extra) for index, extra in enumerate(extras)))
    rig.feed(request("a", **ONE_CPU), request("b", resources={"cpu": 2}), request("c", resources={"cpu": 2}, group="x"))
    rig.feed(request("ended", **ONE_CPU))
    rig.feed(release("ended"))
    rig.feed(request("plain", **ONE_CPU), request("ended", attempt=1, **ONE_CPU), adopt("adopted", "n1", **ONE_CPU))
    rig.apply(request("before", **ONE_CPU), request("both", **ONE_CPU))
    rig.driver.step(rig.now)
    rig.feed(request("both", attempt=1, resources={"cpu": 500}))
    return rig.stored


def test_the_quick_way_to_write_a_task_gives_the_same_bytes(calls, monkeypatch):
    quick, encodings = stored_after_every_kind_of_placed_task(), calls.pop("encodings")
    monkeypatch.setattr(TaskCodec, "write", Codec.write)
    assert stored_after_every_kind_of_placed_task() == quick
    assert encodings < calls["encodings"]
    assert sum(json.loads(key)[0] == TaskCodec.kind for key in quick) == 38


def test_a_shortlist_gives_way_once_its_nodes_are_fuller_than_those_off_it():
    rig = Rig()
    rig.feed(*(node(f"n{index:02}") for index in range(16)))
    decisions = rig.feed(*(request(f"t{i}", resources={"cpu": round(0.5 + i / 1000, 3)}) for i in range(32)))
    assert [each["node"] for each in decisions] == [f"n{index:02}" for index in range(16)] * 2


def test_a_holder_is_tried_again_only_when_its_job_comes_to_the_zone_that_it_has_reserved(calls):
    rig, rules = Rig(), KEPT_OFF["distinct zones"]
    rig.feed(node("n1", zone="a"), node("n2", zone="b", resources={}), adopt("old", "n1", **ONE_CPU))
    rig.feed(request("holder", resources={"cpu": 4}, **rules))
    rig.wait(11)
    holder = rig.engine.cells["default"].state.queue.waiting["holder"]
    calls.clear()
    rig.feed(adopt("far", "n2", job="j"))
    assert (calls["cycles"], holder.reserved) == (0, "n1")
    rig.feed(adopt("near", "n1", job="j"))
    assert (calls["cycles"], holder.reserved) == (1, None)


def nodes_under_defrag_while_gpu_models_come_and_go():
    rig, rng, chosen = Rig(), random.Random(1), []
    rig.feed({"type": "policy.update", "strategy": "defrag"})
    for step in range(120):
        if step < 6 or step % 4 == 0:
            rig.feed(node(f"n{step:03}", resources={"cpu": 64, "gpu": 8}, labels={"model": rng.choice("abb")}))
        rules = {"constraints": [{"attribute": "model", "op": "==", "value": rng.choice("ab")}]} if step % 2 else {}
        chosen += [each.get("node") for each in rig.feed(request(f"t{step}", resources={"gpu": 1}, **rules))]
    return chosen


def test_defrag_chooses_as_if_afresh_when_a_joining_node_changes_what_others_cost(monkeypatch):
    kept = nodes_under_defrag_while_gpu_models_come_and_go()
    monkeypatch.setattr(strategy, "_FEW_PRICES", -1)
    assert nodes_under_defrag_while_gpu_models_come_and_go() == kept
