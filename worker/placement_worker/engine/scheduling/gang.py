"""Places all the members of a unit, or none."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.damage import least_damage
from placement_worker.engine.scheduling.placement import TaskPlacer
from placement_worker.engine.scheduling.plan import Checkpoint, Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.scheduling.search import THOROUGH_SEARCHES, Found, Seating, search, search_values
from placement_worker.rules.preemption import Cost
from placement_worker.selection.compact import Compaction
from placement_worker.selection.survey import Survey

_MOST_COMPACT_TRIES = 16


class Placing(Seating):
    """Adds members to a plan. It relies on the task placer for each."""

    def __init__(self, placer: TaskPlacer, plan: Plan, cycle: Cycle, may_preempt: bool) -> None:
        self._placer, self._plan, self._cycle, self._may_preempt = placer, plan, cycle, may_preempt
        self._checkpoints: list[Checkpoint] = []

    def take(self, task: Task, among: Column | None) -> bool:
        checkpoint = self._plan.checkpoint()
        if placed := self._placer.place(self._plan, task, self._cycle, among, self._may_preempt):
            self._checkpoints.append(checkpoint)
        return placed

    def give_up(self) -> None:
        self._plan.rollback(self._checkpoints.pop())


class GangTry:
    """One try of a unit. It takes free room in any way that it can find, before it preempts."""

    def __init__(self, placer: TaskPlacer, plan: Plan, prospect: Prospect) -> None:
        self._placer, self._plan, self._prospect = placer, plan, prospect
        self._state, self._members = prospect.state, prospect.unit.members

    def place(self) -> bool:
        """Add all the members to the plan, or leave it as it is."""
        prospect = self._prospect
        counting = prospect.has_counting_rules
        if not (self._in_free_room() or (prospect.may_preempt and self._by_preempting())):
            return False
        if not counting:  # else each assignment must be valid after those before it
            self._plan.assumed.sort(key=attrgetter("arrival"))
        return True

    def _in_free_room(self) -> bool:
        prospect = self._prospect
        codes, seating = prospect.in_order(prospect.free.roomy), self._seating(may_preempt=False)
        if not codes:
            return False
        for index, rows in enumerate(islice(self._compact_choices(codes), _MOST_COMPACT_TRIES)):
            if self._among(prospect.free, seating, rows, thorough=index < THOROUGH_SEARCHES) is Found.SEATS:
                return True
        if any(seating.in_order(self._members, prospect.rows_of(code)) for code in codes):
            return True
        if self._on_reserved_nodes(seating):
            return True
        found = search_values(prospect, prospect.free, seating, codes)
        prospect.in_doubt = found is Found.NOTHING
        return found is Found.SEATS

    def _compact_choices(self, codes: list[int]) -> Iterator[Column]:
        prospect, cluster, request = self._prospect, self._state.cluster, self._members[0].request
        gang, placed = self._state.gangs.of(request), cluster.gangs.of(request)
        if request.gang is None or request.gang.compact is None or gang is None:
            return
        waiting = [gang.kinds[kind[0].request.resources, kind[0].request.spec] for kind in prospect.kinds]  # extras too
        kinds = [(demand.places, count) for demand, count in zip(prospect.free.demands, waiting, strict=False)]
        kinds.sort(key=lambda kind: -kind[1])
        placed_on = np.array([task.row for task in placed.members] if placed else [], np.intp)
        options = [
            Compaction(cluster, request.gang.compact, prospect.domains.rows_of(code), kinds, placed_on)
            for code in codes
        ]
        for option in sorted(options, key=attrgetter("rank")):
            yield from option.choices()

    def _by_preempting(self) -> bool:
        """In the value of `within` whose victims are cheapest. Only those that could beat the best so far are tried."""
        prospect, plan = self._prospect, self._plan
        codes, before = prospect.in_order(prospect.at_most.roomy), plan.checkpoint()
        floors = least_damage(prospect, codes)
        best: tuple[Cost, int, bool] | None = None
        doubts = 0
        for floor, index in sorted(zip(floors, range(len(codes)), strict=True)):
            if best is not None and (floor, index) > best[:2]:
                break
            thorough = doubts < THOROUGH_SEARCHES
            found = self._preempt_in(codes[index], thorough)
            doubts += found is Found.NOTHING
            if found is Found.SEATS:
                if len(codes) == 1:
                    return True
                cost = self._state.preemption.cost([each.task for each in plan.evictions[before[1] :]])
                plan.rollback(before)
                if best is None or (cost, index) < best[:2]:
                    best = cost, index, thorough
        if best is not None:
            return self._preempt_in(codes[best[1]], best[2]) is Found.SEATS
        prospect.in_doubt = doubts > 0
        return bool(codes) and self._on_reserved_nodes(self._seating(may_preempt=True))

    def _preempt_in(self, code: int, thorough: bool) -> Found:
        seating = self._seating(may_preempt=True)
        return self._among(self._prospect.at_most, seating, self._prospect.rows_of(code), thorough)

    def _among(self, survey: Survey, seating: Seating, rows: Column | None, thorough: bool) -> Found:
        prospect = self._prospect
        if seating.in_order(self._members, rows):
            return Found.SEATS
        if not prospect.order_matters:
            return Found.PROOF
        rows = self._state.cluster.whole().rows if rows is None else rows
        found = search(prospect, survey, seating, rows, thorough=False)
        return search(prospect, survey, seating, rows, thorough=True) if found is Found.NOTHING and thorough else found

    def _on_reserved_nodes(self, seating: Seating) -> bool:
        prospect, held = self._prospect, self._state.reservations.by_task.get(self._members[0])
        if held is None or not prospect.order_matters or not prospect.admits(held.rows):
            return False
        seats = list(zip(self._members, held.rows.tolist(), strict=True))
        if not prospect.has_counting_rules:  # as they were counted when the nodes were reserved
            seats.sort(key=lambda seat: -gpu_need(seat[0].request))
        return seating.on_rows(seats)

    def _seating(self, may_preempt: bool) -> Seating:
        return Placing(self._placer, self._plan, self._prospect.cycle, may_preempt)
