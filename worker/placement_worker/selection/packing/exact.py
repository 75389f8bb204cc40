"""Depth-first search, a member at a time. If it ends within its steps, it has a fit or a proof that there is none."""

from collections.abc import Sequence

import numpy as np

from placement_worker.selection.packing.measures import demand, supply
from placement_worker.selection.packing.problem import IMPOSSIBLE, NOT_FOUND, Packing, Problem

_FIELD = 80  # bits for a dimension: enough for the sum of all bins, and a guard bit


def _joined(vector: Sequence[int]) -> int:
    """A vector as one integer. With the guard bits set, one subtraction shows whether every dimension fits."""
    return sum(amount << _FIELD * dimension for dimension, amount in enumerate(vector))


def exact(problem: Problem, steps: int) -> Packing:
    """A step is a look at one bin for one member. The bins must be large enough in sum."""
    kinds = np.arange(len(problem.counts)).repeat(problem.counts).tolist()
    guards = _joined([1 << _FIELD - 1] * problem.needs.shape[1])
    needs = [_joined(need) for need in problem.needs.tolist()]
    least = [_joined(need) for need in np.minimum.accumulate(problem.needs[::-1])[::-1].tolist()]
    room = [_joined(vector) | guards for vector in problem.room.tolist()]
    choices = [row.nonzero()[0].tolist() for row in problem.allowed]
    admits = [column.tobytes() for column in problem.allowed.T]
    bins = [0] * len(kinds)

    def seat(member: int, spare: int) -> bool:
        nonlocal steps
        if member == len(kinds):
            return True
        kind = kinds[member]
        # Members of a kind can trade places, and so can bins that are alike: one order of each is enough.
        first = bins[member - 1] if member and kinds[member - 1] == kind else 0
        tried = set()
        steps -= len(choices[kind])
        for at in choices[kind]:
            before = room[at]
            after = before - needs[kind]
            if after & guards != guards or at < first or (before, admits[at]) in tried:
                continue
            tried.add((before, admits[at]))
            # What is left of a bin that can take nobody else is wasted, and only so much can be spared.
            left = spare if (after - least[kind]) & guards == guards else spare - (after ^ guards)
            if left & guards != guards:
                continue
            if steps < 0:
                return False
            room[at], bins[member] = after, at
            if seat(member + 1, left):
                return True
            room[at] = before
        return False

    if seat(0, (_joined(supply(problem)) - _joined(demand(problem))) | guards):
        return Packing(tuple(zip(kinds, bins, strict=True)))
    return NOT_FOUND if steps < 0 else IMPOSSIBLE
