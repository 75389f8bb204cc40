"""A full cell that many queues share, under steady releases, requests and reclaims."""

import random
from collections.abc import Iterator
from functools import partial
from itertools import count

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target, WorkNotDone, number
from benchmarks.steady import scan_seconds
from benchmarks.workloads import NODE_CPUS, cpus, event, request
from placement_worker.engine import Config, Engine, Output
from placement_worker.events.decisions import TaskAssigned, TaskEvicted
from placement_worker.events.model import Policy, QueueSettings
from placement_worker.events.quantity import parse_amounts

QUEUES = 1000
WAITING = 100_000
SIZES = (4, 8, 16)  # CPUs
LENDERS = 10  # one queue in this many has no backlog, so it lends its guarantee and takes it back
STEPS = 1000  # in a measurement: each is a release and a request
RECLAIM_EVERY = 4  # steps
EVENT_SECONDS = 0.001  # so each event has a round of its own


def steady(bench: Bench) -> Iterator[Figure]:
    queues, waiting = bench.size(QUEUES, least=2 * LENDERS), bench.size(WAITING)
    few, many = (SharedCell(bench, each, waiting) for each in (queues, 10 * queues))
    cost = bench.medians(scan=partial(scan_seconds, bench.clock), few=few.seconds_an_event, many=many.seconds_an_event)
    yield Figure(
        f"{queues:,} queues with {waiting:,} tasks waiting: releases, requests and reclaims",
        cost["few"] / cost["scan"],
        "scans an event",
        Target("at most", 10),
        f"{number(cost['few'] * 1e6)} against {number(cost['scan'] * 1e6)} µs",
    )
    yield Figure(
        f"The same with {10 * queues:,} queues",
        cost["many"] / cost["few"],
        "× the cost of an event",
        Target("at most", 3),
        f"{number(cost['many'] * 1e6)} µs",
    )


class SharedCell(Feeder):
    """It plays the resource manager too: tasks end at random, and each victim is asked for again."""

    def __init__(self, bench: Bench, queues: int, waiting: int) -> None:
        self._bench, self._rng, self._ids = bench, random.Random(workloads.SEED), count()
        self._placed: dict[str, TaskAssigned] = {}
        self._ending: list[TaskAssigned] = []
        self._victims: list[bytes] = []
        fan_out = round(queues ** (1 / 3))
        names = [f"org-{i % fan_out}/team-{i // fan_out % fan_out}/q{i // fan_out**2}" for i in range(queues)]
        self._rng.shuffle(names)
        self._lenders, self._borrowers = names[: queues // LENDERS], names[queues // LENDERS :]
        super().__init__(Engine(Config(defaults=self._policy(names, bench.nodes * NODE_CPUS))))
        self.feed(workloads.nodes(bench.nodes) + [self._request([name]) for name in self._lenders])
        while self.engine.waiting < waiting:
            more = min(waiting - self.engine.waiting, 1000)
            self.feed([self._request(self._borrowers) for _ in range(more)] + self._take_victims())
        for _ in range(3):  # past `reserve_after`, so that the backlog holds its reservations
            self.advance(60)
            while self._victims:
                self.feed(self._take_victims())

    def seconds_an_event(self) -> float:
        events = reclaims = 0
        with self._bench.timed() as elapsed:
            for step in range(self._bench.size(STEPS, least=50)):
                batch = [self._release(), *self._take_victims()]
                batch.append(self._request(self._borrowers if step % RECLAIM_EVERY else self._lenders))
                for raw in batch:
                    self.now += round(EVENT_SECONDS * 1e6)
                    self.feed([raw])
                events, reclaims = events + len(batch), reclaims + len(self._victims)
        if not reclaims:
            raise WorkNotDone("no task was reclaimed")
        return elapsed.seconds / events

    def publish(self, output: Output) -> None:
        super().publish(output)
        for each in output.decisions:
            if isinstance(each, TaskAssigned):
                self._placed[each.task] = each
                self._ending.append(each)
            elif isinstance(each, TaskEvicted):
                was = self._placed.pop(each.task)
                again = {"attempt": was.attempt + 1, "queue": was.queue, "resources": was.resources}
                self._victims.append(request(was.task, preemptible=True, **again))

    def _policy(self, names: list[str], capacity: int) -> Policy:
        """Half of the cell is guaranteed, and no organization may have more. No event could list 10,000 queues."""
        guarantee = parse_amounts(cpus(max(1, capacity // 2 // len(names))))
        queues = {name: QueueSettings(self._rng.randint(1, 4), guarantee) for name in names}
        limited = QueueSettings(limit=parse_amounts({"cpu": capacity // 2}))
        queues |= {name.partition("/")[0]: limited for name in names}
        return Policy(queues=queues, reclaim_after=0, timeout=0)

    def _request(self, queues: list[str]) -> bytes:
        queue, size = self._rng.choice(queues), self._rng.choice(SIZES)
        return request(f"task-{next(self._ids)}", queue=queue, preemptible=True, resources=cpus(size))

    def _release(self) -> bytes:
        while True:
            index = self._rng.randrange(len(self._ending))
            chosen, self._ending[index] = self._ending[index], self._ending[-1]
            self._ending.pop()
            if self._placed.get(chosen.task) is chosen:
                del self._placed[chosen.task]
                return event("task.release", task=chosen.task, attempt=chosen.attempt)

    def _take_victims(self) -> list[bytes]:
        victims, self._victims = self._victims, []
        return victims
