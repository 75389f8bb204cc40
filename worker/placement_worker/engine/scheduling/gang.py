"""Places all the waiting members of a gang, or none."""

from collections.abc import Hashable, Sequence

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.columns import Column, ResourceColumns
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.preemptible import TOTAL
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.placement import TaskPlacer
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.filter import Scope, passing


class GangPlacer:
    """Chooses the domain for a gang. It relies on the task placer for each member."""

    def __init__(self, state: CellState, placer: TaskPlacer) -> None:
        self._state, self._cluster, self._placer = state, state.cluster, placer

    def place(self, plan: Plan, members: Sequence[Task], cycle: Cycle) -> bool:
        """Add all the members to the plan, or leave it as it is."""
        first, free, selector = members[0], self._cluster.free, self._state.selector
        may_preempt = self._state.preemption.has_victims(first.request.spec)
        domains = self.domains(first)
        if domains is None:
            roomy = self.roomy(members, cycle, self._cluster.whole(), free, may_preempt)
            return bool(roomy[0]) and self._place_all(plan, members, cycle, None, may_preempt)
        for preempting in (False, True) if may_preempt else (False,):
            roomy = self.roomy(members, cycle, domains, free, preempting)
            if not roomy.any():
                continue
            kind, failing = selector.class_of(first.request, cycle.position), self._placer.failing_nodes(first, cycle)
            for code in codes_in_order(domains, selector.order(kind, first.request.preferred_node, failing), roomy):
                if self._place_all(plan, members, cycle, domains.rows_of(code), preempting):
                    return True
        return False

    def domains(self, task: Task) -> Domains | None:
        """The values of the gang's `within`."""
        gang = task.request.gang
        return None if gang is None or gang.within is None else self._cluster.domains(gang.within)

    def roomy(
        self, members: Sequence[Task], cycle: Cycle, domains: Domains, room: ResourceColumns, preempting: bool
    ) -> Column:
        """Which domains are worth a try: they are allowed, and could hold the members that are like the first."""
        cluster, first = self._cluster, members[0].request
        alike = sum(task.request.resources == first.resources and task.request.spec == first.spec for task in members)
        compiled, rows = self._state.selector.class_of(first, cycle.position).compiled, cluster.every
        most = min([alike, *(each.most_per_node for each in compiled.dynamic)])
        places = passing(compiled.static, rows) * np.int64(most)
        if preempting:
            cluster.preemptible.refresh(cluster.at_row, [name for name, _ in first.resources if name in cluster.listed])
        for each in compiled.resource_filters(first.resources, room):
            available = each.available(rows)
            if each.resource == GPU and each.need < UNIT:  # the column doesn't add up the room on all devices
                available = np.where(available >= each.need, most * each.need, 0)
                if preempting:
                    continue
            elif preempting and each.resource in cluster.listed:
                available = available + cluster.preemptible.amounts(each.resource)[TOTAL, rows]
            places = np.minimum(places, np.maximum(available, 0) // each.need)
        roomy: Column = np.bincount(domains.codes[rows], places, domains.count) >= alike
        if self.domains(members[0]) is not None:
            roomy[MISSING] = False
            if (fixed := self._fixed_domain(members[0], domains)) != MISSING:
                roomy &= np.arange(domains.count) == fixed
        return roomy

    def without_places(self, members: Sequence[Task], cycle: Cycle) -> Sequence[Task]:
        """The largest set of alike members, if even those alone can't be placed. Else none."""
        alike, cluster = max(_by_kind(members), key=len), self._cluster
        may_preempt = self._state.preemption.has_victims(alike[0].request.spec)
        roomy = self.roomy(alike, cycle, self.domains(alike[0]) or cluster.whole(), cluster.free, may_preempt)
        return () if roomy.any() else alike

    def order_matters(self, members: Sequence[Task], cycle: Cycle) -> bool:
        """Whether one member's choice of a node can cost the others more than that one place."""
        if len(_by_kind(members)) > 1 or any(task.request.preferred_node is not None for task in members):
            return True
        compiled = self._state.selector.class_of(members[0].request, cycle.position).compiled
        return any(each.scope is Scope.DOMAIN or not each.monotone for each in compiled.dynamic)

    def _fixed_domain(self, member: Task, domains: Domains) -> int:
        for task in self._state.gangs.placed_with(member):
            if self._cluster.placed.get(task.request.task) is task and domains.code_at[task.row] != MISSING:
                return domains.code_at[task.row]
        return MISSING

    def _place_all(
        self, plan: Plan, members: Sequence[Task], cycle: Cycle, among: Column | None, may_preempt: bool
    ) -> bool:
        checkpoint = plan.checkpoint()
        if all(self._placer.place(plan, task, cycle, among, may_preempt) for task in members):
            return True
        plan.rollback(checkpoint)
        return False


def _by_kind(members: Sequence[Task]) -> list[list[Task]]:
    kinds: dict[Hashable, list[Task]] = {}
    for task in members:
        kinds.setdefault((task.request.resources, task.request.spec), []).append(task)
    return list(kinds.values())


def codes_in_order(domains: Domains, rows: Column, allowed: Column) -> list[int]:
    """The allowed domains, in the order in which these rows first name them."""
    codes = domains.codes[rows]
    codes = codes[allowed[codes]]
    ordered: list[int] = codes[np.sort(np.unique(codes, return_index=True)[1])].tolist()
    return ordered
