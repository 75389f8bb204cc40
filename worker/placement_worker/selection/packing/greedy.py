"""Seats a whole kind at a time, so the number of members costs next to nothing."""

from collections.abc import Callable

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.measures import copies
from placement_worker.selection.packing.problem import NOT_FOUND, Packing, Problem

Share = Callable[[Column, int], Column]
"""From how many members each bin could take, and how many there are, to how many each gets."""


def first_fit(fit: Column, count: int) -> Column:
    before = fit.cumsum() - fit
    taken: Column = np.minimum(np.maximum(count - before, 0), fit)
    return taken


def evenly(fit: Column, count: int) -> Column:
    """In proportion to the room, which leaves some of every bin for kinds that need other things."""
    taken: Column = np.diff(-(-fit.cumsum() * count // fit.sum()), prepend=0)
    return taken


def greedy(problem: Problem, share: Share, tries: int) -> Packing:
    """A kind that finds no room goes first in the next try."""
    order = list(range(len(problem.counts)))
    for _ in range(tries):
        room, seated = problem.room.copy(order="F"), []
        for kind in order:
            need, count = problem.needs[kind], int(problem.counts[kind])
            fit = copies(need, room, count) * problem.allowed[kind]
            if fit.sum() < count:
                order.remove(kind)
                order.insert(0, kind)
                break
            taken = share(fit, count)
            bins = taken.nonzero()[0]
            room[bins] -= taken[bins, None] * need
            seated.append((kind, bins.repeat(taken[bins])))
        else:
            return Packing(tuple((kind, at) for kind, bins in seated for at in bins.tolist()))
    return NOT_FOUND
