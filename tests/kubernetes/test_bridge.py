"""The bridge between real Kafka and a real API server. The tests play the kubelets and the controllers."""

import asyncio
import json
import time

from placement_worker.client import Client
from tests.kubernetes.objects import claim, foreign, member, node, pod, using, volume
from tests.support.waiting import wait_until

LONG_ENOUGH = 0.7  # for a wrong binding to show


def send(installation, cell, *events):
    async def go():
        async with Client(installation) as client:
            assert await asyncio.gather(*await client.submit(*({**it, "cell": cell} for it in events))) == [None] * len(
                events
            )

    asyncio.run(go())


def snapshot(installation, cell):
    async def go():
        async with Client(installation) as client:
            return (await client.load(cell)).snapshot(cell)

    return asyncio.run(go())


def priority_class(name, value, **more):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
        **more,
    }


def test_pods_are_bound_or_told_why_not(cluster, start_bridge, installation, cell):
    cluster.create(node("n1", cpu=4), foreign("theirs", "n1", cpu=2), pod("fits", cpu=2))
    cluster.create(pod("not-ours", 0, schedulerName="other"), pod("gated", 0, schedulingGates=[{"name": "a.b/c"}]))
    start_bridge()
    assert cluster.wait_bound("fits") == ["n1"]
    assert cluster.wait_event("fits", "Scheduled")["message"].endswith("default/fits to n1")

    uid = cluster.create(pod("waits", cpu=2))["metadata"]["uid"]
    message = cluster.wait_unschedulable("waits")
    assert "cpu" in message and cluster.wait_event("waits", "FailedScheduling")["message"] == message
    (waiting,) = snapshot(installation, cell).waiting.values()
    assert (waiting.metadata, waiting.deadline) == ({"namespace": "default", "name": "waits", "uid": uid}, None)

    cluster.request("DELETE", "/api/v1/namespaces/default/pods/theirs")
    time.sleep(LONG_ENOUGH)
    assert cluster.node_of("waits") is None  # a terminating pod keeps its room
    cluster.remove("theirs")
    assert cluster.wait_bound("waits") == ["n1"]

    assert (cluster.node_of("not-ours"), cluster.node_of("gated")) == (None, None)
    cluster.patch("gated", {"spec": {"schedulingGates": None}})
    assert cluster.wait_bound("gated") == ["n1"]


def test_a_pod_that_cannot_be_translated_is_told_why_and_the_rest_go_on(cluster, start_bridge):
    cluster.create(node("n1"), node("n2"), claim("data"))
    cluster.create(
        pod("greedy", annotations={"placement-worker/request": json.dumps({"priority": 1000})}),
        pod("device", resourceClaims=[{"name": "fpga", "resourceClaimName": "fpga"}]),
        pod("stored", volumes=using("data")),
        pod("plain"),
    )
    start_bridge()
    cluster.wait_bound("plain")
    for name, cause in {"greedy": 'set "priority"', "device": 'claim "fpga"', "stored": '"data" is unbound'}.items():
        assert cause in cluster.wait_unschedulable(name)
        assert cause in cluster.wait_event(name, "FailedScheduling")["message"]

    cluster.patch("greedy", {"metadata": {"annotations": None}})
    cluster.create(volume("disk", only_on="n2"))
    bound = claim("data", "disk")
    cluster.request("PATCH", "/api/v1/namespaces/default/persistentvolumeclaims/data", bound)
    assert cluster.wait_bound("greedy", "stored")[1] == "n2"


def test_a_preemptor_waits_out_its_victims_grace_period_and_a_restart(cluster, start_bridge):
    cluster.create(priority_class("high", 100), priority_class("polite", 200, preemptionPolicy="Never"))
    cluster.create(node("n1", cpu=4), foreign("theirs", "n1", 2), pod("low", 2, terminationGracePeriodSeconds=77))
    bridge = start_bridge()
    cluster.wait_bound("low")
    cluster.create(pod("polite", 2, priorityClassName="polite"))
    cluster.wait_unschedulable("polite")
    assert not cluster.is_terminating("low")
    cluster.remove("polite")

    cluster.create(pod("high", 2, priorityClassName="high"))
    cluster.wait_terminating("low")
    assert cluster.pod("low")["metadata"]["deletionGracePeriodSeconds"] == 77
    mark = cluster.condition("low", "DisruptionTarget")
    assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler") and "default/high" in mark["message"]
    wait_until(lambda: cluster.pod("high")["status"].get("nominatedNodeName") == "n1", "the nomination")

    assert bridge.stop() == 0
    bridge.start()
    bridge.wait_in_step(2)
    time.sleep(LONG_ENOUGH)
    assert cluster.node_of("high") is None
    cluster.remove("low")
    assert cluster.wait_bound("high") == ["n1"]
    assert not cluster.is_terminating("theirs")


