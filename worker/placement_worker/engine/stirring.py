"""Finds, in queue order, the sleeping lines that a change on some nodes may help.

These tests only spare tries. They may wake a line in vain, but must never pass over one that could be helped.
A line is tested when its turn comes, so once the freed room is taken the rest of the queue is dropped in one step.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from placement_worker.cluster.columns import Column, Room
from placement_worker.cluster.spare import TOTAL
from placement_worker.cluster.task import ARRIVAL_BITS, ARRIVAL_MASK
from placement_worker.engine.agenda import AFTER_ALL
from placement_worker.engine.lines import NODES, RESERVATION, ROOM, Line
from placement_worker.engine.state import CellState
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.checks import passing
from placement_worker.rules.shape import Outline

Offer = dict[str, Column]
"""For each resource, the most that a line could get on each of the rows in question."""


class Stir(ABC):
    helps: int

    def __init__(self, state: CellState, rows: Column) -> None:
        self._state, self._cluster, self._table = state, state.cluster, state.sleepers.table
        self._rows = rows
        self._misses, self._misses_to_prune = 0, 1

        table, cursor = self._table, state.agenda.cursor
        chosen = (table.helped_by & self.helps) != 0
        for name, amounts in self._offer(None).items():
            chosen &= table.needs[name] <= amounts.max(initial=0)
        slots = self._sift(np.flatnonzero(chosen))
        if len(slots) and cursor >> ARRIVAL_BITS >= int(table.rank[slots].min()):
            rank, arrival = cursor >> ARRIVAL_BITS, cursor & ARRIVAL_MASK
            level = table.rank[slots] == rank
            ahead = (table.rank[slots] > rank) | (level & (table.head[slots] > arrival))
            for slot in slots[level & ~ahead & (table.tail[slots] > arrival)].tolist():
                self._wake(table.lines[slot])  # the round is in the middle of this line
            slots = slots[ahead]
        order = np.lexsort((table.head[slots], table.rank[slots]))
        self._queue: Column = np.stack((slots, table.rank[slots], table.head[slots]))[:, order]
        self.next_key = self._peek()

    @abstractmethod
    def _offer(self, key: int | None) -> Offer:
        """What is on offer at this place in the queue and behind it; with None, anywhere in it."""

    def _admits(self, outline: Outline, shared: bool, key: int) -> Any:
        return passing(outline.fixed, self._rows)

    def _sift(self, slots: Column) -> Column:
        return slots

    def _amounts(self, room: Room) -> Offer:
        return {name: room.amounts.get(name, room.nothing)[self._rows] for name in self._table.needs}

    def advance(self) -> None:
        """Test the next line, and put it on the agenda if it may be helped."""
        key, line = self.next_key, self._table.lines[self._queue[0, 0]]
        self._queue = self._queue[:, 1:]
        if line is not None:
            offer = self._offer(key)
            admitted = np.ones(len(self._rows), np.bool_)
            if line.probe is not None:
                admitted &= self._admits(self._state.chooser.shape(line.probe).outline, line.shared, key)
            fits = admitted
            for name, amount in line.needs:
                fits = fits & (offer[name] >= amount)
            if fits.any():
                self._wake(line)
            else:
                self._prune(line, offer, admitted)
        self.next_key = self._peek()

    def _prune(self, missed: Line, offer: Offer, admitted: Column) -> None:
        """Drop the lines that must miss for the same reason. If that drops few, it is tried less often."""
        self._misses += 1
        if self._misses < self._misses_to_prune:
            return
        table, slots = self._table, self._queue[0]
        alike = table.rules[slots] == table.rules[missed.slot]
        hopeless, larger = np.zeros_like(alike), alike.copy()
        for name, amounts in offer.items():
            needs = table.needs[name][slots]
            hopeless |= needs > np.where(alike, amounts[admitted].max(initial=0), amounts.max(initial=0))
            larger &= needs >= table.needs[name][missed.slot]
        self._queue = self._queue[:, ~(hopeless | larger)]
        productive = self._queue.shape[1] <= len(slots) * 0.9
        self._misses, self._misses_to_prune = 0, 1 if productive else 2 * self._misses_to_prune

    def _peek(self) -> int:
        if not self._queue.shape[1]:
            return AFTER_ALL
        _, rank, arrival = self._queue[:, 0].tolist()
        return int((rank << ARRIVAL_BITS) + arrival)

    def _wake(self, line: Line | None) -> None:
        agenda = self._state.agenda
        if line is not None and (key := line.after(agenda.cursor)) is not None:
            agenda.wake(key)


class RoomFreed(Stir):
    helps = ROOM

    def _offer(self, key: int | None) -> Offer:
        cluster, rows = self._cluster, self._rows
        offer = self._amounts(cluster.free)
        if key is not None and cluster.claims.by_row:
            cluster.claims.look_from(key)
            binds, left = cluster.claims.binds[rows], self._amounts(cluster.claims.left)
            offer = {name: np.where(binds, left[name], amounts) for name, amounts in offer.items()}
        if cluster.spare.priorities:
            listed = [name for name in offer if name in cluster.listed]
            cluster.spare.refresh(cluster.at_row, listed)
            preempts = True if key is None else self._may_preempt(key)
            for name in listed:
                offer[name] = offer[name] + cluster.spare.amounts(name)[TOTAL, rows] * preempts
        return offer

    def _sift(self, slots: Column) -> Column:
        """Drop the gangs for which the whole cell has too few places."""
        cluster, table = self._cluster, self._table
        gangs = slots[table.at_once[slots] > 1]
        if not len(gangs):
            return slots
        hopeless = np.zeros(len(table.at_once), np.bool_)
        for name in table.needs.keys() & cluster.listed.keys():
            room = np.maximum(cluster.free.amounts[name], 0)
            if cluster.spare.priorities:  # `_offer` has brought these up to date
                room = room + cluster.spare.amounts(name)[TOTAL]
            needs = table.needs[name][gangs]
            # The column of GPUs doesn't add up the room for shares.
            for need in np.unique(needs[needs >= (UNIT if name == GPU else 1)]).tolist():
                places = (room // need).sum(dtype=float, where=cluster.open)
                hopeless[gangs[(needs == need) & (table.at_once[gangs] > places)]] = True
        return slots[~hopeless[slots]]

    def _may_preempt(self, key: int) -> Any:
        return self._cluster.spare.lowest[self._rows] < -(key >> ARRIVAL_BITS)

    def _admits(self, outline: Outline, shared: bool, key: int) -> Any:
        admitted = super()._admits(outline, shared, key)
        if not shared or not (outline.counts or outline.ports):
            return admitted
        passes = passing([*outline.counts, *outline.ports], self._rows)
        return admitted & (passes | self._may_preempt(key) if self._cluster.spare.priorities else passes)


class NodesChanged(Stir):
    helps = NODES

    def _offer(self, key: int | None) -> Offer:
        return self._amounts(self._cluster.size)


class Reservable(Stir):
    helps = RESERVATION

    def advance(self) -> None:
        if self._state.reservations.allowed(self.next_key):
            super().advance()
        else:  # nor to anyone behind
            self.next_key = AFTER_ALL

    def _offer(self, key: int | None) -> Offer:
        offer = self._amounts(self._cluster.size)
        if key is None:
            return offer
        self._cluster.claims.look_from(key)
        unclaimed = ~self._cluster.claims.binds[self._rows]
        return {name: amounts * unclaimed for name, amounts in offer.items()}

    def _admits(self, outline: Outline, shared: bool, key: int) -> Any:
        checks = outline.before_resources if shared else outline.fixed
        return passing(checks, self._rows) & ~self._cluster.claims.binds[self._rows]


def stirs(state: CellState, freed: Iterable[int], changed: Iterable[int], reservable: bool) -> list[Stir]:
    counts, found = state.sleepers.table.counts, list[Stir]()
    if counts[ROOM] and (rows := list(freed)) and _room_for_anyone(state, rows):
        found.append(RoomFreed(state, np.array(rows)))
    if counts[NODES] and (rows := list(changed)):
        found.append(NodesChanged(state, np.array(rows)))
    if counts[RESERVATION] and reservable:
        found.append(Reservable(state, state.cluster.whole().rows))
    return found


def _room_for_anyone(state: CellState, rows: list[int]) -> bool:
    """The usual answer in a full cell is no, and this finds it without looking at the lines."""
    cells = state.cluster.free.cells
    return bool(state.cluster.spare.priorities) or all(
        least <= max(map(cells[name].__getitem__, rows))
        for name, least in state.sleepers.table.least_needs().items()
        if least and name in cells
    )
