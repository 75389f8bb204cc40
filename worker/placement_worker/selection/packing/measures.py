"""Sums and sizes of vectors. They are all integers, so every platform ranks alike."""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.problem import Problem

_FINE = 2**40


def demand(problem: Problem) -> list[int]:
    """What all the members need, in each dimension."""
    return _sums(problem.needs, problem.counts)


def supply(problem: Problem) -> list[int]:
    return _sums(problem.room, np.ones(len(problem.room), np.int64))


def _sums(vectors: Column, counts: Column) -> list[int]:
    # In halves, since a whole sum may not fit in 64 bits.
    highs, lows = (counts @ (vectors >> 32)).tolist(), (counts @ (vectors & 0xFFFFFFFF)).tolist()
    return [(high << 32) + low for high, low in zip(highs, lows, strict=True)]


def usable(problem: Problem) -> Column:
    """Kinds × bins: whether one member could go there, if it were alone."""
    fits = problem.allowed.copy()
    for needs, room in zip(problem.needs.T, np.ascontiguousarray(problem.room.T), strict=True):
        fits &= needs[:, None] <= room
    return fits


def copies(need: Column, room: Column, most: int) -> Column:
    """How many times the need fits in each bin."""
    fit = np.full(len(room), most)
    for dimension in need.nonzero()[0]:
        np.minimum(fit, room[:, dimension] // need[dimension], out=fit)
    return fit


def rescaled(problem: Problem) -> Problem:
    """With a demand of about 2**40 in every dimension, so that dimensions can be added up and nothing overflows.

    A larger demand loses its last bits, with needs rounded up and room down: a fit here is a fit in the original.
    """
    needs, room = np.zeros_like(problem.needs), np.zeros_like(problem.room)
    for dimension, total in enumerate(demand(problem)):
        if total:
            up, down = max(_FINE // total, 1), max(total // (16 * _FINE), 1)
            needs[:, dimension] = -(-problem.needs[:, dimension] // down) * up
            room[:, dimension] = np.minimum(problem.room[:, dimension] // down, 2 * total // down) * up
    return Problem(needs, problem.counts, room, problem.allowed)
