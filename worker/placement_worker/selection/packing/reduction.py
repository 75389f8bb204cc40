"""Cuts a problem down to what matters, and sees whether it is plainly impossible."""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.measures import copies, demand, rescaled, supply, usable
from placement_worker.selection.packing.problem import Problem


def reduced(problem: Problem) -> tuple[Problem, Column, Column]:
    """A problem that has a fit if this one has, with the hardest kinds first; and what its kinds and bins were."""
    kinds = problem.counts.nonzero()[0]
    dimensions = problem.needs[kinds].any(axis=0)
    needs, counts, room = problem.needs[kinds][:, dimensions], problem.counts[kinds], problem.room[:, dimensions]
    allowed = usable(Problem(needs, counts, room, problem.allowed[kinds]))
    members = int(counts.sum())
    if len(room) > members:
        # Among this many bins one is always free of the other members, so a member never needs a later one.
        for row in allowed:
            row[row.nonzero()[0][members:]] = False
    bins = np.flatnonzero(allowed.any(axis=0))
    # Room that is less than the unit of all needs is of no use. Without it, the bounds are tighter.
    unit = np.gcd.reduce(needs, axis=0)
    small = Problem(needs // unit, counts, room[bins] // unit, allowed.take(bins, axis=1))
    order = np.argsort(-rescaled(small).needs.sum(axis=1) // np.maximum(small.allowed.sum(axis=1), 1), kind="stable")
    return Problem(small.needs[order], counts[order], small.room, small.allowed[order]), kinds[order], bins


def lacks_room(problem: Problem) -> bool:
    """Whether the bins are too small in sum, or for one kind by itself. `allowed` must hold only usable bins."""
    if any(needed > there for needed, there in zip(demand(problem), supply(problem), strict=True)):
        return True
    return any(
        copies(problem.needs[kind], problem.room, problem.counts[kind]) @ problem.allowed[kind] < problem.counts[kind]
        for kind in (problem.allowed.sum(axis=1) < problem.counts).nonzero()[0]
    )
