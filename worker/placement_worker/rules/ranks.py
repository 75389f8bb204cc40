"""Ranks: each gives every row a cost, and the lowest cost wins."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from placement_worker.cluster.columns import NO_ROW, Column, Rows
from placement_worker.cluster.domains import Tally

RULED_OUT = 2**63 - 1
"""The first cost of a row that fails a check."""


class Rank(Protocol):
    @property
    def cost(self) -> Callable[[Rows], Any]:
        """Gives a 64-bit integer for each row."""


class Costs:
    """A rank that is one column."""

    def __init__(self, column: Column) -> None:
        self.cost: Callable[[Rows], Any] = column.__getitem__


class Crowding:
    """The fewest tasks of the job's group in the node's domain."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._codes, self._counts = tally.domains.codes, tally.counts

    def cost(self, rows: Rows) -> Any:
        return self._counts[self._codes[rows]]


def cheapest(columns: Sequence[Column]) -> int:
    """The first index with the lowest costs, where the first column that differs decides."""
    first = columns[0]
    if not len(first):
        return NO_ROW
    index = int(first.argmin())
    if first[index] == RULED_OUT:
        return NO_ROW
    if len(columns) == 1:
        return index
    tied = np.flatnonzero(first == first[index])
    for column in columns[1:]:
        costs = column[tied]
        tied = tied[costs == costs[costs.argmin()]]
    return int(tied[0])


def lowest(costs: Column, count: int) -> tuple[Column, tuple[int, int]]:
    """The indexes of the lowest costs, rising, and the cost and index of the next one. Ties go to the first."""
    limit = int(np.partition(costs, count)[count]) if len(costs) > count else RULED_OUT
    chosen = costs < limit
    if limit == RULED_OUT:
        return np.flatnonzero(chosen), (RULED_OUT, 0)
    tied, places = np.flatnonzero(costs == limit), count - np.count_nonzero(chosen)
    chosen[tied[:places]] = True
    return np.flatnonzero(chosen), (limit, int(tied[places]))
