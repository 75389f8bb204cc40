"""A thousand pods, a bridge that is killed amid its bindings, and another scheduler. The auditor excuses nothing.

No scheduler can take back a binding that is on its way. So whatever could make one wrong happens while the relay stalls
the bindings, and they flow again only once the bridge has had the news. Everything else happens at any time.
"""

from collections import defaultdict
from itertools import count, islice
from random import Random

import pytest

from tests.kubernetes import workload
from tests.kubernetes.auditor import Auditor, is_terminating, needs, node_of
from tests.kubernetes.cluster import LEASE
from tests.kubernetes.history import PODS, History
from tests.kubernetes.objects import OURS, away_from, pod
from tests.kubernetes.test_bridge import send, snapshot
from tests.kubernetes.workload import GANG_SIZE, PORTS, RELIED_ON, TOLERANT, app_of
from tests.support.waiting import wait_until

BINDINGS_A_STAGE = 90


class World:
    """The users, the kubelets and the other scheduler."""

    def __init__(self, server, seed, read_cell):
        self._server, self._random, self._read_cell = server, Random(seed), read_cell
        nodes = workload.nodes(self._random)
        server.create_all("/api/v1/nodes", nodes)
        self._supply, self._serials = workload.pods(self._random), count()
        self.auditor = Auditor(nodes)
        self._history = History(server, self.auditor.replay)

    def look(self):
        self._history.catch_up()
        assert self.auditor.violations == []
        return list(self.auditor.pods.values())

    def add_pods(self, number):
        self._server.create_all(PODS, list(islice(self._supply, number)))

    def end_pods(self, number, apps):
        """Some finish. Others are deleted, whether bound or not, and a pod of any kind takes the name."""
        candidates = [each for each in self.look() if app_of(each) in apps]
        for each in self._random.sample(candidates, min(number, len(candidates))):
            name = each["metadata"]["name"]
            if node_of(each) and self._random.random() < 0.5:
                phase = self._random.choice(["Succeeded", "Failed"])
                self._server.request("PATCH", f"{PODS}/{name}/status", {"status": {"phase": phase}})
            else:
                self._remove(name)
                self._server.request("POST", PODS, workload.of_kind(self._random.choice(apps), name, self._random))

    def promised(self):
        """The pods that the cell has assigned and that are not bound, each with its node."""
        nodes = {each.metadata["uid"]: each.node for each in self._read_cell().placed.values()}
        pending = [each for each in self.look() if not node_of(each)]
        return [(each, nodes[uid]) for each in pending if (uid := each["metadata"]["uid"]) in nodes]

    def take_promised_room(self):
        """The other scheduler binds pods in the way of the bridge's. Returns the UID of its last."""
        promised = self.promised()
        self._random.shuffle(promised)
        taken = []
        for app, rival in {
            "port": lambda node: {"ports": PORTS},
            "lone": lambda node: {"labels": {"app": "lone"}},
            "ssd": lambda node: {"affinity": away_from("ssd")},
            "even": lambda node: {"labels": {"app": "even"}},
            "gang": self._all_the_room,
            "plain": self._all_the_room,
            "tolerant": self._all_the_room,
        }.items():
            for node in (node for each, node in promised if app_of(each) == app):
                fields = {"cpu": "100m", "tolerations": TOLERANT, "schedulerName": "other"} | rival(node)
                if self.auditor.fits(theirs := pod(f"theirs-{next(self._serials)}", **fields), node):
                    taken.append(self._bind(theirs, node))
                    break
        assert any(not self.auditor.fits(each, node) for each, node in promised if app_of(each) == "plain")
        return taken[-1]

    def wait_adopted(self, uid):
        wait_until(lambda: any(it.metadata["uid"] == uid for it in self._read_cell().placed.values()), "the adoption")

    def loose_ends(self):
        """What the bridge still owes."""
        pods, gangs = self.look(), defaultdict(list)
        if leaving := [each for each in pods if is_terminating(each)]:
            for each in leaving:
                assert app_of(each) == "gang", f"the bridge deleted {each}"  # all have the same priority
                self._remove(each["metadata"]["name"])
            return ["members of a gang were leaving"]
        found = []
        for each in pods:
            name = each["metadata"]["name"]
            if not (node_of(each) or _is_marked(each)):
                found.append(f"{name} is not marked")
            if app_of(each) == "gang":
                gangs[name.rpartition("-")[0]].append(each)
            elif not node_of(each) and (nodes := self._nodes_for(each)):
                found.append(f"{name} fits on {nodes}: {each['status']}")
        for name, members in gangs.items():
            bound = sum(bool(node_of(each)) for each in members)
            seats = sum(self.auditor.free(it, "cpu") // needs(members[0])["cpu"] for it in self._nodes_for(members[0]))
            if 0 < bound < GANG_SIZE or (bound == 0 and len(members) == GANG_SIZE <= seats):
                found.append(f"{name} has {bound} of {len(members)} members bound, and room for {seats} more")
        return found or self._differences(pods)

    def _differences(self, pods):
        cell = self._read_cell()
        held = {(each.metadata["uid"], each.node) for each in cell.placed.values()}
        held |= {(each.metadata["uid"], None) for each in cell.waiting.values()}
        real = {(each["metadata"]["uid"], node_of(each)) for each in pods}
        return [f"only the {'cell' if each in held else 'cluster'} has {each}" for each in held ^ real]

    def _nodes_for(self, each):
        return [node for node in self.auditor.nodes if self.auditor.fits(each, node)]

    def _all_the_room(self, node):
        return {"cpu": f"{max(1, self.auditor.free(node, 'cpu'))}m"}

    def _bind(self, each, node):
        meta = self._server.request("POST", PODS, each)["metadata"]
        binding = {"metadata": {"name": meta["name"]}, "target": {"kind": "Node", "name": node}}
        self._server.request("POST", f"{PODS}/{meta['name']}/binding", binding)
        self.look()
        return meta["uid"]

    def _remove(self, name):
        self._server.request("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")


def _is_marked(each):
    marks = [(it["type"], it["status"], it.get("reason")) for it in each["status"].get("conditions", ())]
    return ("PodScheduled", "False", "Unschedulable") in marks


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 9))])
def test_no_binding_is_wrong_and_none_is_missing(cluster, relay, start_bridge, installation, cell, seed):
    # A waiting gang would reserve nodes, and so keep pods that fit there waiting.
    send(installation, cell, {"type": "policy.update", "reserve_after": 0})
    world = World(cluster.server, seed, lambda: snapshot(installation, cell))
    harmless = [app for app in workload.WEIGHTS if app not in (*RELIED_ON, "gang")]

    def ours():
        return [each for each in world.auditor.bindings if each["spec"]["schedulerName"] == OURS]

    world.add_pods(400)
    relay.stall(after=BINDINGS_A_STAGE, unanswered=4)
    bridge = start_bridge(port=relay.port)
    for is_killed in (True, False, True, False):
        before = len(ours())
        world.add_pods(130)
        world.end_pods(15, harmless)
        relay.wait_stalled()
        if is_killed:
            assert bridge.running
            bridge.kill()
            cluster.request("DELETE", LEASE)  # no wait for it to lapse; a short one is often lost on a busy machine
        assert world.promised() and len(ours()) > before, "it was not amid its bindings"
        world.end_pods(10, RELIED_ON)
        last = world.take_promised_room()
        if not is_killed:
            world.wait_adopted(last)  # one watch brings all news of pods, in order
        relay.stall(after=BINDINGS_A_STAGE, unanswered=4)
        if is_killed:
            bridge.start()
    relay.resume()
    world.add_pods(80)
    world.end_pods(30, harmless)

    wait_until(lambda: not world.loose_ends(), lambda: f"the bridge to finish: {world.loose_ends()[:10]}", 120, 0.5)
    assert {app_of(each) for each in ours()} == set(workload.WEIGHTS)
    assert len(ours()) > 500 and sum(not node_of(each) for each in world.look()) > 50
