"""Runs a job log through the engine. A job is a gang, and is released when its run time is over."""

from collections import deque
from collections.abc import Callable, Sequence
from heapq import heappop, heappush

from benchmarks.backfill.jobs import NODE_PROCESSORS, NODES, Job
from benchmarks.feeder import START, Feeder
from benchmarks.figures import WorkNotDone, expect
from benchmarks.workloads import event, node_id, request
from placement_worker.engine import Engine, Output
from placement_worker.events.decisions import TaskAssigned, TaskReleased, TaskWaiting
from placement_worker.events.model import SECOND

# EASY reserves at once, and a `reserve_after` of 0 would mean never.
POLICY = {"strategy": "binpack", "timeout": 0, "reserve_after": "1ms"}

Shape = Callable[[int], list[int]]
"""From a job's processors to those of each member."""


def single_processors(processors: int) -> list[int]:
    return [1] * processors


def whole_nodes(processors: int) -> list[int]:
    nodes, rest = divmod(processors, NODE_PROCESSORS)
    return [NODE_PROCESSORS] * nodes + [rest] * bool(rest)


def replay(jobs: Sequence[Job], shape: Shape) -> list[float]:
    """When each job starts."""
    return _Replay(jobs, shape).run()


class _Replay(Feeder):
    def __init__(self, jobs: Sequence[Job], shape: Shape) -> None:
        super().__init__(Engine())
        self._jobs, self._members = jobs, [shape(job.processors) for job in jobs]
        self._starts: dict[int, int] = {}
        self._ends: list[tuple[int, int]] = []  # a heap of times and jobs

    def run(self) -> list[float]:
        nodes = [event("node.update", node=node_id(i), resources={"cpu": NODE_PROCESSORS}) for i in range(NODES)]
        self.feed([event("policy.update", **POLICY), *nodes])
        coming = deque((START + job.arrival * SECOND, index) for index, job in enumerate(self._jobs))
        while coming or self._ends:
            due = [times[0][0] for times in (coming, self._ends) if times]
            self.now = min(due if self.engine.wake_at is None else [*due, self.engine.wake_at])
            events = []
            while self._ends and self._ends[0][0] == self.now:
                events += self._releases(heappop(self._ends)[1])
            while coming and coming[0][0] == self.now:
                events += self._requests(coming.popleft()[1])
            if events:
                self.feed(events, batch=len(events))
            else:
                self.advance(0)
        expect("members placed", self.assigned, sum(map(len, self._members)))
        return [(self._starts[index] - START) / SECOND for index in range(len(self._jobs))]

    def publish(self, output: Output) -> None:
        super().publish(output)
        for decision in output.decisions:
            if isinstance(decision, TaskAssigned):
                self._start(int(decision.task.partition("-")[0]))
            elif not isinstance(decision, TaskWaiting | TaskReleased):
                raise WorkNotDone(f"every job keeps its promise, and yet: {decision}")

    def _start(self, index: int) -> None:
        if index not in self._starts:
            self._starts[index] = self.now
            heappush(self._ends, (self.now + self._jobs[index].runtime * SECOND, index))
        expect(f"the start of a member of job {index}", self.now, self._starts[index])

    def _requests(self, index: int) -> list[bytes]:
        members = self._members[index]
        job = {
            "job": str(index),
            "gang": {"name": "all", "size": len(members)},
            "max_runtime": self._jobs[index].declared,
        }
        return [request(f"{index}-{i}", resources={"cpu": cpus}, **job) for i, cpus in enumerate(members)]

    def _releases(self, index: int) -> list[bytes]:
        return [event("task.release", task=f"{index}-{i}") for i in range(len(self._members[index]))]
