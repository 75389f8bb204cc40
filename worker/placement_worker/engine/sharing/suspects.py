"""The unschedulable classes that a change may have helped, as flags beside the class table.

A class may be suspected in vain, but one that could be helped always is. The best suspect is tested when its turn
comes, so once the freed room is taken the rest are cleared in one step.
"""

from typing import Any

import numpy as np

from placement_worker.cluster.columns import Column, grown
from placement_worker.cluster.gangs import own_standing
from placement_worker.cluster.task import NO_PRIORITY, NO_REACH, Cycle, Position, Rank, Task
from placement_worker.engine.queue.equivalence import EquivalenceClass, HelpedBy
from placement_worker.engine.sharing.evidence import Evictors, Evidence
from placement_worker.engine.sharing.offers import Offers
from placement_worker.engine.sharing.turns import Turns
from placement_worker.engine.state.cell_state import CellState
from placement_worker.queues.levels import GUARANTEED
from placement_worker.queues.reclaim import ReclaimPolicy
from placement_worker.queues.tree import QueueTree
from placement_worker.selection.costs import cheapest

# Why a class is suspected. The first three are as in `HelpedBy`.
_ROOM, _NODES, _RESERVATION = HelpedBy.ROOM.value, HelpedBy.NODES.value, HelpedBy.RESERVATION.value
_IMPROVED = 8  # its rank or turn is better than it was
_OUTRANKS = 16  # placed tasks rank worse than they did
_CERTAIN = 32  # it is to be tried, whatever else has missed
_ALL = 63


class _Known:
    """The worst that a class has stood since it was last found stuck."""

    __slots__ = ("admitted", "rank", "turn")

    def __init__(self, rank: Rank, turn: Position, admitted: bool) -> None:
        self.rank, self.turn, self.admitted = rank, turn, admitted


