"""A scorer gives every node a cost. The lowest cost wins, and later scorers break the ties of earlier ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.domains import Tally
from placement_worker.cluster.task import NEVER
from placement_worker.rules.filter import Scope


class Scorer:
    cost: Callable[[Rows], Any]
    """Gives a 64-bit integer for each row. It must read the cell as it is at the call."""
    scope = Scope.DOMAIN

    def for_one_row(self) -> Callable[[int], Any]:
        """`cost` for a caller that asks about single rows often."""
        return self.cost

    def floor(self, rows: Column, job_may_shrink: Any) -> Any:
        """The least that each row can cost once tasks are evicted from it. Some rows may lose tasks of the job."""
        return np.full(len(rows), -NEVER)


class Costs(Scorer):
    """A scorer that is one column, in which a row changes only with its own node."""

    scope = Scope.NODE

    def __init__(self, column: Column) -> None:
        self.cost = column.__getitem__
        self._column = column

    def for_one_row(self) -> Callable[[int], Any]:
        return self._column.data.__getitem__


class Preferences(Costs):
    """Costs that follow from what a node is, whatever runs on it."""

    def floor(self, rows: Column, job_may_shrink: Any) -> Any:
        return self.cost(rows)


class FewestTasks(Scorer):
    """Prefers the domain that holds the fewest of the tallied tasks."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._codes, self._counts = tally.domains.codes, tally.counts

    def cost(self, rows: Rows) -> Any:
        return self._counts[self._codes[rows]]

    def floor(self, rows: Column, job_may_shrink: Any) -> Any:
        return np.where(job_may_shrink, 0, self.cost(rows))


class FewestOnNode(FewestTasks):
    scope = Scope.NODE


class SpreadLevel(FewestTasks):
    """One of a run of first scorers, each of whose domains divide those of the one before. Rankings know these."""
