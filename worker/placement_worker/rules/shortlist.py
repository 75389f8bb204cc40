"""For tasks that differ only in how much they need: the best few nodes that could take the smallest of them.

Every node off the list either can't take even that, or costs at least `_bound`. So a winner that beats the bound
is the winner among all nodes.
"""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.rules.checks import Check, passing
from placement_worker.rules.ranks import RULED_OUT, Rank, lowest

_LONGEST = 128


class Shortlist:
    def __init__(self, cluster: Cluster, least: Sequence[Check], rank: Rank) -> None:
        """`least` are the checks of the smallest need, and `rank` must cost the same for every need."""
        self._journal, self._seen = cluster.journal, len(cluster.journal)
        self._rank, self._by_id = rank, cluster.whole()
        self._length = min(_LONGEST, len(cluster.nodes) // 4 + 1)
        self.answers = 0

        rows = self._by_id.rows[passing(least, self._by_id.selector)]
        chosen, (cost, index) = lowest(rank.cost(rows), self._length)
        self._bound = (cost, 0 if cost == RULED_OUT else self._by_id.positions[rows[index]])
        self._rows: Column = rows[chosen]
        self._listed = set(self._rows.tolist())

    def best(self, checks: Sequence[Check]) -> int | None:
        """The best row or `NO_ROW`; None if the list can't tell."""
        changed = self._journal[self._seen :]
        if not self._listed.issuperset(changed):  # a node that has changed may be any good
            self._listed.update(changed)
            if len(self._listed) > 2 * self._length:
                return None
            rows = np.fromiter(self._listed, np.intp)
            self._rows = rows[self._by_id.positions[rows].argsort()]
        self._seen += len(changed)
        rows = self._rows[passing(checks, self._rows)]
        if not len(rows):
            return NO_ROW if self._bound[0] == RULED_OUT else None
        costs = self._rank.cost(rows)
        index = costs.argmin()
        row: int = rows.item(index)
        if (costs[index], self._by_id.positions[row]) >= self._bound:
            return None
        self.answers += 1
        return row
