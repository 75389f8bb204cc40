"""Finds, in queue order, the equivalence classes that a change on some nodes may help.

Hints only spare tries. They may activate a class in vain, but must never pass over one that could be helped.
A class is tested when its turn comes, so once the freed room is taken the rest of the queue is dropped in one step.
"""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, ResourceColumns, Rows
from placement_worker.cluster.preemptible import TOTAL
from placement_worker.cluster.task import BACK, FRONT, Position
from placement_worker.engine.queue.candidates import Candidates
from placement_worker.engine.queue.equivalence import ClassTable, EquivalenceClass, HelpedBy
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.queue.unschedulable import NodeChanges
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.filter import passing
from placement_worker.selection.classes import CompiledSpec
from placement_worker.selection.selector import NodeSelector

_FEW_ROWS = 2

Offer: TypeAlias = dict[str, Any]
"""For each resource, the most that a class could get on each of the rows in question, or on the one."""


class QueueingHint(ABC):
    """The classes that one kind of change may help, and a test of each. `next` is the position of the first."""

    helps: HelpedBy

    def __init__(self, cluster: Cluster, selector: NodeSelector, queue: SchedulingQueue, rows: Rows, now: int) -> None:
        self._cluster, self._selector, self._unschedulable = cluster, selector, queue.unschedulable
        self._table = table = queue.unschedulable.table
        self._rows, self._now = rows, now
        self._misses, self._misses_to_prune = 0, 1

        chosen = table.helped(self.helps)
        for name, amounts in self._best_offer().items():
            chosen &= table.needs[name] <= _most(amounts)
        slots = self._sift(chosen.nonzero()[0])
        if queue.active.cursor != FRONT:
            slots = self._behind(queue.active.cursor, slots)
        self._candidates = Candidates(table, slots)
        self.next = self._candidates.first

    @abstractmethod
    def _best_offer(self) -> Offer:
        """What is on offer to any class, anywhere in the queue."""

    def _offer(self, slot: int, position: Position) -> Offer:
        """What is on offer to this class at this place in the queue."""
        return self._best_offer()

    def _no_better_off(self, slots: Column, slot: int, position: Position) -> Any:
        """Which of the classes behind this one are offered no more than it is."""
        return True

    def _admits(self, compiled: CompiledSpec, found: EquivalenceClass, position: Position) -> Any:
        rows = self._rows
        return (
            all(each.passes(rows) for each in compiled.static) if type(rows) is int else passing(compiled.static, rows)
        )

    def _sift(self, slots: Column) -> Column:
        return self._unschedulable.barriers.sift(slots, self._rows)

    def _amounts(self, room: ResourceColumns) -> Offer:
        rows = self._rows
        columns = room.views if type(rows) is int else room.amounts
        return {name: columns.get(name, room.nothing)[rows] for name in self._table.needs}

    def _behind(self, cursor: Position, slots: Column) -> Column:
        """The classes that lie wholly behind the cursor. One that the round is in the middle of is activated."""
        table, priority, arrival = self._table, -cursor[0], cursor[1]
        if not len(slots) or priority > int(table.priority[slots].max()):
            return slots
        level = table.priority[slots] == priority
        behind = (table.priority[slots] < priority) | (level & (table.first_arrival[slots] > arrival))
        for slot in slots[level & ~behind & (table.last_arrival[slots] > arrival)].tolist():
            if (found := table.classes[slot]) is not None:
                self._unschedulable.activate_next(found)
        rest: Column = slots[behind]
        return rest

    def advance(self) -> None:
        """Test the next class, and activate it if it may be helped."""
        position, found = self.next, self._table.classes[self._candidates.pop()]
        if found is not None:
            offer, compiled = self._offer(found.slot, position), None
            fits: Any = True
            admitted: Any = True
            for name, amount in found.needs:
                fits = fits & (offer[name] >= amount)
            if found.probe is not None and fits is not False:
                compiled = self._selector.compiled(found.probe)
                admitted = self._admits(compiled, found, position)
            if _any(admitted if fits is True else fits & admitted):
                self._unschedulable.activate_next(found)
            else:
                if compiled is not None and found.rules is not None and not _any(admitted):
                    self._bar(found, compiled)
                self._prune(found, position, offer, admitted)
        self.next = self._candidates.first

    def _bar(self, missed: EquivalenceClass, compiled: CompiledSpec) -> None:
        """Its rules fail on these rows. If that will last, it and the classes like it need not be tested again."""
        table, barriers = self._table, self._unschedulable.barriers
        alike = (table.rules == table.rules[missed.slot]) & (table.helped_by != 0)
        barriers.put_up(alike.nonzero()[0], compiled.filters, self._rows)

    def _prune(self, missed: EquivalenceClass, position: Position, offer: Offer, admitted: Any) -> None:
        """Drop the classes that must miss for the same reason. If that drops few, it is tried less often."""
        self._misses += 1
        table, slots = self._table, self._candidates.slots
        if self._misses < self._misses_to_prune or not len(slots):
            return
        hopeless: Any = False
        for name, amounts in offer.items():
            hopeless = hopeless | (table.needs[name][slots] > _most(amounts))
        worse_off = self._no_better_off(slots, missed.slot, position)
        if type(self._rows) is not int or not admitted or worse_off is not True:  # else that covers these
            alike = larger = table.rules[slots] == table.rules[missed.slot]
            for name, amounts in offer.items():
                needs = table.needs[name][slots]
                hopeless = hopeless | (alike & (needs > _most(amounts * admitted)))
                larger = larger & (needs >= table.needs[name][missed.slot])
            hopeless = hopeless & worse_off | larger
        if hopeless is not False:
            self._candidates.drop(hopeless)
        productive = len(self._candidates.slots) <= len(slots) * 0.9
        self._misses, self._misses_to_prune = 0, 1 if productive else 2 * self._misses_to_prune


