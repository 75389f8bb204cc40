"""Seeded histories of rules between labelled tasks, changes in place, bad GPUs and nodes that fall silent."""

from tests.oracle.batch_histories import BatchGenerator
from tests.oracle.queue_histories import QueueGenerator

FEATURES = {
    "adoptions": 0.5, "attempts": 0.5, "bad_gpus": 0.5, "churn": 0.6, "constraints": 0.2, "leases": 0.5,
    "matching": 0.6, "mutual": 0.6, "patterns": 0.25, "reset": 0.3, "shares": 0.4, "skew": 0.6, "updates": 0.8,
    "versions": 0.3,
}  # fmt: skip
APPS = ("web", "web", "db", "noisy")
ATTRIBUTES = ("node", "node", "zone", "zone", "rack", "rack", "disk")
MATCHES = (
    *([{"attribute": "app", "op": "==", "value": app}] for app in APPS),
    [],
    [{"attribute": "app", "op": "in", "value": ["db", "noisy"]}],
    [{"attribute": "app", "op": "!=", "value": "web"}],
    [{"attribute": "app", "op": "matches", "value": "w.*|db"}, {"attribute": "zone", "op": "not_exists"}],
    [{"attribute": "zone", "op": "exists"}],
    [{"any_of": [[{"attribute": "zone", "op": ">", "value": 1}], [{"attribute": "app", "op": "==", "value": "db"}]]}],
)
NARROWING = (
    {"attribute": "zone", "op": "!=", "value": "a"},
    {"attribute": "rack", "op": "!=", "value": "r1"},
    {"attribute": "node", "op": "!=", "value": "n0"},
)
VALUES = {"zone": ("a", "b", "c", "", "*"), "rack": ("r1", "r2", "r3", "", "*"), "disk": ("ssd", "hdd", "*")}
TASK_EVENTS = ("task.request", "task.adopt", "task.release")
PATTERNS = ("sp.*", "spot|gpu", "g", "po", ".*")


