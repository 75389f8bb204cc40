"""Seeded histories of steady traffic: runs of like tasks and stuck tasks, in a cell whose nodes keep changing.

The engine's shortcuts need more nodes and longer runs than the other histories have.
"""

from tests.oracle.histories import JOBS
from tests.oracle.rule_histories import APPS, RuleGenerator

FEATURES = {
    "adoptions": 0.2, "affinities": 0.6, "attempts": 0.3, "bad_gpus": 0.1, "cells": 0.05, "constraints": 0.5,
    "distinct": 0.7, "failures": 0.4, "gangs": 0.15, "gpus": 0.35, "limits": 0.2, "matching": 0.5, "mutual": 0.2,
    "neighbors": 0.4, "policy": 0.5, "ports": 0.25, "preemption": 0.4, "preferred": 0.2, "promises": 0.2,
    "rare_resource": 0.2, "small_tasks": 0.4,
    "replaces": 0.15, "reservations": 0.4, "revocable": 0.2, "roles": 0.2, "shares": 0.3, "skew": 0.3, "spread": 0.7,
    "taints": 0.5, "updates": 0.3, "windows": 0.3,
}  # fmt: skip
LEVELS = ("node", "node", "hostname", "zone", "zone", "rack")


class TrafficGenerator(RuleGenerator):
    def __init__(self, seed, strategies):
        super().__init__(seed, strategies)
        self.nodes = [f"n{index}" for index in range(self.pick((14, 15, 16, 20, 30, 60 if seed % 8 == 7 else 24)))]
        self.cpus = self.pick(((2,), (2, 4), (4, 8), (8, 16)))
        self.stuck = []  # for each set of stuck tasks: the shape that they count, their nodes, and the counted tasks

    def choose_features(self):
        return [name for name, chance in FEATURES.items() if self.chance(chance)]

    def choose_focus(self):
        return "cpu"

    def place_of(self):
        labels = {"rack": f"r{self.random.randrange(5)}", "disk": self.pick(("ssd", "ssd", "hdd"))}
        labels |= {"rack": self.pick(("", f"new{len(self.events)}"))} if self.chance(0.15) else {}
        zone = self.pick(("", f"new{len(self.events)}")) if self.chance(0.1) else self.pick("abc")
        fields = {"labels": {name: value for name, value in labels.items() if self.chance(0.92)}}
        return fields | ({"zone": zone} if zone else {})

    def node_fields(self):
        fields = super().node_fields()
        fields["resources"] = fields["resources"] | {"cpu": self.pick(self.cpus), "memory": self.pick(("8Gi", "16Gi"))}
        if self.uses("rare_resource", 0.05):
            fields["resources"]["fpga"] = 2
        fields.pop("zone", None)
        return fields | self.place_of()

    def pin(self):
        if self.chance(0.5):
            return {"attribute": self.pick(("node", "hostname")), "op": "==", "value": self.pick(self.nodes)}
        return {"attribute": "node", "op": "in", "value": self.some(self.nodes, min(4, len(self.nodes)))}

    def shape(self):
        shape = super().shape()
        options = (
            (0.15 * ("job" in shape), "spread", self.some(("zone", "rack", "hostname", "node"), 3)),
            (0.08, "constraints", [self.pin()]),
            (0.08, "affinities", [self.pin() | {"weight": self.pick((-50, 50))}]),
            (0.15, "strategy", self.pick(self.strategies)),
            (0.2 * ("rare_resource" in self.features), "resources", {"cpu": 1, "fpga": 1}),
            (0.05, "movable", False),
            (0.05, "preempts", False),
            (0.05 * ("job" in shape), "max_disrupted", 1),
            (0.03, "handover", "start_first"),
            (0.05, "preferred_wait", 2),
        )
        return shape | {name: value for chance, name, value in options if self.chance(chance)}

    def send_run(self, shape, count):
        needs_differ, runtime = self.chance(0.4), self.pick((None, None, 2, 5))
        for _ in range(count):
            event = {"type": "task.request", "task": f"t{len(self.requests)}", **shape}
            if needs_differ:
                amounts = {"cpu": self.random.randint(1, 40) / 20, "memory": f"{self.random.randrange(4) * 700}Mi"}
                event["resources"] = shape.get("resources", {}) | amounts
            if self.chance(0.05):
                self.emit(self.request({name: value for name, value in event.items() if name != "task"}))
                continue
            event |= {"runtime": runtime} if runtime else {}
            event |= {"metadata": {"ticket": len(self.requests)}} if self.chance(0.2) else {}
            self.requests.append(event)
            self.emit(event)

    def send_tasks(self):
        shape = (self.pick(self.shapes) if self.chance(0.8) else self.shape()) | self.urgency()
        if self.chance(0.25):  # with no scorer but the strategy, a run has a loop of its own
            shape = {name: shape[name] for name in ("job", "resources", "distinct") if name in shape}
        if "job" in shape and self.chance(0.4):  # the same rules, and counts of its own
            shape["job"] = f"job{len(self.events)}"
        self.send_run(shape, self.pick((1, 2, 3, 5, 8, 14)))

    def send_small_tasks(self):
        """Enough needs that never recur, and with few enough rules, for a shortlist."""
        shape = self.pick(self.shapes)
        shape = {name: shape[name] for name in ("job", "constraints", "tolerations", "priority") if name in shape}
        shape |= {"strategy": self.pick(("binpack", "binpack", "fair"))}
        for _ in range(self.pick((12, 30))):
            needs = {"cpu": self.random.randint(20, 900) / 1000, "memory": f"{self.random.randint(1, 2000)}Mi"}
            self.requests.append({"type": "task.request", "task": f"t{len(self.requests)}", **shape, "runtime": 2})
            self.requests[-1]["resources"] = needs
            self.emit(self.requests[-1])
            self.now += 0.25 * self.chance(0.1)

    def release(self):
        for request in self.some(self.requests[-40:], min(len(self.requests), self.pick((1, 1, 8)))):
            self.emit({"type": "task.release", "task": request["task"]})

    def change_node(self):
        node, fields = self.pick(self.nodes), self.node_fields()
        changes = (
            {"type": "node.remove"},
            {"state": "ready", **fields},
            {"state": self.pick(("cordoned", "down", "ready"))},
            {"taints": self.pick((["spot"], ["gpu"], []))},
            {"resources": fields["resources"] | {"cpu": self.pick((2, 8, 20))}},
            {"hostname": self.pick(("h1", node, self.pick(self.nodes)))},
            self.place_of(),
            self.place_of(),
        )
        self.emit({"type": "node.update", "node": node} | self.pick(changes))

    def add_node(self):
        self.nodes.append(f"{self.pick('anz')}{len(self.nodes)}")
        self.emit({"type": "node.update", "node": self.nodes[-1], **self.node_fields()})

    def fail_on_best_nodes(self):
        """A new node comes first under `fair`, so the job's next tasks have it to avoid."""
        job = self.pick(JOBS)
        self.add_node()
        for node in (self.nodes[-1], self.pick(self.nodes)):
            for _ in range(5):
                task = f"crash{len(self.events)}"
                self.emit({"type": "task.adopt", "task": task, "job": job, "node": node})
                self.emit({"type": "task.release", "task": task, "outcome": "failed"})
        self.send_run(
            self.pick((self.pick(self.shapes), {"resources": {"cpu": 1}})) | {"job": job, "strategy": "fair"}, 4
        )

    def get_stuck(self):
        """Tasks that counted tasks keep off a few nodes. Some need more than those nodes have, for now."""
        job, by, nodes = f"stuck{len(self.events)}", self.pick(LEVELS), self.some(self.nodes, 2)
        counted = {"job": job, "labels": {"app": self.pick((job, job, *APPS))}}
        match = [{"attribute": "app", "op": "==", "value": counted["labels"]["app"]}]
        selector = self.pick(({"job": job}, {"match": match}, {"job": job, "match": match})) | {"by": by}
        bounds = self.pick(({"max": 0}, {"max": 0}, {"max": 1}, {"min": 2}, {"min": 2, "max": 2}))
        distinct = {"by": by, "limit": self.pick((1, 1, 2)), "scope": self.pick(("job", "group"))}
        rules = self.pick(({"job": job, "distinct": [distinct]}, {"neighbors": [selector | bounds]}))
        rules |= {"constraints": [{"attribute": "node", "op": "in", "value": nodes}], **self.urgency()}
        self.stuck.append((counted, nodes, []))
        for node in nodes * self.pick((1, 1, 2)):
            self.adopt(counted, node, self.stuck[-1][2])
        for cpu in self.some((0.25, 0.5, 1), 2) + [20] * self.chance(0.6):
            self.emit(self.request(rules | {"resources": {"cpu": cpu}, "max_rounds": 0, "timeout": 20}))

    def shun_a_waiting_job(self):
        """Like tasks of two jobs wait for one node, and only then does the job come to matter."""
        self.add_node()
        node, name = self.nodes[-1], f"shunned{len(self.events)}"
        shape = {"resources": {"cpu": 2}, "constraints": [{"attribute": "node", "op": "==", "value": node}]}
        self.adopt({"resources": {"cpu": 40}}, node, tasks := [])
        for job in (name, f"{name}-not"):
            self.send_run(shape | {"job": job}, 1)
        self.now += 0.25
        self.adopt({"neighbors": [{"job": name, "max": 0, "mutual": True}]}, node, [])
        self.emit({"type": "task.release", "task": tasks[0]})

    def adopt(self, shape, node, tasks):
        tasks.append(f"a{len(self.events)}")
        preemptible = {"preemptible": True, "priority": -1} if self.uses("preemption", 0.2) else {}
        self.emit({"type": "task.adopt", "task": tasks[-1], "node": node, **shape, **preemptible})

    def stir_stuck(self):
        """Something happens on the nodes that such tasks wait for."""
        if not self.stuck:
            self.get_stuck()
        counted, nodes, tasks = self.pick(self.stuck[-2:])
        steps = self.some(("pass", "pass", "leave", "leave", "come", "grow", "move", "edit"), 4)
        node = self.pick(nodes)
        for step in ["pass", *steps, "leave"] if self.chance(0.7) else steps:  # a passing task gets barriers put up
            self.now += 0.25
            node = node if self.chance(0.8) else self.pick(nodes)
            if step == "pass":
                self.adopt({"resources": {"cpu": 0.5}}, node, unrelated := [])
                self.emit({"type": "task.release", "task": unrelated[0]})
            elif step == "come" or not tasks:
                self.adopt(counted, node, tasks)
            elif step == "leave":
                self.emit({"type": "task.release", "task": tasks.pop(self.random.randrange(len(tasks)))})
            elif step == "edit":
                change = self.pick(({"labels": {}}, {"preemptible": True, "priority": -1}))
                self.emit({"type": "task.update", "task": self.pick(tasks), **change})
            else:
                change = {"resources": {"cpu": 40, "memory": "16Gi"}} if step == "grow" else self.place_of()
                self.emit({"type": "node.update", "node": node, **change})

    def more_steps(self):
        steps = [self.change_node] * 5 + [self.add_node] * 2 + [self.get_stuck] + [self.stir_stuck] * 4
        optional = {"failures": self.fail_on_best_nodes, "updates": self.update_tasks, "bad_gpus": self.break_gpus}
        optional |= {"small_tasks": self.send_small_tasks, "mutual": self.shun_a_waiting_job}
        return steps + [step for feature, step in optional.items() if feature in self.features]

    def step_count(self):
        return self.random.randint(30, 50)

    def pause(self):
        return self.pick((0, 0.5, 0.5, 1))


def traffic_history(seed, strategies=("fair", "binpack")):
    return TrafficGenerator(seed, strategies).history()
