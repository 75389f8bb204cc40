"""Seeded histories of batch work: promises, elastic and compact gangs, and members that only fit one way."""

from tests.oracle.histories import Generator

FEATURES = ("compact", "elastic", "polite", "promises", "unlike")
ATTRIBUTES = ("rack", "rack", "rack", "zone", "zone", "node", "disk")


class BatchGenerator(Generator):
    def choose_features(self):
        """Few of the other rules, or too little would run for a promise or a spare member to matter."""
        kept = self.pick((0.1, 0.3, 0.5, 1))
        features = [name for name in super().choose_features() if self.chance(kept)]
        likely = (*FEATURES, "promises", "unlike", "preemption", "preemption")
        return [*features, "gangs", "reservations", *(name for name in likely if self.chance(0.55))]

    def choose_focus(self):
        return self.pick(("cpu", "cpu", "gpus", super().choose_focus()))

    def shape(self):
        shape = super().shape()
        if self.focus == "cpu":  # seldom memory, which some nodes lack
            shape["resources"] = shape["resources"] | {"cpu": self.pick((0.5, 1, 1, 1.5, 2, 2, 3, 4))}
            shape["resources"]["memory"] = shape["resources"]["memory"] if self.chance(0.3) else 0
        if self.uses("promises", 0.75):
            shape["max_runtime"] = self.pick((0, 0.5, 1, 2, 3, 5, 5, 8, 8, 13, 30))
        if self.uses("polite", 0.25):
            shape["preempts"] = False
        return shape

    def gang(self):
        size = self.pick((1, 2, 2, 3, 3, 4, 4, 5))
        gang = {"name": f"g{self.random.randrange(30)}", "size": size}
        if self.chance(0.4):
            gang["within"] = self.pick(ATTRIBUTES)
        if self.uses("elastic", 0.7):
            gang["min"] = self.random.randint(1, size)
        if self.uses("compact", 0.6):
            gang["compact"] = self.pick(ATTRIBUTES)
        return gang

    def member_shape(self, first):
        if not self.uses("unlike", 0.6):
            return first
        other = self.shape()
        return other if self.chance(0.2) else first | {"resources": other["resources"]}

    def send_postponed(self):
        """Or replace a member, as upstream does when one is lost."""
        members = [each for each in self.requests[-20:] if "gang" in each]
        if not members or (self.postponed and self.chance(0.6)):
            super().send_postponed()
            return
        lost = self.pick(members)
        self.emit({"type": "task.release", "task": lost["task"], "attempt": lost.get("attempt", 0)})
        self.requests.append(lost | {"attempt": lost.get("attempt", 0) + 1})
        self.emit(self.requests[-1])


def batch_history(seed, strategies=("fair", "binpack")):
    return BatchGenerator(seed, strategies).history()
