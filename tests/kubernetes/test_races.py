"""What the bridge does when Kubernetes changes between a decision and its binding."""

import pytest

from placement_worker.events.model import NodeRemove, TaskAdopt, TaskRelease, TaskRequest, TaskUpdate
from tests.kubernetes.objects import REQUIRED, ZONE, away_from, evenly, foreign, member, next_to, node, pod
from tests.kubernetes.rig import CELL, Rig


def assigned(*objects):
    """A rig whose engine has decided, and whose bridge has not heard it."""
    rig = Rig(*objects)
    rig.apply()
    return rig


def zoned(*zones):
    return [node(f"n{index}", labels={ZONE: zone}) for index, zone in enumerate(zones, 1)]


@pytest.mark.parametrize("heard_first", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "ends_on"),
    [
        (pod("p", 3), foreign("x", "n1", 2), "n2"),
        (pod("p", ports=[80]), foreign("x", "n1", ports=[80]), "n2"),
        (pod("p", affinity=away_from("x", ZONE)), foreign("x", "n2", 1, {"app": "x"}), "n3"),
        (pod("p", 1, {"app": "p"}), foreign("x", "n2", affinity=away_from("p", ZONE)), "n3"),
        (pod("p", 1, {"app": "p"}, topologySpreadConstraints=evenly("p")), foreign("x", "n2", 1, {"app": "p"}), "n3"),
        (pod("p", 1, {"app": "p"}, affinity=next_to("p", ZONE)), foreign("x", "n3", 1, {"app": "p"}), "n3"),
        (pod("p", 3, affinity=away_from("x")), foreign("x", "n1", 1, {"app": "other"}), "n1"),
    ],
    ids=["room", "port", "anti-affinity", "theirs", "skew", "first-pod", "harmless"],
)
def test_another_scheduler_gets_there_first(ours, theirs, ends_on, heard_first):
    rig = assigned(*zoned("a", "a", "b"), ours)
    assert rig.decisions[0].node == "n1"
    if heard_first:
        rig.hear()
    rig.create(theirs)
    rig.run()
    assert rig.where("p") == [ends_on]


@pytest.mark.parametrize("spec", [{"unschedulable": True}, {"taints": [{"key": "k", "effect": "NoSchedule"}]}])
def test_a_node_that_closes_after_the_decision_gets_no_pod(spec):
    rig = assigned(node("n1"), node("n2"), pod("p"))
    rig.nodes["n1"]["spec"] = spec
    rig.changed(rig.nodes["n1"])
    rig.run()
    assert rig.where("p") == ["n2"]


def test_a_pod_is_bound_after_the_one_that_it_wants_to_be_next_to_and_follows_it():
    rig = assigned(node("n1"), node("n2"), pod("db", 2, {"app": "db"}), pod("web", affinity=next_to("db")))
    rig.hear()
    rig.start_bindings()
    assert [each.record.pod.metadata.name for each, _ in rig.bindings] == ["db"]
    rig.end_binding(outcome="failed")
    rig.create(foreign("x", "n1", 3))
    rig.run()
    assert rig.where("db", "web") == ["n2", "n2"]


def test_a_pod_is_not_bound_next_to_one_that_has_left():
    rig = assigned(node("n1"), foreign("db", "n1", 1, {"app": "db"}), pod("web", affinity=next_to("db")))
    rig.hear()
    rig.remove(rig.pods["db"])
    rig.run()
    assert rig.where("web") == [None]


def preempting(*more):
    rig = Rig(*zoned("a", "a"), foreign("full", "n2", 3), pod("low", 4, {"app": "low"}))
    rig.run()
    rig.create(pod("high", 4, priority=10), *more)
    rig.run()
    assert (rig.terminating(), rig.where("high")) == (["low"], [None])
    return rig


def test_a_victim_still_repels_pods_from_the_rest_of_its_zone():
    rig = preempting(pod("shy", affinity=away_from("low", ZONE)))
    assert rig.where("shy") == [None]
    rig.remove(rig.pods["low"])
    rig.run()
    assert rig.where("high", "shy") == ["n1", "n2"]


def test_a_victim_that_never_leaves_is_booked_again():
    rig = preempting()
    rig.create(node("n3"))
    rig.run(60)
    assert rig.where("high") == [None]
    rig.run(40)
    assert rig.where("high") == ["n3"]
    assert sorted(each.node for each in rig.engine.snapshot(CELL).placed.values()) == ["n1", "n2", "n3"]


def test_a_victim_that_was_not_bound_yet_is_not_deleted():
    rig = assigned(node("n1"), pod("low", 4))
    rig.create(pod("high", 4, priority=10))
    rig.run()
    assert (rig.terminating(), rig.where("high", "low")) == ([], ["n1", None])


def test_a_restart_amid_a_gangs_eviction_finishes_it():
    rig = Rig(node("n1"), node("n2"), *(pod(name, 4, member("g", 2)) for name in "ab"))
    rig.run()
    rig.create(pod("high", 4, priority=10))
    rig.apply(), rig.hear()
    rig.core.books.chores.pop()
    rig.do_chores()
    assert len(rig.terminating()) == 1
    rig.restart()
    rig.run()
    assert rig.terminating() == ["a", "b"]


