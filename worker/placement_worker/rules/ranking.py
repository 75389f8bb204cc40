"""Cached costs for one shape, repaired from the cluster's journal instead of being worked out again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from heapq import heappop, heappush

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.domains import Domains
from placement_worker.rules.checks import Check, Count, passing
from placement_worker.rules.ranks import RULED_OUT, Rank, lowest

_FEW_ROWS = 6  # up to here, repairing rows one by one is faster than as an array
_LONGEST_HEAP = 512


def cost_columns(passes: Column, ranks: Sequence[Rank], rows: slice | Column) -> list[Column]:
    """The rows' costs under each rank. The first column also tells which rows fail a check."""
    columns = [rank.cost(rows) for rank in ranks]
    columns[0] = np.where(passes, columns[0], RULED_OUT)
    return columns


class Ranking(ABC):
    """The costs of every node, laid out by domain and then by id, so that `argmin` breaks ties."""

    _patience: int  # with more changed rows than this, starting afresh is cheaper than repairing

    def __init__(
        self, cluster: Cluster, checks: Sequence[Check], counts: Sequence[Count], ranks: Sequence[Rank], layout: Domains
    ) -> None:
        self._journal = cluster.journal
        self._seen = len(cluster.journal)
        self._checks, self._ranks = checks, ranks
        self._passes = [check.passes for check in checks]
        self._cost = ranks[0].cost
        self._layout = layout
        self._rows, self._positions = layout.rows.data, layout.positions.data
        columns = cost_columns(passing(checks, cluster.every), ranks, cluster.every)
        self._columns = [column.take(layout.rows) for column in columns]
        self._first_cells = self._columns[0].data
        self._later = list(zip(self._columns[1:], ranks[1:], strict=True))
        # A change on one node can open or close its whole domain. These are the answers that the costs rest on.
        self._verdicts = [(check, check.allows(check.tally.counts).data) for check in counts if check.spans_nodes]
        self._best = NO_ROW

    def best(self) -> int | None:
        """The best row or `NO_ROW`; None if the ranking is too far behind to be worth keeping."""
        behind = len(self._journal) - self._seen
        if not behind:
            return self._best
        if behind > self._patience:
            return None
        changed = self._journal[self._seen :]
        self._seen += behind
        if self._verdicts:
            self._widen(changed)
        if len(changed) > _FEW_ROWS:
            rows = np.array(changed)
            positions, passes = self._layout.positions[rows], passing(self._checks, rows)
            for column, costs in zip(self._columns, cost_columns(passes, self._ranks, rows), strict=True):
                column[positions] = costs
        else:
            for row in changed:
                position = self._positions[row]
                for passes in self._passes:
                    if not passes(row):
                        self._first_cells[position] = RULED_OUT
                        break
                else:
                    self._first_cells[position] = self._cost(row)
                    for column, rank in self._later:
                        column[position] = rank.cost(row)
        best = self._best = self._best_after(changed)
        return best

    @abstractmethod
    def _best_after(self, changed: list[int]) -> int:
        """The best row, now that these have new costs."""

    def _widen(self, changed: list[int]) -> None:
        for row in changed[:]:
            for check, verdicts in self._verdicts:
                tally = check.tally
                code = tally.domains.cells[row]
                if check.allows(tally.cells[code]) != verdicts[code]:
                    verdicts[code] = not verdicts[code]
                    changed += tally.domains.rows_of(code).tolist()


class FlatRanking(Ranking):
    """For one rank. The best few nodes are kept in a heap, so a repair costs the same in a cell of any size."""

    def __init__(self, cluster: Cluster, checks: Sequence[Check], counts: Sequence[Count], rank: Rank) -> None:
        super().__init__(cluster, checks, counts, [rank], cluster.whole())
        self._patience = len(cluster.nodes) // 8 + _FEW_ROWS
        # Costs and positions. An entry is out of date if its cost is, and every node without one is past the bound.
        self._heap: list[tuple[int, int]] = []
        self._bound = (-RULED_OUT, 0)
        self._length = 1
        self._best = self._best_after([])

    def _best_after(self, changed: list[int]) -> int:
        heap, costs = self._heap, self._first_cells
        for row in changed:
            position = self._positions[row]
            if (entry := (costs[position], position)) < self._bound:
                heappush(heap, entry)
        while heap and costs[heap[0][1]] != heap[0][0]:
            heappop(heap)
        if len(heap) > 4 * _LONGEST_HEAP or (not heap and self._bound[0] != RULED_OUT):
            positions, self._bound = lowest(self._columns[0], self._length)
            heap = self._heap = sorted(zip(self._columns[0][positions].tolist(), positions.tolist(), strict=True))
            self._length = min(8 * self._length, _LONGEST_HEAP)  # a ranking that is seldom used stays cheap
        return self._rows[heap[0][1]] if heap else NO_ROW
