"""Seeded histories of rollouts, drains and advice, which upstream accepts, ignores or takes back."""

from functools import partial

from tests.oracle.histories import JOBS
from tests.oracle.rule_histories import RuleGenerator, SharedRuleGenerator

FEATURES = {"asking": 0.7, "budgets": 0.8, "drains": 0.7, "handovers": 0.8, "rollouts": 0.8}
HINDRANCES = ("constraints", "matching", "neighbors", "promises", "queue_limits", "revocable", "roles", "skew")
HANDOVERS = ("stop_first", "start_first", "start_first")


class Moves:
    """Adds to a generator of rule histories."""

    adopted_rules = (*RuleGenerator.adopted_rules, "movable", "max_disrupted")

    def choose_features(self):
        """Few of the other rules, or too little would run for a budget to matter."""
        kept = self.pick((0.15, 0.4, 0.7, 1))
        features = [name for name in super().choose_features() if self.chance(kept)]
        return features + [name for name, chance in FEATURES.items() if self.chance(chance)]

    def choose_focus(self):
        return self.pick(("cpu", "cpu", "ports", super().choose_focus()))

    def safety(self, shape):
        options = (
            ("handovers", 0.5, "handover", self.pick(HANDOVERS)),
            ("budgets", 0.6 * ("job" in shape), "max_disrupted", self.pick((1, 1, 1, 2, 3))),
        )
        return {name: value for feature, chance, name, value in options if self.uses(feature, chance)}

    def shape(self):
        shape = super().shape()
        if self.chance(0.5):  # so that there is room to move to
            shape["resources"] = shape["resources"] | {"cpu": self.pick((0.5, 0.5, 1)), "memory": 0}
        return shape | self.safety(shape) | ({"movable": False} if self.chance(0.08) else {})

    def policy(self):
        options = (
            (0.7, "move_timeout", self.pick((0, 1, 2, 2, 4, 8))),
            (0.3, "stop_grace", self.pick((0, 1, 4))),
            (0.2, "timeout", self.pick((3, 6, 30))),
        )
        return super().policy() | {name: value for chance, name, value in options if self.chance(chance)}

    def some_task(self):
        return self.pick((self.chance(0.95) and self.likely_live()) or self.requests)

    def succeed(self, old, **fields):
        """With a higher attempt, or under another name."""
        dropped = ("at", "node", "gpus", "replaces", "deadline", "preferred_node", "preferred_wait")
        new = {name: old[name] for name in old if name not in dropped} | {"type": "task.request"}
        reference = {"task": old["task"], "attempt": old.get("attempt", 0)}
        if self.chance(0.7):
            new["attempt"] = reference["attempt"] + 1
        else:
            new |= {"task": f"t{len(self.requests)}", "attempt": 0, "replaces": reference}
        if self.chance(0.1):
            new["resources"] = self.pick(self.shapes)["resources"]
        if self.chance(0.05):
            new["group"] = self.pick(("x", "y"))
        new |= self.safety(new) | fields
        self.requests.append(self.as_adoption(new) if self.chance(0.06) else new)
        self.emit(self.requests[-1])
        self.replaced.append(reference)
        return self.requests[-1]

    def roll_out(self):
        job = self.some_task().get("job")
        for old in [each for each in self.likely_live() if each.get("job") == job][: self.pick((2, 3, 6))]:
            self.succeed(old)

    def roll_back(self):
        new = self.some_task()
        for _ in range(self.pick((2, 2, 3))):
            new = self.succeed(new)
            self.now += self.pick((0, 0.5, 0.5))

    def release_replaced(self):
        for _ in range(min(len(self.replaced), self.pick((1, 1, 2, 4)))):
            reference = self.replaced.pop(self.pick((0, 0, -1)))
            self.emit({"type": "task.release", **reference})

    def drain(self):
        node = self.pick(self.nodes)
        self.emit({"type": "node.update", "node": node, "state": "draining"})
        self.draining.append(node)

    def end_drain(self):
        if self.draining:
            change = self.pick(
                ({"type": "node.remove"}, *({"state": s} for s in ("ready", "ready", "down", "cordoned")))
            )
            self.emit({"type": "node.update", "node": self.draining.pop(0), **change})

    def ask(self):
        for _ in range(self.pick((1, 1, 2, 4))):
            task = self.some_task()
            options = ((0.5, "to", self.pick([*self.nodes, "nowhere"])), (0.3, "reason", self.pick(("hot", "drain"))))
            fields = {name: value for chance, name, value in options if self.chance(chance)}
            self.emit({"type": "move.request", "task": task["task"], "attempt": task.get("attempt", 0), **fields})
        if self.chance(0.5):
            self.now += self.pick((0.5, 0.5, 3))
            if self.chance(0.7):
                self.succeed(task, **({"preferred_node": fields["to"]} if "to" in fields else {}))
            else:
                self.emit({"type": "task.release", "task": task["task"], "attempt": task.get("attempt", 0)})

    def move_a_few(self):
        """Adoptions are sure to be placed, and a group of their own has all of its budget."""
        node, other = self.pick(self.nodes), self.pick(self.nodes)
        shape = self.pick(self.shapes) | {"job": self.pick(JOBS), "group": f"m{len(self.events)}"}
        self.emit({"type": "node.update", "node": other, "state": "ready"})
        tasks = [self.as_adoption(self.request(shape | self.urgency())) | {"node": node} for _ in range(3)]
        for task in tasks:
            self.emit(task)
        if self.chance(0.6):
            self.emit({"type": "node.update", "node": node, "state": "draining"})
            self.draining.append(node)
        for _ in range(self.pick((2, 4, 6))):
            self.now += self.pick((0, 0.5, 1, 2.5))
            task = self.pick(tasks)
            ask = {"type": "move.request", "task": task["task"], "to": self.pick((None, other))}
            accept = partial(self.succeed, task, preferred_node=other)
            release = partial(self.emit, {"type": "task.release", "task": task["task"], "attempt": 0})
            self.pick((partial(self.emit, ask), partial(self.emit, ask), accept, release, self.send_tasks))()

    def more_steps(self):
        optional = {
            "asking": [self.ask] * 6,
            "drains": [self.drain] * 4 + [self.end_drain] * 3,
            "rollouts": [self.roll_out] * 3 + [self.roll_back] * 2,
        }
        steps = [step for feature, more in optional.items() if feature in self.features for step in more]
        steps += [self.move_a_few] * 2
        return [*super().more_steps(), *steps, *[self.release_replaced] * 4, lambda: self.succeed(self.some_task())]

    def step_count(self):
        return self.random.randint(12, 32)

    def history(self):
        self.replaced, self.draining = [], []
        return super().history()


