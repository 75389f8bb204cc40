"""Cached costs for one shape, repaired from the cluster's journal instead of being worked out again."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush, heapreplace

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.domains import Domains
from placement_worker.rules.checks import Check, Count, passing
from placement_worker.rules.ranks import RULED_OUT, Crowding, Rank, cheapest

_FEW_ROWS = 6  # up to here, repairing rows one by one is faster than as an array


def cost_columns(checks: Sequence[Check], ranks: Sequence[Rank], rows: slice | Column) -> list[Column]:
    """The rows' costs under each rank. The first column also tells which rows fail a check."""
    columns = [rank.cost(rows) for rank in ranks]
    columns[0] = np.where(passing(checks, rows), columns[0], RULED_OUT)
    return columns


class Ranking:
    """The costs of every node, laid out by domain and then by id, so that `argmin` breaks ties."""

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
        self._columns = [column[layout.rows] for column in cost_columns(checks, ranks, cluster.every)]
        self._first = self._columns[0]
        self._first_cells = self._first.data
        self._later = list(zip(self._columns[1:], ranks[1:], strict=True))
        # A change on one node can open or close its whole domain. These are the answers that the costs rest on.
        self._verdicts = [(check, check.passes(cluster.every)) for check in counts if check.spans_nodes]
        self._patience = len(layout.rows) // 8 + _FEW_ROWS

    def best(self) -> int | None:
        """The best row or `NO_ROW`; None when starting afresh would be cheaper than repairing."""
        changed = self._journal[self._seen :]
        if changed:
            if len(changed) > self._patience:
                return None
            self._seen += len(changed)
            if self._verdicts:
                self._widen(changed)
            self._repair(changed)
        return self._pick()

    def _pick(self) -> int:
        if self._later:
            index = cheapest(self._columns)
            return NO_ROW if index == NO_ROW else self._rows[index]
        lowest = self._first.argmin()
        return NO_ROW if self._first_cells[lowest] == RULED_OUT else self._rows[lowest]

    def _widen(self, changed: list[int]) -> None:
        for row in changed[:]:
            for check, verdicts in self._verdicts:
                if check.passes(row) != verdicts[row]:
                    domains = check.tally.domains
                    rows = domains.rows_of(domains.cells[row])
                    verdicts[rows] = not verdicts[row]
                    changed += rows.tolist()

    def _repair(self, changed: list[int]) -> None:
        if len(changed) > _FEW_ROWS:
            rows = np.array(changed)
            positions = self._layout.positions[rows]
            for column, costs in zip(self._columns, cost_columns(self._checks, self._ranks, rows), strict=True):
                column[positions] = costs
            return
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


Entry = tuple[int, ...]
"""The best node of a domain: the task counts from that level down, the node's other costs, its id's rank, its row."""


class _Level:
    """The domains of one spread attribute, in one heap for each domain of the level above."""

    __slots__ = ("codes", "counts", "current", "heaps", "parents")

    def __init__(self, rank: Crowding, above: Domains, bests: list[Entry]) -> None:
        self.codes, self.counts, self.parents = rank.tally.domains.cells, rank.tally.cells, above.cells
        self.current: dict[int, Entry | None] = {}  # any other entry in a heap is out of date
        self.heaps: list[list[Entry]] = [[] for _ in range(above.count)]
        for best in bests:
            row = best[-1]
            code = self.codes[row]
            entry = self.current[code] = (self.counts[code], *best)
            self.heaps[self.parents[row]].append(entry)
        for heap in self.heaps:
            heapify(heap)

    def update(self, row: int, best: Entry | None) -> Entry | None:
        """Note the best node in this row's domain, and return the best in the domain above."""
        codes, current = self.codes, self.current
        code, heap = codes[row], self.heaps[self.parents[row]]
        if best is None:
            current[code] = None
        else:
            entry = (self.counts[code], *best)
            if heap and heap[0] is current.get(code):
                heapreplace(heap, entry)
            else:
                heappush(heap, entry)
            current[code] = entry
        while heap:
            top = heap[0]
            if current[codes[top[-1]]] is top:
                return top
            heappop(heap)
        return None


class SpreadRanking(Ranking):
    """A placement changes the count of a whole zone. A tree of heaps takes that in without touching its nodes."""

    _MAX_UPDATES = 20_000  # each may leave an entry behind in a heap

    def __init__(
        self,
        cluster: Cluster,
        checks: Sequence[Check],
        counts: Sequence[Count],
        ranks: Sequence[Rank],
        spread: Sequence[Crowding],
    ) -> None:
        leaves = spread[-1].tally.domains
        super().__init__(cluster, checks, counts, ranks, leaves)
        self._leaf_of, self._bounds = leaves.cells, leaves.bounds.data
        self._id_ranks = cluster.whole().positions
        self._id_rank_cells = self._id_ranks.data
        self._patience = leaves.count // 4 + _FEW_ROWS
        self._updates = 0

        bests = self._best_of_each_leaf()
        self._levels: list[_Level] = []
        above = [cluster.whole(), *(rank.tally.domains for rank in spread)]
        for depth in reversed(range(len(spread))):
            self._levels.append(_Level(spread[depth], above[depth], bests))
            bests = [heap[0] for heap in self._levels[-1].heaps if heap]
        self._best = bests[0] if bests else None

    def _best_of_each_leaf(self) -> list[Entry]:
        starts, sizes = self._layout.bounds[:-1], np.diff(self._layout.bounds)
        tied = self._first == np.repeat(np.minimum.reduceat(self._first, starts), sizes)
        for column in self._columns[1:]:
            tied &= column == np.repeat(np.minimum.reduceat(np.where(tied, column, RULED_OUT), starts), sizes)
        winners = np.flatnonzero(tied)
        winners = winners[np.searchsorted(winners, starts)]
        winners = winners[self._first[winners] != RULED_OUT]
        rows = self._layout.rows[winners]
        parts = [*(column[winners] for column in self._columns), self._id_ranks[rows], rows]
        return list(zip(*(part.tolist() for part in parts), strict=True))

    def _pick(self) -> int:
        return NO_ROW if self._best is None else self._best[-1]

    def _repair(self, changed: list[int]) -> None:
        Ranking._repair(self, changed)
        leaf_of = self._leaf_of
        for row in changed if len(changed) == 1 else {leaf_of[row]: row for row in changed}.values():
            best = self._best_of_leaf(leaf_of[row])
            for level in self._levels:
                best = level.update(row, best)
            self._best = best
            self._updates += 1
        if self._updates > self._MAX_UPDATES:
            self._patience = 0

    def _best_of_leaf(self, leaf: int) -> Entry | None:
        start, end = self._bounds[leaf], self._bounds[leaf + 1]
        if self._later:
            index = cheapest([column[start:end] for column in self._columns])
            if index == NO_ROW:
                return None
            row = self._rows[start + index]
            return (*(column.item(start + index) for column in self._columns), self._id_rank_cells[row], row)
        position = start + int(self._first[start:end].argmin())
        cost, row = self._first_cells[position], self._rows[position]
        return None if cost == RULED_OUT else (cost, self._id_rank_cells[row], row)
