"""A scorer gives every node a cost. The lowest cost wins, and later scorers break the ties of earlier ones."""

from collections.abc import Callable
from fractions import Fraction
from math import lcm
from typing import Any

import numpy as np

from placement_worker.cluster.attributes import Coded
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.domains import Tally
from placement_worker.cluster.task import NEVER
from placement_worker.rules.filter import Scope

_PAST_ANY_FLOAT = 0x7FF << 52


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


class FewestForShare(Scorer):
    """Prefers the lowest (count + 1) / share. Values with no share come last, by their count."""

    def __init__(self, tally: Tally, attribute: Coded, shares: tuple[tuple[str, float], ...]) -> None:
        self._codes, self._counts = tally.domains.codes, tally.counts
        # As whole numbers, so that equal ratios divide to equal floats.
        exact = {value: Fraction(repr(share)) for value, share in shares}
        scale = lcm(*(share.denominator for share in exact.values()))
        whole = {value: float(share * scale) for value, share in exact.items()}
        self._shares = attribute.evaluate(shares, lambda value: whole.get(value or "", whole.get("*", 0)), np.float64)

    def cost(self, rows: Rows) -> Any:
        counts, shares = self._counts[self._codes[rows]], self._shares[rows]
        ratios = np.asarray((counts + 1) / np.maximum(shares, 1))
        return np.where(shares > 0, ratios.view(np.int64), _PAST_ANY_FLOAT + counts)  # floats sort as their bits do


class SpreadLevel(FewestTasks):
    """One of a run of first scorers, each of whose domains divide those of the one before. Rankings know these."""
