"""Finds a class its best node in a shared ranking, by applying the class's own rules to the first few nodes.

A rule that goes by an attribute of the ranking is asked once for a whole branch. The walk ends when no node further on
can do better. So its length follows the number of tasks that the rules count, and not the size of the cell.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from placement_worker.cluster.columns import NO_ROW
from placement_worker.rules.filter import Filter
from placement_worker.rules.scorer import Scorer
from placement_worker.selection.shared_ranking import Branch, SharedRanking

_Costs: TypeAlias = tuple[Any, ...]
"""A node's costs under the scorers from some level down, and then its entry."""

_FEW_BRANCHES = 16
_STEPS_TO_COST = 5  # costing an entry takes as long as passing over so many


class _TooLong(Exception):
    pass


class _Level:
    """The filters and scorers that a branch's entries are asked, and the least that it and those below can cost."""

    __slots__ = ("below", "codes", "costs", "least", "tests")

    def __init__(self, below: "_Level | None", codes: memoryview | None) -> None:
        self.below, self.codes = below, codes
        self.tests: list[Callable[[int], Any]] = []
        self.costs: list[Callable[[int], Any]] = []
        self.least: _Costs = ()


class Walk:
    def __init__(
        self, ranking: SharedRanking, by: Sequence[str], filters: Sequence[Filter], scorers: Sequence[Scorer]
    ) -> None:
        """`by` are the ranking's attributes, and `filters` those that it doesn't apply. Scorers need a `least`."""
        self.ranking = ranking
        self.steps = 0
        self.refused = NO_ROW
        """The last row that failed a filter."""
        self._most_steps = 0
        levels = [_Level(None, None)]
        for codes in reversed(ranking.codes):
            levels.insert(0, _Level(levels[0], codes))
        for each in filters:
            levels[_depth(each.by, by)].tests.append(each.for_one_row())
        depth = 0
        for scorer in scorers:
            depth = max(depth, _depth(scorer.by, by))
            levels[depth].costs.append(scorer.for_one_row())
            for level in levels[: depth + 1]:
                level.least += (scorer.least,)
        self._top = levels[0]

    def best(self, most_steps: int) -> int | None:
        """The best row or `NO_ROW`; None if that takes more steps."""
        self.steps, self._most_steps, self.refused = 0, most_steps, NO_ROW
        root, top, best = self.ranking.root, self._top, None
        try:
            if top.costs and 1 < len(root.entries) <= _FEW_BRANCHES:  # those that cost the least usually have a node
                best = self._search(root, top, min([top.costs[0](entry[2]) for entry in root.entries]))
            best = best or self._search(root, top, None)
        except _TooLong:
            return None
        return NO_ROW if best is None else best[-1]

    def _search(self, branch: Branch, level: _Level, ceiling: int | None) -> _Costs | None:
        """`ceiling` is the highest first cost with which an entry could still win."""
        tests, costs, least, below = level.tests, level.costs, level.least, level.below
        first = costs[0] if costs else None
        best: _Costs | None = None
        for entry in branch.entries:
            self.steps += 1
            if self.steps > self._most_steps:
                raise _TooLong
            row = entry[2]
            if first is not None and ceiling is not None and first(row) > ceiling:
                continue
            if best is not None and best < least + entry:
                break
            for passes in tests:
                if not passes(row):
                    self.refused = row
                    break
            else:
                self.steps += _STEPS_TO_COST
                own = tuple([cost(row) for cost in costs])
                rest: _Costs | None = entry
                if below is not None and level.codes is not None:
                    if best is not None and best < own + below.least + entry:
                        continue
                    rest = self._search(branch.children[level.codes[row]], below, None)
                if rest is not None and (best is None or own + rest < best):
                    best = own + rest
                    if best == least + entry:
                        break
                    if first is not None:
                        ceiling = best[0] - (best[1:] == least[1:] + entry)
        return best


def _depth(needed: tuple[str, ...] | None, by: Sequence[str]) -> int:
    """The first level whose entries stand for nodes that agree on these attributes."""
    depth = 0
    for name in needed or ("",):
        depth = max(depth, by.index(name) if name in by else len(by))
    return depth
