"""The equivalence classes that a hint has yet to test, in queue order."""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import BACK, Position
from placement_worker.engine.queue.equivalence import ClassTable

_FEW = 256  # up to here, sorting is as quick as searching
_SEARCHES = 6  # freed room is usually taken by then, so a long line is sorted only after so many


class Candidates:
    """Their positions are those at the start: a class keeps its slot while it waits, but its first task may leave."""

    def __init__(self, table: ClassTable, slots: Column) -> None:
        self._columns: Column = np.array((slots, -table.priority[slots], table.first_arrival[slots]))
        self._searches_left = _SEARCHES
        self._is_sorted = False

    @property
    def slots(self) -> Column:
        slots: Column = self._columns[0]
        return slots

    @property
    def first(self) -> Position:
        """Ask before `pop`."""
        columns = self._columns
        if not columns.shape[1]:
            return BACK
        if not self._is_sorted:
            levels, arrivals = columns[1], columns[2]
            if self._searches_left and len(levels) > _FEW:
                self._searches_left -= 1
                top = (levels == levels[levels.argmin()]).nonzero()[0]
                index = top[arrivals[top].argmin()]
                columns[:, 0], columns[:, index] = columns[:, index].tolist(), columns[:, 0].tolist()
            else:
                columns = self._columns = columns.take(np.lexsort((arrivals, levels)), axis=1)
                self._is_sorted = True
        return columns.item(1, 0), columns.item(2, 0)

    def pop(self) -> int:
        """The first one's slot."""
        slot: int = self._columns.item(0, 0)
        self._columns = self._columns[:, 1:]
        return slot

    def drop(self, which: Column) -> None:
        self._columns = self._columns.compress(~which, axis=1)
