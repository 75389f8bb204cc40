"""For tasks that differ only in how much they need: the best few nodes that could take the smallest of them.

Every node off the list either can't take even that, or is past `_bound`. So the first on the list that has room is
the best among all nodes.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW
from placement_worker.events.model import Amounts
from placement_worker.rules.filter import Filter, passing
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.costs import RULED_OUT, lowest

_SHORTEST = 128
_ANSWERS_TO_REPAY = 4  # what a shortlist must have answered to have been worth making
_FIRST_PAUSE, _LONGEST_PAUSE = 7, 255


class Shortlists:
    """Makes one shortlist after another for a compiled spec, and pauses while they don't pay."""

    def __init__(self, cluster: Cluster, first: SchedulingClass) -> None:
        self._cluster, self._first = cluster, first
        self._current: Shortlist | None = None
        self._least = first.needs  # what every class that has asked needs at least
        self._pause = self._skips = _FIRST_PAUSE  # how many scans go by before the next shortlist

    def best(self, needs: Amounts, more: Sequence[Filter] = ()) -> int | None:
        """`more` are the filters that follow those on resources, in a class with these needs."""
        amounts = dict(needs)
        for name, amount in self._least:
            if amounts.get(name, 0) < amount:
                self._least = tuple([(it, min(least, amounts[it])) for it, least in self._least if it in amounts])
                self._current = None
                break
        if self._current is None:
            if self._skips:
                self._skips -= 1
                return None
            least = self._first.with_needs(self._cluster, self._least)
            self._current = Shortlist(self._cluster, least.filters, least.strategy)
        row = self._current.best(needs, more)
        if row is None:
            paid, used_up = self._current.answers >= _ANSWERS_TO_REPAY, self._current.is_empty()
            self._pause = self._skips = 0 if paid else min(2 * self._pause + 1, _LONGEST_PAUSE)
            self._current = None
            if paid and used_up:
                return self.best(needs, more)
        return row


class Shortlist:
    def __init__(self, cluster: Cluster, least: Sequence[Filter], scorer: Scorer) -> None:
        """`least` are the filters of the smallest need, and `scorer` must cost the same for every need."""
        by_id = cluster.whole()
        self._changes, self._positions, self._free = Cursor(cluster.log), by_id.positions.data, cluster.free
        self._tests, self._cost = [each.for_one_row() for each in least], scorer.for_one_row()
        self._length = min(max(_SHORTEST, len(cluster.nodes) // 64), len(cluster.nodes) // 4 + 1)
        self.answers = 0

        rows = by_id.rows[passing(least, by_id.selector)]
        chosen, (cost, index) = lowest(scorer.cost(rows), self._length)
        self._bound = (cost, 0 if cost == RULED_OUT else self._positions[rows[index]])
        rows = rows[chosen]
        columns = scorer.cost(rows).tolist(), by_id.positions[rows].tolist(), rows.tolist()
        self._entries: list[tuple[int, int, int]] = sorted(zip(*columns, strict=True))
        self._entry_of = {entry[2]: entry for entry in self._entries}

    def is_empty(self) -> bool:
        return not self._entries

    def best(self, needs: Amounts, more: Sequence[Filter]) -> int | None:
        """The best row or `NO_ROW`; None if the list can't tell."""
        entries, changed = self._entries, self._changes.read(self._length)
        if changed is None or len(entries) > 2 * self._length:
            return None
        for row in changed:
            if (old := self._entry_of.pop(row, None)) is not None:
                del entries[bisect_left(entries, old)]
            if (new := (self._cost(row), self._positions[row], row)) < self._bound:
                for passes in self._tests:
                    if not passes(row):
                        break
                else:
                    insort(entries, new)
                    self._entry_of[row] = new
        free, nothing = self._free.views, self._free.nothing
        for _, _, row in entries:
            for name, amount in needs:
                if free.get(name, nothing)[row] < amount:
                    break
            else:
                if not more or passing(more, row):
                    self.answers += 1
                    return row
        return NO_ROW if self._bound[0] == RULED_OUT else None
