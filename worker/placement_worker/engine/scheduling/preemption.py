"""Finds the node where evicting other tasks makes room at the least cost.

A node's exact victims take a small trial to find. So every node first gets a lower bound on its cost, from the
columns, and only nodes whose bound is the lowest are tried.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.gangs import PlacedGang
from placement_worker.cluster.preemptible import AT_LOWEST, LARGEST
from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.reclaim_bounds import reclaim_bounds
from placement_worker.engine.scheduling.sums import victims_by_sums
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import TaskRequest
from placement_worker.queues.reclaim import ReclaimPolicy
from placement_worker.rules.filter import Scope
from placement_worker.rules.preemption import Cost, PreemptionPolicy, Victim
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.costs import RULED_OUT, cheapest


class _Candidates:
    """Each row's cost: exact for those in `victims`, and a lower bound for the rest."""

    def __init__(self, cluster: Cluster, rows: Column, bounds: Sequence[Column], floor: Cost | None = None) -> None:
        self.floor = floor  # rows that were left out cost at least this
        self.changes = Cursor(cluster.log)
        self.rows, self.costs = rows, bounds
        self.victims: dict[int, list[Task]] = {}
        self.misses = 0

    @property
    def is_barren(self) -> bool:
        """Its bounds are too loose. Those that take in every queue cost more, but rule such rows out."""
        return self.floor is not None and self.misses > 1