class RoomFreed(QueueingHint):
    helps = HelpedBy.ROOM

    def advance(self) -> None:
        rows = self._rows
        if type(rows) is int and not _has_room(self._cluster, rows, *self._table.least_needs()):
            self.next = BACK
        else:
            super().advance()

    def _best_offer(self) -> Offer:
        return self._with_victims(self._amounts(self._cluster.free), self._table.least_needs()[1])

    def _offer(self, slot: int, position: Position) -> Offer:
        offer, reservations = self._amounts(self._cluster.free), self._cluster.reservations
        if reservations.by_row and _any(bound := self._bound(slot, position)):
            left = self._amounts(reservations.left)
            offer = left if bound is True else {name: np.where(bound, left[name], offer[name]) for name in offer}
        return self._with_victims(offer, int(self._table.reach[slot]))

    def _bound(self, slot: int, position: Position) -> Any:
        """Which rows have a reservation that the class must respect."""
        reservations, rows, table = self._cluster.reservations, self._rows, self._table
        if type(rows) is int:
            part = reservations.by_row.get(rows)
            if part is None or part.whole.position >= position or reservations.reach[rows] > table.standing[slot]:
                return False
            return bool(reservations.start[rows] - self._now < table.runtime[slot])
        bound = reservations.ahead_of(position)[rows] & (reservations.reach[rows] <= table.standing[slot])
        return bound & (reservations.start[rows] - self._now < table.runtime[slot])

    def _with_victims(self, offer: Offer, reach: int) -> Offer:
        cluster, index = self._cluster, self._cluster.preemptible
        if index.has_any_below(reach):
            listed = [name for name in offer if name in cluster.listed]
            index.refresh(cluster.at_row, listed)
            for name in listed:
                offer[name] = offer[name] + index.freeable(name, reach, self._rows)
        return offer

    def _no_better_off(self, slots: Column, slot: int, position: Position) -> Any:
        table, reservations = self._table, self._cluster.reservations
        worse = table.reach[slots] <= table.reach[slot] if self._cluster.preemptible.priorities else True
        if reservations.by_row and _any(bound := self._bound(slot, position)):
            start, reach = reservations.start[self._rows], reservations.reach[self._rows]
            if bound is not True:
                start, reach = start[bound].max(), reach[bound].max()
            worse = worse & (table.runtime[slots] > start - self._now) & (table.standing[slots] >= reach)
        return worse

    def _sift(self, slots: Column) -> Column:
        """Also drop the gangs for which the whole cell has too few places."""
        cluster, table, slots = self._cluster, self._table, super()._sift(slots)
        gangs = slots[table.at_once[slots] > 1] if table.gangs else slots[:0]
        if not len(gangs):
            return slots
        hopeless = np.zeros(len(table.at_once), np.bool_)
        preempts = cluster.preemptible.has_any_below(table.least_needs()[1])
        for name in table.needs.keys() & cluster.listed.keys():
            room = np.maximum(cluster.free.amounts[name], 0)
            if preempts:  # `_best_offer` has brought these up to date
                room = room + cluster.preemptible.amounts(name)[TOTAL]
            needs = table.needs[name][gangs]
            # The column of GPUs doesn't add up the room for shares.
            for need in np.unique(needs[needs >= (UNIT if name == GPU else 1)]).tolist():
                places = (room // need).sum(dtype=float, where=cluster.schedulable)
                hopeless[gangs[(needs == need) & (table.at_once[gangs] > places)]] = True
        return slots[~hopeless[slots]]

    def _admits(self, compiled: CompiledSpec, found: EquivalenceClass, position: Position) -> Any:
        admitted, index = super()._admits(compiled, found, position), self._cluster.preemptible
        if admitted is False or found.rules is None or not (compiled.dynamic or compiled.ports):
            return admitted
        passes, reach = passing([*compiled.dynamic, *compiled.ports], self._rows), int(self._table.reach[found.slot])
        return admitted & (passes | (index.lowest[self._rows] < reach) if index.has_any_below(reach) else passes)


class NodesChanged(QueueingHint):
    helps = HelpedBy.NODES

    def _sift(self, slots: Column) -> Column:
        return slots  # it must hear of a node that could take it, whatever runs there now

    def _best_offer(self) -> Offer:
        return self._amounts(self._cluster.capacity)


class Reservable(QueueingHint):
    helps = HelpedBy.RESERVATION

    def advance(self) -> None:
        if self._cluster.may_reserve(self.next):
            super().advance()
        else:  # nor may anyone behind
            self.next = BACK

    def _best_offer(self) -> Offer:
        return self._amounts(self._cluster.capacity)

    def _offer(self, slot: int, position: Position) -> Offer:
        unreserved = ~self._cluster.reservations.ahead_of(position)[self._rows]
        return {name: amounts * unreserved for name, amounts in self._best_offer().items()}

    def _admits(self, compiled: CompiledSpec, found: EquivalenceClass, position: Position) -> Any:
        passes = passing(compiled.static if found.rules is None else compiled.filters, self._rows)
        return passes & ~self._cluster.reservations.ahead_of(position)[self._rows]


def roomy_rows(changes: NodeChanges, cluster: Cluster, table: ClassTable) -> list[int] | None:
    """The freed rows that have room for the smallest needs, if they are few."""
    rows: list[int] = []
    if not table.waiting_for_room or not changes.freed:
        return rows
    needs, reach = table.least_needs()
    free, freed = cluster.free.views, changes.freed
    if not cluster.preemptible.has_any_below(reach):
        for name, need in needs.items():
            if need and name in free and need > max(map(free[name].__getitem__, freed)):
                return rows  # the usual answer, for all rows at once
    for row in freed:
        if cluster.at_row[row] is not None and _has_room(cluster, row, needs, reach):
            if len(rows) == _FEW_ROWS:
                return None
            rows.append(row)
    return rows


def hints_for(
    changes: NodeChanges,
    roomy: list[int] | None,
    cluster: Cluster,
    selector: NodeSelector,
    queue: SchedulingQueue,
    now: int,
) -> list[QueueingHint]:
    table, hints = queue.unschedulable.table, list[QueueingHint]()
    for rows in [np.array(list(changes.freed))] if roomy is None else roomy:  # a number is tested several times faster
        hints.append(RoomFreed(cluster, selector, queue, rows, now))
    if table.waiting_for_nodes and changes.changed:
        hints.append(NodesChanged(cluster, selector, queue, np.array(list(changes.changed)), now))
    if table.waiting_to_reserve and changes.reservable and cluster.may_reserve(queue.active.cursor):
        hints.append(Reservable(cluster, selector, queue, cluster.every, now))
    return hints


def _most(amounts: Any) -> Any:
    return amounts.max(initial=0) if type(amounts) is np.ndarray else max(amounts, 0)


def _any(mask: Any) -> bool:
    return bool(np.count_nonzero(mask) if type(mask) is np.ndarray else mask)


def _has_room(cluster: Cluster, row: int, needs: dict[str, int], reach: int) -> bool:
    """The usual answer in a full cell is no, and this finds it without looking at the classes."""
    free, index = cluster.free.views, cluster.preemptible
    preempts = index.has_any_below(reach)
    if preempts:
        index.refresh(cluster.at_row, [name for name in needs if name in free])
    for name, need in needs.items():
        if need and name in free and need > free[name][row] + (index.freeable_on(name, reach, row) if preempts else 0):
            return False
    return True
