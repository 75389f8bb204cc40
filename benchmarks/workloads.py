"""Seeded input events, as the bytes that a producer would send."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec.json import encode

from placement_worker.simulate.openb import read_nodes, read_tasks

NODES = 5000
NODE_CPUS = 64
ZONES = 5
RACKS = 250
JOB_SIZE = 100
SEED = 1

Workload = Callable[[int, int], list[bytes]]
"""Makes the requests numbered from `start` up to `stop`."""


def event(kind: str, **fields: Any) -> bytes:
    return encode({"type": kind, **fields})


def request(task: str, **fields: Any) -> bytes:
    return event("task.request", task=task, **fields)


def cpus(count: int) -> dict[str, int | str]:
    """That many CPUs, with 4 GiB for each."""
    return {"cpu": count, "memory": f"{4 * count}Gi"}


def node_id(index: int) -> str:
    return f"node-{index:06d}"


def node_labels(index: int, racks: int = RACKS) -> dict[str, str]:
    """Every fifth node of a rack has a spinning disk."""
    return {"rack": f"rack-{index % racks:03d}", "disk": "hdd" if index // racks % 5 == 4 else "ssd"}


def nodes(count: int, racks: int = RACKS) -> list[bytes]:
    return [
        event(
            "node.update",
            node=node_id(index),
            zone=f"zone-{index % racks % ZONES}",
            labels=node_labels(index, racks),
            resources=cpus(NODE_CPUS),
        )
        for index in range(count)
    ]


def _in_jobs(start: int, stop: int) -> Iterator[tuple[str, str]]:
    return ((f"task-{index:07d}", f"job-{index // JOB_SIZE}") for index in range(start, stop))


def uniform(start: int, stop: int, **fields: Any) -> list[bytes]:
    """Jobs of 100 equal tasks."""
    resources = cpus(1)
    return [request(task, job=job, resources=resources, **fields) for task, job in _in_jobs(start, stop)]


def rules(start: int, stop: int) -> list[bytes]:
    """As `uniform`, with a constraint, at most two of a job in a rack, and spread over zones and racks."""
    return uniform(
        start,
        stop,
        constraints=[{"attribute": "disk", "op": "==", "value": "ssd"}],
        distinct=[{"by": "rack", "limit": 2}],
        spread=["zone", "rack"],
    )


def unique(start: int, stop: int) -> list[bytes]:
    """No two tasks alike: 0.1 to 2 CPUs and 0.25 to 8 GiB, and no amount of memory comes twice."""
    rng = random.Random(SEED + start)
    requests = []
    for index, (task, job) in enumerate(_in_jobs(start, stop), start):
        memory = rng.randrange(256, 8192) * 2**20 + index
        requests.append(request(task, job=job, resources={"cpu": f"{rng.randrange(100, 2000)}m", "memory": memory}))
    return requests


WORKLOADS: dict[str, Workload] = {"uniform": uniform, "rules": rules, "unique": unique}


def openb(folder: Path) -> tuple[list[bytes], list[bytes]]:
    """The trace's nodes and its tasks, each of which is placed at once or fails."""
    return (
        [encode(node.event()) for node in read_nodes(folder / "openb_node_list_all_node.csv")],
        [encode(task.event() | {"max_rounds": 1}) for task in read_tasks(folder / "openb_pod_list_default.csv")],
    )


def few_shapes_too_large(count: int) -> list[bytes]:
    """Tasks of ten sizes that an empty node could take, but no node of a `Churn` ever can."""
    return [
        request(f"waiting-{index}", job=f"waiting-{index // JOB_SIZE}", resources=cpus(50 + index // JOB_SIZE % 10))
        for index in range(count)
    ]


def all_different_too_large(count: int) -> list[bytes]:
    rng = random.Random(SEED)
    return [
        request(
            f"waiting-{index}",
            job=f"waiting-{index // JOB_SIZE}",
            resources={"cpu": f"{rng.randrange(50_000, 60_000)}m", "memory": rng.randrange(8, 240) * 2**30 + index},
        )
        for index in range(count)
    ]


class Churn:
    """A cluster that stays 90% full while tasks of 2 to 4 CPUs come and go.

    A quarter of each node belongs to a task that never ends, so a task of 50 CPUs waits for ever.
    """

    RESIDENT_CPUS = 16

    def __init__(self, node_count: int) -> None:
        self._node_count = node_count
        self._rng = random.Random(SEED)
        self._running: list[tuple[str, int]] = []
        self._requested = 0
        self._cordoned: int | None = None

    def fill(self) -> list[bytes]:
        """The requests that bring empty nodes to 90%, under `fair`."""
        requests = [request(f"resident-{i}", resources=cpus(self.RESIDENT_CPUS)) for i in range(self._node_count)]
        room = (0.9 * NODE_CPUS - self.RESIDENT_CPUS) * self._node_count
        while room > 0:
            size = self._rng.randint(2, 4)
            requests.append(self._request(size))
            room -= size
        return requests

    def turnover(self, count: int) -> list[bytes]:
        """Releases of random tasks, then as many requests of the same sizes."""
        ended = [self._pop_random() for _ in range(count)]
        return [event("task.release", task=task) for task, _ in ended] + [self._request(size) for _, size in ended]

    def node_updates(self, count: int) -> list[bytes]:
        """One node is cordoned, the one before it comes back, and the others change a label."""
        updates: list[bytes] = []
        if not count:
            return updates
        if self._cordoned is not None:
            updates.append(event("node.update", node=node_id(self._cordoned), state="ready"))
        self._cordoned = self._rng.randrange(self._node_count)
        updates.append(event("node.update", node=node_id(self._cordoned), state="cordoned"))
        while len(updates) < count:
            index = self._rng.randrange(self._node_count)
            labels = {**node_labels(index), "image": f"v{self._rng.randrange(20)}"}
            updates.append(event("node.update", node=node_id(index), labels=labels))
        return updates

    def _request(self, size: int) -> bytes:
        task, job = next(_in_jobs(self._requested, self._requested + 1))
        self._requested += 1
        self._running.append((task, size))
        return request(task, job=job, resources=cpus(size))

    def _pop_random(self) -> tuple[str, int]:
        running, index = self._running, self._rng.randrange(len(self._running))
        running[index], running[-1] = running[-1], running[index]
        return running.pop()


def passing_tenant(cell: str, serial: int, tasks: int) -> tuple[list[bytes], list[bytes]]:
    """Nodes and tasks whose ids, labels, jobs and shapes are all new, and the events that take them away again."""
    hosts = [f"host-{serial}-{index}" for index in range(4)]
    names = [f"task-{serial}-{index}" for index in range(tasks)]
    label = f"label-{serial}"
    arrive = [
        event("node.update", cell=cell, node=host, version=1, labels={label: host, "rack": host}, resources=cpus(64))
        for host in hosts
    ] + [
        request(
            name,
            cell=cell,
            job=f"job-{name}",
            resources={"cpu": 1, "memory": 2**30 + serial * tasks + index},
            constraints=[{"attribute": label, "op": "!=", "value": name}],
            spread=["rack"],
        )
        for index, name in enumerate(names)
    ]
    leave = [event("task.release", cell=cell, task=name, outcome="failed") for name in names]
    return arrive, leave + [event("node.remove", cell=cell, node=host, version=2) for host in hosts]
