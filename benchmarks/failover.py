"""How long a cell goes unanswered when its worker stops or dies. The workers have default settings."""

import itertools
import json
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks import services, workloads
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, WorkNotDone, expect, number
from benchmarks.traffic import Traffic
from placement_worker.devbroker.tether import TetheredProcess

_CHUNK = 50_000  # requests in one transaction of the load
_PATIENCE_SECONDS = 300


class Worker(NamedTuple):
    process: TetheredProcess
    log: Path

    def logged(self, message: str, **fields: object) -> float:
        """When it first logged this, in seconds since 1970. Waits until it has."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for line in self.log.read_text().split("\n")[:-1]:
                if (
                    line.startswith("{")
                    and (entry := json.loads(line)).items() >= {"message": message, **fields}.items()
                ):
                    return datetime.fromisoformat(entry["time"]).timestamp()
            time.sleep(0.1)
        raise WorkNotDone(f"a worker never logged {message!r}")


class Cell:
    """One cell with many placed tasks, and the workers that serve it in turn."""

    def __init__(self, bench: Bench, prefix: str, stack: ExitStack, traffic: Traffic) -> None:
        self._bench, self._prefix, self._stack, self._traffic = bench, prefix, stack, traffic
        self._serial = itertools.count()

    def start_worker(self) -> Worker:
        log = self._bench.scratch / f"worker-{next(self._serial)}.log"
        return Worker(self._stack.enter_context(services.worker_process(self._bench, self._prefix, log)), log)

    def start_standby(self) -> Worker:
        standby = self.start_worker()
        standby.logged("standing by")
        return standby

    def answer_seconds(self) -> float:
        seconds, assigned = self._traffic.drain([workloads.request(f"probe-{next(self._serial)}", resources={})])
        expect("assignments of a probe", assigned, 1)
        return seconds

    def longest_wait(self, owner: Worker, how: signal.Signals) -> float:
        """Requests are sent one after another, from the signal until one is answered after the process has ended."""
        owner.process.send_signal(how)
        waits = []
        while owner.process.poll() is None:
            waits.append(self.answer_seconds())
        return max([*waits, self.answer_seconds()])


@contextmanager
def _loaded(bench: Bench, nodes: int, tasks: int) -> Iterator[tuple[Cell, Worker]]:
    with services.installation(bench) as prefix, ExitStack() as stack:
        log = bench.scratch / "worker.log"
        owner = Worker(stack.enter_context(services.worker_process(bench, prefix, log)), log)
        owner.logged("took the partition")
        traffic = stack.enter_context(services.traffic_of(bench, prefix))
        traffic.send(workloads.nodes(nodes))
        for start in range(0, tasks, _CHUNK):
            requests = workloads.uniform(start, min(start + _CHUNK, tasks))
            expect("assignments", traffic.drain(requests)[1], len(requests))
        yield Cell(bench, prefix, stack, traffic), owner


def resumption(bench: Bench) -> Iterator[Figure]:
    tasks = bench.size(300_000)
    waits: dict[signal.Signals, list[float]] = {signal.SIGTERM: [], signal.SIGKILL: []}
    with _loaded(bench, bench.nodes, tasks) as (cell, owner):
        for _, how in itertools.product(range(bench.repeats), waits):
            standby = cell.start_standby()
            waits[how].append(cell.longest_wait(owner, how))
            owner = standby
    for how, most in ((signal.SIGTERM, 2), (signal.SIGKILL, 8)):
        title = f"{tasks:,} placed tasks: the longest wait for an answer after {how.name}"
        detail = f"{number(min(waits[how]))} to {number(max(waits[how]))} s"
        yield Figure(title, statistics.median(waits[how]), "s", Target("at most", most), detail)


def against_cold(bench: Bench) -> Iterator[Figure]:
    tasks = bench.size(1_000_000)

    with _loaded(bench, 10 * bench.nodes, tasks) as (cell, owner):
        heir = cell.start_standby()
        owner.process.kill()
        owner.process.wait()
        cell.answer_seconds()
        warm = time.time() - heir.logged("assigned partitions", partitions=[0])
        heir.process.stop(20)
        newcomer = cell.start_worker()
        assigned_at = newcomer.logged("assigned partitions", partitions=[0])
        newcomer.logged("took the partition")
        cell.answer_seconds()
        cold = time.time() - assigned_at
    yield Figure(
        f"{tasks:,} placed tasks: from getting the partition to the first answer, with a standby",
        warm / cold,
        "× a cold restore",
        Target("at most", 0.1),
        f"{number(warm)} against {number(cold)} s",
    )
