"""Finds the node where evicting other tasks makes room at the least cost.

A node's exact victims take a small trial to find. So every node first gets a lower bound on its cost, from the
columns, and only nodes whose bound is the lowest are tried.
"""

from collections.abc import Iterator

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.preemptible import AT_LOWEST, LARGEST, TOTAL
from placement_worker.cluster.task import NEVER, Task
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.rules.preemption import PreemptionPolicy
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.costs import RULED_OUT, cheapest


class _Candidates:
    """Each row's cost: exact for those in `victims`, and a lower bound for the rest."""

    def __init__(self, cluster: Cluster, rows: Column, bounds: tuple[Column, Column]) -> None:
        self.changes = Cursor(cluster.log)
        self.rows = rows
        self.top, self.count = bounds
        self.victims: dict[int, list[Task]] = {}


class Preemptor:
    """Searches for victims. It relies on the preemption policy for who may be one."""

    def __init__(self, cluster: Cluster, policy: PreemptionPolicy) -> None:
        self._cluster, self._policy = cluster, policy
        self._known: Cache[SchedulingClass, _Candidates] = cluster.caches.new()

    def make_room(self, plan: Plan, task: Task, kind: SchedulingClass, among: Column | None) -> int:
        """Add victims to the plan and return their row, or `NO_ROW`."""
        placed = self._cluster.placed
        for row, victims in self._cheapest_first(kind, among):
            checkpoint = plan.checkpoint()
            for victim in victims:
                if placed.get(victim.request.task) is victim:  # else it has gone with an earlier victim
                    for leaving in self._policy.casualties(victim):
                        plan.unassume(leaving, "preempted", task)
            if kind.fits(row):  # a victim's gang may have been the neighbors that it needs
                return row
            plan.rollback(checkpoint)
        return NO_ROW

    def _cheapest_first(self, kind: SchedulingClass, among: Column | None) -> Iterator[tuple[int, list[Task]]]:
        """Rows with their victims. Equal costs go to the smallest id."""
        cluster = self._cluster
        if any(name not in cluster.listed for name, _ in kind.needs):
            return
        cluster.preemptible.refresh(cluster.at_row, [name for name, _ in kind.needs])
        found = self._candidates(kind, among)
        while (index := cheapest((found.top, found.count))) != NO_ROW:
            row = int(found.rows[index])
            if row not in found.victims:
                victims = found.victims[row] = self._victims(kind, row)
                found.top[index], found.count[index] = self._policy.cost(victims) if victims else (RULED_OUT, 0)
            else:
                yield row, found.victims[row]
                found.top[index] = RULED_OUT

    def _candidates(self, kind: SchedulingClass, among: Column | None) -> _Candidates:
        cluster = self._cluster
        # The costs can be kept only if a change on one node is not felt on others.
        lasts = among is None and not kind.compiled.dynamic and self._policy.is_local
        found = self._known.get(kind) if lasts else None
        if found is None or (changed := found.changes.read(NEVER)) is None:
            rows = cluster.whole().rows if among is None else among
            found = _Candidates(cluster, rows, self._bounds(kind, rows))
            return self._known.keep(kind, found, 2) if lasts else found
        rows = np.array(list(dict.fromkeys(changed)), np.intp)
        positions = cluster.whole().positions[rows]
        found.top[positions], found.count[positions] = self._bounds(kind, rows)
        for row in rows.tolist():
            found.victims.pop(row, None)
        return found

    def _bounds(self, kind: SchedulingClass, rows: Column) -> tuple[Column, Column]:
        index = self._cluster.preemptible
        possible = kind.could_ever_fit(self._cluster, rows)
        for each in kind.compiled.dynamic:
            possible = possible & each.evictions_may_help(rows)
        top, count = index.lowest[rows], np.ones(len(rows), np.int64)
        for each in kind.resources:
            short, amounts = each.need - each.available(rows), index.amounts(each.resource)
            possible = possible & (amounts[TOTAL][rows] >= short)
            top = np.where(amounts[AT_LOWEST][rows] < short, index.second_lowest[rows], top)
            count = np.maximum(count, -(-short // np.maximum(amounts[LARGEST][rows], 1)))
        return np.where(possible & self._policy.outranks(kind.compiled.spec.priority, top), top, RULED_OUT), count

    def _victims(self, kind: SchedulingClass, row: int) -> list[Task]:
        """Assume that all it may evict are gone. Then keep each that it still fits beside, the dearest first."""
        cluster = self._cluster
        # Once it fits, the rest would all be kept, so they need not be taken away. Unless it needs neighbors.
        stop_early = all(each.monotone for each in kind.compiled.dynamic)
        gone: dict[Task, None] = {}
        with cluster.log.unrecorded():
            try:
                for task in self._policy.victims_on(cluster.node_at(row), kind.compiled.spec):
                    cluster.book(task, -1)
                    gone[task] = None
                    if stop_early and kind.fits(row):
                        break
                for task in reversed(list(gone)):
                    cluster.book(task, 1)
                    if kind.fits(row):
                        del gone[task]
                    else:
                        cluster.book(task, -1)
                return list(reversed(gone)) if kind.fits(row) else []
            finally:
                for task in gone:
                    cluster.book(task, 1)
