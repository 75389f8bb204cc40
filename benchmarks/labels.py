"""Placing tasks that count each other by label, beside many more of them."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target, number
from benchmarks.steady import scan_seconds
from benchmarks.workloads import cpus, request
from placement_worker.engine import Engine

APPS = 1000
REPLICAS = 100
TASKS = 4000  # in a measurement
RUNS = {"one at a time": 1, "in runs of 20": 20}


def among_apps(bench: Bench) -> Iterator[Figure]:
    apps, tasks = bench.size(APPS, least=2), bench.size(TASKS, least=20)
    replicas = min(REPLICAS, bench.nodes // 10)
    feeder, rng, ids = Feeder(Engine()), random.Random(workloads.SEED), count()
    feeder.feed(workloads.nodes(bench.nodes))
    feeder.feed([_replica(app, next(ids)) for app in range(apps) for _ in range(replicas)])
    feeder.expect(assigned=apps * replicas)

    def seconds_a_task(run: int) -> float:
        chosen = [rng.randrange(apps) for _ in range(tasks // run)]
        serials = [(app, next(ids)) for app in chosen for _ in range(run)]
        requests = [_replica(app, serial) for app, serial in serials]
        with bench.timed() as elapsed:
            feeder.feed(requests, batch=100)
        feeder.expect(assigned=len(requests))
        feeder.feed([workloads.event("task.release", task=f"task-{serial}") for _, serial in serials])
        feeder.expect(released=len(requests))
        return elapsed.seconds / len(requests)

    contenders = {name: partial(seconds_a_task, run) for name, run in RUNS.items()}
    cost = bench.medians(scan=partial(scan_seconds, bench.clock), **contenders)
    for name in RUNS:
        yield Figure(
            f"Beside {apps * replicas:,} tasks of {apps:,} apps with `mutual` and `skew`, {name}",
            cost[name] / cost["scan"],
            "scans a task",
            Target("at most", 10),
            f"{number(cost[name] * 1e6)} against {number(cost['scan'] * 1e6)} µs",
        )


def _replica(app: int, serial: int) -> bytes:
    """One to a node, and even over the zones."""
    match = [{"attribute": "app", "op": "==", "value": f"app-{app}"}]
    return request(
        f"task-{serial}",
        labels={"app": f"app-{app}", "tier": "web"},
        resources=cpus(1),
        neighbors=[{"match": match, "max": 0, "mutual": True}],
        skew=[{"by": "zone", "match": match}],
    )
