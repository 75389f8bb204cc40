"""The auditor that judges the bridge must itself catch each kind of wrong binding."""

import pytest

from tests.kubernetes.auditor import Auditor
from tests.kubernetes.objects import ZONE, away_from, evenly, foreign, next_to, node, pod

NODES = [
    node("a1", 4, {ZONE: "a", "disk": "ssd"}, {"nvidia.com/gpu": "1", "pods": "2"}),
    node("a2", 4, {ZONE: "a"}, taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]),
    node("b1", 4, {ZONE: "b"}),
    node("nowhere"),
]
WEB, GPU = {"app": "web"}, {"nvidia.com/gpu": "1"}
HERD = pod("p", 1, WEB, affinity=next_to("web", ZONE))
EVEN = pod("p", 1, WEB, topologySpreadConstraints=evenly("web"))


def tolerating(value):
    return pod("p", tolerations=[{"key": "dedicated", "value": value}])


def verdicts(changes, pending, node_name):
    auditor = Auditor(NODES)
    bound = pending | {"spec": pending["spec"] | {"nodeName": node_name}}
    for kind, each in [*changes, ("ADDED", pending), ("MODIFIED", bound), ("MODIFIED", bound)]:
        auditor.replay({"type": kind, "object": each})
    return [each.rpartition(": ")[2] for each in auditor.violations]


@pytest.mark.parametrize(
    ("there", "pending", "wrong", "right", "why"),
    [
        ([foreign("x", "a1", "3001m")], pod("p", 1), "a1", "b1", "too little cpu"),
        ([foreign("x", "a1", resources={"memory": "64Gi"})], pod("p", resources={"memory": "1Mi"}), "a1", "b1",
         "too little memory"),
        ([], pod("p", resources=GPU), "b1", "a1", "too little nvidia.com/gpu"),
        ([foreign("x", "a1"), foreign("y", "a1")], pod("p"), "a1", "b1", "too little pods"),
        ([], pod("p", nodeSelector={"disk": "ssd"}), "b1", "a1", "nodeSelector"),
        ([], tolerating("web"), "a2", "a1", "taint"),
        ([foreign("x", "a1", 4)], tolerating("db"), "a1", "a2", "too little cpu"),
        ([foreign("x", "a1", ports=[80]), foreign("y", "b1", ports=[81])], pod("p", ports=[80]), "a1", "b1",
         "host port"),
        ([foreign("x", "a1", 1, WEB)], pod("p", affinity=away_from("web")), "a1", "b1", "anti-affinity"),
        ([foreign("x", "a1", affinity=away_from("web", ZONE))], pod("p", 1, WEB), "a1", "nowhere", "anti-affinity"),
        ([foreign("x", "a1", 1, WEB)], HERD, "b1", "a1", "affinity"),
        ([], HERD, "nowhere", "b1", "affinity"),
        ([foreign("x", "a1", 1, WEB)], EVEN, "a1", "b1", "topology spread"),
        ([], EVEN, "nowhere", "a1", "topology spread"),
    ],
)  # fmt: skip
def test_a_wrong_binding_is_caught_once_and_a_right_one_passes(there, pending, wrong, right, why):
    changes = [("ADDED", each) for each in there]
    assert verdicts(changes, pending, wrong) == [why]
    assert verdicts(changes, pending, right) == []


def test_a_pod_counts_until_it_has_finished_or_is_gone():
    there = foreign("x", "a1", 4, WEB)
    leaving = there | {"metadata": there["metadata"] | {"deletionTimestamp": "2030-01-01T00:00:00Z"}}
    assert verdicts([("ADDED", there), ("MODIFIED", leaving)], EVEN, "a1") == ["too little cpu"]
    for end in [("DELETED", there), ("MODIFIED", there | {"status": {"phase": "Failed"}})]:
        assert verdicts([("ADDED", there), end], pod("p", affinity=next_to("web")), "a1") == ["affinity"]


def test_a_name_that_is_used_again_is_judged_again():
    first = foreign("p", "a1", resources=GPU)
    changes = [("ADDED", first), ("DELETED", first)]
    assert verdicts(changes, pod("p", resources=GPU), "b1") == ["too little nvidia.com/gpu"]
