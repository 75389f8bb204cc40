"""Finding the lowest costs in columns of them."""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.rules.scorer import Scorer

RULED_OUT = 2**63 - 1
"""The first cost of a row that fails a filter."""


def cost_columns(passes: Column, scorers: Sequence[Scorer], rows: slice | Column) -> list[Column]:
    """The rows' costs under each scorer. The first column also tells which rows fail a filter."""
    columns = [scorer.cost(rows) for scorer in scorers]
    columns[0] = np.where(passes, columns[0], RULED_OUT)
    return columns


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
