"""What the recorded answers of kube-scheduler don't show."""

import json
import re

import msgspec
import pytest

from placement_worker import EmbeddedEngine
from placement_worker.kubernetes.errors import MalformedError, UnsupportedError, UntranslatableError
from placement_worker.kubernetes.nodes import node_update
from placement_worker.kubernetes.objects import Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod
from placement_worker.kubernetes.pods import Translator
from tests.kubernetes.importing import feasible_nodes, owned, with_meta
from tests.kubernetes.objects import (
    HOSTNAME,
    OURS,
    PREFERRED,
    REQUIRED,
    ZONE,
    away_from,
    claim,
    evenly,
    foreign,
    member,
    node,
    pod,
    using,
    volume,
)

ANNOTATION = "placement-worker/request"
GPU = "nvidia.com/gpu"


def request(given, translator=None):
    return (translator or Translator()).request(msgspec.convert(given, Pod)).event


def adoption(given, translator=None):
    return (translator or Translator()).adoption(msgspec.convert(given, Pod)).event


def update(given):
    return node_update(msgspec.convert(given, Node))


def asking(**fields):
    return {ANNOTATION: json.dumps(fields)}


def needing(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def storing(*objects):
    translator = Translator()
    for each in objects:
        if each["kind"] == "PersistentVolume":
            translator.storage.put_volume(msgspec.convert(each, PersistentVolume))
        else:
            translator.storage.put_claim(msgspec.convert(each, PersistentVolumeClaim))
    return translator


def placed(nodes, *pods):
    decisions = EmbeddedEngine().step([*map(update, nodes), *map(request, pods)])
    return [getattr(each, "node", None) for each in decisions]


def test_a_request_names_its_pod_and_waits_without_limit():
    event = request(with_meta(pod("web", "500m", namespace="shop", priority=7), uid="12345678-abcd"))
    assert event["task"] == "shop/web/12345678"
    assert event["metadata"] == {"namespace": "shop", "name": "web", "uid": "12345678-abcd"}
    assert event["resources"] == {"cpu": "500m", "pods": 1}
    assert (event["priority"], event["preemptible"], event["timeout"], event["max_rounds"]) == (7, True, 0, 0)
    assert not event.keys() & {"queue", "gang", "preempts", "cell"}


def test_the_longest_names_still_tell_pods_apart():
    ids = {request(with_meta(pod("p" * 253, namespace="n" * 63), uid=uid))["task"] for uid in "12"}
    assert [len(each) for each in ids] == [256, 256]


def test_a_pod_that_never_preempts():
    assert request(pod("a", preemptionPolicy="Never"))["preempts"] is False


def test_a_deployment_is_one_job_with_a_group_for_each_revision():
    event = request(owned(pod("a", labels={"pod-template-hash": "5d8f"}), "ReplicaSet", "web-5d8f"))
    assert (event["job"], event["group"]) == ("default/web", "5d8f")


def test_a_node_has_no_state_and_its_amounts_are_cut_to_the_limits():
    event = update(node("n", 4, {ZONE: "a"}, {GPU: "80", "example.com/disk": "2Pi"}, unschedulable=True))
    assert "state" not in event
    assert event["zone"] == "a"
    assert event["resources"] == {"cpu": 4, "memory": 2**36, "pods": 110, "gpu": 64, "example.com/disk": 2**50}


def test_queues_come_from_the_label_or_the_namespace():
    given = pod("a", labels={"placement-worker/queue": "ml"}, namespace="shop")
    assert request(given)["queue"] == "ml"
    assert request(given, Translator(queue_by_namespace=True))["queue"] == "shop"


def test_a_gang_spans_controllers_but_not_namespaces():
    first, second = (owned(pod(name, labels=member("g", 2)), "Job", name) for name in "ab")
    assert placed([node("n")], first, second) == ["n", "n"]
    assert placed([node("n")], first, with_meta(second, namespace="other")) == [None, None]


def test_the_annotation_adds_to_the_labels():
    fields = {"max_runtime": "1h", "preemptible": False, "movable": False, "strategy": "binpack", "preferred_node": "n"}
    event = request(pod("a", labels=member("g", 4), annotations=asking(gang={"min": 2, "name": None}, **fields)))
    assert event.items() >= fields.items()
    assert event["gang"] == {"name": "g", "size": 4, "min": 2}


@pytest.mark.parametrize(
    ("labels", "annotations", "message"),
    [
        *(
            ({}, asking(**{name: 1}), f'can\'t set "{name}"')
            for name in ("priority", "resources", "tolerations", "queue")
        ),
        ({}, {ANNOTATION: "{"}, "is not a JSON object"),
        ({}, {ANNOTATION: "[]"}, "is not a JSON object"),
        ({}, asking(strategy="best"), "strategy"),
        ({}, asking(gang="g"), "gang is not an object"),
        ({}, asking(gang={"name": ["g"], "size": 1}), '"name" can\'t be a list'),
        ({"placement-worker/gang": "g"}, {}, "set the label placement-worker/gang-size"),
        ({"placement-worker/gang-size": "2"}, {}, "the gang has no name"),
        (member("g", "two"), {}, '"two" is not a whole number'),
        (member("g", 0), {}, "gang.size"),
        (member("g", 2), asking(gang={"size": 3}), "disagree on the gang's size"),
    ],
)
def test_what_an_author_may_not_ask(labels, annotations, message):
    given = pod("a", labels=labels, annotations=annotations)
    with pytest.raises(UntranslatableError, match=re.escape(message)):
        request(given)
    given["spec"]["nodeName"] = "n"
    assert adoption(given)["resources"] == {"cpu": 1, "pods": 1}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"overhead": {"cpu": "lots"}}, '"lots" is not a quantity'),
        ({"affinity": needing("disk", "in", "ssd")}, '"in" is not an operator'),
        ({"affinity": needing("disk", "NotIn")}, "needs values"),
        ({"affinity": away_from("web", key="")}, "is empty"),
        ({"tolerations": [{"operator": "exists"}]}, "is not Equal or Exists"),
        ({"tolerations": [{"key": "a", "effect": "Noschedule"}]}, "is not NoSchedule, NoExecute or PreferNoSchedule"),
        ({"topologySpreadConstraints": evenly("web", when="Never")}, "whenUnsatisfiable"),
        ({"topologySpreadConstraints": [evenly("web")[0] | {"maxSkew": 0}]}, "maxSkew"),
        ({"topologySpreadConstraints": [evenly("web")[0] | {"nodeTaintsPolicy": "honor"}]}, "nodeTaintsPolicy"),
        ({"containers": [{"ports": [{"hostPort": 80, "protocol": "tcp"}]}]}, "is not TCP, UDP or SCTP"),
    ],
)
def test_what_an_api_server_would_refuse(spec, message):
    with pytest.raises(MalformedError, match=message):
        request(pod("a", **spec))