def test_no_member_is_bound_while_another_waits_for_a_victim():
    rig = Rig(node("n1"), pod("low", 4))
    rig.run()
    rig.create(node("n2"), *(pod(name, 4, member("g", 2), priority=10) for name in "ab"))
    rig.run()
    assert rig.where("a", "b") == [None, None]
    rig.remove(rig.pods["low"])
    rig.run()
    assert sorted(rig.where("a", "b")) == ["n1", "n2"]


@pytest.mark.parametrize(("spare", "deleted"), [([], ["a"]), ([node("n3")], [])])
def test_a_half_bound_gang_is_completed_or_taken_back_after_a_restart(spare, deleted):
    rig = assigned(node("n1"), node("n2"), *spare, *(pod(name, 4, member("g", 2)) for name in "ab"))
    rig.hear(), rig.start_bindings(), rig.end_binding()
    rig.create(foreign("x", "n2", 4))
    rig.restart()
    rig.run()
    assert (rig.terminating(), rig.where("b")) == (deleted, ["n3" if spare else None])


def test_a_gang_that_is_made_anew_does_not_count_its_old_members():
    rig = Rig(node("n1", 3), *(pod(name, 1, member("g", 2)) for name in "ab"))
    rig.run()
    rig.remove(rig.pods["a"]), rig.terminate(rig.pods["b"])
    rig.create(pod("c", 1, member("g", 2)))
    rig.run()
    assert rig.where("c") == [None]
    rig.create(pod("d", 1, member("g", 2)))
    rig.run()
    assert rig.where("c", "d") == ["n1", "n1"]


def test_a_pod_that_is_being_bound_as_its_node_is_made_anew_still_repels_others():
    rig = assigned(node("n1"), pod("shy", affinity=away_from("p")))
    rig.hear(), rig.start_bindings()
    rig.remove(rig.nodes["n1"])
    rig.create(node("n1"), pod("p", 1, {"app": "p"}))
    rig.run()
    assert rig.where("shy", "p") == ["n1", None]


def test_a_device_that_only_seems_free_does_not_trap_a_pod():
    one, two = {"nvidia.com/gpu": "1"}, {"nvidia.com/gpu": "2"}
    rig = Rig(node("n1", resources=two), *(foreign(name, "n1", 0, resources=one) for name in "abc"))
    rig.create(node("n2", resources=two), foreign("d", "n2", 3))
    rig.run()
    rig.remove(rig.pods["b"])
    rig.create(pod("p", resources=one))
    rig.run()
    assert rig.where("p") == ["n2"]


@pytest.mark.parametrize(("asks", "small_goes_to"), [("{}", "n1"), ('{"max_runtime": "1h"}', None)])
def test_only_a_batch_pod_keeps_smaller_ones_off_the_node_that_it_waits_for(asks, small_goes_to):
    rig = Rig(node("n1"), foreign("x", "n1"), pod("big", 4, annotations={"placement-worker/request": asks}))
    rig.run(15)
    rig.create(pod("small"))
    rig.run()
    assert rig.where("small") == [small_goes_to]


def test_a_pod_near_the_limit_of_an_event_is_refused_rather_than_sent():
    term = {"matchExpressions": [{"key": "k", "operator": "NotIn", "values": [f"{n:060}" for n in range(4000)]}]}
    rig = Rig(node("n1"), pod("huge", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}), pod("p"))
    rig.run()
    assert rig.where("huge", "p") == [None, "n1"]
    assert ["past the limit of 131,072" in each for each in rig.marks.values()] == [True]


def test_a_restart_sends_only_the_difference_with_adoptions_first():
    rig = Rig(node("n1"), node("n2", 0), foreign("ends", "n1", 4), foreign("stays", "n1", 0), pod("waits", 4))
    rig.run()
    assert rig.restart() == []

    sent = len(rig.events)
    rig.remove(rig.pods["ends"]), rig.remove(rig.nodes["n2"])
    rig.create(pod("new"), foreign("takes", "n1", 4))
    rig.pods["stays"]["metadata"]["labels"] = {"app": "x"}
    assert len(rig.events) > sent
    assert list(map(type, rig.restart())) == [TaskAdopt, TaskUpdate, NodeRemove, TaskRelease, TaskRequest]


def test_a_node_that_comes_back_has_no_room_until_its_pods_are_adopted():
    rig = Rig(node("n1"), foreign("x", "n1", 4), pod("waits"))
    rig.run()
    rig.remove(rig.nodes["n1"])
    rig.run()
    rig.create(node("n1"))
    while rig.events:
        rig.apply(1)
    assert [type(each).__name__ for each in rig.decisions] == ["TaskAdopted"]


def test_new_labels_on_a_namespace_update_its_tasks_in_place():
    rig = Rig(node("n1"), foreign("x", "n1", 4), pod("waits"))
    rig.run()
    rig.namespace["metadata"]["labels"] = {"team": "a"}
    rig.changed(rig.namespace)
    assert [(type(each), dict(each.labels)["namespace:team"]) for each in rig.events] == [(TaskUpdate, "a")] * 2
