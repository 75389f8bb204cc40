"""Workloads in which tasks wait while others come and go."""

import random
from typing import Any

from benchmarks.steady_traffic.events import (
    BACKLOG_AT,
    Event,
    batch_time,
    cell,
    constraint,
    passing_tasks,
    release,
    request,
    residents,
    shuffled_tasks,
)
from benchmarks.steady_traffic.size import Size
from benchmarks.workloads import SEED
from placement_worker.events.model import Strategy

_NODES = 1000
_FIRST_STEADY_JOB = 10**6  # above every job of the backlog
_RULES_IN_TURN: list[dict[str, Any]] = [
    {},
    {},
    {"constraints": constraint("disk", "ssd")},
    {"spread": ["zone"]},
    {"distinct": [{"by": "node"}]},
]


def backlog_fair(size: Size) -> list[Event]:
    return _backlog(size, "fair")


def backlog_defrag(size: Size) -> list[Event]:
    return _backlog(size, "defrag")


def _backlog(size: Size, strategy: Strategy) -> list[Event]:
    nodes = size.growing(_NODES)
    running = residents(nodes, each=4, cpu=16, gib=64)
    events = cell(nodes, strategy=strategy) + running
    events += [_mixed(f"w{i}", i // 10, BACKLOG_AT) for i in range(size.growing(5000))]
    for batch, ended in enumerate(shuffled_tasks(running, random.Random(SEED))[: size.batches(3000)]):
        at = batch_time(batch)
        events += [release(ended, at=at), _mixed(f"t{batch}", _FIRST_STEADY_JOB + batch // 10, at)]
    return events


def _mixed(task: str, job: int, at: float) -> Event:
    """The job's number decides the size, the priority and the rules."""
    rng, rules = random.Random(job), _RULES_IN_TURN[job % len(_RULES_IN_TURN)]
    cpu, gib = rng.choice([2, 4, 8, 16, 32]), rng.choice([4, 8, 16, 32, 64, 128])
    return request(task, cpu, gib, job=f"j{job}", priority=rng.choice([0, 0, 0, 1, 2]), **rules, at=at)


def rolling_stuck(size: Size) -> list[Event]:
    """Each service has a replica in every zone, so its two new ones find no zone of their own."""
    events = cell(size.growing(_NODES))
    for number in range(size.growing(100)):
        service: dict[str, Any] = {"job": f"s{number}", "distinct": [{"by": "zone"}]}
        events += [request(f"s{number}-{k}", **service) for k in range(5)]
        events += [request(f"s{number}-new{k}", cpu=2, at=BACKLOG_AT, **service) for k in range(2)]
    return events + passing_tasks(size)


def neighbors_waiting(size: Size) -> list[Event]:
    nodes, apart = size.growing(_NODES), [{"job": "batch", "max": 0}]
    return [
        *cell(nodes),
        *residents(nodes, each=1, cpu=1, gib=1, job="batch"),
        *(request(f"w{i}", gib=1 + i / 64, neighbors=apart, at=BACKLOG_AT) for i in range(size.growing(50))),
        *passing_tasks(size),
    ]
