"""What a node's room is worth to a mix of GPU requests.

The mix is 64 typical requests, one for each bit of a word. Each resource gives the word of those that it has room
for, so "how many of them fit here" is a few look-ups and a count of bits, however varied the requests are.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

import numpy as np

from placement_worker.cluster.columns import FLOOR, Column
from placement_worker.cluster.gpu_states import WHOLE
from placement_worker.events.limits import MAX_GPUS
from placement_worker.events.model import GPU, UNIT, Amounts

_SAMPLES = 64
_MAX_RESOURCES = 6  # besides GPUs; each adds to the time that a task takes
_GAP_ROOM = np.concatenate([np.arange(WHOLE), np.arange(MAX_GPUS + 1) * UNIT])
_NO_ROOM = 2**62


class Mix:
    def __init__(self, requests: Sequence[Amounts]) -> None:
        """There must be at least one request, and each must need a GPU."""
        needs = sorted(map(dict, sorted(requests)), key=itemgetter(GPU))
        typical = [needs[(2 * index + 1) * len(needs) // (2 * _SAMPLES)] for index in range(_SAMPLES)]
        asked = Counter(chain.from_iterable(needs))
        del asked[GPU]
        self.resources = [name for name, _ in asked.most_common(_MAX_RESOURCES)]

        self._ladders = [_Ladder([need.get(name, FLOOR) for need in typical]) for name in self.resources]
        self._fitting_gap = _Ladder([need[GPU] for need in typical]).fitting(_GAP_ROOM)
        self._fillable = _fillable({need[GPU] for need in typical})
        self._gap_worth = self._fillable * np.bitwise_count(self._fitting_gap)

        # A resource that few requests ask for says nothing about how many GPUs a node can keep busy.
        gpus = _trimmed_sum([need[GPU] for need in needs])
        self._gpus_fed = [
            (index, gpus / _trimmed_sum([need.get(name, 0) for need in needs]))
            for index, name in enumerate(self.resources)
            if 2 * asked[name] > len(needs)
        ]

    def worth(self, gaps: Column, free: Sequence[Column]) -> Column:
        """For each node, from its gaps and what it has free of each of `resources`. Below 2**24.

        Two thirds is the GPU room that the next request could use, summed over the mix. The last third is the same,
        cut to the share of that room that the node's other resources could keep busy.
        """
        fitting, room = self._fitting_gap.take(gaps), self._fillable.take(gaps)
        for ladder, amounts in zip(self._ladders, free, strict=True):
            fitting &= ladder.fitting(amounts)
        usable = np.add.reduce(room * np.bitwise_count(fitting))
        total = fed = np.maximum(np.add.reduce(room), 1)
        for index, ratio in self._gpus_fed:
            fed = np.minimum(fed, free[index] * ratio)
        # Floats only ever meet one row's values, and round the same way everywhere, so the result is reproducible.
        worth: Column = (usable * (2 + np.maximum(fed / total, 0))).astype(np.int64)
        return worth

    def gap_costs(self, share: int) -> Column:
        """By gap, a cost of putting the share there: the worth that the GPU loses, and then its room."""
        costs = np.full(len(_GAP_ROOM), _NO_ROOM)
        worth = self._gap_worth
        costs[share:WHOLE] = (worth[share:WHOLE] - worth[: WHOLE - share]) * 2 * UNIT + _GAP_ROOM[share:WHOLE]
        costs[WHOLE + 1 :] = (_SAMPLES * UNIT - worth[UNIT - share]) * 2 * UNIT + UNIT
        return costs


class _Ladder:
    """Which of the typical requests an amount of one resource is enough for."""

    def __init__(self, needs: list[int]) -> None:
        words, word = {}, 0
        for need, bit in sorted((need, bit) for bit, need in enumerate(needs)):
            word = words[need] = word | 1 << bit
        self._steps, self._words = np.array(list(words)), np.array([0, *words.values()], np.uint64)

    def fitting(self, amounts: Column) -> Column:
        return self._words[self._steps.searchsorted(amounts, "right")]


def _fillable(needs: set[int]) -> Column:
    """By gap, the most that any combination of these needs adds up to. Unused GPUs count in full.

    Without this, shares of 0.3 would each open a new GPU rather than leave 0.1 of one over.
    """
    sums = 1  # bit n is set if some combination makes n
    for need in needs:
        for _ in range(UNIT // need):
            sums |= (sums << need) & ((1 << WHOLE) - 1)
    partial = np.maximum.accumulate([room * (sums >> room & 1) for room in range(WHOLE)])
    return np.concatenate([partial, _GAP_ROOM[WHOLE:]])


def _trimmed_sum(amounts: list[int]) -> int:
    """The largest hundredth are cut down to the next, so that one absurd request can't skew the mix."""
    ceiling = sorted(amounts)[-1 - len(amounts) // 100]
    return sum([amount if amount < ceiling else ceiling for amount in amounts])
