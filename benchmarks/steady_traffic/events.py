"""The events that the workloads are made of. Those before `STEADY_FROM` set the cell up."""

import random
from typing import Any

from benchmarks.steady_traffic.size import Size

Event = dict[str, Any]

# In seconds, as `at` is.
BACKLOG_AT = 1
STEADY_FROM = 60
_BATCH_EVERY = 0.01

_RACK_NODES = 20
_ZONES = 5


def batch_time(batch: int) -> float:
    return round(STEADY_FROM + batch * _BATCH_EVERY, 2)


def node_id(index: int) -> str:
    return f"n{index:06}"


def node(index: int, gpu: int = 0, labels: dict[str, str] | None = None, **fields: Any) -> Event:
    rack = index // _RACK_NODES
    return {
        "type": "node.update",
        "node": node_id(index),
        "zone": f"z{rack % _ZONES}",
        "labels": {"rack": f"r{rack}", "disk": "ssd" if index % 5 else "hdd", **(labels or {})},
        "resources": {"cpu": 64, "memory": "256Gi", **({"gpu": gpu} if gpu else {})},
        **fields,
    }


def cell(nodes: int, gpu: int = 0, **policy: Any) -> list[Event]:
    """Equal nodes, under a policy that lets tasks wait for ever."""
    return [{"type": "policy.update", "timeout": 0, **policy}, *(node(index, gpu) for index in range(nodes))]


def join_or_leave(nodes: int, batch: int, gpu: int = 0) -> Event:
    """A new node joins in each even batch, and leaves in the next."""
    if batch % 2:
        return {"type": "node.remove", "node": node_id(nodes + batch - 1), "at": batch_time(batch)}
    return node(nodes + batch, gpu, at=batch_time(batch))


def request(task: str, cpu: float = 1, gib: float = 4, gpu: float = 0, **fields: Any) -> Event:
    resources = {"cpu": cpu, "memory": f"{round(gib * 1024)}Mi", **({"gpu": gpu} if gpu else {})}
    return {"type": "task.request", "task": task, "resources": resources, **fields}


def adopt(task: str, index: int, cpu: float, gib: float, gpu: float = 0, **fields: Any) -> Event:
    return {**request(task, cpu, gib, gpu, **fields), "type": "task.adopt", "node": node_id(index)}


def release(task: str, **fields: Any) -> Event:
    return {"type": "task.release", "task": task, **fields}


def constraint(attribute: str, value: str, op: str = "==") -> list[dict[str, str]]:
    return [{"attribute": attribute, "op": op, "value": value}]


def residents(nodes: int, each: int, cpu: float, gib: float, gpu: float = 0, **fields: Any) -> list[Event]:
    """Tasks that already run, the same number on every node."""
    return [adopt(f"f{index}-{k}", index, cpu, gib, gpu, **fields) for index in range(nodes) for k in range(each)]


def shuffled_tasks(events: list[Event], rng: random.Random) -> list[str]:
    return rng.sample([event["task"] for event in events], len(events))


def passing_tasks(size: Size) -> list[Event]:
    """One task of the job `batch` comes in each batch, and an earlier one ends."""
    events, lifetime = [], size.fixed(50)
    for batch in range(size.batches(5000)):
        events.append(request(f"t{batch}", job="batch", at=batch_time(batch)))
        if batch >= lifetime:
            events.append(release(f"t{batch - lifetime}", at=batch_time(batch)))
    return events
