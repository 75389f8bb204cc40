"""Chooses the nodes that a task or a gang reserves. A task is taken as a gang of one."""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import structs

from placement_worker.cluster import gpus
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.gang import GangPlacer, codes_in_order
from placement_worker.engine.scheduling.placement import only, open_rows
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import TaskRequest
from placement_worker.rules.filter import passing
from placement_worker.selection.explain import shortfall


def review_reservation(state: CellState, gangs: GangPlacer, members: Sequence[Task], cycle: Cycle) -> None:
    """After a try that failed: keep the reserved nodes if they still serve, else choose afresh."""
    first = members[0]
    search = _Search(state, gangs, members, cycle)
    if first.reserved is not None:
        if search.choose({task: task.reserved for task in members if task.reserved is not None}):
            return
        state.reservations.unreserve(first)
    exported = _reserved_before_export(members)
    node_ids = search.choose(exported) if exported else []
    if not node_ids and state.cluster.may_reserve(cycle.position):
        node_ids = search.choose({})
    if node_ids:
        state.reservations.reserve(members, node_ids)


def _reserved_before_export(members: Sequence[Task]) -> dict[Task, str]:
    """The nodes that their `progress` names, if it names one for each. It counts once."""
    nodes = {task: node for task in members if (progress := task.request.progress) and (node := progress.reserved)}
    if len(nodes) < len(members):
        return {}
    for task in members:
        task.request = structs.replace(task.request, progress=None)
    return nodes


class _Search:
    """Finds each member the node that is closest to taking it."""

    def __init__(self, state: CellState, gangs: GangPlacer, members: Sequence[Task], cycle: Cycle) -> None:
        self._state, self._cluster, self._gangs = state, state.cluster, gangs
        self._members, self._cycle = members, cycle

    def choose(self, pinned: dict[Task, str]) -> list[str]:
        """A node for each member, or none at all. A pinned member can have no other node."""
        members, cycle, cluster, gangs = self._members, self._cycle, self._cluster, self._gangs
        domains = gangs.domains(members[0])
        if domains is None:
            if len(members) > 1 and not gangs.roomy(members, cycle, cluster.whole(), cluster.capacity, False)[0]:
                return []
            return self._choose_among(None, pinned)
        rows, gaps = self._eligible(members[0], None, pinned)
        roomy = gangs.roomy(members, cycle, domains, cluster.capacity, False)
        for code in codes_in_order(domains, rows[np.argsort(gaps, kind="stable")], roomy):
            if node_ids := self._choose_among(domains.rows_of(code), pinned):
                return node_ids
        return []

    def _choose_among(self, among: Column | None, pinned: dict[Task, str]) -> list[str]:
        taken: dict[int, tuple[TaskRequest, ...]] = {}
        too_small: dict[Hashable, Column] = {}  # for one more member of a kind
        node_ids: list[str] = []
        with Plan(self._state) as plan:
            for task in self._members:
                request = task.request
                kind = request.resources, request.spec
                if kind not in too_small:
                    too_small = {kind: np.zeros(self._cluster.length, np.bool_)}
                row = self._closest(request, *self._eligible(task, among, pinned), taken, too_small[kind])
                if row == NO_ROW:
                    return []
                taken[row] = (*taken.get(row, ()), request)
                node_ids.append(self._cluster.node_at(row).id)
                if task is not self._members[-1]:
                    self._assume_regardless(plan, task, row)
        return node_ids

    def _closest(
        self,
        request: TaskRequest,
        rows: Column,
        gaps: Column,
        taken: dict[int, tuple[TaskRequest, ...]],
        too_small: Column,
    ) -> int:
        gaps[too_small[rows]] = np.inf
        while len(rows) and gaps[index := gaps.argmin()] != np.inf:
            row = int(rows[index])
            if self._cluster.node_at(row).is_large_enough((*taken.get(row, ()), request)):
                return row
            gaps[index], too_small[row] = np.inf, True
        return NO_ROW

    def _eligible(self, task: Task, among: Column | None, pinned: dict[Task, str]) -> tuple[Column, Column]:
        """The rows that the task could reserve, in id order, and how far each is from taking it."""
        cluster, position = self._cluster, self._cycle.position
        if task in pinned:
            among = only(cluster, pinned[task], among)
        among = open_rows(cluster, task, self._cycle, among)
        rows = cluster.whole().rows if among is None else among
        kind = self._state.selector.class_of(task.request, position)
        eligible = passing(kind.compiled.filters, rows) & kind.could_ever_fit(cluster, rows)
        rows = rows[eligible & ~cluster.reservations.ahead_of(position)[rows]]
        gaps = np.zeros(len(rows)) + shortfall(kind, rows)
        for ports in kind.compiled.ports:
            gaps = np.maximum(gaps, ports.shortfall(rows))
        return rows, gaps

    def _assume_regardless(self, plan: Plan, task: Task, row: int) -> None:
        """Count the member as placed, so that the next ones see its needs and its counts."""
        node, request = self._cluster.node_at(row), task.request
        task.row, task.pooled = row, node.pooled(request)
        task.gpus = gpus.whatever_fits(node.gpu_free, gpu_need(request))
        if request.spec.ports:
            task.ports = node.book.choose(request.spec.ports, request.spec.static_ports, ())
        plan.assume(task)
