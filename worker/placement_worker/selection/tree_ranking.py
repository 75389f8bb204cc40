"""The ranking for several scorers, and for `spread`.

A placement changes the count of a whole zone. A tree of heaps takes that in without touching the zone's nodes.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush, heapreplace
from itertools import pairwise

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.tallies import Tally
from placement_worker.rules.filter import Filter, Widener
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.costs import RULED_OUT, cheapest
from placement_worker.selection.ranking import Ranking

Entry = tuple[int, ...]
"""The best node of a domain: the task counts from that level down, the node's other costs, its id's rank, its row."""


class _Level:
    """The domains of one spread attribute, in one heap for each domain of the level above."""

    __slots__ = ("codes", "counts", "current", "heaps", "parents")

    def __init__(self, tally: Tally, above: Domains, bests: list[Column]) -> None:
        """`bests` holds the entries of the level below as columns, one entry for each domain."""
        self.codes, self.counts, self.parents = tally.domains.code_at, tally.counts.data, above.code_at
        rows = bests[-1]
        codes = tally.domains.codes[rows]
        table = np.array([tally.counts[codes], *bests])
        order = above.codes[rows].argsort(kind="stable")
        rows, codes = rows[order], codes[order]
        entries = list(zip(*table[:, order].tolist(), strict=True))
        # An entry in a heap that is not the current one of its domain is out of date.
        self.current: dict[int, Entry | None] = dict(zip(codes.tolist(), entries, strict=True))
        bounds = above.codes[rows].searchsorted(np.arange(above.count + 1)).tolist()
        self.heaps = [entries[start:end] for start, end in pairwise(bounds)]
        for heap in self.heaps:
            heapify(heap)


class TreeRanking(Ranking):
    def __init__(
        self,
        cluster: Cluster,
        filters: Sequence[Filter],
        wideners: Sequence[Widener],
        scorers: Sequence[Scorer],
        spread: Sequence[Tally],
    ) -> None:
        # With nothing to spread over, any division of the nodes will do, as long as it counts no tasks.
        tallies = spread or [Tally(cluster.blocks(), None, (), cluster.caches.size)]
        leaves = tallies[-1].domains
        super().__init__(cluster, filters, wideners, scorers, leaves)
        self._leaf_of, self._bounds = leaves.code_at, leaves.bounds.data
        self._id_ranks = cluster.whole().positions.data
        self._patience = max(leaves.count // 4, 16)
        self._updates_left = cluster.tuning.tree_updates

        self._levels: list[_Level] = []
        bests = self._best_of_each_leaf(cluster.whole().positions)
        aboves = [cluster.whole(), *(tally.domains for tally in tallies[:-1])]
        for tally, above in reversed(list(zip(tallies, aboves, strict=True))):
            self._levels.append(_Level(tally, above, bests))
            tops = [heap[0] for heap in self._levels[-1].heaps if heap]
            bests = list(np.array(tops, np.int64).reshape(len(tops), len(bests) + 1).T)
        self._best = tops[0][-1] if tops else NO_ROW

    def _best_of_each_leaf(self, id_ranks: Column) -> list[Column]:
        first, (starts, sizes) = self._columns[0], self._domains.extents
        tied = first == np.minimum.reduceat(first, starts).repeat(sizes)
        for column in self._columns[1:]:
            tied &= column == np.minimum.reduceat(np.where(tied, column, RULED_OUT), starts).repeat(sizes)
        winners = tied.nonzero()[0]
        winners = winners[winners.searchsorted(starts)]
        winners = winners[first[winners] != RULED_OUT]
        rows = self._domains.rows[winners]
        return [*(column[winners] for column in self._columns), id_ranks[rows], rows]

    def _best_after(self, changed: list[int]) -> int:
        leaf_of, best = self._leaf_of, None
        for row in changed if len(changed) == 1 else {leaf_of[row]: row for row in changed}.values():
            best = self._best_of_leaf(leaf_of[row])
            for level in self._levels:
                codes, current, heap = level.codes, level.current, level.heaps[level.parents[row]]
                code = codes[row]
                if best is not None:
                    best = (level.counts[code],) + best  # noqa: RUF005 - it is twice as fast
                    if heap and heap[0] is current.get(code):
                        heapreplace(heap, best)
                    else:
                        heappush(heap, best)
                current[code] = best
                while heap and current[codes[heap[0][-1]]] is not heap[0]:
                    heappop(heap)
                best = heap[0] if heap else None
        self._updates_left -= len(changed)
        if self._updates_left < 0:
            self._patience = 0
        return NO_ROW if best is None else best[-1]

    def _best_of_leaf(self, leaf: int) -> Entry | None:
        start, end = self._bounds[leaf], self._bounds[leaf + 1]
        if self._later or start == end:
            index = cheapest([column[start:end] for column in self._columns])
            if index == NO_ROW:
                return None
            row = self._rows[start + index]
            return (*(column.item(start + index) for column in self._columns), self._id_ranks[row], row)
        position = start + int(self._columns[0][start:end].argmin())
        cost, row = self._first_at[position], self._rows[position]
        return None if cost == RULED_OUT else (cost, self._id_ranks[row], row)
