"""Waiting tasks that are alike sleep in one line: if the first can't be placed, neither can the rest."""

from collections.abc import Hashable

import numpy as np
from sortedcontainers import SortedList

from placement_worker.cluster.columns import Column, grown
from placement_worker.cluster.task import ARRIVAL_BITS, ARRIVAL_MASK, NEVER
from placement_worker.events.model import Amounts, TaskRequest

# What can help a line, as bits.
ROOM = 1  # room is freed
NODES = 2  # a node changes; no node could take it even if empty
RESERVATION = 4  # a reservation becomes possible

_MAX_NEED_COLUMNS = 16  # a need without a column counts as nothing, which only costs tries


class Line:
    __slots__ = ("helped_by", "identity", "keys", "needs", "probe", "shared", "slot", "topics")

    def __init__(self, identity: Hashable, probe: TaskRequest | None, shared: bool) -> None:
        self.identity = identity
        self.probe = probe  # a request that stands for all of them; None for a gang
        self.shared = shared  # False for a task whose view of the cell is its own
        self.keys: SortedList[int] = SortedList()
        self.topics: tuple[Hashable, ...] = ()
        self.needs: Amounts = ()
        self.helped_by = 0
        self.slot = -1

    def after(self, cursor: int) -> int | None:
        """The first of its tasks whose turn is still to come."""
        return next(self.keys.irange(cursor + 1), None)


class LineTable:
    """The lines as columns, so that finding those that a change may help takes no loop over them."""

    def __init__(self) -> None:
        self.lines: list[Line | None] = []
        self.helped_by: Column = np.zeros(8, np.uint8)
        self.rank: Column = np.zeros(8, np.int64)  # the high part of the queue keys, and the low parts:
        self.head: Column = np.zeros(8, np.int64)
        self.tail: Column = np.zeros(8, np.int64)
        self.rules: Column = np.zeros(8, np.int64)  # equal for lines that differ only in their needs
        self.at_once: Column = np.zeros(8, np.int64)  # how many times its needs must fit: a gang's members
        self.needs: dict[str, Column] = {}
        self.counts = dict.fromkeys((ROOM, NODES, RESERVATION), 0)
        self._users: dict[str, int] = {}
        self._unused: list[int] = []
        self._least: dict[str, int] | None = None

    def add(self, line: Line, needs: Amounts, rules: Hashable, at_once: int) -> None:
        if not self._unused:
            self._unused.append(len(self.lines))
            self.lines.append(None)
            if len(self.lines) > len(self.rank):
                self._grow(2 * len(self.rank))
        slot = line.slot = self._unused.pop()
        self.lines[slot] = line
        self.rules[slot], self.at_once[slot] = hash(rules), at_once
        for name, amount in needs:
            if name not in self.needs and len(self.needs) < _MAX_NEED_COLUMNS:
                self.needs[name] = np.zeros(len(self.rank), np.int64)
            if name in self.needs:
                self.needs[name][slot] = amount
                self._users[name] = self._users.get(name, 0) + 1
                line.needs += ((name, amount),)

    def remove(self, line: Line) -> None:
        self.mark(line, 0)
        for name, _ in line.needs:
            self.needs[name][line.slot] = 0
            self._users[name] -= 1
            if not self._users[name]:
                del self.needs[name], self._users[name]
        self.lines[line.slot] = None
        self._unused.append(line.slot)

    def mark(self, line: Line, helped_by: int) -> None:
        if helped_by == line.helped_by:
            return
        for bit in self.counts:
            self.counts[bit] += bool(helped_by & bit) - bool(line.helped_by & bit)
        if (helped_by ^ line.helped_by) & ROOM:
            self._least = None
        self.helped_by[line.slot] = line.helped_by = helped_by

    def note_ends(self, line: Line) -> None:
        head = line.keys[0]
        self.rank[line.slot] = head >> ARRIVAL_BITS
        self.head[line.slot] = head & ARRIVAL_MASK
        self.tail[line.slot] = line.keys[-1] & ARRIVAL_MASK

    def least_needs(self) -> dict[str, int]:
        """The least that any line that waits for room needs of each resource."""
        if self._least is None:
            waits = (self.helped_by & ROOM) != 0
            self._least = {name: int(column.min(where=waits, initial=NEVER)) for name, column in self.needs.items()}
        return self._least

    def _grow(self, length: int) -> None:
        columns = (self.helped_by, self.rank, self.head, self.tail, self.rules)
        self.helped_by, self.rank, self.head, self.tail, self.rules = (grown(column, length) for column in columns)
        self.at_once = grown(self.at_once, length)
        self.needs = {name: grown(column, length) for name, column in self.needs.items()}