class Rules:
    """Adds to another generator."""

    adopted_rules = ("labels", "constraints", "tolerations", "distinct", "neighbors", "skew", "spread", "affinities")

    def choose_features(self):
        features = super().choose_features() + [name for name, chance in FEATURES.items() if self.chance(chance)]
        return features + ["taints"] * ("patterns" in features)

    def choose_focus(self):
        if "bad_gpus" in self.features and self.chance(0.5):
            return "gpus"
        return self.pick(("skew", "revocable", "cpu", super().choose_focus()))

    def labels(self):
        """`zone` is a plain label on a task."""
        labels = {"app": self.pick(APPS)} if self.chance(0.9) else {}
        return labels | ({"zone": self.pick((1, 2))} if self.chance(0.25) else {})

    def selector(self):
        job, match = {"job": self.pick(("web", "db", "etl"))}, {"match": self.pick(MATCHES)}
        return self.pick((match, match, match, job, job | match)) | {"by": self.pick(ATTRIBUTES)}

    def neighbor(self, shape):
        entry = self.selector() | self.pick(({"max": 0}, {"max": 1}, {"min": 1}, {"min": 1}, {"min": 1, "max": 2}))
        if "min" in entry and self.chance(0.75):
            entry["or_first"] = True
            if "app" in shape["labels"] and self.chance(0.6):
                entry["match"] = [{"attribute": "app", "op": "==", "value": shape["labels"]["app"]}]
        return entry | {"allow_missing": self.chance(0.4)}

    def mutual(self):
        return self.selector() | {"max": 0, "mutual": True, "allow_missing": self.chance(0.5)}

    def skew(self, shape):
        checks = [
            "state",
            "taint",
            "constraint",
            *(f"constraint:{n}" for n in range(len(shape.get("constraints", ())))),
        ]
        options = (
            (0.25, "max", 2),
            (0.5 if "job" in shape else 1, "match", self.pick(MATCHES)),
            (0.2, "min_values", self.pick((2, 3, 4))),
            (0.5, "honor", [check for check in checks if self.chance(0.5)]),
        )
        return {"by": self.pick(ATTRIBUTES)} | {name: value for chance, name, value in options if self.chance(chance)}

    def spread(self):
        def level(by):
            if by == "node" or self.chance(0.2):
                return by
            return {"by": by, "shares": {value: self.pick((0.1, 0.2, 0.3, 1, 3)) for value in self.some(VALUES[by], 3)}}

        return [level(by) for by in self.some((*VALUES, "node"), 2)]

    def shape(self):
        shape = super().shape() | {"labels": self.labels()}
        neighbors = [self.neighbor(shape) for _ in range(self.pick((1, 1, 2)))] if self.uses("matching", 0.3) else []
        neighbors += [self.mutual()] if self.uses("mutual", 0.3) else []
        if neighbors:
            shape["neighbors"] = neighbors
        if self.uses("skew", 0.4):
            if self.chance(0.4):
                shape["constraints"] = self.some(NARROWING, 2)
            shape["skew"] = [self.skew(shape) for _ in range(self.pick((1, 1, 1, 2)))]
        if "job" in shape and self.uses("shares", 0.7):
            shape["spread"] = self.spread()
        if self.uses("patterns", 0.7):
            shape["tolerations"] = [{"matches": self.pick(PATTERNS)}, *self.pick(([], ["gpu"]))]
        return shape

    def member_shape(self, first):
        shape = super().member_shape(first)
        return shape | {"labels": self.labels()} if self.chance(0.15) else shape

    def bad_gpus(self):
        return self.pick(([], [], [0], [0], [1], [0, 1], [1, 3], [5]))

    def node_fields(self):
        fields = super().node_fields()
        if self.uses("bad_gpus", 0.35):
            fields["bad_gpus"] = self.bad_gpus()
        if self.uses("leases", 0.8):
            fields["lease"] = self.pick((0, 2, 3, 3, 5, 8, 20))
        return fields

    def policy(self):
        policy = super().policy()
        if self.uses("leases", 0.9):
            policy["lease_grace"] = self.pick((0, 0.5, 1, 1, 2, 2, 5))
        if self.focus == "gpus" and self.chance(0.7):
            policy["weights"] = {"gpu": 1}
        return policy | ({"reset": True} if self.uses("reset", 0.4) else {})

    def resized(self, resources):
        if self.chance(0.25):
            return self.pick(self.shapes)["resources"]
        name, amounts = self.pick((("cpu", (0, 0.5, 1, 2, 3)), ("cpu", (1, 2, 4)), ("memory", (0, "1Gi", "3Gi"))))
        return resources | {name: self.pick(amounts)}

    def likely_live(self):
        latest = {event["task"]: event for event in self.events if event["type"] in TASK_EVENTS and "cell" not in event}

        def is_likely_live(event):
            limits = [event.get(name) or 60 for name in ("runtime", "max_runtime", "timeout", "max_rounds")]
            return "resources" in event and self.now < event["at"] + min(limits)

        return list(filter(is_likely_live, latest.values()))

    def update_tasks(self):
        for _ in range(self.pick((1, 1, 2, 3))):
            request = self.pick((self.chance(0.9) and self.likely_live()) or self.requests)
            self.update(request)
            while self.chance(0.3):
                self.update(request)
            if self.chance(0.2):
                self.emit(request)

    def update(self, request):
        queues = getattr(self, "queues", None)
        options = (
            (0.9, "attempt", request.get("attempt", 0)),
            (0.4, "version", self.random.randrange(4)),
            (0.2, "force", True),
            (0.3, "labels", self.labels()),
            (0.2, "preemptible", self.chance(0.5)),
            (0.35, "priority", self.pick((-1, 0, 1, 2, 5))),
            (0.3 if queues else 0.02, "queue", self.pick((*(queues or ("a",)), "default"))),
            (0.45, "resources", self.resized(request["resources"])),
            (0.15, "timeout", self.pick((0, 1, 5, 20))),
        )
        fields = {name: value for chance, name, value in options if self.chance(chance)}
        self.emit({"type": "task.update", "task": request["task"], **fields})

    def wait_for_another(self):
        """A task that needs no room, and waits only until another comes, goes or changes its labels."""
        name, node, by = f"w{len(self.events)}", self.pick(self.nodes), self.pick(ATTRIBUTES)
        labels, match = {"app": name}, [{"attribute": "app", "op": "==", "value": name}]
        apart = {"neighbors": [{"match": match, "by": by, "max": 0, "mutual": True}]}
        skew = {"labels": labels, "skew": [{"match": match, "by": by, "honor": []}]}
        near = {"neighbors": [{"match": match, "by": by, "min": 1}]}
        own, others = self.pick(((apart, {}), ({"labels": labels}, apart), (skew, {}), (near, {"labels": {}})))
        pinned = {"constraints": [{"attribute": "node", "op": "==", "value": node}]}
        self.emit({"type": "task.adopt", "task": f"{name}-other", "node": node, "labels": labels, **others})
        self.emit({"type": "task.request", "task": name, **pinned, **own})
        self.now += 0.5
        relabel = {"type": "task.update", "task": f"{name}-other", "labels": labels if own is near else {}}
        arrive = {"type": "task.adopt", "task": f"{name}-new", "node": self.pick(self.nodes), "labels": labels}
        self.emit(self.pick((relabel, relabel, arrive, {"type": "task.release", "task": f"{name}-other"})))

    def break_gpus(self):
        self.emit({"type": "node.update", "node": self.pick(self.nodes), "bad_gpus": self.bad_gpus()})

    def renew(self):
        """Most nodes, or few, as when the network fails."""
        share = self.pick((0.3, 0.7, 0.9))
        for node in self.nodes:
            if self.chance(share):
                self.emit({"type": "node.update", "node": node, **({"version": 0} if self.chance(0.2) else {})})

    def more_steps(self):
        optional = {"updates": [self.update_tasks] * 7, "bad_gpus": [self.break_gpus] * 2, "leases": [self.renew] * 6}
        optional["matching"] = [self.wait_for_another] * 2
        return [step for feature, steps in optional.items() if feature in self.features for step in steps]


