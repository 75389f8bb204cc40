"""Seeded histories of a busy batch cell: gangs that were cut to fit its nodes, and short tasks to fill the gaps."""

import random

RACKS = ("r1", "r1", "r2", "r2", "r3")


class TightGenerator:
    def __init__(self, seed, strategies):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.strategy = self.pick(strategies)
        self.scarce = self.pick(("cpu", "cpu", "gpu"))
        self.priorities = self.pick(((0,), (0, 0, 1), (0, 1, 2)))
        self.promising = self.pick((0.5, 0.9, 1))
        count = 12 if seed % 4 == 3 else self.random.randint(2, 5)  # a second holder takes more than ten nodes
        sizes = (4, 5, 6, 8) if self.scarce == "cpu" else (1, 2, 3, 4)
        self.nodes = {f"n{index}": self.pick(sizes) for index in range(count)}
        self.now = 0
        self.events, self.requests = [], []

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, event):
        self.events.append(event | {"at": self.now})

    def need(self):
        return self.pick((1, 1, 2, 3, 4, 6) if self.scarce == "cpu" else (0.25, 0.5, 0.5, 0.75, 1, 1, 2, 3))

    def terms(self):
        terms = {"job": self.pick("ab"), "priority": self.pick(self.priorities), "preemptible": self.chance(0.5)}
        if self.chance(self.promising):
            terms["max_runtime"] = self.pick((1, 2, 3, 5, 8, 13))
        if self.chance(0.5) or "max_runtime" not in terms:
            terms["runtime"] = self.pick((1, 2, 4, 9))
        if self.chance(0.1):
            terms["preempts"] = False
        if self.chance(0.1):
            terms["ports"] = self.pick((1, 2))
        return terms

    def request(self, need, terms):
        self.requests.append(
            {"type": "task.request", "task": f"t{len(self.requests)}", "resources": {self.scarce: need}} | terms
        )
        self.emit(self.requests[-1])

    def send_tasks(self):
        need, terms = self.need(), self.terms()
        for _ in range(self.pick((1, 1, 2, len(self.nodes)))):
            self.request(need, terms)

    def pieces(self):
        """Needs that fill some of the nodes exactly."""
        needs = []
        for size in self.random.sample(list(self.nodes.values()), self.pick((2, 2, 3)) if len(self.nodes) > 2 else 2):
            cut = self.random.randrange(size)
            needs += [size - cut, cut] if cut else [size]
        return self.random.sample(needs, min(5, len(needs)))

    def send_gang(self):
        needs = self.pieces() if self.chance(0.6) else [self.need()] * self.random.randint(2, 5)
        gang = {"name": f"g{len(self.requests)}", "size": len(needs)}
        options = {"within": self.pick(("rack", "zone")), "compact": self.pick(("rack", "node"))}
        options["min"] = self.random.randint(1, len(needs))
        terms = self.terms() | {"gang": gang | {name: value for name, value in options.items() if self.chance(0.3)}}
        if self.chance(0.1):
            terms["distinct"] = [{"by": self.pick(("node", "rack")), "limit": self.pick((1, 2))}]
        for need in needs:
            self.request(need, terms)

    def run_again(self):
        """In place, or after it has failed."""
        index = self.random.randrange(len(self.requests))
        old = self.requests[index]
        if self.chance(0.7):
            self.emit({"type": "task.release", "task": old["task"], "attempt": old.get("attempt", 0)})
        self.requests[index] = old | {"attempt": old.get("attempt", 0) + 1}
        self.emit(self.requests[index])

    def change_node(self):
        state = self.pick(("ready", "ready", "ready", "cordoned", "down"))
        self.emit({"type": "node.update", "node": self.pick(list(self.nodes)), "state": state})

    def history(self):
        self.emit({"type": "policy.update", "strategy": self.strategy, "weights": {self.scarce: 1}})
        self.emit({"type": "policy.update", "reserve_after": self.pick((0.5, 0.5, 2)), "timeout": self.pick((8, 25))})
        for node, size in self.nodes.items():
            labels = {"rack": self.pick(RACKS), "zone": self.pick("aaab")} if self.chance(0.9) else {}
            room = {"resources": {self.scarce: size}, "ports": ["100-103"]}
            self.emit({"type": "node.update", "node": node, "labels": labels, **room})
        self.pick((self.send_tasks, self.send_gang))()
        steps = [self.send_tasks] * 6 + [self.send_gang] * 3 + [self.run_again] * 2 + [self.change_node]
        for _ in range(self.random.randint(12, 30)):
            self.now += self.pick((0, 0.5, 0.5, 1, 1) if len(self.nodes) > 10 else (0, 0.5, 1, 2, 4))
            self.pick(steps)()
        return self.events


def tight_history(seed, strategies=("fair", "binpack")):
    return TightGenerator(seed, strategies).history()
