"""Lists the ways to fill a bin almost to the brim, by meeting in the middle."""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.problem import Problem

_HALF = 2**13  # the most selections from one half of the kinds


class _Selections:
    """Every selection of members from some of the kinds, the smallest first."""

    def __init__(self, problem: Problem, kinds: list[int]) -> None:
        shape = problem.counts[kinds] + 1
        taken = np.zeros((len(problem.counts), shape.prod()), np.int8)
        taken[kinds] = np.indices(shape.tolist(), np.int8).reshape(len(kinds), shape.prod())
        loads = problem.needs[kinds].T @ taken[kinds]
        order = np.argsort(loads.sum(axis=0), kind="stable")
        self.taken: Column = taken.take(order, axis=1)  # kinds × selections
        self.loads: Column = loads.take(order, axis=1)  # dimensions × selections
        self.sizes: Column = self.loads.sum(axis=0)

    def within(self, room: Column, allowed: Column) -> Column:
        return np.flatnonzero((self.loads <= room[:, None]).all(axis=0) & ~self.taken[~allowed].any(axis=0))


class Fillings:
    """A filling is a selection from one half of the kinds, and a selection from the other."""

    def __init__(self, problem: Problem, one: list[int], other: list[int]) -> None:
        self._problem, self._one, self._other = problem, _Selections(problem, one), _Selections(problem, other)

    @staticmethod
    def of(problem: Problem) -> "Fillings | None":
        """None if there would be too many selections."""
        halves: tuple[list[int], list[int]] = [], []
        sizes = [1, 1]
        for kind, count in enumerate(problem.counts.tolist()):
            half = sizes.index(min(sizes))
            halves[half].append(kind)
            sizes[half] *= count + 1
        return Fillings(problem, *halves) if max(sizes) <= _HALF else None

    def fullest(self, at: int, spare: Column, pairs: int, most: int) -> tuple[Column, Column]:
        """What each filling of a bin takes of every kind, and wastes in every dimension, which is at most `spare`.

        Only so many pairs of selections are looked at: those that waste the least in sum.
        """
        one, other, room, allowed = self._one, self._other, self._problem.room[at], self._problem.allowed[:, at]
        ones, others = one.within(room, allowed), other.within(room, allowed)
        gaps, sizes = room.sum() - one.sizes[ones], other.sizes[others]
        ends, waste = sizes.searchsorted(gaps, "right"), int(spare.sum())
        while (found := int((matches := ends - sizes.searchsorted(gaps - waste)).sum())) > pairs and waste:
            waste = waste * min(pairs, found * 3 // 4) // found
        matches[matches.cumsum() > pairs] = 0
        ones = ones.repeat(matches)
        others = others[np.arange(len(ones)) + (ends - matches.cumsum()).repeat(matches)]
        wastes = room[:, None] - one.loads.take(ones, axis=1) - other.loads.take(others, axis=1)
        good = np.flatnonzero(((wastes >= 0) & (wastes <= spare[:, None])).all(axis=0))
        best = good[np.argsort(wastes.sum(axis=0)[good], kind="stable")[:most]]
        return one.taken.take(ones[best], axis=1) + other.taken.take(others[best], axis=1), wastes.take(best, axis=1)
