"""Workloads in cells that have room: tasks are placed as they come."""

import random
from collections.abc import Callable
from typing import Any

from benchmarks.steady_traffic.events import (
    BACKLOG_AT,
    Event,
    adopt,
    batch_time,
    cell,
    constraint,
    join_or_leave,
    node,
    node_id,
    release,
    request,
)
from benchmarks.steady_traffic.size import Size
from benchmarks.workloads import NODES, SEED

_ONE_TO_A_NODE = [{"by": "node"}]
_SERVICE: dict[str, Any] = {
    "spread": ["zone", "rack"],
    "distinct": _ONE_TO_A_NODE,
    "constraints": constraint("disk", "ssd"),
}


def plain(size: Size) -> list[Event]:
    tasks = range(100 * size.batches(600))
    return cell(size.growing(NODES)) + [request(f"t{i}", job=f"j{i // 100}", at=batch_time(i // 100)) for i in tasks]


def autoscale_plain(size: Size) -> list[Event]:
    return _twenty_jobs(size, {}, autoscaling=True)


def autoscale_services(size: Size) -> list[Event]:
    return _twenty_jobs(size, _SERVICE, autoscaling=True)


def steady_services(size: Size) -> list[Event]:
    return _twenty_jobs(size, _SERVICE, autoscaling=False)


def _twenty_jobs(size: Size, rules: dict[str, Any], *, autoscaling: bool) -> list[Event]:
    rng, nodes = random.Random(SEED), size.growing(NODES)
    events = cell(nodes)
    for batch in range(size.batches(3000)):
        if autoscaling:
            events.append(join_or_leave(nodes, batch))
        job = f"j{rng.randrange(20)}"
        events += [request(f"t{batch}-{k}", job=job, at=batch_time(batch), **rules) for k in range(5)]
    return events


def small_jobs_spread(size: Size) -> list[Event]:
    return _jobs_of_three(size, spread=["zone", "rack"], distinct=_ONE_TO_A_NODE)


def small_jobs_hostname(size: Size) -> list[Event]:
    return _jobs_of_three(size, spread=["zone", "hostname"])


def small_jobs_distinct(size: Size) -> list[Event]:
    return _jobs_of_three(size, distinct=_ONE_TO_A_NODE)


def _jobs_of_three(size: Size, **rules: Any) -> list[Event]:
    rng, events = random.Random(SEED), cell(size.growing(NODES))
    for job in range(10 * size.batches(500)):
        cpu, gib = _small_needs(rng)
        events += [request(f"t{job}-{k}", cpu, gib, job=f"j{job}", at=batch_time(job // 10), **rules) for k in range(3)]
    return events


def _small_needs(rng: random.Random) -> tuple[float, float]:
    return rng.choice([0.25, 0.5, 1, 2, 4]), rng.choice([0.5, 1, 2, 4, 8])


def own_pin(size: Size) -> list[Event]:
    return _own_constraints(size, lambda index: constraint("node", node_id(index)))


def own_pattern(size: Size) -> list[Event]:
    """Each pattern matches ten nodes, and has been seen before the traffic starts."""
    patterns = size.fixed(300)

    def matching(index: int) -> list[dict[str, str]]:
        return constraint("hostname", f"n0{index % patterns:04}.", "matches")

    first_uses = [request(f"first{i}", at=BACKLOG_AT, constraints=matching(i)) for i in range(patterns)]
    return _own_constraints(size, matching) + first_uses


def _own_constraints(size: Size, for_node: Callable[[int], list[dict[str, str]]]) -> list[Event]:
    rng, nodes = random.Random(SEED), size.growing(NODES)
    return cell(nodes) + [
        request(f"t{i}", at=batch_time(i // 10), constraints=for_node(rng.randrange(nodes)))
        for i in range(10 * size.batches(2000))
    ]


def one_per_batch_services(size: Size) -> list[Event]:
    rng = random.Random(SEED)
    return cell(size.growing(NODES)) + [
        request(f"t{batch}", job=f"j{rng.randrange(500)}", at=batch_time(batch), **_SERVICE)
        for batch in range(size.batches(20_000))
    ]


def small_cells(size: Size) -> list[Event]:
    rng, cells = random.Random(SEED), size.growing(500)
    return [node(index, cell=f"c{number}") for number in range(cells) for index in range(5)] + [
        request(f"t{i}", *_small_needs(rng), cell=f"c{rng.randrange(cells)}", at=batch_time(i // 20))
        for i in range(20 * size.batches(1500))
    ]


def failing_node(size: Size) -> list[Event]:
    failed = [f"b{k}" for k in range(5)]
    return [
        *cell(size.growing(NODES)),
        *(adopt(task, 0, 1, 1, job="j") for task in failed),
        *(release(task, outcome="failed", at=BACKLOG_AT) for task in failed),
        *(request(f"t{i}", job="j", at=batch_time(i // 100)) for i in range(100 * size.batches(300))),
    ]


def gpu_defrag(size: Size) -> list[Event]:
    rng, nodes = random.Random(SEED), size.growing(1000)

    def mixed(task: str, at: float) -> Event:
        return request(task, rng.choice([2, 4, 8]), rng.choice([8, 16, 32]), rng.choice([0.25, 0.5, 1, 1, 2]), at=at)

    events = cell(nodes, gpu=8, strategy="defrag") + [mixed(f"f{i}", BACKLOG_AT) for i in range(size.fixed(2000))]
    for batch in range(size.batches(600)):
        events.append(join_or_leave(nodes, batch, gpu=8))
        events += [mixed(f"t{batch}-{k}", batch_time(batch)) for k in range(5)]
    return events