class BusyMoves(Moves):
    """Roomy nodes and long-lived tasks of few groups, so that much is disrupted at once."""

    def choose_features(self):
        features = [name for name in super().choose_features() if name not in HINDRANCES or self.chance(0.25)]
        return features + [name for name in FEATURES if self.chance(0.8)]

    def choose_focus(self):
        return self.pick(("cpu", "cpu", "cpu", "cpu", "ports", "gpus"))

    def node_fields(self):
        fields = super().node_fields()
        if self.focus == "ports":
            fields["ports"] = ["100-111"]
        return fields | {"resources": fields["resources"] | {"cpu": self.pick((4, 6, 8)), "memory": "16Gi"}}

    def shape(self):
        shape = super().shape()
        if self.chance(0.6):
            shape["resources"] = shape["resources"] | {"cpu": self.pick((0.25, 0.5, 1))}
        return shape | {"job": "web"} if self.chance(0.5) else shape

    def request(self, shape):
        event = super().request(shape)
        if self.chance(0.7):
            event.pop("runtime", None)
        return event

    def more_steps(self):
        return super().more_steps() * 2 + [self.ask, self.drain] * 2

    def history(self):
        self.nodes = [f"n{index}" for index in range(max(3, len(self.nodes)))]
        self.emit({"type": "policy.update", "move_timeout": self.pick((1, 2, 4))})
        return super().history()

    def send_tasks(self):
        for _ in range(1 if self.requests else 3):
            super().send_tasks()


class MoveGenerator(Moves, RuleGenerator):
    pass


class SharedMoveGenerator(Moves, SharedRuleGenerator):
    pass


class BusyMoveGenerator(BusyMoves, RuleGenerator):
    pass


class SharedBusyMoveGenerator(BusyMoves, SharedRuleGenerator):
    pass


GENERATORS = (BusyMoveGenerator, MoveGenerator, SharedBusyMoveGenerator, BusyMoveGenerator, SharedMoveGenerator)


def move_history(seed, strategies=("fair", "binpack")):
    return GENERATORS[seed % len(GENERATORS)](seed, strategies).history()
