"""Seeded histories of small, full cells that several queues contend for."""

from tests.oracle.batch_histories import BatchGenerator

TREES = (
    ("a", "b"),
    ("a", "b", "c", "default"),
    ("p/a", "p/b", "q"),
    ("p/a", "p/b", "q/a", "default"),
    ("p/a/x", "p/a/y", "p/b", "q"),
    ("p", "p/a", "p/b", "q"),
)
FEATURES = {
    "adoptions": 0.4, "attempts": 0.7, "caps": 0.2, "churn": 0.5, "compact": 0.15, "elastic": 0.6, "gangs": 0.6,
    "guarantees": 0.7, "polite": 0.15, "priorities": 0.6, "promises": 0.3, "queue_limits": 0.5, "replaces": 0.3,
    "reservations": 0.6, "star": 0.3, "unlike": 0.3, "weights": 0.6,
}  # fmt: skip


class QueueGenerator(BatchGenerator):
    def __init__(self, seed, strategies):
        super().__init__(seed, strategies)
        self.is_large = False
        self.nodes = [f"n{index}" for index in range(12 if seed % 8 == 7 else self.pick((1, 1, 2, 2, 3, 3, 4)))]
        self.queues = self.pick(TREES)
        self.preemptible = self.pick((0.6, 0.85, 0.85, 1))

    def choose_features(self):
        kept = self.pick((0, 0, 0.2, 0.5))
        others = [name for name in super().choose_features() if name not in FEATURES and self.chance(kept)]
        return others + [name for name, probability in FEATURES.items() if self.chance(probability)]

    def choose_focus(self):
        return self.pick(("cpu", "cpu", "cpu", "cpu", "gpus", super().choose_focus()))

    def shape(self):
        """Mostly small, so that a node has victims to choose from."""
        shape = super().shape()
        if self.focus == "cpu" and self.chance(0.7):
            shape["resources"] = shape["resources"] | {"cpu": self.pick((0.5, 1, 1, 1, 2))}
        return shape

    def amounts(self, sizes):
        scale = max(1, len(self.nodes) // 2)
        amounts = {"gpu" if self.focus == "gpus" and self.chance(0.8) else "cpu": self.pick(sizes) * scale}
        if self.chance(0.2):
            amounts["memory"] = f"{self.pick(sizes) * scale}Gi"
        return amounts

    def settings(self, is_leaf):
        options = (
            ("weights", 0.6, "weight", self.pick((0.1, 0.3, 0.5, 2, 3))),
            ("guarantees", 0.6 * is_leaf, "guarantee", self.amounts((0, 1, 1, 2, 2, 3, 4))),
            ("queue_limits", 0.3 if is_leaf else 0.8, "limit", self.amounts((0, 2, 3, 3, 4, 4, 5, 6, 8))),
            ("caps", 0.3, "max_priority", self.pick((0, 1, 2))),
        )
        return {name: value for feature, probability, name, value in options if self.uses(feature, probability)}

    def tree(self):
        """Now and then it contradicts itself, or leaves out a queue that is in use."""
        has_star = self.uses("star", 0.8)
        listed = {name for name in self.queues if self.chance(0.5 if has_star else 0.98)}
        listed |= {name.rpartition("/")[0] for name in self.queues if "/" in name and self.chance(0.5)}
        tree = {name: self.settings(not any(each.startswith(f"{name}/") for each in listed)) for name in sorted(listed)}
        return tree | ({"*": self.settings(is_leaf=False)} if has_star else {})

    def queue_policy(self):
        options = (
            (0.7 if self.requests else 0.9, "queues", self.tree() if self.chance(0.9) else {}),
            (0.3, "reclaim", self.pick(("fair", "guarantee"))),
            (0.4 if self.requests else 0.9, "reclaim_after", self.pick((0, 0, 0.5, 1, 2, 5))),
        )
        return {"type": "policy.update"} | {name: value for chance, name, value in options if self.chance(chance)}

    def policy(self):
        return super().policy() | self.queue_policy()

    def urgency(self):
        priority = self.pick((-1, 0, 0, 1, 2)) if "priorities" in self.features else 0
        return {"queue": self.pick(self.queues), "priority": priority, "preemptible": self.chance(self.preemptible)}

    def gang_terms(self, first):
        return super().gang_terms(first) | {"queue": first["queue"]}

    def fill_cell(self):
        """One queue borrows all there is, for the others to take back."""
        shape = self.shape() | self.urgency() | {"preemptible": True, "timeout": self.pick((1, 20))}
        for _ in range(min(16, 3 * len(self.nodes))):
            self.emit(self.request(shape))

    def send_tasks(self):
        if self.chance(0.05 if self.requests else 0.8):
            self.fill_cell()
        else:
            super().send_tasks()

    def pause(self):
        """A long one outlasts the time for which an evicted task keeps its queue active."""
        return self.pick((150, 298)) if self.chance(0.03) else super().pause()

    def step_count(self):
        return self.random.randint(12, 36)


def queue_history(seed, strategies=("fair", "binpack")):
    return QueueGenerator(seed, strategies).history()
