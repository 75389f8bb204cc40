"""Follows a simulation and keeps what a person wants to know about it, for the terminal and the report."""

from collections import Counter
from typing import TypeAlias

from placement_worker.engine import Engine, Output
from placement_worker.engine.scheduling.diagnosis import main_reason
from placement_worker.engine.scheduling.reasons import title
from placement_worker.events.decisions import (
    Decision,
    NodeStatus,
    TaskAdopted,
    TaskAssigned,
    TaskEvicted,
    TaskFailed,
    TaskReleased,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import DEFAULT_QUEUE, InputEvent, NodeRemove, Spec, TaskRequest, TaskUpdate
from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.simulation import START
from placement_worker.simulate.usage import Usage
from placement_worker.simulate.waits import Wait, Waits

_Attempt: TypeAlias = tuple[str, str, int]

_ANY_REQUEST = TaskRequest("", None, "", 0, None, (), Spec())  # for the reasons that no rule has a part in


class Summary:
    """Times count from the start of the run."""

    def __init__(self, queues: QueueSummary | None = None) -> None:
        self.queues = queues
        self.usage = Usage()
        self.waits = Waits()
        self.duration = 0  # until the last event or decision
        self.counts: Counter[type] = Counter()
        self.failed: Counter[str] = Counter()  # these three by the reason's words
        self.evicted: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.examples: dict[str, TaskWaiting] = {}
        self.statuses: Counter[str] = Counter()
        self.strategies: Counter[str] = Counter()  # with how many tasks each placed
        self.rejected = 0
        # Decisions come after their batch, in which an attempt may have ended and come again.
        self._open: dict[_Attempt, list[Wait]] = {}
        self._placed_in: dict[_Attempt, str] = {}  # the queue, since an update names only the new one

    def accepted(self, engine: Engine, event: InputEvent) -> None:
        if isinstance(event, NodeRemove):
            self.usage.node_removed(event.cell)
        elif isinstance(event, TaskRequest | TaskUpdate):
            task = engine.cells[event.cell].state.queue.waiting.get(event.task)
            if task is None:
                return
            request = task.request
            waits = self._open.setdefault((event.cell, event.task, request.attempt), [])
            if waits and waits[-1].serial == task.arrival:
                waits[-1].request = request
                return
            waits.append(wait := Wait(request, task.arrival, task.arrived_at - START, request.queue or DEFAULT_QUEUE))
            for each in self._tallies(wait.queue):
                each.add(wait)

    def decided(self, engine: Engine, output: Output, now: int) -> None:
        self.counts.update(map(type, output.decisions))
        at = now - START
        for decision in output.decisions:
            if isinstance(decision, NodeStatus):
                self.statuses[decision.status] += 1
                continue
            key = decision.cell, decision.task, decision.attempt
            if type(decision) is TaskAssigned:
                request = self._end_wait(key, decision, at)
                self.strategies[request.spec.strategy or engine.cells[decision.cell].state.policy.current.strategy] += 1
            elif type(decision) is TaskWaiting:
                reason = title(main_reason(decision.explanation), self._open[key][0].request)
                self.reasons[reason] += 1
                self.examples.setdefault(reason, decision)
            elif type(decision) is TaskFailed:
                self.failed[title(decision.reason, self._end_wait(key, decision, at))] += 1
            elif type(decision) is TaskAdopted:
                self._end_wait(key, decision, at)
            elif type(decision) is TaskEvicted:
                self.evicted[title(decision.reason, _ANY_REQUEST)] += 1
            if self.queues is not None:
                self._follow_queue(self.queues, key, decision)

    def settled(self, engine: Engine, now: int, is_eventful: bool) -> None:
        at = now - START
        # The release of a task that was handed over frees its room with no decision.
        if not self.usage.note(engine, at) and not is_eventful:
            return
        self.duration = at
        self.waits.note(at)
        if self.queues is not None:
            self.queues.note(engine, self.usage, at)

    def ended(self, engine: Engine, rejected: int) -> None:
        self.rejected = rejected
        if not self.strategies:
            config, cells = engine.context.config, engine.cells.values()
            names = [cell.state.policy.current.strategy for cell in cells]
            self.strategies.update(dict.fromkeys(names or [config.strategy or config.defaults.strategy], 0))

    def busiest_queues(self) -> list[str]:
        return [] if self.queues is None else self.queues.busiest(self.usage, self.duration)

    def _tallies(self, queue: str | None) -> tuple[Waits, ...]:
        return (self.waits,) if self.queues is None else (self.waits, self.queues.change(queue).waits)

    def _end_wait(self, key: _Attempt, decision: TaskAssigned | TaskAdopted | TaskFailed, at: int) -> TaskRequest:
        # An invalid request never waited, though a corrected one may be waiting under its name.
        waits = None if type(decision) is TaskFailed and decision.reason == "invalid" else self._open.get(key)
        wait = waits.pop(0) if waits else Wait(_ANY_REQUEST, 0, at, decision.queue or DEFAULT_QUEUE)
        if waits == []:
            del self._open[key]
        for each in self._tallies(wait.queue):
            each.waiting.discard(wait)
            if type(decision) is not TaskAdopted:
                (each.placed if type(decision) is TaskAssigned else each.failed).append(at - wait.since)
        return wait.request

    def _follow_queue(self, queues: QueueSummary, key: _Attempt, decision: Decision) -> None:
        name = getattr(decision, "queue", None) or DEFAULT_QUEUE
        history = queues.change(name)
        if isinstance(decision, TaskUpdated) and key not in self._placed_in and key in self._open:
            if (wait := self._open[key][0]).queue != name:
                queues.change(wait.queue).waits.waiting.remove(wait)
                wait.queue = name
                history.waits.add(wait)
        elif isinstance(decision, TaskAssigned | TaskAdopted | TaskUpdated):
            queues.change(self._placed_in.get(key, name))
            self._placed_in[key] = name
        elif isinstance(decision, TaskEvicted | TaskReleased):
            self._placed_in.pop(key, None)
            history.reclaimed += isinstance(decision, TaskEvicted) and decision.reason == "reclaimed"
