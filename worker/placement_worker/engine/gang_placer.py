"""Places all the waiting members of a gang, or none."""

from collections.abc import Hashable, Sequence

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.columns import Column, Room
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.spare import TOTAL
from placement_worker.cluster.task import Task
from placement_worker.engine.placer import Placer
from placement_worker.engine.state import CellState
from placement_worker.engine.trial import Trial
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.checks import passing


class GangPlacer:
    def __init__(self, state: CellState, trial: Trial, placer: Placer) -> None:
        self._state, self._cluster, self._trial, self._placer = state, state.cluster, trial, placer

    def place(self, members: Sequence[Task]) -> bool:
        first, free = members[0], self._cluster.free
        may_preempt = self._cluster.spare.any_below(first.request.spec.priority)
        domains = self.domains(first)
        if domains is None:
            roomy = self.roomy(members, self._cluster.whole(), free, may_preempt)
            return bool(roomy[0]) and self._place_all(members, None, may_preempt)
        for preempting in (False, True)[: 1 + may_preempt]:
            roomy = self.roomy(members, domains, free, preempting)
            if not roomy.any():
                continue
            shape = self._state.chooser.shape(first.request)
            best_first = self._state.chooser.order(shape, first.request.preferred_node, self._placer.failing(first))
            for code in codes_in_order(domains, best_first, roomy):
                if self._place_all(members, domains.rows_of(code), preempting):
                    return True
        return False

    def domains(self, task: Task) -> Domains | None:
        """The values of the gang's `within`."""
        gang = task.request.gang
        return None if gang is None or gang.within is None else self._cluster.domains(gang.within)

    def roomy(self, members: Sequence[Task], domains: Domains, room: Room, preempting: bool) -> Column:
        """Which domains are worth a trial: they are allowed, and could hold the members that are like the first."""
        cluster, first = self._cluster, members[0].request
        alike = sum(task.request.resources == first.resources and task.request.spec == first.spec for task in members)
        shape, rows = self._state.chooser.shape(first), cluster.every
        most = min([alike, *(rule.limit for rule in first.spec.distinct if rule.by == "node")])
        places = passing(shape.outline.fixed, rows) * np.int64(most)
        if preempting:
            cluster.spare.refresh(cluster.at_row, [name for name, _ in first.resources if name in cluster.listed])
        for check in shape.resource_checks(room):
            available = check.available(rows)
            if check.resource == GPU and check.need < UNIT:  # the column doesn't add up the room on all devices
                available = np.where(available >= check.need, most * check.need, 0)
                if preempting:
                    continue
            elif preempting and check.resource in cluster.listed:
                available = available + cluster.spare.amounts(check.resource)[TOTAL, rows]
            places = np.minimum(places, np.maximum(available, 0) // check.need)
        roomy: Column = np.bincount(domains.codes[rows], places, domains.count) >= alike
        if self.domains(members[0]) is not None:
            roomy[MISSING] = False
            if (fixed := self._fixed_domain(members[0], domains)) != MISSING:
                roomy &= np.arange(domains.count) == fixed
        return roomy

    def without_places(self, members: Sequence[Task]) -> Sequence[Task]:
        """The largest set of alike members, if even those alone can't be placed. Else none."""
        kinds: dict[Hashable, list[Task]] = {}
        for task in members:
            kinds.setdefault((task.request.resources, task.request.spec), []).append(task)
        alike, cluster = max(kinds.values(), key=len), self._cluster
        may_preempt = cluster.spare.any_below(alike[0].request.spec.priority)
        roomy = self.roomy(alike, self.domains(alike[0]) or cluster.whole(), cluster.free, may_preempt)
        return () if roomy.any() else alike

    def _fixed_domain(self, member: Task, domains: Domains) -> int:
        roster = self._state.gangs.of(member.request)
        for task in () if roster is None else roster.placed.values():
            if self._cluster.placed.get(task.request.task) is task and domains.cells[task.row] != MISSING:
                return domains.cells[task.row]
        return MISSING

    def _place_all(self, members: Sequence[Task], among: Column | None, may_preempt: bool) -> bool:
        mark = self._trial.mark()
        for task in members:
            if not self._placer.place(task, among, may_preempt):
                self._trial.roll_back(mark)
                return False
            self._trial.seat(task)
        return True


def codes_in_order(domains: Domains, rows: Column, allowed: Column) -> list[int]:
    """The allowed domains, in the order in which these rows first name them."""
    codes = domains.codes[rows]
    codes = codes[allowed[codes]]
    ordered: list[int] = codes[np.sort(np.unique(codes, return_index=True)[1])].tolist()
    return ordered
