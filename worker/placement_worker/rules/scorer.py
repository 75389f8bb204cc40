"""A scorer gives every node a cost. The lowest cost wins, and later scorers break the ties of earlier ones."""

from collections.abc import Callable
from fractions import Fraction
from math import lcm
from typing import Any

import numpy as np

from placement_worker.cluster.attributes import Coded
from placement_worker.cluster.columns import Column, Rows
from placement_worker.cluster.tallies import Tally
from placement_worker.cluster.task import NEVER
from placement_worker.rules.filter import Scope

_PAST_ANY_FLOAT = 0x7FF << 52


class Scorer:
    cost: Callable[[Rows], Any]
    """Gives a 64-bit integer for each row. It must read the cell as it is at the call."""
    scope = Scope.DOMAIN
    by: tuple[str, ...] | None = None
    """Attributes such that nodes which agree on them have the same cost."""
    least: int | None = None
    """No node ever costs less. With it, a search can stop at the first node that costs this much."""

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
        self.column = column

    def for_one_row(self) -> Callable[[int], Any]:
        return self.column.data.__getitem__


class Preferences(Costs):
    """Costs that follow from what a node is, whatever runs on it."""

    def __init__(self, column: Column, by: tuple[str, ...] | None = None) -> None:
        super().__init__(column)
        self.by, self.least = by, int(column.min())

    def floor(self, rows: Column, job_may_shrink: Any) -> Any:
        return self.cost(rows)


class FewestTasks(Scorer):
    """Prefers the domain that holds the fewest of the tallied tasks."""

    least = 0

    def __init__(self, tally: Tally, by: tuple[str, ...]) -> None:
        self.tally, self.by = tally, by

    def cost(self, rows: Rows) -> Any:
        return self.tally.counts[self.tally.domains.codes[rows]]

    def for_one_row(self) -> Callable[[int], Any]:
        tally, code_at = self.tally, self.tally.domains.code_at
        return lambda row: tally.count_at[code_at[row]]

    def floor(self, rows: Column, job_may_shrink: Any) -> Any:
        return np.where(job_may_shrink, 0, self.cost(rows))


class FewestOnNode(FewestTasks):
    scope = Scope.NODE


class FewestForShare(Scorer):
    """Prefers the lowest (count + 1) / share. Values with no share come last, by their count."""

    least = 0

    def __init__(
        self, tally: Tally, by: tuple[str, ...], attribute: Coded, shares: tuple[tuple[str, float], ...]
    ) -> None:
        self.by, self._codes, self._counts, self._values = by, tally.domains.codes, tally.counts, attribute.codes
        # As whole numbers, so that equal ratios divide to equal floats.
        exact = {value: Fraction(repr(share)) for value, share in shares}
        scale = lcm(*(share.denominator for share in exact.values()))
        whole = {value: float(share * scale) for value, share in exact.items()}
        self._shares = attribute.table(shares, lambda value: whole.get(value or "", whole.get("*", 0)), np.float64)

    def cost(self, rows: Rows) -> Any:
        counts, shares = self._counts[self._codes[rows]], self._shares[self._values[rows]]
        ratios = np.asarray((counts + 1) / np.maximum(shares, 1))
        return np.where(shares > 0, ratios.view(np.int64), _PAST_ANY_FLOAT + counts)  # floats sort as their bits do

    def for_one_row(self) -> Callable[[int], Any]:
        def cost(row: int) -> int:
            count, share = self._counts.item(self._codes.item(row)), self._shares.item(self._values.item(row))
            bits: int = np.float64((count + 1) / share).view(np.int64).item() if share else _PAST_ANY_FLOAT + count
            return bits

        return cost


class SpreadLevel(FewestTasks):
    """One of a run of first scorers, each of whose domains divide those of the one before. Rankings know these."""
