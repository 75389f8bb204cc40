"""Seeded cells for the plans, as events. Tasks are adopted, so that they lie where the seed put them."""

import random
from collections import Counter
from typing import Any, TypeAlias

from benchmarks.workloads import node_id

Event: TypeAlias = dict[str, Any]

ZONES = 3
GENERAL = {"cpu": 64, "memory": 256}  # memory is in GiB here
ACCELERATED = {"cpu": 96, "memory": 768, "gpu": 8}


def amounts(resources: dict[str, int]) -> dict[str, int | str]:
    return {name: f"{amount}Gi" if name == "memory" else amount for name, amount in resources.items() if amount}


def node(index: int, size: dict[str, int] = GENERAL) -> Event:
    labels = {"rack": f"rack-{index % (ZONES * 8)}", "disk": "hdd" if index % 5 == 4 else "ssd"}
    zone = f"zone-{index % ZONES}"
    return {"type": "node.update", "node": node_id(index), "zone": zone, "labels": labels, "resources": amounts(size)}


def adopted(task: str, index: int, needs: dict[str, int], **fields: Any) -> Event:
    return {"type": "task.adopt", "task": task, "node": node_id(index), "resources": amounts(needs), **fields}


def requested(task: str, needs: dict[str, int], **fields: Any) -> Event:
    return {"type": "task.request", "task": task, "resources": amounts(needs), **fields}


def scattered(rng: random.Random, nodes: int, fullness: float) -> tuple[list[Event], Counter[str]]:
    """Jobs of 1 to 20 tasks, each on a random node that its rules allow. Half have a rule. Also gives the total use."""
    events, free, used = [node(index) for index in range(nodes)], [dict(GENERAL) for _ in range(nodes)], Counter[str]()
    rules: list[Event] = [
        {"constraints": [{"attribute": "disk", "op": "==", "value": "ssd"}]},
        {"distinct": [{"by": "node"}]},
        {"distinct": [{"by": "rack", "limit": 2}]},
        {"spread": ["zone"]},
    ]
    while max(used[name] / GENERAL[name] for name in GENERAL) < fullness * nodes:
        job, cpu = f"job-{len(events)}", rng.choice([1, 1, 2, 2, 4, 4, 8, 16])
        needs = {"cpu": cpu, "memory": cpu * rng.choice([1, 2, 4, 4, 8])}
        rule, taken = rng.choice(rules) if rng.random() < 0.5 else {}, list[int]()
        for replica in range(rng.randint(1, min(20, nodes))):
            for index in (rng.randrange(nodes) for _ in range(100)):
                mates = sum(index % (ZONES * 8) == other % (ZONES * 8) for other in taken)
                allowed = [index % 5 != 4, index not in taken, mates < 2, index % ZONES == replica % ZONES]
                if all(free[index][name] >= needs[name] for name in needs) and (not rule or allowed[rules.index(rule)]):
                    events.append(adopted(f"{job}-{replica}", index, needs, job=job, **rule))
                    taken.append(index)
                    used.update(needs)
                    free[index] = {name: free[index][name] - needs[name] for name in needs}
                    break
    return events, used


def fragmented(rng: random.Random, nodes: int, openings: int) -> tuple[list[Event], int]:
    """No node has all its GPUs free. The tasks of some fit the gaps in the others exactly. Also gives their number."""
    lying: list[list[int]] = []
    for _ in range(openings):
        lying.append(rng.choice([[1], [2], [4], [1, 1], [1, 2], [2, 4], [1, 1, 2]]))
    planted = [gpus for tasks in lying for gpus in tasks]
    for gap in [*planted, *[0] * (nodes - openings - len(planted))]:
        tasks: list[int] = []
        while (left := 8 - gap - sum(tasks)) > 0:
            tasks.append(rng.choice([gpus for gpus in (1, 1, 2, 4) if gpus <= left]))
        lying.append(tasks)
    rng.shuffle(lying)
    events = [node(index, ACCELERATED) for index in range(len(lying))]
    for index, tasks in enumerate(lying):
        for at, gpus in enumerate(tasks):
            events.append(adopted(f"task-{index}-{at}", index, {"cpu": 8 * gpus, "memory": 64 * gpus, "gpu": gpus}))
    events += [requested(f"large-{at}", {"cpu": 64, "memory": 512, "gpu": 8}) for at in range(openings)]
    return events, len(planted)


def cut_from(rng: random.Random, sizes: list[dict[str, int]]) -> list[Event]:
    """Requests that fill these nodes exactly, in random order. Each takes a half, a quarter or an eighth of one."""
    pieces = []
    for size in sizes:
        left = 8
        while left:
            eighths = rng.choice([each for each in (1, 1, 2, 4) if each <= left])
            pieces.append({name: amount * eighths // 8 for name, amount in size.items()})
            left -= eighths
    rng.shuffle(pieces)
    return [requested(f"task-{at}", needs) for at, needs in enumerate(pieces)]
