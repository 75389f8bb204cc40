"""What the costliest rules take, and how that grows with the number of tasks."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target
from benchmarks.workloads import cpus, request
from placement_worker.engine import Engine

TASKS = 1000
RACKS = 50
SLOT_CPUS = 16


def spread(bench: Bench) -> Iterator[Figure]:
    def seconds(count: int) -> float:
        replicas = [request(f"replica-{i}", job="web", resources=cpus(1), spread=["rack"]) for i in range(count)]
        return _place(bench, _cluster(bench), replicas)

    return _growth(bench, f"replicas spread over {RACKS} racks", seconds)


def gang(bench: Bench) -> Iterator[Figure]:
    def seconds(count: int) -> float:
        ring = {"name": "ring", "size": count}
        members = [request(f"member-{i}", job="train", resources=cpus(1), gang=ring) for i in range(count)]
        return _place(bench, _cluster(bench), members)

    return _growth(bench, "members of one gang", seconds)


def preemption(bench: Bench) -> Iterator[Figure]:
    slots = bench.nodes * workloads.NODE_CPUS // SLOT_CPUS
    size = cpus(SLOT_CPUS)
    victims = [request(f"batch-{i}", resources=size, priority=i % 3, preemptible=True) for i in range(slots)]

    def seconds(count: int) -> float:
        feeder = _cluster(bench)
        feeder.feed(victims)
        feeder.expect(assigned=slots)
        urgent = [request(f"urgent-{i}", job="urgent", resources=size, priority=10) for i in range(count)]
        return _place(bench, feeder, urgent, evicted=count)

    return _growth(bench, "preemptions on a full cluster", seconds)


def _cluster(bench: Bench) -> Feeder:
    feeder = Feeder(Engine())
    feeder.feed(workloads.nodes(bench.nodes, RACKS))
    return feeder


def _place(bench: Bench, feeder: Feeder, requests: list[bytes], evicted: int = 0) -> float:
    with bench.timed() as elapsed:
        feeder.feed(requests, batch=len(requests))
    feeder.expect(assigned=len(requests), evicted=evicted)
    return elapsed.seconds


def _growth(bench: Bench, what: str, seconds: Callable[[int], float]) -> Iterator[Figure]:
    count = bench.size(TASKS)
    taken = bench.medians(base=partial(seconds, count), tenfold=partial(seconds, 10 * count))
    yield Figure(f"{count:,} {what}", taken["base"], "s", Target("at most", 1))
    growth = taken["tenfold"] / taken["base"]
    yield Figure(f"{10 * count:,} {what}", growth, "× as long", Target("at most", 13), f"{taken['tenfold']:.2f} s")
