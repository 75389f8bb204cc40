"""A full cell that many queues share, under steady releases, requests and reclaims."""

import random
from collections.abc import Iterator, Sequence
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
from placement_worker.events.model import SECOND, Policy, QueueSettings
from placement_worker.events.quantity import parse_amounts

QUEUES = 1000
WAITING = 100_000
SIZES = {"equal": (8,), "mixed": (4, 8, 16)}  # in CPUs
LENDERS = 10  # one queue in this many has no backlog, so it lends its guarantee and takes it back
STEPS = 500  # in a measurement: each is a release and a request
RECLAIM_EVERY = 4  # steps
BUSY = 50  # steps in a round of a busy worker


def steady(sizes: str, bench: Bench) -> Iterator[Figure]:
    queues, waiting = bench.size(QUEUES, least=2 * LENDERS), bench.size(WAITING, least=50)
    few, many = (SharedCell(bench, each, waiting, SIZES[sizes]) for each in (queues, 10 * queues))
    cost = bench.medians(
        scan=partial(scan_seconds, bench.clock),
        few=few.seconds_an_event,
        busy=partial(few.seconds_an_event, BUSY),
        many=many.seconds_an_event,
    )
    title = f"{queues:,} queues, {waiting:,} tasks of {sizes} sizes waiting"
    for name, rounds in (("few", "a round for each event"), ("busy", f"{BUSY} releases in a round")):
        detail = f"{number(cost[name] * 1e6)} against {number(cost['scan'] * 1e6)} µs"
        yield Figure(f"{title}, {rounds}", cost[name] / cost["scan"], "scans an event", Target("at most", 10), detail)
    yield Figure(
        f"{10 * queues:,} queues, tasks of {sizes} sizes",
        cost["many"] / cost["few"],
        f"× the cost of an event with {queues:,}",
        Target("at most", 3),
        f"{number(cost['many'] * 1e6)} µs",
    )


class SharedCell(Feeder):
    """It plays the resource manager too: tasks end at random, and each victim is asked for again."""

    def __init__(self, bench: Bench, queues: int, waiting: int, sizes: Sequence[int]) -> None:
        self._sizes = sizes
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

    def seconds_an_event(self, steps_a_round: int = 0) -> float:
        """With no steps to a round, each event has its own."""
        events = reclaims = 0
        with self._bench.timed() as elapsed:
            for start in range(0, self._bench.size(STEPS, least=BUSY), steps_a_round or 1):
                batch = self._take_victims()
                for step in range(start, start + (steps_a_round or 1)):
                    batch += self._release(), self._request(self._borrowers if step % RECLAIM_EVERY else self._lenders)
                for together in [batch] if steps_a_round else [[raw] for raw in batch]:
                    self.now += SECOND // 1000
                    self.feed(together)
                events, reclaims = events + len(batch), reclaims + len(self._victims)
        if not reclaims and not steps_a_round:  # in a busy round, released room may serve the lenders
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
        queue, size = self._rng.choice(queues), self._rng.choice(self._sizes)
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
