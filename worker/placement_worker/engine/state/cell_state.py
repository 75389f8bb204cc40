"""Everything that one cell knows, and the steps of a task's life, which keep its parts in agreement.

arrive ─▶ waiting ─▶ placed ─▶ released ─────────────▶ ended ─▶ forgotten
             │          └────▶ evicted ─▶ stopping       ▲
             └───────────────▶ failed ───────────────────┘
"""

from itertools import islice
from operator import attrgetter
from typing import Any

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.gangs import PlacedGang, gang_id, own_standing
from placement_worker.cluster.node import Node
from placement_worker.cluster.outlook import Outlooks
from placement_worker.cluster.task import NEVER, Task
from placement_worker.engine.context import Context
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.engine.state.decision_log import DecisionLog
from placement_worker.engine.state.disruptions import Disruptions
from placement_worker.engine.state.failures import FailureHistory
from placement_worker.engine.state.gangs import Gangs, GangState
from placement_worker.engine.state.leases import Leases
from placement_worker.engine.state.lingering import LingeringQueues
from placement_worker.engine.state.nodes import Nodes
from placement_worker.engine.state.policy import CellPolicy
from placement_worker.engine.state.reservations import Reservations
from placement_worker.engine.state.shunning import ShunWatch
from placement_worker.engine.state.stopping import Stop, StoppingTasks
from placement_worker.engine.state.tombstones import DedupeWindow, EndedAttempts, RemovedNodes
from placement_worker.engine.state.units import Unit
from placement_worker.events.decisions import EvictionReason, Explanation, FailureReason
from placement_worker.events.model import MoveRequest, Outcome, TaskAdopt, TaskRef, TaskRequest
from placement_worker.queues.line import band_of
from placement_worker.queues.reclaim import ReclaimPolicy
from placement_worker.queues.tree import QueueTree
from placement_worker.rules.preemption import PreemptionPolicy
from placement_worker.rules.registry import shuns_of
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

        self.cluster = cluster = Cluster(policy.weights, config.tuning, shuns_of)
        self.outlooks = Outlooks(cluster)
        self.queue = queue = SchedulingQueue(cluster)
        self.gangs = Gangs()
        self.reservations = Reservations(cluster, queue, changed)
        self.stopping = StoppingTasks(cluster, queue.unschedulable, changed, policy.stop_grace, config.limits)
        self._shun_watch = watch = ShunWatch(cluster, queue.unschedulable, self.reservations)
        removed = RemovedNodes(changed, window)
        self.nodes = Nodes(cluster, queue.unschedulable, self.reservations, self.stopping, removed, watch, changed)
        self.leases = Leases(policy.lease_grace)
        self.disruptions = Disruptions(cluster, queue, self.reservations, self.stopping, changed, policy.move_timeout)
        self.move_requests: dict[str, tuple[int, MoveRequest]] = {}  # by task, oldest first, each with its arrival
        self.ended = EndedAttempts(changed, window, config.limits)
        self.failures = FailureHistory(changed)

        self.defrag = Defrag(cluster, History(changed.mix))
        self.selector = NodeSelector(cluster, self.defrag, policy)
        self.preemption = PreemptionPolicy(cluster)
        self.lingering = LingeringQueues(changed)
        self.tree: QueueTree | None = None  # while queues share the cell

    def set_policy(self, overrides: dict[str, Any]) -> None:
        self.policy.replace(overrides)
        self.selector.set_policy(self.policy.current)
        self.stopping.set_grace(self.policy.current.stop_grace, self.context.now)
        self.leases.set_grace(self.policy.current.lease_grace)
        self.disruptions.set_timeout(self.policy.current.move_timeout)

    def share(self) -> QueueTree:
        """Start to share the cell between queues, or start again with the policy and resources that it has now."""
        nodes = [(node.id, node.usable) for node in self.cluster.nodes.values() if not node.is_down]
        tree = self.tree = QueueTree(self.policy.current, nodes)
        for task in sorted(self.cluster.placed.values(), key=attrgetter("order")):
            tree.book(task, 1)
        for task in self.queue.waiting.values():
            tree.count(task.request, 1)
        for name in self.lingering.since:
            tree.linger(name, True)
        self.preemption = ReclaimPolicy(self.cluster, tree)
        self.queue.departed, self.queue.unschedulable.changed_nodes = [], {}
        return tree

    def current_tree(self) -> QueueTree:
        """With the capacity that the nodes have now. The cell must be shared."""
        tree = self.tree
        assert tree is not None
        for node_id in self.queue.unschedulable.changed_nodes or ():
            node = self.cluster.nodes.get(node_id)
            tree.set_node(node_id, () if node is None or node.is_down else node.usable)
        return self.share() if tree.is_outgrown else tree

    def stop_sharing(self) -> None:
        self.tree = self.queue.departed = self.queue.unschedulable.changed_nodes = None
        self.preemption = PreemptionPolicy(self.cluster)
        self.cluster.reservations.seen_by(None)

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
            or self.lingering.since
        )

    @property
    def is_unused(self) -> bool:
        """It has only been sent releases or removals, as a misspelt name is. Such a cell is not listed."""
        return not (self.decisions.seq or self.cluster.nodes or self.queue.waiting or self.policy.overrides)

    # Waiting

    def enqueue(self, task: Task) -> None:
        request = task.request
        self.queue.add(task)
        self.changed.tasks[request.task] = None
        if self.disruptions.open:
            self.disruptions.replacement_changed(request)
        if self.tree is not None:
            self.tree.count(request, 1)
        if type(request) is TaskAdopt:
            self.nodes.adoptions.setdefault(request.node, {})[task] = None
        elif request.gang is not None:
            self.gangs.add_waiting(task)

    def dequeue(self, task: Task) -> None:
        request = task.request
        self.queue.remove(task)
        if self.disruptions.open:
            self.disruptions.replacement_changed(request)
        if self.tree is not None:
            self.tree.count(request, -1)
        if task.reserved is not None:
            self.reservations.unreserve(task)
        if type(request) is TaskAdopt:
            adoptions = self.nodes.adoptions
            del adoptions[request.node][task]
            if not adoptions[request.node]:
                del adoptions[request.node]
        elif request.gang is not None:
            self.gangs.remove_waiting(task)

    def reclaims_at(self, task: Task) -> int:
        return NEVER if self.tree is None else task.arrived_at + self.policy.current.reclaim_after

    def next_time(self, unit: Unit) -> int:
        """The next time that changes what the unit may do."""
        now, reclaims_at = self.context.now, self.reclaims_at(unit.first)
        return min(unit.next_time(now), reclaims_at if reclaims_at > now else NEVER)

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

    def is_extra(self, task: Task) -> bool:
        """An extra fails alone. Ask before it does."""
        gang = self.gangs.waits_in(task)
        return gang is not None and gang.is_extra(task)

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
        if self.tree is not None:
            self.tree.book(task, 1)
        if request.gang is not None:
            self.gangs.add_placed(task)
        if request.spec.max_runtime:
            self.cluster.promises.book(task, 1)
            if len(self.cluster.promises) == 1:
                self.reservations.wake_first()
        if task.row in self.cluster.reservations.by_row:
            self.reservations.task_bound(task)
        if self.cluster.shuns.rows:
            self._shun_watch.task_bound(task)
        if self.queue.unschedulable.task_subscribers:
            self.queue.unschedulable.task_bound(request, task.row)

    def bind_run(self, tasks: list[Task]) -> None:
        """Dequeue, publish and bind booked tasks, when no other part of the cell need hear of them."""
        self.queue.remove_after_first_try(tasks, self.context.now)
        self.decisions.assigned_run(tasks, self.cluster.at_row)

    def unbind(self, task: Task) -> Node:
        """Take the task off its node for good. Every task leaves this way; a plan may have assumed that it has."""
        request, node = task.request, self.cluster.node_at(task.row)
        if self.cluster.placed.get(request.task) is task:
            self.cluster.book(task, -1)
        self.queue.unschedulable.task_unbound(request, node)
        if self.cluster.shuns.rows:
            self._shun_watch.task_unbound(task)
        if self.tree is not None:
            self.tree.book(task, -1)
        if request.spec.max_runtime:
            self.cluster.promises.book(task, -1)
        if self.cluster.reservations.by_row:
            self.reservations.task_unbound(task)
        if request.gang is not None:
            self.gangs.remove_placed(task)
            rest = self.cluster.gangs.of(request)
            if rest is not None and (rest.standing < own_standing(task) or self._stood_apart(task, rest)):
                for row in dict.fromkeys(mate.row for mate in rest.members):  # it kept them from being preempted
                    self.queue.unschedulable.room_freed(self.cluster.node_at(row))
                    self.reservations.node_changed(row)
        return node

    def _stood_apart(self, member: Task, rest: PlacedGang) -> bool:
        """Only an adoption can put it in another queue, or at another priority, than the rest of its gang."""
        if self.tree is None:
            return False
        line = self.tree.of(member.request).line
        return len(line.members(gang_id(member.request), band_of(member.request.spec))) < len(rest.members)

    def release(self, task: Task, outcome: Outcome) -> None:
        request, node, now = task.request, self.unbind(task), self.context.now
        self.decisions.released(task, node, outcome)
        if self.disruptions.by_ref:
            self.disruptions.task_ended(task)
        self._left(task)
        self.ended.add(request.task, request.attempt, self.window.event_time)
        if outcome == "failed" and request.job is not None:
            self.failures.add(request.job, node.id, now)

    def evict(
        self, task: Task, reason: EvictionReason, by: TaskRequest | None = None, message: str | None = None
    ) -> None:
        request, node, now = task.request, self.unbind(task), self.context.now
        self.decisions.evicted(task, node, reason, by, message)
        if self.tree is not None and reason in ("preempted", "reclaimed") and "/" in (name := request.queue or ""):
            self.lingering.add(name, now)  # the weight of a queue at the top changes no other's rank
            self.tree.linger(name, True)
        self.ended.add(request.task, request.attempt, now)
        self._left(task)
        stop = Stop(node.id, now, self.decisions.seq, task.held_ports, False, task.request.job, task.request.queue)
        if reason != "replaced" or by is None:
            self.disruptions.task_ended(task)
        elif self.disruptions.task_replaced(task, by, stop):
            return
        if self.policy.current.stop_grace or reason in ("node_down", "node_removed"):  # else its grace is over already
            self.stopping.add(task.ref, stop)

    def _left(self, task: Task) -> None:
        if self.move_requests:
            self.drop_move_request(task.request.task)
        if self.queue.unschedulable.class_of and (self.queue.naming or task.request.task in self.queue.waiting):
            self.wake_replacements(task)

    def wake_replacements(self, old: Task) -> None:
        """It has come or gone, so they may be held back by other budgets than they were."""
        for task in self.queue.replacing(old.ref):
            if task.request.spec.max_disrupted:
                gang = self.gangs.waits_in(task)
                for each in {task: None, gang.first if gang is not None else task: None}:
                    self.queue.unschedulable.remove(each)
                    self.queue.active.activate(each)

    def drop_move_request(self, task_id: str) -> None:
        if self.move_requests.pop(task_id, None):
            self.changed.moves[task_id] = None

    def is_stopping(self, ref: TaskRef) -> bool:
        stop = self.stopping.by_task.get(ref)
        return self.disruptions.keeps_room(ref) or (stop is not None and self.stopping.ends_at(stop) > self.context.now)

    # Gangs

    def review_gangs(self) -> None:
        """Act on changes to gangs. It runs once a step is over, so that a member's swap isn't taken for a loss."""
        for gang in self.gangs.take_touched():
            was_growing, needed = gang.is_growing, gang.needs
            gang.recount()
            if gang.unit is not None and (gang.unit_broken or gang.needs != needed):
                self._start_over(gang.unit.first)
                gang.unit, gang.unit_broken = None, False
            if was_growing != gang.is_growing or (needed and not gang.complete):
                self._regroup(gang, 0, len(gang.waiting))
            elif gang.needs < min(needed, len(gang.waiting)):
                self._regroup(gang, gang.needs, needed)
            self._give_precedence(gang)
            if gang.needs:
                self.queue.active.activate(gang.first)

    def _regroup(self, gang: GangState, start: int, stop: int) -> None:
        """These waiting members have a new part in their gang. Rounds count only for those that are tried."""
        for index, member in enumerate(islice(gang.waiting.values(), start, stop), start):
            if index >= gang.needs and not gang.is_growing and member.first_try is not None:
                self.set_first_try(member, None)
            self._start_over(member)
            self.queue.active.activate(member)

    def _give_precedence(self, gang: GangState) -> None:
        leader = gang.first if gang.needs and gang.placed else None
        if leader is not gang.leader:
            for task in filter(None, (gang.leader, leader)):
                self._start_over(task)
                self.queue.move(task, ahead=task is leader)
            gang.leader = leader

    def _start_over(self, task: Task) -> None:
        self.reservations.unreserve(task)
        self.queue.unschedulable.remove(task)
