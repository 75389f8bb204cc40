"""Corners that random histories seldom reach. The oracle and the engine must both get them right."""

import pytest

from tests.oracle.events import node, release, request
from tests.oracle.hosted_engine import HostedEngine
from tests.oracle.playback import START, play
from tests.oracle.reference import Oracle

pytestmark = pytest.mark.parametrize("subject", [Oracle, HostedEngine])


def assignments(subject, *history):
    """Each assigned task's node, and the second at which it got it."""
    log = play(subject(), list(history))
    assert not [what for _, kind, what in log if kind == "rejected"]
    assigned = [(now, what) for now, _, what in log if what["type"] == "task.assigned"]
    return {what["task"]: (what["node"], (now - START) / 1e6) for now, what in assigned}


def test_a_static_port_inside_the_range_cannot_take_a_reserved_dynamic_port(subject):
    assigned = assignments(
        subject,
        node("n1", ports=["100-101"]),
        request("running", ports=1, runtime=20),
        request("holder", ports=2, runtime=5),
        request("inside", static_ports=[101], at=15),
        request("outside", static_ports=[80]),
    )
    assert assigned == {"running": ("n1", 0), "outside": ("n1", 15), "holder": ("n1", 20), "inside": ("n1", 25)}


def test_a_node_that_lacks_a_dynamic_port_beside_the_static_one_is_not_the_closest(subject):
    assigned = assignments(
        subject,
        node("n1", ports=["100-101"]),
        node("n2", ports=["100-101"]),
        request("port", static_ports=[101], preferred_node="n1"),
        request("cpu", 0.25, preferred_node="n2"),
        request("holder", 1, ports=1, static_ports=[100]),
        request("small", 0.5, preferred_node="n2", at=15),
    )
    assert assigned["small"] == ("n1", 15)


def test_a_node_with_over_a_thousand_stopping_tasks_opens_when_one_has_stopped(subject):
    assigned = assignments(
        subject,
        node("n1"),
        *({"type": "task.adopt", "task": f"old-{index}", "node": "n1"} for index in range(1001)),
        node("n1", state="down", at=1),
        node("n1", state="ready", at=2),
        request("new"),
        release("old-7", at=5),
    )
    assert assigned == {"new": ("n1", 5)}


def test_without_a_stop_grace_no_assignment_waits_for_an_evicted_task(subject):
    history = [
        {"type": "policy.update", "stop_grace": 0},
        node("n1"),
        request("old"),
        request("new", replaces="old", at=1),
        request("next"),
    ]
    decisions = [what for _, kind, what in play(subject(), history) if kind == "decision"]
    assert [(each["task"], each["type"], each.get("after")) for each in decisions[1:]] == [
        ("old", "task.evicted", None),
        ("new", "task.assigned", None),
        ("next", "task.assigned", None),
    ]


def test_preemption_passes_over_a_victim_whose_gang_mate_is_the_neighbor_it_needs(subject):
    member = {"job": "db", "preemptible": True, "gang": {"name": "g", "size": 2}}
    assigned = assignments(
        subject,
        node("n1", zone="a"),
        node("n2", zone="a"),
        node("n3", zone="a"),
        request("db-1", 1, **member),
        request("db-2", 1, **member),
        request("spot", 1, preemptible=True),
        request("app", 1, priority=1, neighbors=[{"job": "db", "by": "zone", "min": 1}], at=1),
    )
    assert assigned["app"] == ("n3", 1)


def test_members_that_reach_different_limits_together_each_get_their_own_reason(subject):
    gang = {"name": "g", "size": 3}
    history = [request("a", gang=gang, max_rounds=3), request("b", gang=gang, timeout=2), request("c", gang=gang)]
    failed = [what for _, _, what in play(subject(), history) if what["type"] == "task.failed"]
    assert [each["reason"] for each in failed] == ["max_rounds_exceeded", "deadline_exceeded", "gang_failed"]


def test_a_replaced_gang_gets_other_ports_than_those_that_it_leaves(subject):
    member = {"job": "j", "gang": {"name": "g", "size": 2}, "ports": 1}
    history = [node("n1", ports=["100-103"]), request("a", **member), request("b", **member)]
    history += [request("a", attempt=1, at=1, **member), request("b", attempt=1, **member)]
    ports = [what["ports"] for _, _, what in play(subject(), history) if what["type"] == "task.assigned"]
    assert list(map(list, ports)) == [[100], [101], [102], [103]]


def test_an_update_has_a_holder_choose_its_reservation_afresh(subject):
    history = [
        node("n1", 4),
        node("n2", 4),
        request("a", 2, preferred_node="n1"),
        request("b", 3, preferred_node="n2"),
        request("holder", 4),
        {"type": "task.update", "task": "b", "resources": {"cpu": 1}, "at": 20},
        {"type": "task.update", "task": "holder", "labels": {"app": "db"}, "at": 30},
    ]
    held = [(now, what["holders"]) for now, kind, what in play(subject(), history) if kind == "reserved"]
    seats = [((now - START) / 1e6, holder["seats"]) for now, holders in held for holder in holders]
    assert seats == [(10, {"holder": "n1"}), (30, {"holder": "n2"})]
