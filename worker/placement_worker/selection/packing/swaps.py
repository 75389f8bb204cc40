"""Local search: seats everyone, overfilling bins, and then moves and swaps members until no bin is overfull.

An overflow that lasts weighs more and more, which drives the search out of dead ends.
"""

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.selection.packing.problem import NOT_FOUND, Packing, Problem

_NEVER = 2**62
_STEP = 4_000  # what a step costs besides its arithmetic, in amounts compared
_MOVERS = 24  # the most members that one step tries to move
_REST = 3  # steps for which a member stays where it was put


def swaps(problem: Problem, work: int) -> Packing:
    """The problem must be `rescaled`. Work is counted in amounts compared."""
    kinds = np.arange(len(problem.counts)).repeat(problem.counts)
    members, (bins, dimensions) = len(kinds), problem.room.shape
    # Every bin also holds a blank, which needs nothing and never leaves. A move is a swap with a blank.
    needs = np.hstack([problem.needs[kinds].T, np.zeros((dimensions, bins), np.int64)])
    barred = np.vstack([~problem.allowed[kinds], np.zeros((bins, bins), bool)])
    kinds_and_blanks = np.concatenate([kinds, np.full(bins, -1)])
    over = -problem.room.T.copy()
    at = np.concatenate([_start(needs[:, :members], barred, over), np.arange(bins)])
    weights = np.ones_like(over)
    rests_until = np.zeros(members + bins, np.int64)
    step = 0
    while True:
        costs = (np.maximum(over, 0) * weights).sum(axis=0).take(at)
        movers = costs[:members].nonzero()[0]
        if not len(movers):
            return Packing(tuple(zip(kinds.tolist(), at[:members].tolist(), strict=True)))
        if work < 0:
            return NOT_FOUND
        step += 1
        if len(movers) > _MOVERS:
            movers = np.roll(movers, -step * _MOVERS)[:_MOVERS]
        homes, over_at, weights_at = at[movers], over.take(at, axis=1), weights.take(at, axis=1)
        gain = needs[:, None, :] - needs.take(movers, axis=1)[:, :, None]  # dimensions × movers × partners
        work -= _STEP + gain.size
        here = np.maximum(over.take(homes, axis=1)[:, :, None] + gain, 0) * weights.take(homes, axis=1)[:, :, None]
        there = np.maximum(over_at[:, None, :] - gain, 0) * weights_at[:, None, :]
        change = (here + there).sum(axis=0) - costs[movers, None] - costs
        resting = rests_until > step
        useless = (homes[:, None] == at) | (kinds[movers, None] == kinds_and_blanks) | resting[movers, None] | resting
        change[useless | barred[movers].take(at, axis=1) | barred.T[homes]] = _NEVER
        row, partner = divmod(int(change.argmin()), members + bins)
        if change[row, partner] >= 0:
            weights += over > 0
        if change[row, partner] < _NEVER:
            mover, home, away = movers[row], homes[row], at[partner]
            over[:, home] += gain[:, row, partner]
            over[:, away] -= gain[:, row, partner]
            at[mover], rests_until[mover] = away, step + _REST
            if partner < members:
                at[partner], rests_until[partner] = home, step + _REST


def _start(needs: Column, barred: Column, over: Column) -> list[int]:
    """Puts each member where the worst dimension is left with the most room, and adds it to `over`."""
    bins = []
    for member, need in enumerate(needs.T):
        at = int(np.where(barred[member], _NEVER, (over + need[:, None]).max(axis=0)).argmin())
        over[:, at] += need
        bins.append(at)
    return bins
