"""Seeded histories in which every message between the bridge and the engine may be late."""

import os
import random

import pytest

from placement_worker.bridge.core.books import Stage
from tests.kubernetes.objects import HOSTNAME, REQUIRED, ZONE, away_from, evenly, member, next_to, node, pod
from tests.kubernetes.rig import CELL, Rig

SEEDS = int(os.environ.get("BRIDGE_SEEDS", 30))
APPS, GPU = "xyz", "nvidia.com/gpu"


def some_node(rng, name):
    return node(name, rng.choice((4, 6, 8)), {ZONE: "ab"[int(name[1:]) % 2]}, {GPU: "2"})


def some_pod(rng, name):
    app, key = rng.choice(APPS), rng.choice((HOSTNAME, ZONE))
    more = rng.choice(
        [{}] * 4
        + [{"ports": [80]}, {"resources": {GPU: "1"}}, {"affinity": away_from(app, key)}]
        + [{"affinity": next_to(app, key)}, {"topologySpreadConstraints": evenly(app)}]
    )
    labels = {"app": rng.choice(APPS)}
    if rng.random() < 0.2:
        return pod(name, rng.randint(1, 2), member(rng.choice("gh"), 3, **labels), **more)
    return pod(name, rng.randint(1, 3), labels, priority=rng.choice((0, 0, 5, 10)), **more)


