"""Numbers and publishes one cell's decisions."""

from collections.abc import Sequence
from typing import Any

from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.context import Context
from placement_worker.engine.state.changes import Changed
from placement_worker.events.decisions import (
    Decision,
    EvictionReason,
    Explanation,
    FailureReason,
    NodeNews,
    NodeStatus,
    Quantities,
    TaskAdopted,
    TaskAssigned,
    TaskEvicted,
    TaskFailed,
    TaskMove,
    TaskReleased,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import Amounts, Outcome, TaskRef, TaskRequest
from placement_worker.events.quantity import format_amounts


class DecisionLog:
    def __init__(self, cell: str, context: Context, changed: Changed) -> None:
        self.cell = cell
        self.seq = 0
        self.round = 1
        self.seq_before_round = 0
        self.snapshot = 0
        self._changed = changed
        self._context = context
        self._amounts: Amounts = ()  # of the last assignment, which the next is likely to share
        self._quantities: Quantities = {}

    def close_round(self) -> None:
        """Only rounds that decide something are counted, so an idle try after a restore leaves no mark."""
        if self.seq != self.seq_before_round:
            self.seq_before_round = self.seq
            self.round += 1
            self.snapshot += 1

    def assigned(self, task: Task, node: Node, after: tuple[TaskRef, ...]) -> None:
        context, request, rounds = self._context, task.request, 1
        if task.arrived_at != context.now:
            rounds = task.rounds(context.now)
            context.output.waits.append(max(0, context.now - task.arrived_at))
        if request.resources is not self._amounts:
            self._amounts, self._quantities = request.resources, format_amounts(request.resources)
        metadata: Any = request.metadata
        # Spelled out, as this is the one decision whose speed matters.
        decision = TaskAssigned(
            self.cell, self.seq + 1, self.round, self.snapshot, context.time, request.task, request.attempt,
            node.id, node.host, self._quantities, rounds, task.ports, task.gpus, after, request.job, metadata,
            request.queue,
        )  # fmt: skip
        self._record(task, decision)

    def assigned_run(self, tasks: list[Task], nodes: Sequence[Any]) -> None:
        """As `assigned` for each, after their first try, with no ports, GPUs or tasks to wait for. It sets `order`."""
        context, output = self._context, self._context.output
        cell, seq, round_, snapshot, time, now = (
            self.cell,
            self.seq,
            self.round,
            self.snapshot,
            context.time,
            context.now,
        )
        decisions, amounts, quantities, weight = output.decisions, self._amounts, self._quantities, 0
        for task in tasks:
            request, node = task.request, nodes[task.row]
            if task.arrived_at != now:
                output.waits.append(max(0, now - task.arrived_at))
            if task.trace is not None:
                output.traces[len(decisions)] = task.trace, task.arrived_at
            if request.resources is not amounts:
                amounts, quantities = request.resources, format_amounts(request.resources)
            task.order = seq = seq + 1
            metadata: Any = request.metadata
            decision = TaskAssigned(
                cell, seq, round_, snapshot, time, request.task, request.attempt,
                node.id, node.host, quantities, 1, (), (), (), request.job, metadata, request.queue,
            )  # fmt: skip
            decisions.append(decision)
            weight += task.weight
        self.seq, self._amounts, self._quantities = seq, amounts, quantities
        if context.config.stores:
            self._changed.tasks.update({task.request.task: None for task in tasks})
        context.work += len(tasks)
        context.weight += weight

    def waiting(self, task: Task, message: str, explanation: Explanation) -> None:
        self._publish(TaskWaiting, task, format_amounts(task.request.resources), message, explanation)

    def failed(self, task: Task, reason: FailureReason, message: str, explanation: Explanation | None = None) -> None:
        self._publish(TaskFailed, task, reason, message, task.rounds(self._context.now), explanation)

    def evicted(
        self, task: Task, node: Node, reason: EvictionReason, by: TaskRequest | None, message: str | None
    ) -> None:
        ref = None if by is None else TaskRef(by.task, by.attempt)
        stays = by is not None and reason == "replaced" and by.spec.handover == "start_first"
        self._publish(
            TaskEvicted, task, node.id, reason, ref, message=message, handover="start_first" if stays else None
        )

    def released(self, task: Task, node: Node, outcome: Outcome) -> None:
        self._publish(TaskReleased, task, node.id, outcome)

    def adopted(self, task: Task, node: Node) -> None:
        self._publish(TaskAdopted, task, node.id, task.gpus)

    def updated(self, task: Task, fields: tuple[str, ...]) -> None:
        self._publish(
            TaskUpdated, task, fields, format_amounts(task.request.resources) if "resources" in fields else None
        )

    def move(self, task: Task, node: Node, to: Node, reason: str) -> None:
        self._publish(TaskMove, task, node.id, to.id, reason)

    def status(self, node: Node, news: NodeNews | None = None) -> None:
        context = self._context
        self.seq += 1
        head = self.cell, self.seq, self.round, self.snapshot, context.time
        context.output.decisions.append(NodeStatus(*head, node.id, news or node.health))
        context.spend(1)

    def _publish(self, kind: Any, task: Task, *fields: object, **more: object) -> None:
        """Every decision starts and ends with the same fields."""
        request = task.request
        head = (self.cell, self.seq + 1, self.round, self.snapshot, self._context.time, request.task, request.attempt)
        self._record(task, kind(*head, *fields, request.job, request.metadata, request.queue, **more))

    def _record(self, task: Task, decision: Decision) -> None:
        context = self._context
        output = context.output
        if task.trace is not None:
            output.traces[len(output.decisions)] = task.trace, task.arrived_at
        output.decisions.append(decision)
        self.seq += 1
        context.work += 1
        context.weight += task.weight
        self._changed.tasks[decision.task] = None
