"""A day that is hard to report on."""

import json

from tests.simulate.test_simulation import node, task

HEBREW = "\u05d0\u05d6\u05d5\u05e8"
LONG = "5f0c8a52-7d1e-4b7a-9c55-0e6f3a2d9b41" * 2


def needs(attribute, value):
    return [{"attribute": attribute, "op": "==", "value": value}]


def hard_day():
    """cpu is full for one second amid steady traffic, memory stays at 1%, and most tasks never find a node."""
    events = [
        json.dumps({"type": "policy.update", "strategy": "binpack"}).encode(),
        node(resources={"cpu": 10, "memory": "100Gi", "idle": 1}),
        task("base", resources={"cpu": 5, "memory": "1Gi"}, queue="web"),
    ]
    events += [task(f"tick{n}", at=60 * n, runtime=30, queue=f"team{n % 7}") for n in range(1440)]
    events.append(task("spike", at=43_245, runtime=1, resources={"cpu": 5}, queue="burst"))
    events += [task(f"ssd{n}", at=600, timeout=300, constraints=needs("disk", "ssd"), queue="ml") for n in range(105)]
    events += [task(f"arm{n}", at=600, timeout=60, constraints=needs("arch", "arm"), queue="ml") for n in range(3)]
    events += [task(f"z{n}", at=600, timeout=60, constraints=needs("zone", f"z{n}"), queue="ml") for n in range(12)]
    gang = {"job": "j", "gang": {"name": "g", "size": 2}, "resources": {"cpu": 4}, "queue": "ml"}
    events += [task(f"member{n}", at=600, timeout=60, **gang) for n in range(2)]
    events.append(task(LONG, at=3600, timeout=0, constraints=needs("zone", HEBREW), queue=LONG[:60]))
    return [*events, node(resources={"cpu": 10, "memory": "100Gi", "idle": 1}, at="1d")]