class RuleGenerator(Rules, BatchGenerator):
    def __init__(self, seed, strategies):
        super().__init__(seed, strategies)
        self.is_large = False  # the oracle takes the square of the nodes for a skew
        self.nodes = [f"n{index}" for index in range(12 if seed % 8 == 7 else self.pick((2, 3, 3, 4, 4, 5, 6)))]


class SharedRuleGenerator(Rules, QueueGenerator):
    def choose_features(self):
        """Updates have bounds to run into."""
        return super().choose_features() + [name for name in ("guarantees", "queue_limits") if self.chance(0.7)]

    def more_steps(self):
        return [*super().more_steps(), *[self.push_bounds] * 3]

    def tight_tree(self):
        owed, *limited = self.random.sample(self.queues, len(self.queues))
        tree = {name: {"limit": self.amounts((0, 1, 2))} for name in limited} | {"*": {}}
        return tree | {owed: {"guarantee": {"cpu": self.pick((2, 3, 4)) * len(self.nodes)}}}

    def push_bounds(self):
        """With an adoption, which is sure to be placed."""
        request = self.as_adoption(self.request(self.pick(self.shapes) | self.urgency() | {"preemptible": True}))
        if self.chance(0.5):
            self.emit({"type": "policy.update", "queues": self.tight_tree()})
        self.emit(request)
        for _ in range(3):
            larger = {"resources": request["resources"] | {"cpu": self.pick((1, 2, 3))}}
            change = self.pick(({"preemptible": False}, {"queue": self.pick(self.queues)}, larger))
            self.emit({"type": "task.update", "task": request["task"], **change})


def rule_history(seed, strategies=("fair", "binpack")):
    return (SharedRuleGenerator if seed % 3 == 2 else RuleGenerator)(seed, strategies).history()