class Preemptor:
    """Searches for victims. It relies on the preemption policy for who may be one."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster = state, state.cluster
        self._known: Cache[SchedulingClass, _Candidates] = state.cluster.caches.new()

    @property
    def _policy(self) -> PreemptionPolicy:
        return self._state.preemption

    def make_room(
        self,
        plan: Plan,
        task: Task,
        cycle: Cycle,
        kind: SchedulingClass,
        wishes: Sequence[Scorer],
        among: Column | None,
    ) -> int:
        """Add victims to the plan and return their row, or `NO_ROW`. Wishes, then ids, decide between equal costs."""
        request = task.request
        if any(name not in self._cluster.listed for name, _ in kind.needs):
            return NO_ROW
        for found in self._searches(request, cycle, kind, among):
            if (row := self._cheapest(found, request, cycle, kind, wishes)) != NO_ROW:
                for victim in found.victims[row]:
                    plan.preempt(victim, task, cycle)
                return row
        return NO_ROW

    def _searches(
        self, request: TaskRequest, cycle: Cycle, kind: SchedulingClass, among: Column | None
    ) -> Iterator[_Candidates]:
        """Among queues, the best node nearly always has a task of the one that is furthest over."""
        cluster, policy = self._cluster, self._policy
        if not isinstance(policy, ReclaimPolicy):
            yield self._candidates(request, kind, among)
            return
        for queues in cluster.tuning.reclaim_queues if among is None else ():
            suspects = policy.suspects(request, cycle, queues)
            found = _Candidates(cluster, *reclaim_bounds(cluster, policy, suspects, kind, among), suspects.floor)
            yield found
            if suspects.floor is None:
                return
            if found.is_barren:
                break
        suspects = policy.suspects(request, cycle, NEVER)
        yield _Candidates(cluster, *reclaim_bounds(cluster, policy, suspects, kind, among))

    def _cheapest(
        self, found: _Candidates, request: TaskRequest, cycle: Cycle, kind: SchedulingClass, wishes: Sequence[Scorer]
    ) -> int:
        ranks, ranked = self._floors(request, cycle, wishes, found.rows), set[int]()
        while not found.is_barren and (index := cheapest((*found.costs, *ranks))) != NO_ROW:
            if found.floor is not None and tuple([column[index] for column in found.costs]) > found.floor:
                break
            row = int(found.rows[index])
            if row not in found.victims:
                victims = found.victims[row] = self._victims(request, cycle, kind, row)
                found.misses += not victims
                costs = self._policy.cost(victims) if victims else [RULED_OUT]
                for column, part in zip(found.costs, costs, strict=False):
                    column[index] = part
            elif wishes and row not in ranked:
                ranked.add(row)
                for column, cost in zip(ranks, self._costs_without(found.victims[row], wishes, row), strict=True):
                    column[index] = cost
            else:
                return row
        return NO_ROW

    def _candidates(self, request: TaskRequest, kind: SchedulingClass, among: Column | None) -> _Candidates:
        cluster = self._cluster
        cluster.note_changed_gangs()
        cluster.preemptible.refresh(cluster.at_row, [name for name, _ in kind.needs])
        # The costs can be kept only if a change on one node is not felt on others.
        lasts = among is None and not kind.compiled.dynamic and not self._policy.spares_own_gang(request)
        found = self._known.get(kind) if lasts else None
        if found is None or (changed := found.changes.read(NEVER)) is None:
            rows = cluster.whole().rows if among is None else among
            found = _Candidates(cluster, rows, self._bounds(kind, rows))
            return self._known.keep(kind, found, 2) if lasts else found
        rows = np.array(list(dict.fromkeys(changed)), np.intp)
        positions = cluster.whole().positions[rows]
        found.costs[0][positions], found.costs[1][positions] = self._bounds(kind, rows)
        for row in rows.tolist():
            found.victims.pop(row, None)
        return found

    def _bounds(self, kind: SchedulingClass, rows: Column) -> tuple[Column, Column]:
        index, reach = self._cluster.preemptible, self._policy.reach(kind.compiled.spec)
        possible = kind.could_ever_fit(self._cluster, rows)
        for each in kind.compiled.dynamic:
            possible = possible & each.evictions_may_help(rows)
        top, count = index.lowest[rows], index.fewest[rows]
        for each in kind.resources:
            short, amounts = each.need - each.available(rows), index.amounts(each.resource)
            possible = possible & (index.freeable(each.resource, reach, rows) >= short)
            top = np.where(amounts[AT_LOWEST][rows] < short, index.second_lowest[rows], top)
            count = np.maximum(count, -(-short // np.maximum(amounts[LARGEST][rows], 1)))
        return np.where(possible & (top < reach), top, RULED_OUT), count

    def _floors(self, request: TaskRequest, cycle: Cycle, wishes: Sequence[Scorer], rows: Column) -> list[Column]:
        if not wishes:
            return []
        cluster = self._cluster
        may_shrink = np.zeros(cluster.length, np.bool_)
        if request.job is not None and cluster.preemptible.has_any_of(
            request.job, self._policy.widest_reach(request, cycle)
        ):
            may_shrink[cluster.jobs.rows(request.job)] = True
        return [np.array(each.floor(rows, may_shrink[rows]), np.int64) for each in wishes]

    def _costs_without(self, victims: Sequence[Task], wishes: Sequence[Scorer], row: int) -> list[int]:
        with self._cluster.trial():
            self._book(victims, -1)
            try:
                return [int(each.cost(row)) for each in wishes]
            finally:
                self._book(victims, 1)

    def _victims(self, request: TaskRequest, cycle: Cycle, kind: SchedulingClass, row: int) -> list[Task]:
        """Assume that all it may evict are gone. Then keep each that it still fits beside, the dearest first."""
        cluster, dynamic = self._cluster, kind.compiled.dynamic
        victims = self._policy.victims_among(cluster.node_at(row).tasks.values(), request, cycle)
        if not dynamic and (evicted_by_sums := victims_by_sums(victims, kind, row)) is not None:
            return evicted_by_sums
        # Once it fits, the rest would all be kept, so they need not be taken away. Unless it needs neighbors.
        stop_early = all(each.monotone for each in dynamic)
        sees_others = any(each.scope is Scope.DOMAIN for each in dynamic)
        gone: list[tuple[Victim, Sequence[Task]]] = []
        evicted: list[Task] = []
        broken: set[PlacedGang | None] = set()
        with cluster.trial():
            try:
                for victim in reversed(victims):
                    tasks = victim.tasks if sees_others else [task for task in victim.tasks if task.row == row]
                    self._book(tasks, -1)
                    gone.append((victim, tasks))
                    if stop_early and kind.fits(row):
                        break
                if stop_early and not kind.fits(row):
                    return []
                for index, (victim, tasks) in reversed(list(enumerate(gone))):
                    if victim.gang in broken:
                        continue
                    self._book(tasks, 1)
                    if kind.fits(row):
                        del gone[index]
                        continue
                    self._book(tasks, -1)
                    evicted += victim.everyone or tasks
                    if victim.everyone:
                        broken.add(victim.gang)
                return list(dict.fromkeys(evicted)) if kind.fits(row) else []
            finally:
                for _, tasks in gone:
                    self._book(tasks, 1)

    def _book(self, tasks: Sequence[Task], sign: int) -> None:
        for task in tasks:
            self._cluster.book(task, sign)
