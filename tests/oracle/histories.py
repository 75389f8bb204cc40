"""Seeded random histories in which the rules keep running into each other.

Names and amounts come from small pools, so that things collide. Each history switches on its own selection of features:
with all of them in every history, little would ever be placed.
"""

import random
from datetime import UTC, datetime, timedelta

FEATURES = (
    "adoptions", "affinities", "attempts", "bad_input", "cells", "churn", "constraints", "distinct", "failures",
    "gangs", "gpus", "limits", "neighbors", "policy", "ports", "preemption", "preferred", "replaces", "reservations",
    "revocable", "roles", "spread", "taints", "versions", "windows",
)  # fmt: skip
JOBS = ("web", "db", "etl")
ATTRIBUTES = ("node", "zone", "rack", "rack", "hostname", "labels.zone", "disk")
COMPARISONS = (
    {"attribute": "disk", "op": "==", "value": "ssd"},
    {"attribute": "disk", "op": "==", "value": "SSD", "ignore_case": True},
    {"attribute": "disk", "op": "!=", "value": "hdd"},
    {"attribute": "disk", "op": "exists"},
    {"attribute": "disk", "op": "not_exists"},
    {"attribute": "zone", "op": "in", "value": ["a", "b"]},
    {"attribute": "rack", "op": "not_in", "value": ["r1", ""]},
    {"attribute": "rack", "op": "matches", "value": "r[12]"},
    {"attribute": "node", "op": "!=", "value": "n1"},
    {"attribute": "node", "op": "in", "value": ["n0", "n2", "n11"]},
    {"attribute": "hostname", "op": "not_matches", "value": "h1|n2"},
    {"attribute": "hostname", "op": "==", "value": "n1"},
    {"attribute": "region", "op": "not_exists"},
    {"attribute": "kernel", "op": ">=", "value": 5},
    {"attribute": "kernel", "op": "version", "value": "~> 5.1"},
    {"attribute": "flags", "op": "contains_any", "value": ["avx", "sev"]},
    {"attribute": "flags", "op": "contains_all", "value": ["avx", "sse"]},
)
LABELS = {
    "rack": ("r1", "r1", "r2", "r2", "r3", ""),
    "disk": ("ssd", "ssd", "hdd"),
    "kernel": ("4", "5.4", "6.1"),
    "flags": ("avx, sse", "sse"),
}