class Suspects:
    def __init__(self, state: CellState, tree: QueueTree, turns: Turns) -> None:
        assert isinstance(state.preemption, ReclaimPolicy)
        self._state, self._tree, self._turns, self._policy = state, tree, turns, state.preemption
        self._unschedulable, self._table = state.queue.unschedulable, state.queue.unschedulable.table
        self._evidence = Evidence(state)
        self._known: dict[Offers, dict[EquivalenceClass, _Known]] = {}
        self._any = False  # a flag may be set
        self._flags: Column = np.zeros(0, np.uint8)
        self._open: Column = np.zeros(0, np.uint8)  # all flags, or none if its queue refuses it whatever the room
        self._tier: Column = np.zeros(0, np.int64)
        self._level: Column = np.zeros(0)
        self._turn_level: Column = np.zeros(0)
        self._arrival: Column = np.zeros(0, np.int64)
        self._pruned_at = -1

    def note_stuck(self, found: EquivalenceClass, tried: Task) -> None:
        """The task has just joined the class, or stayed in it."""
        if (length := len(self._table.priority)) > len(self._flags):
            for name in ("_flags", "_open", "_tier", "_level", "_turn_level", "_arrival"):
                setattr(self, name, grown(getattr(self, name), length))
        if found.first is tried:
            offers = self._turns.shape_of[tried].offers
            known = self._known.setdefault(offers, {})
            if len(known) > 2 * len(offers.by_key) + 64 and not len(known) % 64:
                self._drop_closed(known)
            self._flags[found.slot] = 0
            known[found] = _Known(*self._write(found, offers)[:3])

    def note_miss(self, found: EquivalenceClass, cycle: Cycle) -> None:
        """It was the best suspect, and found no victims. Nor will those that need as much and rank no better."""
        slot, first, reserved = found.slot, found.first, self._state.cluster.reservations
        request, rank = first.request, cycle.rank
        if not self._any or found.rules is None or request.gang or request.preferred_node or request.spec.revocable:
            return
        if rank is None or rank[0] == GUARANTEED or not cycle.may_reclaim or not found.helped_by & _ROOM:
            return
        shape = self._turns.shape_of[first]
        if shape.offers.verdict(shape)[1] or len(found.needs) < len(request.resources):
            return
        if self._state.selector.class_of(request, cycle).compiled.dynamic or reserved.give_way(own_standing(first)):
            return
        slots = self._flags.nonzero()[0]
        worse = self._larger(slots, slot) & (self._tier[slots] == rank[0]) & (self._level[slots] >= rank[2])
        self._flags[slots[worse]] &= _ALL - _ROOM - _IMPROVED - _OUTRANKS

    def insist(self, found: EquivalenceClass) -> None:
        self._flags[found.slot] |= _CERTAIN
        self._any = True

    def first(self, before: Position) -> Task | None:
        """The first task of the best class that passes its test, if its turn is before this one."""
        self._take_news()
        while self._any:
            slots = self._flags.nonzero()[0]
            if not len(slots):
                self._any = False
                self._evidence.clear()
                break
            table = self._table
            columns = self._tier[slots], -table.priority[slots], self._turn_level[slots], self._arrival[slots]
            slot = int(slots[0 if len(slots) == 1 else cheapest(columns)])
            if (found := table.classes[slot]) is None:
                self._flags[slot] = 0
                continue
            cycle = self._turns.cycle(found.first, self._state.context.now)
            if self._arrival[slot] != cycle.position[-1]:  # its first task has left for a class of its own
                self._write(found, self._turns.shape_of[found.first].offers)
                continue
            if cycle.position >= before:
                break
            if self._may_gain(found, cycle):
                return found.first
            self._state.context.work += 1
            self._acquit(found, cycle, slots)
        return None

    # Raising flags

    def _take_news(self) -> None:
        turns, unschedulable, table = self._turns, self._unschedulable, self._table
        for offers in turns.reordered:
            if offers in self._known:
                self._reorder(offers)
        turns.reordered.clear()
        if not unschedulable.class_of:
            if unschedulable.wants_round:
                unschedulable.take_news()
            return
        demoted, shifted = self._tree.standings.take_openings()
        if (demoted or shifted) and (evictors := self._evictors(slice(None))):
            helped = evictors[0]
            helped[len(table.classes) :] = False
            if not demoted and shifted:
                helped &= (self._tier != GUARANTEED) & (table.priority >= shifted[0]) & (self._level < shifted[1])
            self._raise(helped * np.uint8(_OUTRANKS))
        if self._any and self._pruned_at != self._state.decisions.seq:
            self._prune(self._flags.nonzero()[0], None)
        self._pruned_at = self._state.decisions.seq
        if unschedulable.wants_round:
            notified, changes = unschedulable.take_news()
            for found in notified:
                self.insist(found)
            wanted = table.helped_by & self._open
            if changes.freed:
                rows = self._evidence.add_freed(changes.freed)
                roomy = self._evidence.has_room(rows, slice(None), self._evictors(slice(None)), None)
                self._raise(wanted & roomy * np.uint8(_ROOM))
            if changes.changed or changes.reservable:
                self._evidence.changed |= changes.changed
                self._raise(wanted & (bool(changes.changed) * _NODES + changes.reservable * _RESERVATION))

    def _raise(self, flags: Column) -> None:
        self._flags |= flags
        self._any = True

    def _reorder(self, offers: Offers) -> None:
        """The queue's ranks or turns have changed."""
        classes, flags, cluster = self._known[offers], self._flags, self._state.cluster
        self._drop_closed(classes)
        for found, known in classes.items():
            rank, turn, admitted, evicts = self._write(found, offers)
            raised = 0
            if admitted:
                if not known.admitted:
                    raised = _CERTAIN
                elif (evicts and rank < known.rank) or (
                    turn < known.turn
                    and cluster.reservations.by_row
                    and cluster.reservations.rows_between(turn, known.turn)
                ):
                    raised = _IMPROVED
                if turn < known.turn and found.helped_by & _RESERVATION and cluster.may_reserve(turn):
                    raised |= _RESERVATION
                before = int(flags[found.slot])
                if (after := before & ~_IMPROVED | raised) != before:
                    flags[found.slot], self._any = after, True
            elif evicts or found.first.reserved is not None:
                self.insist(found)
            else:
                flags[found.slot] &= _CERTAIN  # its first try may be due, which starts its rounds
            known.admitted = admitted
            if raised & _IMPROVED:
                known.rank, known.turn = max(rank, known.rank), max(turn, known.turn)
            else:
                known.rank, known.turn = rank, turn
        if not classes:
            del self._known[offers]

    def _drop_closed(self, classes: dict[EquivalenceClass, _Known]) -> None:
        for found in [found for found in classes if not found.tasks]:
            del classes[found]

    def _write(self, found: EquivalenceClass, offers: Offers) -> tuple[Rank, Position, bool, bool]:
        """Bring its columns up to date. Returns its rank and turn, if it is admitted, and if it may have victims."""
        first, slot = found.tasks[0], found.slot
        shape = self._turns.shape_of[first]
        rank, refused, _ = offers.verdict(shape)
        turn = offers.turn(shape, first.position)
        self._tier[slot], self._level[slot], self._turn_level[slot], self._arrival[slot] = rank[0], rank[2], *turn[2:]
        if refused is None:
            evicts = self._policy.outranks_any(offers.queue, rank, True)
        else:
            limits = offers.queue.limited if refused.cause == "queue_limit" else ()
            evicts = bool(limits) and self._policy.outranks_any(offers.queue, rank, True, refused.queue)
        self._open[slot] = _ALL if refused is None or evicts else 0
        return rank, turn, refused is None, evicts

    def _evictors(self, slots: slice | Column) -> Evictors:
        """Which classes may have victims, once they have waited."""
        table, (lowest, top) = self._table, self._tree.standings.worst()
        if not self._state.cluster.preemptible.priorities:
            return None
        tiers, priorities, levels = self._tier[slots], table.priority[slots], self._level[slots]
        evictors = tiers == GUARANTEED
        if lowest != NO_PRIORITY:
            evictors |= priorities > lowest
            evictors |= (priorities == lowest) & (levels < top)
        evictors &= (table.reach[slots] != NO_REACH) & (table.helped_by[slots] | self._open[slots] > 0)
        if not len(some := evictors.nonzero()[0]):
            return None
        return evictors, (int(tiers[some].min()), -int(priorities[some].max()), float(levels[some].min()))

    # Clearing them

    def _may_gain(self, found: EquivalenceClass, cycle: Cycle) -> bool:
        flags, evidence, first = int(self._flags[found.slot]), self._evidence, found.first
        offers = self._turns.shape_of[first].offers
        assert cycle.rank is not None
        known = self._known[offers][found]
        evicts = self._table.reach[found.slot] != NO_REACH
        evicts = evicts and self._policy.outranks_any(offers.queue, cycle.rank, cycle.may_reclaim)
        if flags & (_CERTAIN | _OUTRANKS) or (flags & _IMPROVED and evicts and cycle.rank < known.rank):
            return True
        passed = self._state.cluster.reservations.rows_between(cycle.position, known.turn) if flags & _IMPROVED else []
        if passed and (not found.helped_by & _ROOM or evidence.might_take(np.array(passed), found, cycle, evicts)):
            return True
        return bool(
            (flags & _ROOM and evidence.might_take(evidence.freed_rows(), found, cycle, evicts))
            or (flags & _NODES and evidence.might_ever_take(np.array(list(evidence.changed)), found, cycle))
            or (flags & _RESERVATION and evidence.might_reserve(found, cycle))
        )

    def _acquit(self, missed: EquivalenceClass, cycle: Cycle, slots: Column) -> None:
        """Clear it, and whatever must miss for the same reason. All other suspects are behind it."""
        flags, slot = int(self._flags[missed.slot]), missed.slot
        known = self._known[self._turns.shape_of[missed.first].offers][missed]
        assert cycle.rank is not None
        known.rank, known.turn, self._flags[slot] = cycle.rank, cycle.position, 0
        if flags & _RESERVATION and not self._state.cluster.may_reserve(cycle.position):
            self._flags &= _ALL - _RESERVATION
            flags -= _RESERVATION
        if len(slots) > 1 and flags & (_ROOM | _NODES | _RESERVATION):
            self._flags[slots[self._larger(slots, slot)]] &= _ALL - (flags & (_NODES | _RESERVATION))
            if flags & _ROOM:
                self._prune(slots, cycle.position)

    def _larger(self, slots: Column, slot: int) -> Any:
        """Which have the same rules as this one, and need at least as much."""
        larger = self._table.rules[slots] == self._table.rules[slot]
        for needs in self._table.needs.values():
            larger &= needs[slots] >= needs[slot]
        return larger

    def _prune(self, slots: Column, turn: Position | None) -> None:
        """Clear those for which the freed rows have too little room, at this turn or at any."""
        if len(slots) and self._evidence.freed:
            roomy = self._evidence.has_room(self._evidence.freed_rows(), slots, self._evictors(slots), turn)
            self._flags[slots[~roomy]] &= _ALL - _ROOM
