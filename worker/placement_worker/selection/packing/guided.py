"""Depth-first search in which the caller has the last word on every seat, for rules that vectors can't express."""

from collections.abc import Callable, Iterator
from functools import cache
from heapq import merge
from itertools import chain, tee
from operator import ge

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.measures import demand, usable
from placement_worker.selection.packing.problem import Problem
from placement_worker.selection.packing.reduction import lacks_room

_SEATED = 25  # a seat that is taken costs as much as this many that are refused
_STEPS = 2_000 * _SEATED


def pack_with(problem: Problem, seat: Callable[[int, int], bool], unseat: Callable[[], None]) -> bool:
    """Seats every member, or leaves none seated. Kinds go in the order given, each to the tightest bin first.

    `seat(kind, bin)` seats one member, or refuses and changes nothing. `unseat()` undoes the last seat that was taken.
    Members of one kind are taken to be interchangeable, so a set of bins is tried for them in only one order.
    """
    problem = Problem(problem.needs, problem.counts, problem.room, usable(problem))
    return not lacks_room(problem) and _Search(problem, seat, unseat).run(0, iter(()))


class _Search:
    def __init__(self, problem: Problem, seat: Callable[[int, int], bool], unseat: Callable[[], None]) -> None:
        self._problem, self._seat, self._unseat = problem, seat, unseat
        self._kinds: list[int] = np.arange(len(problem.counts)).repeat(problem.counts).tolist()
        self._needs: list[list[int]] = problem.needs.tolist()
        self._demand = [max(total, 1) for total in demand(problem)]
        self._left: dict[int, list[int]] = {}  # the room of the bins that hold a member
        self._steps = _STEPS
        # Bins are ranked once. Only the few that hold a member change their place.
        sizes = np.zeros(len(problem.room)) + self._size(problem.room.T)
        self._sizes, ranking = sizes, np.argsort(sizes, kind="stable")
        self._ranked: Callable[[int], Column] = cache(lambda kind: ranking[problem.allowed[kind, ranking]])

    def run(self, member: int, bins: Iterator[int]) -> bool:
        """`bins` are those that the member before could still have taken."""
        if member == len(self._kinds):
            return True
        kind = self._kinds[member]
        need = self._needs[kind]
        if not member or kind != self._kinds[member - 1]:
            bins = self._tightest_first(kind)
        while self._steps > 0 and (at := next(bins, None)) is not None:
            self._steps -= 1
            before = self._left
            if (at in before and not all(map(ge, before[at], need))) or not self._seat(kind, at):
                continue
            self._steps -= _SEATED
            room = before[at] if at in before else self._problem.room[at].tolist()
            self._left = before | {at: [there - needed for there, needed in zip(room, need, strict=True)]}
            bins, later = tee(bins)
            if self.run(member + 1, chain([at], later)):
                return True
            self._left = before
            self._unseat()
        return False

    def _tightest_first(self, kind: int) -> Iterator[int]:
        left, need, allowed = self._left, self._needs[kind], self._problem.allowed[kind]
        used = [(self._size(room), at) for at, room in left.items() if all(map(ge, room, need)) and allowed[at]]
        unused = ((self._sizes[at], at) for at in map(int, self._ranked(kind)) if at not in left)
        return (at for _, at in merge(sorted(used), unused))

    def _size(self, room: Column | list[int]) -> Column | float:
        """One operation at a time, since `sum` rounds differently from one Python to the next."""
        size: Column | float = 0.0
        for amount, total in zip(room, self._demand, strict=True):
            size = size + amount / float(total)
        return size