class Generator:
    adopted_rules = ()

    def __init__(self, seed, strategies):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.strategies = strategies
        self.features = self.choose_features()
        self.focus = self.choose_focus()
        self.is_large = seed % 8 == 7
        count = self.random.randint(25, 40) if self.is_large else self.pick((1, 2, 2, 3, 3, 4, 5, 6, 12))
        self.nodes = [f"n{index}" for index in range(count)]
        self.now = 0
        self.events = []
        self.requests = []
        self.postponed = []
        self.shapes = [self.shape() for _ in range(self.random.randint(2, 6))]

    def choose_features(self):
        density = self.pick((0.1, 0.2, 0.3, 0.5, 0.9))
        favoured = ("gangs", "preemption", "reservations", "churn", "attempts")
        return [name for name in FEATURES if self.chance(max(density, 0.55 * (name in favoured)))]

    def choose_focus(self):
        """What the tasks compete for. Unless that is CPU, they need little of it."""
        return self.pick(("cpu", "cpu", "cpu", "gpus", "ports", "revocable", "distinct", "neighbors"))

    def chance(self, probability):
        return self.random.random() < probability

    def uses(self, feature, probability):
        if feature == self.focus:
            return self.chance(1.5 * probability)
        return feature in self.features and self.chance(probability)

    def some(self, options, most):
        return self.random.sample(options, self.random.randint(1, most))

    def emit(self, event):
        self.events.append({**event, "at": self.now})
        if self.uses("cells", 0.3):
            self.events.append({**event, "at": self.now, "cell": "east"})

    def node_fields(self):
        resources = {"cpu": self.pick((2, 4, 4, 6)), "memory": self.pick(("4Gi", "8Gi", "8Gi", 0))}
        if self.uses("gpus", 0.8):
            resources["gpu"] = self.pick((1, 2, 2, 4))
        labels = {key: self.pick(values) for key, values in LABELS.items() if self.chance(0.85)}
        labels |= {key: self.pick(("a", "h1")) for key in ("zone", "hostname", "region") if self.chance(0.1)}
        fields = {"resources": resources, "labels": labels}
        if self.chance(0.8):
            fields["zone"] = self.pick("abc")
        if self.chance(0.2):
            fields[self.pick(("hostname", "region"))] = self.pick(("h1", "h2", "n1"))
        if self.uses("ports", 0.9):
            fields["ports"] = self.pick((["100-103"], ["100-101", 105], ["101-107"], []))
        if self.uses("revocable", 0.8):
            fields["revocable"] = self.pick(
                ({"cpu": 4}, {"cpu": 2}, {"cpu": 3, "memory": "4Gi"}, {"memory": "2Gi"}, {})
            )
        if self.uses("taints", 0.6):
            fields["taints"] = self.pick((["spot"], ["spot", "gpu"], [], []))
        return fields

    def constraint(self):
        if self.chance(0.8):
            return self.pick(COMPARISONS)
        return {"any_of": [[self.constraint() for _ in range(self.pick((1, 2)))] for _ in range(self.pick((1, 2)))]}

    def shape(self):
        resources = {"cpu": self.pick((0, 0.5, 1, 1, 1, 2, 2, 3, 4)), "memory": self.pick((0, 0, "1Gi", "3Gi"))}
        if self.focus not in ("cpu", "revocable"):
            resources = {"cpu": self.pick((0, 0.25, 0.5, 1))}
        if self.uses("gpus", 0.6):
            resources["gpu"] = self.pick((0.25, 0.5, 0.5, 0.75, 1, 1, 2))
        shape = {"job": self.pick(JOBS), "resources": resources}
        distinct = {"by": self.pick(ATTRIBUTES), "limit": self.pick((1, 1, 2, 3)), "scope": self.pick(("job", "group"))}
        bounds = self.pick(({"min": 1}, {"max": 0}, {"max": 1}, {"min": 1, "max": 2}))
        options = (
            ("ports", 0.5, "ports", self.pick((1, 1, 2, 3))),
            ("ports", 0.3, "static_ports", self.some((80, 100, 101, 105), 2)),
            ("revocable", 0.5, "revocable", True),
            ("constraints", 0.5, "constraints", [self.constraint() for _ in range(self.pick((1, 1, 2)))]),
            ("taints", 0.6, "tolerations", self.some(("spot", "gpu"), 2)),
            ("roles", 0.6, "role", self.pick(("batch", "prod"))),
            ("distinct", 0.5, "distinct", [distinct, *self.pick(([], [], [{"by": "node", "limit": 2}]))]),
            ("neighbors", 0.4, "neighbors", [{"job": self.pick(JOBS), "by": self.pick(ATTRIBUTES), **bounds}]),
            ("spread", 0.7, "spread", self.some(("zone", "rack", "node", "disk"), 3)),
            ("affinities", 0.6, "affinities", [self.affinity() for _ in range(self.pick((1, 2)))]),
            ("preemption", 0.8, "priority", self.pick((-1, 0, 1, 2, 3))),
            ("preemption", 0.7, "preemptible", True),
            ("limits", 0.4, "max_rounds", self.pick((0, 1, 2, 3, 8))),
            ("limits", 0.4, "timeout", self.pick((0, 0.5, 2, 5, 20))),
            ("reservations", 0.3, "reserve_after", self.pick((0, 0.5, 2))),
            ("policy", 0.2, "strategy", self.pick(self.strategies)),
        )
        shape |= {name: value for feature, probability, name, value in options if self.uses(feature, probability)}
        if self.chance(0.3):
            shape["group"] = self.pick(("x", "y"))
        if self.chance(0.2) and not {"distinct", "spread"} & shape.keys():
            del shape["job"]
        return shape

    def affinity(self):
        return {**self.constraint(), "weight": self.pick((-50, 10, 50))}

    def policy(self):
        role = self.pick(({"suppressed": True}, {"any_of": [[self.constraint()], [self.constraint()]]}, {}))
        weights = self.pick(({"cpu": 1}, {"cpu": 1, "memory": 3}, {"gpu": 2, "cpu": 0.5}, {}))
        options = (
            ("policy", "strategy", self.pick(self.strategies)),
            ("policy", "weights", weights),
            ("roles", "roles", {self.pick(("batch", "prod")): role}),
            ("limits", "max_rounds", self.pick((0, 0, 4, 10))),
            ("limits", "timeout", self.pick((0, 6, 30))),
            ("limits", "retry_interval", self.pick((0.5, 1, 3))),
            ("reservations", "reserve_after", self.pick((0, 0.5, 1, 1, 3))),
            ("windows", "stop_grace", self.pick((0, 1, 4, 60))),
            ("windows", "dedupe_window", self.pick((0, 2, 6, 60))),
        )
        return {"type": "policy.update"} | {name: value for feature, name, value in options if self.uses(feature, 0.6)}

    def request(self, shape):
        event = {"type": "task.request", "task": f"t{len(self.requests)}", **shape}
        if self.uses("preferred", 0.25):
            event["preferred_node"] = self.pick([*self.nodes, "nowhere"])
            event["preferred_wait"] = self.pick((0, 1, 3, 10))
        if self.uses("replaces", 0.2) and self.requests:
            old = self.pick(self.requests)
            event["replaces"] = {"task": old["task"], "attempt": old.get("attempt", 0)}
        if self.uses("limits", 0.08):
            deadline = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=self.now + self.pick((-1, 0, 1, 4, 9)))
            event["deadline"] = deadline.isoformat()
        if self.chance(0.3):
            event["runtime"] = self.pick((0.5, 2, 5, 12))
        if self.chance(0.1):
            event["metadata"] = {"ticket": len(self.requests)}
        if self.uses("adoptions", 0.15):
            event = self.as_adoption(event)
        self.requests.append(event)
        return event

    def as_adoption(self, request):
        kept = ("task", "attempt", "job", "group", "role", "resources", "static_ports", "revocable", "priority")
        kept += ("preemptible", "gang", "max_runtime", "metadata", "queue", *self.adopted_rules)
        event = {name: request[name] for name in kept if name in request}
        if (gpus := event["resources"].get("gpu")) and self.chance(0.5):
            event["gpus"] = self.random.sample(range(4), max(1, int(gpus)))
        return {"type": "task.adopt", "node": self.pick(self.nodes), **event}

    def urgency(self):
        """Later tasks tend to outrank earlier ones, which is when preemption happens."""
        if not self.uses("preemption", 0.6):
            return {}
        return {"priority": self.random.randint(0, 1 + len(self.requests) // 5), "preemptible": self.chance(0.8)}

    def send_tasks(self):
        shape = self.pick(self.shapes) if self.chance(0.7) else self.shape()
        shape = shape | self.urgency()
        for _ in range(self.pick((1, 4, 12, 25) if self.is_large else (1, 1, 1, 2, 4))):
            self.emit(self.request(shape))

    def gang(self):
        size = self.pick((1, 2, 2, 3, 3, 4))
        gang = {"name": f"g{self.random.randrange(20)}", "size": size}
        if self.chance(0.5):
            gang["within"] = self.pick(ATTRIBUTES)
        return gang

    def member_shape(self, first):
        return first if self.chance(0.7) else self.pick(self.shapes)

    def gang_terms(self, first):
        defaults = {"job": "web", "priority": 0, "preemptible": False}
        return {name: first.get(name, default) for name, default in defaults.items()}

    def send_gang(self):
        gang = self.gang()
        first = self.pick(self.shapes) | self.urgency()
        terms = self.gang_terms(first) | {"gang": gang}
        for _ in range(gang["size"]):
            member = self.request(self.member_shape(first) | terms)
            if member["type"] == "task.adopt":  # nothing makes adopted members agree
                member |= self.urgency()
            if self.chance(0.15):
                self.postponed.append(member)
            else:
                self.emit(member)

    def send_postponed(self):
        if self.postponed:
            self.emit(self.postponed.pop(0))

    def send_again(self):
        event = dict(self.pick(self.requests[-20:]))
        if self.chance(0.75):
            event["attempt"] = event.get("attempt", 0) + self.pick((1, 1, 1, 2))
            self.requests.append(event)
        if self.chance(0.25):
            event["resources"] = self.pick(self.shapes)["resources"]
            event.pop("gpus", None)
        if self.chance(0.1):
            event.pop("gang", None)
        if self.uses("adoptions", 0.1):
            event = self.as_adoption(event)
        self.emit(event)

    def release(self):
        for _ in range(self.pick((1, 3, 10) if self.is_large else (1, 1, 2))):
            request = self.pick(self.requests)
            event = {"type": "task.release", "task": request["task"], "outcome": self.pick(("finished", "failed"))}
            if self.chance(0.85):
                event["attempt"] = request.get("attempt", 0) + self.chance(0.05)
            self.emit(event)

    def crash_repeatedly(self):
        shape = {"job": self.pick(JOBS), "node": self.pick(self.nodes)}
        for index in range(self.pick((3, 5, 6))):
            task = f"crash{len(self.events)}-{index}"
            self.emit({"type": "task.adopt", "task": task, **shape})
            self.emit({"type": "task.release", "task": task, "outcome": "failed"})

    def change_node(self):
        event = {"type": "node.update", "node": self.pick(self.nodes)}
        if self.uses("versions", 0.7):
            event["version"] = len(self.events) // 8 + self.random.randrange(6)
        fields = self.node_fields()
        field = self.pick([*fields, "resources", "labels", *(["revocable"] * 3 if "revocable" in fields else [])])
        change = self.pick(
            (
                {"type": "node.remove"},
                {"state": self.pick(("down", "cordoned"))},
                {"state": "ready"},
                {"state": "ready", **fields},
                {field: fields[field]},
                {field: fields[field]},
            )
        )
        self.emit(event | change)

    def send_bad_input(self):
        self.emit(self.pick(self.requests) | {"attempt": self.pick((0, 1)), "resources": {"gpu": 1.5}})

    def more_steps(self):
        return []

    def step_count(self):
        return self.random.randint(15, 25 if self.is_large else 60)

    def pause(self):
        return 290 if self.uses("failures", 0.02) else self.pick((0, 0, 0, 0.5, 0.5, 1, 1, 3))

    def history(self):
        self.emit(self.policy())
        self.emit({"type": "policy.update", "strategy": self.pick(self.strategies)})
        if "reservations" in self.features:
            self.emit({"type": "policy.update", "reserve_after": self.pick((0.5, 1, 2))})
        for node in self.nodes:
            if self.chance(0.92):
                self.emit({"type": "node.update", "node": node, **self.node_fields()})
        self.send_tasks()
        optional = (
            ("gangs", [self.send_gang] * 3 + [self.send_postponed]),
            ("attempts", [self.send_again] * 4),
            ("churn", [self.change_node] * 5),
            ("failures", [self.crash_repeatedly]),
            ("bad_input", [self.send_bad_input]),
        )
        steps = [self.send_tasks] * 6 + [self.release] * 4 + [lambda: self.emit(self.policy())]
        steps += [step for feature, more in optional if feature in self.features for step in more]
        steps += self.more_steps()
        for _ in range(self.step_count()):
            self.now += self.pause()
            self.pick(steps)()
        return self.events


def random_history(seed, strategies=("fair", "binpack")):
    return Generator(seed, strategies).history()


def with_outages(history, seed):
    """In every other history the worker stops a few times, and has a backlog to read."""
    chosen, history = random.Random(seed), list(history)
    for _ in range(chosen.choice((0, 0, 0, 1, 2, 4))):
        index = chosen.randrange(len(history))
        times = {"down": chosen.choice((0.5, 3, 8, 70)), "behind": chosen.choice((0.25, 2, 6))}
        history.insert(index, {"type": "outage", "at": history[index]["at"], **times})
    return history
