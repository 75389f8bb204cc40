"""A million placed tasks, restoring them, and memory under endless churn. Each is measured in a new process."""

import gc
import itertools
import multiprocessing
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import BATCH, Feeder
from benchmarks.figures import Figure, Target, expect, number
from benchmarks.processes import memory_mib
from placement_worker.cli.run import tune_garbage_collector
from placement_worker.engine import Config, Engine, Output, Replica

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

TENANTS = 4000
TENANT_TASKS = 25


@dataclass
class Cost:
    """The time of a job that is done in steps, between which a worker would let its heartbeats run."""

    clock: Callable[[], float] = time.perf_counter
    seconds: float = 0.0
    longest_step: float = 0.0
    peak_mib: float = 0.0

    def step(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        start = self.clock()
        result = work(*args, **kwargs)
        taken = self.clock() - start
        self.seconds += taken
        self.longest_step = max(self.longest_step, taken)
        return result

    def finish(self) -> "Cost":
        """Count a full collection as a pause, whether or not one fell in the run: sooner or later it will."""
        start = self.clock()
        gc.collect()
        self.longest_step = max(self.longest_step, self.clock() - start)
        self.peak_mib = memory_mib("VmHWM")
        return self


class LoggingFeeder(Feeder):
    def __init__(self) -> None:
        super().__init__(Engine(Config(stores=True)))
        self.changes: list[tuple[bytes, bytes | None]] = []

    def publish(self, output: Output) -> None:
        super().publish(output)
        self.changes += output.changes


def million(bench: Bench) -> Iterator[Figure]:
    nodes, tasks = 10 * bench.nodes, bench.size(1_000_000)
    log = bench.scratch / "changelog"
    placing = _apart(bench, _place, nodes, tasks, log, Cost(bench.clock))
    restoring = _apart(bench, _restore, tasks, log, Cost(bench.clock))
    log.unlink()
    yield Figure(
        f"{tasks:,} placed tasks on {nodes:,} nodes: peak memory",
        max(placing.peak_mib, restoring.peak_mib),
        "MiB",
        Target("at most", 1024),
        f"placing {number(placing.peak_mib)} MiB, restoring {number(restoring.peak_mib)} MiB",
    )
    yield Figure(
        "Their longest pause, a full garbage collection included",
        max(placing.longest_step, restoring.longest_step),
        "s",
        Target("at most", 1),
        f"placing {number(placing.longest_step)} s, restoring {number(restoring.longest_step)} s",
    )
    yield Figure(
        "Restoring them",
        placing.seconds / restoring.seconds,
        "× as fast as placing",
        Target("at least", 2),
        f"placing {number(placing.seconds)} s, restoring {number(restoring.seconds)} s",
    )


def flat(bench: Bench) -> Iterator[Figure]:
    tenants = bench.size(TENANTS, least=4)
    quarters = _apart(bench, _churn_tenants, tenants)
    yield Figure(
        f"Memory after {tenants * TENANT_TASKS:,} tasks with new ids, labels, jobs, shapes and cells",
        quarters[3] / quarters[1],
        "× that half-way",
        Target("at most", 1.05),
        f"by quarter: {', '.join(map(number, quarters))} MiB",
    )


def _apart(
    bench: Bench, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    if bench.profiler:  # it sees only this process
        return bench.profiler.runcall(work, *args, **kwargs)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), tune_garbage_collector) as pool:
        return pool.submit(work, *args, **kwargs).result()


def _place(node_count: int, task_count: int, log: Path, cost: Cost) -> Cost:
    feeder = LoggingFeeder()
    nodes = workloads.nodes(node_count)
    batches = itertools.chain(
        (nodes[start : start + BATCH] for start in range(0, node_count, BATCH)),
        (workloads.uniform(start, min(start + BATCH, task_count)) for start in range(0, task_count, BATCH)),
    )
    with log.open("wb") as file:
        for batch in batches:
            cost.step(feeder.feed, batch)
            pickle.dump(feeder.changes, file)
            feeder.changes.clear()
    feeder.expect(assigned=task_count)
    return cost.finish()


def _restore(task_count: int, log: Path, cost: Cost) -> Cost:
    replica = Replica(Config())

    def add(changes: list[tuple[bytes, bytes | None]]) -> None:
        for key, value in changes:
            replica.apply(key, value)

    with log.open("rb") as file:
        while file.peek(1):
            cost.step(add, pickle.load(file))
    steps = (True for _ in replica.promote())
    while cost.step(lambda: next(steps, False)):
        pass
    cost.finish()

    # Only a task that came back as placed is answered with `task.released`.
    sample = [workloads.event("task.release", task=f"task-{index:07d}") for index in range(0, task_count, 97)]
    feeder = Feeder(replica.engine)
    feeder.feed(sample)
    feeder.expect(released=len(sample))
    return cost


def _churn_tenants(count: int) -> list[float]:
    """A tenant a minute, under the default policy: in turn in a cell that lasts and in a new one."""
    feeder = Feeder(Engine(Config(stores=True)))
    feeder.feed(workloads.nodes(10))
    resident_mib = []
    for quarter in range(4):
        for serial in range(quarter * count // 4, (quarter + 1) * count // 4):
            for events in workloads.passing_tenant(f"cell-{serial}" if serial % 2 else "default", serial, TENANT_TASKS):
                feeder.feed(events)
                feeder.advance(30)
        resident_mib.append(memory_mib("VmRSS"))
    feeder.expect(assigned=count * TENANT_TASKS, released=count * TENANT_TASKS)
    expect("waiting tasks", feeder.engine.waiting, 0)
    return resident_mib
