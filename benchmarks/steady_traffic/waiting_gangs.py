"""Workloads in which gangs wait for GPU nodes while other tasks come and go."""

import random
from typing import Any

from benchmarks.steady_traffic.events import (
    BACKLOG_AT,
    Event,
    batch_time,
    cell,
    constraint,
    node,
    passing_tasks,
    release,
    request,
    residents,
    shuffled_tasks,
)
from benchmarks.steady_traffic.size import Size
from benchmarks.workloads import SEED

_NODE_GPUS = 8
_QUARTER_OF_THE_GPUS: dict[str, Any] = {"cpu": 8, "gib": 32, "gpu": 2}


def gangs_waiting_preemptible(size: Size) -> list[Event]:
    """Only one running task in ten is of a lower priority than the gangs, which is too few to make room."""
    rng, nodes = random.Random(SEED), size.growing(200)
    running = residents(nodes, each=4, preemptible=True, **_QUARTER_OF_THE_GPUS)
    running = [{**task, "priority": 2 if i % 10 else 0} for i, task in enumerate(running)]
    events = cell(nodes, _NODE_GPUS) + running
    for number in range(size.growing(50)):
        members = rng.choice([2, 4, 8, 16])
        events += _workers(f"g{number}", members, _gang(members, within="rack"), priority=1)
    ending = shuffled_tasks([task for task in running if task["priority"]], rng)
    for batch in range(size.batches(1000)):
        task, at = f"t{batch}", batch_time(batch)
        events.append(release(ending[batch], at=at))
        events.append(request(task, priority=2, preemptible=True, at=at, **_QUARTER_OF_THE_GPUS))
        ending.append(task)
    return events


def gangs_waiting_for_launcher(size: Size) -> list[Event]:
    """The nodes are idle, but none is in the pool that each gang's launcher asks for."""
    events = cell(size.growing(200), _NODE_GPUS)
    workers, pool = 8, constraint("pool", "cpu")
    gang = _gang(workers + 1, within="rack")
    for number in range(size.growing(20)):
        job = f"g{number}"
        events += _workers(job, workers, gang)
        events.append(request(f"{job}-l", cpu=1, gib=2, job=job, gang=gang, at=BACKLOG_AT, constraints=pool))
    return events + passing_tasks(size)


def big_gang_waiting(size: Size) -> list[Event]:
    rng, nodes, members = random.Random(SEED), size.growing(1000), size.growing(200)
    running = residents(nodes, each=4, **_QUARTER_OF_THE_GPUS)
    events = cell(nodes, _NODE_GPUS) + running + _workers("g", members, _gang(members))
    for batch, ended in enumerate(shuffled_tasks(running, rng)[: size.batches(500)]):
        at = batch_time(batch)
        events += [
            release(ended, at=at),
            node(rng.randrange(nodes), _NODE_GPUS, labels={"seen": str(batch)}, at=at),
            request(f"t{batch}", cpu=0.1, gib=0.1, priority=1, at=at),
        ]
    return events


def _gang(members: int, **fields: str) -> dict[str, Any]:
    return {"name": "g", "size": members, **fields}


def _workers(job: str, count: int, gang: dict[str, Any], **fields: Any) -> list[Event]:
    """Members that each need all the GPUs of a node."""
    return [
        request(f"{job}-{k}", 32, 128, _NODE_GPUS, job=job, gang=gang, at=BACKLOG_AT, **fields) for k in range(count)
    ]
