"""Finds one task its place: the best node, or failing that one where it may preempt."""

from collections.abc import Collection, Container

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.preemption import Preemptor
from placement_worker.engine.state.cell_state import CellState
from placement_worker.selection.classes import SchedulingClass


class TaskPlacer:
    """Chooses a node, GPUs and ports for one task. It relies on the selector for the node."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster, self._selector = state, state.cluster, state.selector
        self._suspects = state.failures.suspects
        self._preemptor = Preemptor(state)

    def place(
        self, plan: Plan, task: Task, cycle: Cycle, among: Column | None = None, may_preempt: bool = True
    ) -> bool:
        """Add the task and any victims to the plan, or leave the plan as it is."""
        if cycle.is_futile:
            return False
        request, selector, spec = task.request, self._selector, task.request.spec
        kind = selector.class_of(request, cycle)
        if among is None and request.preferred_node is None and request.job not in self._suspects:
            row = selector.best(kind)
        else:
            among = open_rows(self._cluster, task, cycle, among)
            row = selector.choose(kind, request.preferred_node, self.failing_nodes(task, cycle), among)
        if row == NO_ROW:
            if may_preempt and self._state.preemption.has_victims(request, cycle):
                wishes = selector.wishes(kind, request.preferred_node, self.failing_nodes(task, cycle))
                row = self._preemptor.make_room(plan, task, cycle, kind, wishes, among)
            if row == NO_ROW:
                return False
        task.row = row
        if kind.gpu or spec.ports or spec.revocable:
            self._equip(plan, task, kind)
        plan.assume(task)
        return True

    def failing_nodes(self, task: Task, cycle: Cycle) -> Collection[str]:
        return self._state.failures.avoided(task.request.job, cycle.now)

    def _equip(self, plan: Plan, task: Task, kind: SchedulingClass) -> None:
        node, spec = self._cluster.node_at(task.row), task.request.spec
        reservation = self._cluster.reservations.by_row[node.row] if kind.is_bound(node.row) else None
        task.pooled = node.pooled(task.request)
        if kind.gpu:
            free = node.gpu_free if reservation is None else self._cluster.room_beside(node.row).devices
            task.gpus = kind.strategy.devices(node.row, free, kind.gpu)
        if spec.ports:
            barred = {*spec.static_ports, *(() if reservation is None else reservation.static_ports)}
            stopping, evicted = self._state.stopping.ports(node.id), plan.ports_left.get(node.row)
            being_left: Container[int] = {*stopping, *evicted} if evicted else stopping
            task.ports = node.book.choose(spec.ports, barred, being_left)


def open_rows(cluster: Cluster, task: Task, cycle: Cycle, among: Column | None) -> Column | None:
    """The rows open to the task: while it holds out, its preferred node or none. None stands for all."""
    node_id = task.held_out_for(cycle.now)
    return among if node_id is None else only(cluster, node_id, among)


def only(cluster: Cluster, node_id: str, among: Column | None) -> Column:
    node = cluster.nodes.get(node_id)
    return np.array([node.row] if node is not None and (among is None or node.row in among) else [], np.intp)
