"""Everything that one cell knows, and the steps of a task's life, which keep its parts in agreement.

arrive ─▶ waiting ─▶ placed ─▶ released ─────────────▶ ended ─▶ forgotten
             │          └────▶ evicted ─▶ stopping       ▲
             └───────────────▶ failed ───────────────────┘
"""

from typing import Any

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.context import Context
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.engine.state.decision_log import DecisionLog
from placement_worker.engine.state.failures import FailureHistory
from placement_worker.engine.state.gangs import Gangs
from placement_worker.engine.state.nodes import Nodes
from placement_worker.engine.state.policy import CellPolicy
from placement_worker.engine.state.reservations import Reservations
from placement_worker.engine.state.stopping import Stop, StoppingTasks
from placement_worker.engine.state.tombstones import DedupeWindow, EndedAttempts, RemovedNodes
from placement_worker.events.decisions import EvictionReason, Explanation, FailureReason
from placement_worker.events.model import Outcome, TaskAdopt, TaskRef
from placement_worker.rules.preemption import PreemptionPolicy
from placement_worker.selection.defrag.history import History
from placement_worker.selection.defrag.strategy import Defrag
from placement_worker.selection.selector import NodeSelector


class CellState:
    def __init__(self, name: str, context: Context) -> None:
        config = context.config
        self.name = name
        self.context = context
        self.changed = changed = Changed()
        self.decisions = DecisionLog(name, context, changed)
        self.policy = CellPolicy(config, changed)
        policy = self.policy.current

        self.window = window = DedupeWindow(context, self.policy)

        self.cluster = cluster = Cluster(policy.weights, config.tuning)
        self.queue = queue = SchedulingQueue(config.tuning)
        self.gangs = Gangs()
        self.reservations = Reservations(cluster, queue, changed)
        self.stopping = StoppingTasks(cluster, queue.unschedulable, changed, policy.stop_grace, config.limits)
        self.nodes = Nodes(
            cluster, queue.unschedulable, self.reservations, self.stopping, RemovedNodes(changed, window), changed
        )
        self.ended = EndedAttempts(changed, window, config.limits)
        self.failures = FailureHistory(changed)

        self.defrag = Defrag(cluster, History(changed.mix))
        self.selector = NodeSelector(cluster, self.defrag, policy)
        self.preemption = PreemptionPolicy(cluster, self.gangs)

    def set_policy(self, overrides: dict[str, Any]) -> None:
        self.policy.replace(overrides)
        self.selector.set_policy(self.policy.current)
        self.stopping.set_grace(self.policy.current.stop_grace, self.context.now)

    @property
    def is_empty(self) -> bool:
        """Nothing is left of it but its counters."""
        return not (
            self.cluster.nodes
            or self.queue.waiting
            or self.policy.overrides
            or self.ended.by_task
            or self.nodes.removed.by_node
            or self.stopping.by_task
            or self.failures.times
        )

    # Waiting

    def enqueue(self, task: Task) -> None:
        request = task.request
        self.queue.add(task)
        self.changed.tasks[request.task] = None
        if type(request) is TaskAdopt:
            self.nodes.adoptions.setdefault(request.node, {})[task] = None
        elif request.gang is not None:
            self.gangs.add_waiting(task)

    def dequeue(self, task: Task) -> None:
        request = task.request
        self.queue.remove(task)
        if task.reserved is not None:
            self.reservations.unreserve(task)
        if type(request) is TaskAdopt:
            adoptions = self.nodes.adoptions
            del adoptions[request.node][task]
            if not adoptions[request.node]:
                del adoptions[request.node]
        elif request.gang is not None:
            self.gangs.remove_waiting(task)

    def set_first_try(self, task: Task, time: int | None) -> None:
        """A task's rounds count from this time."""
        task.first_try = time
        self.changed.tasks[task.request.task] = None

    def fail(
        self,
        task: Task,
        reason: FailureReason,
        message: str,
        explanation: Explanation | None = None,
        at: int | None = None,
    ) -> None:
        """`at` is when the attempt ended, if that was before now."""
        if self.queue.waiting.get(task.request.task) is task:
            self.dequeue(task)
        self.decisions.failed(task, reason, message, explanation)
        self.ended.add(task.request.task, task.request.attempt, self.context.now if at is None else at)

    def fail_gang_mates(self, failed: Task) -> None:
        if (gang := self.gangs.waits_in(failed)) is not None:
            for mate in list(gang.waiting.values()):
                self.fail(mate, "gang_failed", f"Task {failed.request.task} of its gang failed.")

    # On a node

    def bind(self, task: Task, order: int) -> None:
        """Make the task's place on its node final. Every task gets there this way; a plan may have assumed it."""
        request = task.request
        if self.cluster.placed.get(request.task) is not task:
            self.cluster.book(task, 1)
        task.order = order
        if request.gang is not None:
            self.gangs.add_placed(task)
        if self.queue.unschedulable.task_subscribers:
            self.queue.unschedulable.task_bound(request)

    def unbind(self, task: Task) -> Node:
        """Take the task off its node for good. Every task leaves this way; a plan may have assumed that it has."""
        request, node = task.request, self.cluster.node_at(task.row)
        if self.cluster.placed.get(request.task) is task:
            self.cluster.book(task, -1)
        self.queue.unschedulable.task_unbound(request, node)
        if request.gang is not None and self.gangs.remove_placed(task):
            for mate in self.gangs.placed_with(task):
                self.queue.unschedulable.room_freed(self.cluster.node_at(mate.row))
        return node

    def release(self, task: Task, outcome: Outcome) -> None:
        request, node, now = task.request, self.unbind(task), self.context.now
        self.decisions.released(task, node, outcome)
        self.ended.add(request.task, request.attempt, self.window.event_time)
        if outcome == "failed" and request.job is not None:
            self.failures.add(request.job, node.id, now)

    def evict(self, task: Task, reason: EvictionReason, by: TaskRef | None = None) -> None:
        request, node, now = task.request, self.unbind(task), self.context.now
        self.decisions.evicted(task, node, reason, by)
        self.ended.add(request.task, request.attempt, now)
        if self.policy.current.stop_grace or reason in ("node_down", "node_removed"):  # else its grace is over already
            self.stopping.add(task.ref, Stop(node.id, now, self.decisions.seq, task.held_ports))

    def review_gangs(self) -> None:
        """Act on changes to gangs. It runs once a step is over, so that a member's swap isn't taken for a loss."""
        for gang, waiting_changed in self.gangs.take_touched():
            was_complete = gang.complete
            gang.complete = bool(gang.waiting) and gang.count >= gang.size
            if gang.waiting and (waiting_changed or not gang.complete):
                self.reservations.unreserve(gang.first)
            if gang.complete:
                self.queue.active.activate(gang.first)
            elif was_complete:
                for member in gang.waiting.values():
                    self.set_first_try(member, None)
                    self.queue.active.activate(member)
