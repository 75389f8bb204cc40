"""How the cell looks to a unit during one turn. Each survey is made when it is first asked for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.columns import Column, ResourceColumns
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.placement import open_rows
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.units import Unit
from placement_worker.rules.filter import Scope
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.demand import Alike, Demand
from placement_worker.selection.survey import Survey

_MOST_KINDS = 256  # each takes a few passes over the nodes


class Prospect:
    """Whenever it is asked, the plan must hold nothing but the unit's replacements."""

    def __init__(self, state: CellState, unit: Unit, cycle: Cycle) -> None:
        self.state, self.unit, self.cycle = state, unit, cycle
        self.kinds = unit.kinds(cycle.now)
        self.in_doubt = False
        """A search gave up without a proof, so any change at all might make the next one succeed."""
        gang = unit.first.request.gang
        self.within = None if gang is None else gang.within

    def class_of(self, task: Task) -> SchedulingClass:
        return self.state.selector.class_of(task.request, self.cycle)

    @cached_property
    def has_counting_rules(self) -> bool:
        """Whether a member's place can decide, other than by its room, where the next may go."""
        return any(self.class_of(kind[0]).compiled.counting for kind in self.kinds)

    @cached_property
    def order_matters(self) -> bool:
        """Whether one member's choice of a node can cost the others more than that one place."""
        if len(self.kinds) > 1 or len(self.unit.members) == 1:
            return len(self.kinds) > 1
        return any(
            it.scope is Scope.DOMAIN or not it.monotone for it in self.class_of(self.unit.first).compiled.counting
        )

    @cached_property
    def may_preempt(self) -> bool:
        return any(self.state.preemption.has_victims(kind[0].request, self.cycle) for kind in self.kinds)

    # Values of `within`. Without it, the whole cell is one.

    @cached_property
    def domains(self) -> Domains:
        cluster = self.state.cluster
        return cluster.whole() if self.within is None else cluster.domains(self.within)

    @cached_property
    def _existing(self) -> Column:
        existing = np.ones(self.domains.count, np.bool_)
        existing[MISSING] = self.within is None
        return existing

    @cached_property
    def allowed(self) -> Column:
        """The first placed member that stays fixes the value."""
        if self.within is not None:
            placed, code_at = self.state.cluster.placed, self.domains.code_at
            for task in self.state.gangs.placed_with(self.unit.first):
                if placed.get(task.request.task) is task and code_at[task.row] != MISSING:
                    fixed: Column = np.arange(self.domains.count) == code_at[task.row]
                    return fixed
        return self._existing

    def admits(self, rows: Column) -> bool:
        """Whether these rows are all in one value that the unit may use."""
        if self.within is None:
            return True
        codes = self.domains.codes[rows]
        return bool(self.allowed[codes[0]] and (codes == codes[0]).all())

    def rows_of(self, code: int) -> Column | None:
        """None stands for all."""
        return None if self.within is None else self.domains.rows_of(code)

    def in_order(self, chosen: Column, rows: Column | None = None) -> list[int]:
        """The chosen values, in the order in which these rows, or else the first member's ranking, name them."""
        if np.count_nonzero(chosen) < 2:
            return np.flatnonzero(chosen).tolist()
        if rows is None:
            request = self.unit.first.request
            failing = self.state.failures.avoided(request.job, self.cycle.now)
            rows = self.state.selector.order(self.class_of(self.unit.first), request.preferred_node, failing)
        codes = self.domains.codes[rows]
        codes = codes[chosen[codes]]
        ordered: list[int] = codes[np.sort(np.unique(codes, return_index=True)[1])].tolist()
        return ordered

    # Surveys

    @cached_property
    def free(self) -> Survey:
        return self._survey(lambda alike: Demand.on_free_room(self.state.cluster, alike), self.allowed)

    @cached_property
    def at_most(self) -> Survey:
        """With every task that it may evict gone."""
        if not self.may_preempt:
            return self.free
        state = self.state
        reach = state.preemption.widest_reach(self.unit.first.request, self.cycle)
        room = state.outlooks.at(0, reach).room
        return self._survey(lambda alike: Demand.after_evictions(state.cluster, alike, room, reach), self.allowed)

    @cached_property
    def empty(self) -> Survey:
        return self._survey(lambda alike: Demand.on_empty_nodes(self.state.cluster, alike), self._existing)

    def reservable(self, room: ResourceColumns) -> Survey:
        cluster = self.state.cluster
        unreserved = ~cluster.reservations.ahead_of(self.cycle.position)
        return self._survey(lambda alike: Demand.to_reserve(cluster, alike, room, unreserved), self.allowed)

    def _survey(self, demand: Callable[[Alike], Demand], allowed: Column) -> Survey:
        return Survey(map(demand, map(self._alike, self.kinds[:_MOST_KINDS])), self.domains, allowed)

    def _alike(self, kind: list[Task]) -> Alike:
        only = open_rows(self.state.cluster, kind[0], self.cycle, None)
        return Alike(self.class_of(kind[0]), len(kind), kind[0].request.job, only)
