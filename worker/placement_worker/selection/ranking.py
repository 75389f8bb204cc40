"""Cached costs for one scheduling class, repaired from the change log instead of being worked out again."""

from abc import ABC, abstractmethod
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.domains import Domains
from placement_worker.rules.filter import Filter, Scope, Widener, passing
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.costs import RULED_OUT, cost_columns, lowest

_FEW_ROWS = 6  # up to here, repairing rows one by one is faster than as an array


class Ranking(ABC):
    """The costs of every node, laid out by domain and then by id, so that `argmin` breaks ties."""

    _patience: int  # with more changed rows than this, starting afresh is cheaper than repairing

    def __init__(
        self,
        cluster: Cluster,
        filters: Sequence[Filter],
        wideners: Sequence[Widener],
        scorers: Sequence[Scorer],
        domains: Domains,
    ) -> None:
        self._changes = Cursor(cluster.log)
        self._wideners = wideners
        self._filters, self._scorers = filters, scorers
        self._passes = [each.for_one_row() for each in filters]
        self._cost = scorers[0].for_one_row()
        self._domains = domains
        self._rows, self._positions = domains.rows.data, domains.positions.data
        columns = cost_columns(passing(filters, cluster.every), scorers, cluster.every)
        self._columns = [column.take(domains.rows) for column in columns]
        self._first_at = self._columns[0].data
        self._later = list(zip(self._columns[1:], scorers[1:], strict=True))
        self._best = NO_ROW

    def best(self) -> int | None:
        """The best row or `NO_ROW`; None if the ranking is too far behind to be worth keeping."""
        changed = self._changes.read(self._patience)
        if not changed:
            return None if changed is None else self._best
        for widen in self._wideners:
            widen(changed)
        return self._repair(changed)

    def _repair(self, changed: list[int]) -> int:
        if len(changed) > _FEW_ROWS:
            rows = np.array(changed)
            positions, passes = self._domains.positions[rows], passing(self._filters, rows)
            for column, costs in zip(self._columns, cost_columns(passes, self._scorers, rows), strict=True):
                column[positions] = costs
        else:
            for row in changed:
                position = self._positions[row]
                for passes in self._passes:
                    if not passes(row):
                        self._first_at[position] = RULED_OUT
                        break
                else:
                    self._first_at[position] = self._cost(row)
                    for column, scorer in self._later:
                        column[position] = scorer.cost(row)
        best = self._best = self._best_after(changed)
        return best

    def one_after_another(self) -> Iterator[int]:
        """The best row, again and again. Between two, one task is booked on the last, and nothing else changes."""
        costs, positions, cost_of, changes = self._first_at, self._positions, self._cost, self._changes
        tests, wideners, best_after = self._tests_of_tasks(), self._wideners, self._best_after
        row = self.best()
        while row is not None and self._patience:
            yield row
            # What `best` would do, given that this row is the only one to have changed, and only in its tasks.
            changes.seen += 1
            changed = [row]
            for widen in wideners:
                widen(changed)
            if self._later or len(changed) > 1:
                row = self._repair(changed)
                continue
            for passes in tests:
                if not passes(row):
                    costs[positions[row]] = RULED_OUT
                    break
            else:
                costs[positions[row]] = cost_of(row)
            row = self._best = best_after(changed)

    def _tests_of_tasks(self) -> list[Callable[[int], Any]]:
        """The filters whose verdict a placement can change."""
        return [test for each, test in zip(self._filters, self._passes, strict=True) if each.scope is not Scope.STATIC]

    @abstractmethod
    def _best_after(self, changed: list[int]) -> int:
        """The best row, now that these have new costs."""


class FlatRanking(Ranking):
    """For one scorer. The best few nodes are kept in order, so a repair costs the same in a cell of any size."""

    def __init__(
        self, cluster: Cluster, filters: Sequence[Filter], wideners: Sequence[Widener], scorer: Scorer
    ) -> None:
        super().__init__(cluster, filters, wideners, [scorer], cluster.whole())
        self._patience = len(cluster.nodes) // 8 + _FEW_ROWS
        # Costs and positions. An entry is out of date if its cost is, and every node without one is past the bound.
        self._top: list[tuple[int, int]] = []
        self._bound = (-RULED_OUT, 0)
        self._length, self._longest = 1, cluster.tuning.top_length
        self._best = self._best_after([])

    def one_after_another(self) -> Iterator[int]:
        if self._wideners:
            yield from super().one_after_another()
            return
        costs, rows, cost_of, changes = self._first_at, self._rows, self._cost, self._changes
        tests, row, top = self._tests_of_tasks(), self.best(), self._top
        while row is not None:
            yield row
            changes.seen += 1
            position = top.pop(0)[1]
            cost = costs[position] = cost_of(row)
            for passes in tests:
                if not passes(row):
                    costs[position] = RULED_OUT
                    break
            else:
                if cost <= self._bound[0] and (entry := (cost, position)) < self._bound:
                    insort(top, entry, 0, 0 if top and entry < top[0] else len(top))
            if top and costs[position := top[0][1]] == top[0][0]:
                row = self._best = rows[position]
            else:
                row = self._best = self._best_after([])

    def _best_after(self, changed: list[int]) -> int:
        top, costs = self._top, self._first_at
        for row in changed:
            position = self._positions[row]
            if (entry := (costs[position], position)) < self._bound:
                insort(top, entry)
        while top and costs[top[0][1]] != top[0][0]:
            del top[0]
        if len(top) > 4 * self._longest or (not top and self._bound[0] != RULED_OUT):
            positions, self._bound = lowest(self._columns[0], self._length)
            positions = positions[self._columns[0][positions].argsort(kind="stable")]
            top[:] = zip(self._columns[0][positions].tolist(), positions.tolist(), strict=True)
            self._length = min(8 * self._length, self._longest)  # a ranking that is seldom used stays cheap
        return self._rows[top[0][1]] if top else NO_ROW