def fault(rig, pod, name):
    """Why the pod may not go there, beside the pods that are bound or being bound."""
    others = [(each, each["spec"]["nodeName"]) for each in rig.pods.values() if "nodeName" in each["spec"]]
    on_their_way = [(rig.pod_of(assignment.record), to) for assignment, to in rig.bindings]
    others += [(each, to) for each, to in on_their_way if is_pending(each) and each is not pod]
    target = rig.nodes.get(name)
    if target is None or target["spec"].get("unschedulable"):
        return "closed"
    here = [container(each) for each, at in others if at == name]
    for resource, amount in container(pod)["resources"]["requests"].items():
        used = sum(int(each["resources"]["requests"].get(resource, 0)) for each in here)
        if used + int(amount) > int(target["status"]["allocatable"][resource]):
            return resource
    if container(pod)["ports"] and any(each["ports"] for each in here):
        return "port"
    for other, at in others:
        for first, second in ((pod, other), (other, pod)) if at in rig.nodes else ():
            for term in first["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
                values = {rig.nodes[each]["metadata"]["labels"][term["topologyKey"]] for each in (at, name)}
                if (
                    len(values) == 1
                    and term["labelSelector"]["matchLabels"]["app"] == second["metadata"]["labels"]["app"]
                ):
                    return "anti-affinity"
    return None


def container(pod):
    return pod["spec"]["containers"][0]


def is_pending(pod):
    return pod is not None and "nodeName" not in pod["spec"] and "deletionTimestamp" not in pod["metadata"]


def change_a_pod(rng, rig):
    name = f"p{rng.randrange(30)}"
    found, target = rig.pods.get(name), f"n{rng.randrange(5)}"
    if found is None:
        made = some_pod(rng, name)
        if rng.random() < 0.2 and not fault(rig, made, target):
            made["spec"] |= {"nodeName": target, "schedulerName": "other"}
        rig.create(made)
    elif "deletionTimestamp" in found["metadata"] or rng.random() < 0.2:
        rig.remove(found)
    elif rng.random() < 0.2:
        rig.terminate(found)
    elif rng.random() < 0.3:
        found["metadata"]["labels"]["app"] = rng.choice(APPS)
        rig.changed(found)
    elif rng.random() < 0.2 and is_pending(found) and not fault(rig, found, target):
        rig.bind(found, target)


def change_a_node(rng, rig):
    name = f"n{rng.randrange(5)}"
    if (found := rig.nodes.get(name)) is None:
        rig.create(some_node(rng, name))
    elif rng.random() < 0.25:
        rig.remove(found)
    else:
        found["spec"]["unschedulable"] = rng.random() < 0.2
        found["status"]["allocatable"][GPU] = rng.choice("0122")
        rig.changed(found)


def play(seed):
    rng = random.Random(seed)
    rig = Rig(*(some_node(rng, f"n{index}") for index in range(5)))
    judged = []

    def judge(pod, name):
        assert is_pending(pod) and fault(rig, pod, name) is None, (pod, name, fault(rig, pod, name))
        judged.append(name)

    def end_a_binding():
        if rig.bindings:
            rig.end_binding(rng.randrange(len(rig.bindings)), rng.choice(["bound"] * 8 + ["failed", "refused"]))

    rig.on_binding = judge
    moves = {
        lambda: change_a_pod(rng, rig): 30,
        lambda: change_a_node(rng, rig): 3,
        lambda: rig.apply(rng.choice((1, 3, None))): 12,
        lambda: rig.hear(rng.choice((1, 3, None))): 12,
        lambda: rig.start_bindings(3): 10,
        end_a_binding: 14,
        rig.do_chores: 4,
        lambda: rig.wait(rng.choice((0.1, 1, 1, 40))): 4,
        rig.restart: 0.5,
    }
    for move in rng.choices(list(moves), list(moves.values()), k=500):
        move()
    for _ in range(100):
        rig.run(1), rig.wait(10)
        for name in rig.terminating():
            rig.remove(rig.pods[name])
        if rig.events or rig.bindings or any(each.not_before > rig.now for each in rig.core.books.records.values()):
            continue
        if not rig.core.gate.assignments.of and not rig.core.books.changed:
            break
    rig.run(1)
    return rig, judged


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_binding_breaks_what_the_bridge_has_seen_and_the_cell_ends_as_the_cluster_is(seed):
    rig, judged = play(seed)
    assert judged
    # An update may cross its task's eviction, and a gang may be sent more members than its size.
    assert [each.message for each in rig.rejections if each.code != "unknown_task" and "gang" not in each.message] == []

    cell = rig.engine.snapshot(CELL)
    bound = {
        name: pod["spec"]["nodeName"] for name, pod in rig.pods.items() if pod["spec"].get("nodeName") in rig.nodes
    }
    assert {each.metadata["name"]: each.node for each in cell.placed.values()} == bound
    assert set(cell.nodes) == set(rig.nodes)
    assert cell.summary.stopping == 0
    for each in filter(is_pending, rig.pods.values()):
        assert each["metadata"]["uid"] in rig.marks, each
        spec = each["spec"]
        is_plain = "podAffinity" not in spec.get("affinity", {}) and "topologySpreadConstraints" not in spec
        if is_plain and "placement-worker/gang" not in each["metadata"]["labels"]:
            reserved = {task.reserved for task in cell.waiting.values()}
            assert all(fault(rig, each, name) for name in rig.nodes.keys() - reserved), each

    refused = [
        each for each in rig.core.books.records.values() if each.stage is Stage.ABSENT and is_pending(rig.pod_of(each))
    ]
    overstayers = [each for each in rig.core.books.records.values() if each.overstays]
    assert len(refused) <= len(rig.restart()) <= len(refused) + 2 * len(overstayers)


@pytest.mark.parametrize("seed", range(SEEDS // 6))
def test_nothing_is_kept_of_pods_that_are_gone(seed):
    rig, _ = play(seed)
    for each in list(rig.pods.values()):
        rig.remove(each)
    rig.run(1), rig.wait(100), rig.run(1)
    books, gate = rig.core.books, rig.core.gate
    kept = vars(books) | vars(gate) | vars(gate.assignments) | vars(rig.core)
    kept = {name: getattr(each, "_items", each) for name, each in kept.items() if name != "nodes"}
    assert {name: each for name, each in kept.items() if isinstance(each, dict) and each} == {}
