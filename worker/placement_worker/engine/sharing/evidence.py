"""The nodes on which something has changed, and quick tests of whether that could help a class."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from placement_worker.cluster.columns import FLOOR, Column
from placement_worker.cluster.preemptible import TOTAL
from placement_worker.cluster.task import Cycle, Position, Rank
from placement_worker.engine.queue.equivalence import EquivalenceClass
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.filter import passing

_FEW_ROWS = 8


Evictors: TypeAlias = tuple[Column, Rank] | None
"""Which classes may have victims, if any may, and a rank that none of them beats."""


class Evidence:
    """No test may say no to a class that a try would place, or give a reservation."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster, self._table = state, state.cluster, state.queue.unschedulable.table
        self.freed: dict[int, None] = {}
        self.changed: dict[int, None] = {}

    def clear(self) -> None:
        self.freed.clear()
        self.changed.clear()

    def add_freed(self, rows: dict[int, None]) -> Column:
        self.freed |= rows
        return np.array(list(rows))

    def freed_rows(self) -> Column:
        return np.array(list(self.freed))

    def has_room(self, rows: Column, slots: slice | Column, evictors: Evictors, turn: Position | None) -> Any:
        """For many classes at once, each resource by itself. Reservations ahead of the turn are honoured."""
        cluster, table, reserved = self._cluster, self._table, self._cluster.reservations
        bound = binds = None
        if turn is not None and reserved.by_row and (bound := reserved.ahead_of(turn)[rows]).any():
            held = [reserved.by_row[row].whole.reach for row in rows[bound].tolist()]
            binds = table.runtime[slots] > reserved.start[rows[bound]].max() - self._state.context.now
            binds &= table.standing[slots] >= max(held)
        with_victims = None if evictors is None else self._with_victims(rows, table.needs, evictors[1])
        roomy = np.ones(len(table.rules[slots]), np.bool_)
        for name, needs in table.needs.items():
            free = cluster.free.amounts.get(name, cluster.free.nothing)[rows]
            offer: Any = max(0, free.max())
            if bound is not None and binds is not None:
                left = reserved.left.amounts.get(name, cluster.free.nothing)[rows]
                offer = np.where(binds, max(0, np.where(bound, left, free).max()), offer)
            if evictors is not None and with_victims is not None:
                offer = np.where(evictors[0], max(0, with_victims[name].max()), offer)
            roomy &= needs[slots] <= offer
        return roomy

    def might_take(self, rows: Column, found: EquivalenceClass, cycle: Cycle, evicts: bool) -> bool:
        cluster = self._cluster
        probe = found.probe
        kind = None if probe is None else self._state.selector.class_of(probe, cycle)
        is_plain = probe is not None and not (probe.attempt or probe.replaces or found.first.request.gang)
        if kind is not None and is_plain and not evicts:
            return bool(passing(kind.filters, rows).any())
        fits = np.ones(len(rows), np.bool_) if kind is None else passing(kind.compiled.static, rows)
        room = self._with_victims(rows, dict(found.needs), cycle.rank) if evicts and cycle.rank else None
        for name, need in found.needs:
            fits = fits & ((room[name] if room else cluster.free.amounts.get(name, cluster.free.nothing)[rows]) >= need)
        return bool(fits.any())

    def might_ever_take(self, rows: Column, found: EquivalenceClass, cycle: Cycle) -> bool:
        capacity, fits = self._cluster.capacity, np.ones(len(rows), np.bool_)
        if found.probe is not None:
            fits &= passing(self._state.selector.class_of(found.probe, cycle).compiled.static, rows)
        for name, need in found.needs:
            fits &= capacity.amounts.get(name, capacity.nothing)[rows] >= need
        return bool(fits.any())

    def might_reserve(self, found: EquivalenceClass, cycle: Cycle) -> bool:
        cluster = self._cluster
        if not cluster.may_reserve(cycle.position):
            return False
        rows = cluster.whole().rows
        return self.might_ever_take(rows[~cluster.reservations.ahead_of(cycle.position)[rows]], found, cycle)

    def _with_victims(self, rows: Column, names: Collection[str], rank: Rank) -> dict[str, Column]:
        """At least the room if every preemptible task that ranks behind this were gone."""
        cluster, index, tree = self._cluster, self._cluster.preemptible, self._state.tree
        room = {name: cluster.free.amounts.get(name, cluster.free.nothing)[rows] for name in names}
        if len(rows) > _FEW_ROWS or tree is None:
            listed = [name for name in names if name in cluster.listed]
            index.refresh(cluster.at_row, listed)
            return room | {name: room[name] + index.amounts(name)[TOTAL, rows] for name in listed}
        for at, row in enumerate(rows.tolist()):
            for task in node.tasks.values() if (node := cluster.at_row[row]) else ():
                if task.request.spec.preemptible and tree.of(task.request).rank(task) > rank:
                    for name, amount in task.request.resources:
                        if name in room:  # the last share to leave a device frees all of it
                            freed = len(task.gpus) * UNIT if name == GPU else amount
                            room[name][at] = min(int(room[name][at]) + freed, -FLOOR)
        return room
