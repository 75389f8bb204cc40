"""Nodes are rows, and what is known about them is held in NumPy columns."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Column: TypeAlias = NDArray[Any]
Rows: TypeAlias = int | slice | Column
"""One row, several or all. Indexing works alike for the three, so one piece of code serves them."""

NO_ROW = -1
FLOOR = -(2**61)
"""Python keeps the exact totals. Columns stop here, so that no sum or difference of them can wrap."""
NO_POOL = FLOOR - 1


def grown(column: Column, length: int, fill: int = 0) -> Column:
    longer = np.full(length, fill, column.dtype)
    longer[: len(column)] = column
    return longer


class ResourceColumns:
    """How much of everything each node has: one column for each resource that some node lists.

    The `gpu` column holds the largest need that fits: all the free devices, or else the most room on one.
    """

    def __init__(self, length: int) -> None:
        self.amounts: dict[str, Column] = {}
        self.pools: dict[str, Column] = {}
        self.ports: Column = np.zeros(length, np.int64)
        self.nothing: Column = np.zeros(length, np.int64)  # stands in for a resource that no node lists
        # The same memory as `amounts`. Setting one item is twice as fast this way.
        self.views: dict[str, memoryview] = {}
        self._pooled: set[int] = set()  # the rows that have ever had a pool, which few do

    def add_resource(self, name: str) -> None:
        self.amounts[name] = np.zeros(len(self.ports), np.int64)
        self.pools[name] = np.full(len(self.ports), NO_POOL, np.int64)
        self.views[name] = self.amounts[name].data

    def copy(self) -> "ResourceColumns":
        twin = ResourceColumns(len(self.ports))
        twin.ports, twin._pooled = self.ports.copy(), self._pooled.copy()
        for name in self.amounts:
            twin.amounts[name], twin.pools[name] = self.amounts[name].copy(), self.pools[name].copy()
            twin.views[name] = twin.amounts[name].data
        return twin

    def drop_resource(self, name: str) -> None:
        del self.amounts[name], self.pools[name], self.views[name]

    def grow(self, length: int) -> None:
        self.ports, self.nothing = grown(self.ports, length), grown(self.nothing, length)
        for name in self.amounts:
            self.amounts[name] = grown(self.amounts[name], length)
            self.pools[name] = grown(self.pools[name], length, NO_POOL)
            self.views[name] = self.amounts[name].data

    def write(self, row: int, amounts: dict[str, int], pools: dict[str, int], ports: int) -> None:
        for name, view in self.views.items():
            amount = amounts.get(name, 0)
            view[row] = amount if amount > FLOOR else FLOOR
        if pools or row in self._pooled:
            for name, column in self.pools.items():
                column[row] = max(pools[name], FLOOR) if name in pools else NO_POOL
            self._pooled.add(row)
        self.ports[row] = ports
