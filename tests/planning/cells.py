"""Small seeded cells, each held by the engine and by the oracle."""

import json
import random
from datetime import UTC, datetime, timedelta

from placement_worker import EmbeddedEngine
from tests.oracle.playback import START
from tests.oracle.reference import Oracle

NOW = datetime(2026, 1, 1, tzinfo=UTC)
RULES = [
    {},
    {},
    {"spread": ["zone"]},
    {"spread": ["zone", "rack"]},
    {"spread": ["zone", "node"]},
    {"spread": ["node"]},
    {"spread": [{"by": "zone", "shares": {"a": 2, "*": 1}}]},
    {"spread": ["zone"], "distinct": [{"by": "node"}]},
    {"constraints": [{"attribute": "disk", "op": "==", "value": "ssd"}]},
    {"distinct": [{"by": "rack"}]},
    {"skew": [{"by": "zone"}]},
    {"neighbors": [{"job": "job-0", "by": "rack", "min": 1}]},
    {"neighbors": [{"job": "job-1", "max": 0}]},
    {"neighbors": [{"job": "job-0", "max": 0, "mutual": True}]},
    {"static_ports": [8080]},
    {"ports": 2},
    {"movable": False},
]


class Twins:
    def __init__(self):
        self.engine, self.oracle, self.requests = EmbeddedEngine(), Oracle(), {}
        self.cell = self.oracle.cell("default", START)
        self.seconds = 0

    def send(self, events, after=0):
        """One batch, some seconds after the last. Returns the oracle's decisions."""
        self.seconds += after
        now = START + self.seconds * 1_000_000
        self.requests |= {each["task"]: each for each in events if each["type"] == "task.request"}
        self.engine.step(events, NOW + timedelta(seconds=self.seconds))
        for event in events:
            assert self.oracle.apply(json.dumps(event).encode(), now, now) is None, event
        self.oracle.settle(now)
        assert {name: task.node for name, task in self.engine.snapshot().placed.items()} == self.places()
        return self.oracle.take()

    def places(self):
        return {each.task.request.task: each.node.id for each in self.cell.placed}

    def again(self, move):
        return self.requests[move.task] | {"attempt": move.attempt + 1, "preferred_node": move.to}


def node(rng, name, zones="abc"):
    zone = rng.choice(zones)
    return {
        "type": "node.update",
        "node": name,
        "zone": zone,
        "labels": {"rack": f"{zone}{rng.randrange(2)}", "disk": rng.choice(["ssd", "ssd", "hdd"])},
        "resources": {"cpu": rng.choice([8, 8, 12]), "gpu": rng.choice([0, 2])},
        "ports": ["30000-30005"],
    }


def job(rng, name, sizes, most=5):
    needs, rules = {"cpu": rng.choice(sizes), "gpu": rng.choice([0, 0, 0, 0, 0.5, 1])}, rng.choice(RULES)
    count = rng.randint(1, most)
    if count > 1 and rng.random() < 0.1:
        rules = {"gang": {"name": name, "size": count, **rng.choice([{}, {"within": "zone"}])}}
    return [
        {"type": "task.request", "task": f"{name}-{at}", "job": name, "resources": needs, **rules}
        for at in range(count)
    ]


def lived_in(seed, jobs=7):
    """Tasks were placed, and then some left, nodes joined and labels changed. Nothing waits."""
    rng, twins = random.Random(seed), Twins()
    strategy = rng.choice(["fair", "fair", "binpack"])
    twins.send([{"type": "policy.update", "strategy": strategy}])
    twins.send([node(rng, f"n{at}", "ab") for at in range(6)])
    twins.send([request for at in range(jobs) for request in job(rng, f"job-{at}", [1, 1, 2, 3])])
    leaving = [name for name in twins.requests if name not in twins.places() or rng.random() < 0.2]
    twins.send([{"type": "task.release", "task": name} for name in leaving])
    changed = {name: value for name, value in node(rng, "n0").items() if name != "resources"}
    twins.send([changed, *(node(rng, f"n{at}") for at in range(6, rng.randint(6, 9)))])
    return rng, twins


def with_a_queue(seed):
    rng, twins = lived_in(seed)
    twins.send([request for at in range(3) for request in job(rng, f"big-{at}", [5, 6, 8], most=3)])
    twins.send([], after=rng.choice([0, 20]))  # long enough to reserve a node
    return rng, twins