@pytest.mark.parametrize(
    ("spec", "stored", "message"),
    [
        ({"resourceClaims": [{"name": "fpga"}]}, [], 'resource claim "fpga"'),
        ({"volumes": using("c")}, [], 'PersistentVolumeClaim "c" was not found'),
        ({"volumes": using("c")}, [claim("c", "")], '"c" is unbound'),
        ({"volumes": using("c")}, [claim("c", "v")], 'PersistentVolume "v"'),
        ({"volumes": using("c")}, [with_meta(claim("c", "v"), deletionTimestamp="x"), volume("v")], "being deleted"),
        ({"volumes": [{"name": "d", "ephemeral": {}}]}, [claim("a-d", "v"), volume("v")], "not made for this pod"),
        ({"volumes": [{"name": "d", "iscsi": {"iqn": "x"}}]}, [], "inline disk"),
    ],
)
def test_a_rule_that_cannot_be_honoured_is_named_and_pins_a_bound_pod(spec, stored, message):
    with pytest.raises(UnsupportedError, match=message):
        request(pod("a", **spec), storing(*stored))
    event = adoption(foreign("a", "n", affinity=away_from("web"), **spec), storing(*stored))
    assert event["movable"] is False
    assert feasible_nodes([update(node("n")), update(node("m")), event, request(pod("b", 1, {"app": "web"}))]) == ["m"]


def test_an_ephemeral_volume_of_its_own_binds_the_pod():
    own = with_meta(claim("a-d", "v"), ownerReferences=[{"uid": "1", "controller": True}])
    given = with_meta(pod("a", volumes=[{"name": "d", "ephemeral": {}}]), uid="1")
    event = request(given, storing(own, volume("v", only_on="m")))
    assert feasible_nodes([update(node("n")), update(node("m")), event]) == ["m"]


@pytest.mark.parametrize("operator", ["Gt", "Lt"])
@pytest.mark.parametrize("bound", [0, 10, 2**50, 2**50 + 1, 10**18, 1_700_000_000_000_000_090, 2**63 - 1, 2**63])
def test_integers_are_compared_in_64_bits(operator, bound):
    values = {0, max(bound - 1, 0), bound, bound + 1, bound // 10, bound * 10, 2**63 - 1, 2**63}
    nodes = [update(node(str(each), labels={"n": f"0{each}"})) for each in values]
    passing = [each for each in values if (each > bound if operator == "Gt" else each < bound)]
    event = request(pod("a", affinity=needing("n", operator, str(bound))))
    assert feasible_nodes([*nodes, event]) == sorted(str(each) for each in passing if max(each, bound) < 2**63)


@pytest.mark.parametrize("test", [{"operator": "DoesNotExist"}, {"operator": "NotIn", "values": ["a"]}])
def test_a_negative_namespace_selector_goes_by_the_labels(test):
    """kube-scheduler 1.34.3 lets it match every namespace."""
    translator, affinity = Translator(), away_from("web")
    translator.namespaces["teamed"] = msgspec.convert({"metadata": {"labels": {"team": "a"}}}, Namespace)
    affinity["podAntiAffinity"][REQUIRED][0]["namespaceSelector"] = {"matchExpressions": [{"key": "team", **test}]}
    events = [update(node("teamed")), update(node("plain")), request(pod("a", affinity=affinity))]
    events += [adoption(foreign("w", it, 1, {"app": "web"}, namespace=it), translator) for it in ("teamed", "plain")]
    assert feasible_nodes(events) == ["teamed"]


def test_preferred_node_affinity_goes_by_weight():
    wishes = [
        {"weight": weight, "preference": {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [name]}]}}
        for name, weight in (("b", 10), ("c", 20))
    ]
    pods = [pod(name, 4, affinity={"nodeAffinity": {PREFERRED: wishes}}) for name in "xyz"]
    assert placed(map(node, "abc"), *pods) == ["c", "b", "a"]


