"""Follows each queue's use and waits through a simulation. Queues of one name in several cells count as one."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from placement_worker.engine import Engine
from placement_worker.events.decisions import (
    AnyDecision,
    NodeStatus,
    TaskAdopted,
    TaskAssigned,
    TaskEvicted,
    TaskFailed,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import DEFAULT_QUEUE, InputEvent, TaskRequest, TaskUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_time
from placement_worker.simulate.simulation import START

_Attempt: TypeAlias = tuple[str, str, int]


class Standing(NamedTuple):
    use: dict[str, int]
    waiting: int
    oldest: int | None  # the arrival of the task that has waited longest


_IDLE = Standing({}, 0, None)


@dataclass
class QueueHistory:
    """Of a queue's own tasks. Times count from the start of the run."""

    placed: int = 0
    failed: int = 0
    reclaimed: int = 0
    waits: "array[int]" = field(default_factory=lambda: array("q"))  # of the placed tasks that had to wait
    times: list[int] = field(default_factory=list)  # only those at which it had changed
    standings: list[Standing] = field(default_factory=list)
    waiting: dict[_Attempt, int] = field(default_factory=dict)  # with their arrivals
    arrivals: list[tuple[int, _Attempt]] = field(default_factory=list)  # a heap; some have stopped waiting

    def at(self, time: int) -> Standing:
        index = bisect_right(self.times, time)
        return self.standings[index - 1] if index else _IDLE

    def peak(self, resource: str) -> int:
        return max((each.use.get(resource, 0) for each in self.standings), default=0)

    def mean(self, resource: str, end: int) -> int:
        if not end:
            return self.at(end).use.get(resource, 0)
        spans = zip(self.standings, self.times, [*self.times[1:], end], strict=False)
        return sum(each.use.get(resource, 0) * (until - since) for each, since, until in spans) // end

    def wait(self, key: _Attempt, arrival: int) -> None:
        self.waiting[key] = arrival
        heappush(self.arrivals, (arrival, key))

    def note(self, time: int, use: dict[str, int]) -> None:
        while self.arrivals and self.waiting.get(self.arrivals[0][1]) != self.arrivals[0][0]:
            heappop(self.arrivals)
        standing = Standing(use, len(self.waiting), self.arrivals[0][0] if self.arrivals else None)
        if standing != self.at(time):
            self.times.append(time)
            self.standings.append(standing)


class QueueSummary:
    def __init__(self, requests: Iterable[TaskRequest]) -> None:
        self.by_name: defaultdict[str, QueueHistory] = defaultdict(QueueHistory)
        self._waits_in: dict[_Attempt, QueueHistory] = {}  # an update names only the new queue
        self._waited: dict[_Attempt, int] = {  # before the export that they come from
            (each.cell, each.task, each.attempt): each.progress.waited for each in requests if each.progress
        }

    @classmethod
    def if_named(cls, events: Sequence[InputEvent | Rejection]) -> "QueueSummary | None":
        """None unless a task or an update names a queue."""
        if not any(isinstance(event, TaskRequest | TaskUpdate) and event.queue for event in events):
            return None
        return cls(event for event in events if isinstance(event, TaskRequest))

    def decided(self, decisions: Iterable[AnyDecision]) -> None:
        text, now = "", 0
        for decision in decisions:
            if isinstance(decision, NodeStatus):
                continue
            if decision.time != text:
                text, now = decision.time, parse_time(decision.time) - START
            history = self.by_name[getattr(decision, "queue", None) or DEFAULT_QUEUE]
            key = decision.cell, decision.task, decision.attempt
            if isinstance(decision, TaskWaiting):
                history.wait(key, now - self._waited.pop(key, 0))
                self._waits_in[key] = history
            elif isinstance(decision, TaskUpdated):
                if (before := self._waits_in.get(key, history)) is not history:
                    history.wait(key, before.waiting.pop(key))
                    self._waits_in[key] = history
            elif isinstance(decision, TaskAssigned):
                history.placed += 1
                if wait := now - history.waiting.pop(key, now - self._waited.pop(key, 0)):
                    history.waits.append(wait)
            elif isinstance(decision, TaskAdopted):
                history.waiting.pop(key, None)
            elif isinstance(decision, TaskFailed):
                history.failed += 1
                if decision.reason != "invalid":  # that one was never accepted
                    history.waiting.pop(key, None)
            elif isinstance(decision, TaskEvicted):
                history.reclaimed += decision.reason == "reclaimed"
            if key not in self._waits_in.get(key, history).waiting:
                self._waits_in.pop(key, None)

    def sample(self, engine: Engine, at: int) -> None:
        totals: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for name, resource, amount in _uses(engine):
            if amount:
                totals[name][resource] = totals[name].get(resource, 0) + amount
        for name, history in self.by_name.items():
            history.note(at, totals.get(name, {}))

    def busiest(self, capacity: dict[str, int], end: int) -> list[str]:
        """By mean use of the resource that each has the largest part of, and then by its number of waits."""

        def load(name: str) -> tuple[float, int, str]:
            history = self.by_name[name]
            parts = (history.mean(resource, end) / whole for resource, whole in capacity.items() if whole)
            return -max(parts, default=0), -len(history.waits) - len(history.waiting), name

        return sorted(self.by_name, key=load)


def _uses(engine: Engine) -> Iterator[tuple[str, str, int]]:
    """Not through the cell's view, which would pass over every waiting task at each sample."""
    for cell in engine.cells.values():
        if (tree := cell.state.tree) is None:
            yield from ((DEFAULT_QUEUE, name, used) for name, (used, _) in cell.state.cluster.usage().items())
        else:
            for queue in tree.by_name.values():
                yield from ((queue.name, name, used) for name, used in queue.line.use.items())
