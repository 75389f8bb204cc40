"""For tasks that differ only in how much they need: the best few nodes that could take the smallest of them.

Every node off the list either can't take even that, or costs at least `_bound`. So a winner that beats the bound
is the winner among all nodes.
"""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.task import NEVER
from placement_worker.events.model import Amounts
from placement_worker.rules.filter import Filter, passing
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.costs import RULED_OUT, lowest

_LONGEST = 128
_ANSWERS_TO_REPAY = 4  # what a shortlist must have answered to have been worth making
_LONGEST_PAUSE = 255


class Shortlists:
    """Makes one shortlist after another for a compiled spec, and pauses while they don't pay."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._current: Shortlist | None = None
        self._least: Amounts | None = None  # what every class that has asked needs at least
        self._pause = self._skips = 7  # how many scans go by before the next shortlist

    def best(self, kind: SchedulingClass) -> int | None:
        if self._least is None or not _covers(kind.needs, self._least):
            needs = dict(kind.needs)
            before = kind.needs if self._least is None else self._least
            self._least = tuple((name, min(amount, needs[name])) for name, amount in before if name in needs)
            self._current = None
        if self._current is None:
            if self._skips:
                self._skips -= 1
                return None
            self._current = Shortlist(self._cluster, kind.with_needs(self._cluster, self._least).filters, kind.strategy)
        row = self._current.best(kind.filters)
        if row is None:
            paid = self._current.answers >= _ANSWERS_TO_REPAY
            self._pause = self._skips = 0 if paid else min(2 * self._pause + 1, _LONGEST_PAUSE)
            self._current = None
        return row


def _covers(needs: Amounts, least: Amounts) -> bool:
    amounts = dict(needs)
    for name, amount in least:  # noqa: SIM110 - a generator is three times slower, on the path of every new class
        if amounts.get(name, 0) < amount:
            return False
    return True


class Shortlist:
    def __init__(self, cluster: Cluster, least: Sequence[Filter], scorer: Scorer) -> None:
        """`least` are the filters of the smallest need, and `scorer` must cost the same for every need."""
        self._changes = Cursor(cluster.log)
        self._scorer, self._by_id = scorer, cluster.whole()
        self._length = min(_LONGEST, len(cluster.nodes) // 4 + 1)
        self.answers = 0

        rows = self._by_id.rows[passing(least, self._by_id.selector)]
        chosen, (cost, index) = lowest(scorer.cost(rows), self._length)
        self._bound = (cost, 0 if cost == RULED_OUT else self._by_id.positions[rows[index]])
        self._rows: Column = rows[chosen]
        self._listed = set(self._rows.tolist())

    def best(self, filters: Sequence[Filter]) -> int | None:
        """The best row or `NO_ROW`; None if the list can't tell."""
        changed = self._changes.read(NEVER)
        if changed is None:
            return None
        if not self._listed.issuperset(changed):  # a node that has changed may be any good
            self._listed.update(changed)
            if len(self._listed) > 2 * self._length:
                return None
            rows = np.fromiter(self._listed, np.intp)
            self._rows = rows[self._by_id.positions[rows].argsort()]
        rows = self._rows[passing(filters, self._rows)]
        if not len(rows):
            return NO_ROW if self._bound[0] == RULED_OUT else None
        costs = self._scorer.cost(rows)
        index = costs.argmin()
        row: int = rows.item(index)
        if (costs[index], self._by_id.positions[row]) >= self._bound:
            return None
        self.answers += 1
        return row