def test_a_soft_taint_repels_unless_it_is_tolerated():
    nodes = [node("a", taints=[{"key": "spot", "value": "yes", "effect": "PreferNoSchedule"}]), node("b")]
    assert placed(nodes, pod("x", 4), pod("y", 4)) == ["b", "a"]
    assert placed(nodes, pod("x", tolerations=[{"key": "spot", "operator": "Exists"}])) == ["a"]
    assert placed(nodes, pod("x", tolerations=[{"key": "spot", "value": "no"}])) == ["b"]


@pytest.mark.parametrize(
    "spec",
    [
        {"topologySpreadConstraints": evenly("web", when="ScheduleAnyway")},
        {
            "affinity": {
                "podAntiAffinity": {
                    PREFERRED: [
                        {"weight": 1, "podAffinityTerm": away_from("web", ZONE)["podAntiAffinity"][REQUIRED][0]}
                    ]
                }
            }
        },
    ],
)
def test_a_soft_spread_evens_pods_but_holds_none_back(spec):
    nodes = [node("a1", 4, {ZONE: "a"}), node("a2", 4, {ZONE: "a"}), node("b", 1, {ZONE: "b"})]
    assert placed(nodes, *(pod(name, 1, {"app": "web"}, **spec) for name in "wxyz")) == ["a1", "b", "a2", "a1"]


def test_too_many_wishes_are_dropped_but_too_many_rules_are_refused():
    term = {"matchExpressions": [{"key": "a", "operator": "Exists"}]}
    wishes = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": term}] * 200}}
    assert placed([node("n")], pod("a", affinity=wishes)) == ["n"]
    with pytest.raises(UntranslatableError, match="past the limit of 128"):
        request(pod("a", nodeSelector={f"k{index}": "" for index in range(200)}))


def test_hundreds_of_tolerations_all_count():
    nodes = [update(node(key, taints=[{"key": key, "effect": "NoExecute"}])) for key in ("t0", "t299", "t300")]
    event = request(pod("a", tolerations=[{"key": f"t{index}", "operator": "Exists"} for index in range(300)]))
    assert feasible_nodes([*nodes, event]) == ["t0", "t299"]


def test_only_our_own_bound_pods_can_be_ended():
    fields = {"labels": member("g", 2), "annotations": asking(preemptible=True, max_runtime=5, strategy="binpack")}
    ours, theirs = adoption(pod("a", nodeName="n", **fields)), adoption(foreign("a", "n", **fields))
    assert (ours["preemptible"], ours["max_runtime"], ours["gang"]["name"], ours["movable"]) == (True, 5, "g", True)
    assert not theirs.keys() & {"preemptible", "max_runtime", "gang"}
    assert adoption(pod("a", nodeName="n"), Translator(OURS))["preemptible"] is True
    assert "preemptible" not in adoption(pod("a", nodeName="n"), Translator("another"))


def test_a_daemon_stays_whatever_it_asks():
    daemon = owned(pod("a", annotations=asking(movable=True), nodeName="n"), "DaemonSet", "logs")
    assert (adoption(daemon)["movable"], request(daemon)["movable"]) == (False, False)


def test_a_bound_pod_with_too_many_ports_keeps_its_labels():
    events = [
        update(node("n")),
        update(node("m")),
        adoption(foreign("a", "n", 1, {"app": "turn"}, ports=range(1, 2000))),
    ]
    assert feasible_nodes([*events, request(pod("b", affinity=away_from("turn")))]) == ["m"]


def test_a_bound_pod_with_too_many_labels_keeps_its_ports():
    labels = {f"k{index}": "" for index in range(300)}
    events = [update(node("n")), update(node("m")), adoption(foreign("a", "n", 1, labels, ports=[80]))]
    assert feasible_nodes([*events, request(pod("b", ports=[80]))]) == ["m"]


def test_a_bound_pod_with_too_many_gpus_fills_its_node():
    events = [update(node(name, resources={GPU: "100"})) for name in "nm"]
    events += [adoption(foreign("a", "n", resources={GPU: "100"})), request(pod("b", resources={GPU: "1"}))]
    assert feasible_nodes(events) == ["m"]
