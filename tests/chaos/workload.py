"""A seeded stream of events that keeps small cells full, so that a forgotten placement soon over-books one."""

import random

NODES_PER_CELL = 6
CAPACITY = {"cpu": 16, "memory": 64 << 30, "gpu": 2}
PORTS = 8
LIVE_TASKS_PER_CELL = 45


class CellLoad:
    """One cell's events, as (topic suffix, event). It never looks at the decisions."""

    def __init__(self, cell, seed):
        self.cell = cell
        self._random = random.Random(f"{seed}/{cell}")
        self._nodes = [f"n{n}" for n in range(NODES_PER_CELL)]
        self._lost_node = None
        self._live = {}  # task id to its latest request
        self._count = 0

    def opening(self):
        strategy = self._random.choice(["fair", "binpack"])
        policy = {"strategy": strategy, "timeout": "3s", "retry_interval": "200ms", "reserve_after": "1s"}
        return [("nodes", self._event("policy.update", **policy)), *map(self._node_up, self._nodes)]

    def step(self):
        roll = self._random.random()
        if roll < 0.01:
            return [*self._marker(), self._lose_or_regain_node(), *self._marker()]
        if roll < 0.02:
            return [("tasks", f"junk {self.cell} {self._next()}".encode())]
        if len(self._live) > LIVE_TASKS_PER_CELL:
            return self._release(self._random.choice(list(self._live)))
        if roll < 0.07:
            return self._gang()
        if roll < 0.12 and self._live:
            old = self._random.choice(list(self._live.values()))
            if "gang" not in old:
                return self._request(old["task"], attempt=old["attempt"] + 1, **self._shape())
        return self._request(f"t{self._next()}", **self._shape())

    def closing(self):
        """Release everything, then ask for the whole of each node: that fits only if the worker leaked nothing."""
        events = [event for task in list(self._live) for event in self._release(task)]
        for node in self._nodes:
            if node != self._lost_node:
                pinned = [{"attribute": "node", "op": "==", "value": node}]
                fields = {"resources": CAPACITY, "ports": PORTS, "constraints": pinned, "timeout": 0, "job": "probe"}
                events += self._request(f"probe-{node}", **fields)
        return events

    def _shape(self):
        choose = self._random.choice
        shape = {
            "job": f"job{self._random.randrange(4)}",
            "resources": {"cpu": choose([0.5, 1, 2, 6]), "memory": choose([1, 4, 16]) << 30},
            "priority": choose([0, 0, 5]),
            "preemptible": choose([True, False]),
        }
        extra = choose(
            [{}, {"ports": 2}, {"static_ports": [choose([443, 31000])]}, {"spread": ["zone"]}, {"max_rounds": 2}]
        )
        if self._random.random() < 0.3:
            shape["resources"]["gpu"] = choose([0.25, 0.5, 1, 2])
        if self._random.random() < 0.1:
            shape |= {"job": "one-a-node", "distinct": [{"by": "node"}]}
        return shape | extra

    def _gang(self):
        name, size = f"g{self._next()}", self._random.randint(2, 4)
        shape = self._shape() | {"gang": {"name": name, "size": size}}
        return [event for member in range(size) for event in self._request(f"{name}-{member}", **shape)]

    def _request(self, task, attempt=0, **fields):
        self._live[task] = request = self._event("task.request", task=task, attempt=attempt, **fields)
        return [("tasks", request)] * self._random.choice([1, 1, 2])

    def _release(self, task):
        request = self._live.pop(task)
        outcome = self._random.choice(["finished", "finished", "failed"])
        attempts = reversed(range(request["attempt"] + 1))
        events = [self._event("task.release", task=task, attempt=attempt, outcome=outcome) for attempt in attempts]
        if self._random.random() < 0.2:
            events.append(request)  # a late copy, which must not bring the task back
        return [("tasks", event) for event in events]

    def _lose_or_regain_node(self):
        if node := self._lost_node:
            self._lost_node = None
            return self._node_up(node)
        self._lost_node = self._random.choice(self._nodes)
        kind, fields = self._random.choice([("node.remove", {}), ("node.update", {"state": "down"})])
        return "nodes", self._event(kind, node=self._lost_node, version=self._next(), **fields)

    def _marker(self):
        """A task that fits nowhere and is cancelled at once. Its failure shows how far the nodes topic was read."""
        task = f"marker-{self._next()}"
        request = self._event("task.request", task=task, resources={"marker": 1}, timeout=0, reserve_after=0)
        return [("nodes", request), ("nodes", self._event("task.release", task=task))]

    def _node_up(self, node):
        fields = {"resources": CAPACITY, "ports": [f"31000-{31000 + PORTS - 1}"], "zone": f"z{int(node[1:]) % 2}"}
        return "nodes", self._event("node.update", node=node, version=self._next(), state="ready", **fields)

    def _event(self, kind, **fields):
        return {"type": kind, "cell": self.cell, **fields}

    def _next(self):
        self._count += 1
        return self._count