def test_a_gang_is_bound_whole_or_not_at_all(cluster, start_bridge):
    cluster.create(node("n1", cpu=2), node("n2", cpu=1))
    cluster.create(*(pod(f"w{index}", 1, member("train", 4)) for index in range(3)))
    cluster.create(pod("elsewhere", 0, member("train", 4), namespace="kube-public"))
    start_bridge()
    assert "3 of" in cluster.wait_unschedulable("w0")
    cluster.create(pod("w3", 1, member("train", 4)))
    cluster.wait_unschedulable("w3")
    assert not any(each["spec"].get("nodeName") for each in cluster.pods().values())
    cluster.create(node("n3", cpu=1))
    assert sorted(cluster.wait_bound("w0", "w1", "w2", "w3")) == ["n1", "n1", "n2", "n3"]
    assert cluster.node_of("elsewhere") is None


def test_a_gang_whose_member_is_refused_for_good_is_taken_back(cluster, start_bridge):
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.metadata.name != 'barred'", "message": "not this one"}],
    }
    binding = {"policyName": "bar", "validationActions": ["Deny"]}
    for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
        cluster.create({"apiVersion": group, "kind": kind, "metadata": {"name": "bar"}, "spec": spec})
    cluster.create(node("n1"), pod("barred", 1, member("pair", 2)))
    start_bridge()
    wait_until(lambda: not cluster.may_bind("barred", "n1"), "the policy to take effect")
    cluster.create(pod("mate", 1, member("pair", 2)))
    cluster.wait_terminating("mate")
    assert cluster.node_of("barred") is None
    assert "barred of its gang" in cluster.condition("mate", "DisruptionTarget")["message"]


def test_a_queues_limit_holds_a_namespace_back(cluster, start_bridge, installation, cell):
    send(installation, cell, {"type": "policy.update", "queues": {"kube-public": {"limit": {"cpu": 2}}}})
    cluster.create(node("n1", cpu=8), pod("first", 2, namespace="kube-public"))
    start_bridge("--queue-by-namespace")
    cluster.wait_bound("first")
    cluster.create(pod("second", 1, {"placement-worker/queue": "default"}, namespace="kube-public"))
    cluster.create(pod("free", 3), pod("unlisted", namespace="kube-node-lease"))
    message = cluster.wait_unschedulable("second")
    assert "kube-public" in message and "limit" in message
    assert "kube-node-lease" in cluster.wait_unschedulable("unlisted")
    cluster.wait_bound("free")

    cluster.finish("first")
    send(installation, cell, {"type": "policy.update", "queues": {"*": {"limit": {"cpu": 4}}}})
    cluster.wait_bound("second", "unlisted")


def test_a_disruption_budget_holds_up_a_drain(cluster, start_bridge, installation, cell):
    cluster.create(node("n1"), pod("db", labels={"app": "db"}))
    bridge = start_bridge()
    cluster.wait_bound("db")
    cluster.patch(
        "db", {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}, "/status"
    )
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    cluster.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": spec})

    def allow(count):
        status = {
            "observedGeneration": 1,
            "disruptionsAllowed": count,
            "currentHealthy": 1 + count,
            "desiredHealthy": 1,
        }
        cluster.request(
            "PATCH", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/db/status", {"status": status}
        )

    allow(0)
    cluster.create(node("n2"))
    send(installation, cell, {"type": "node.update", "node": "n1", "state": "draining"})
    assert "disruption budget" in cluster.wait_event("db", "EvictionBlocked")["message"]
    bridge.wait_for_log("disruption budget")
    assert not cluster.is_terminating("db")

    assert bridge.stop() == 0  # the advice and the drain outlast the bridge
    bridge.start()
    bridge.wait_for_log("disruption budget", 2)
    allow(1)
    cluster.wait_terminating("db")
    assert cluster.condition("db", "DisruptionTarget")["reason"] == "EvictionByEvictionAPI"
    cluster.remove("db")
    cluster.create(pod("db", labels={"app": "db"}))
    assert cluster.wait_bound("db") == ["n2"]
    wait_until(lambda: snapshot(installation, cell).nodes["n1"].drained, "n1 to be drained")


def test_a_pod_keeps_its_room_when_its_gpus_or_its_node_vanish(cluster, start_bridge):
    two = {"nvidia.com/gpu": "2"}
    cluster.create(node("n1", cpu=4, resources=two), pod("train", 3, resources=two))
    start_bridge()
    cluster.wait_bound("train")
    cluster.create(pod("next", 2))
    cluster.wait_unschedulable("next")

    cluster.request("PATCH", "/api/v1/nodes/n1/status", {"status": {"allocatable": {"nvidia.com/gpu": "0"}}})
    time.sleep(LONG_ENOUGH)
    cluster.request("DELETE", "/api/v1/nodes/n1")
    cluster.create(node("n1", cpu=4), pod("small", 1))
    cluster.wait_bound("small")
    assert cluster.node_of("next") is None and not cluster.is_terminating("train")
    cluster.finish("train")
    cluster.wait_bound("next")
