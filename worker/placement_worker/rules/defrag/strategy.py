"""The rank: a node's cost is the worth that it would lose, times the price of its GPUs. Tight packing breaks ties.

A cost depends only on the node's own row, the cell's nodes and the settled history. It does not depend on what was
cached or worked out beside it, so a restored cell decides as the original would have.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from placement_worker.cluster import gpus
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_POOL, Column, Rows
from placement_worker.cluster.node import USAGE_SCALE
from placement_worker.cluster.states import WHOLE
from placement_worker.events.model import GPU, UNIT, Amounts, Spec
from placement_worker.rules.defrag.history import History
from placement_worker.rules.defrag.mix import Mix
from placement_worker.rules.defrag.prices import gpu_prices

# A cost is 24 bits of lost worth times 12 of price, above 16 bits of fit and 10 of vacancy.
_FIT_BITS, _VACANCY_BITS = 16, 10
_TIE_BITS = _FIT_BITS + _VACANCY_BITS
_VACANCY_SHIFT = USAGE_SCALE.bit_length() - _VACANCY_BITS
_IMBALANCE_SCALE = 2**12
_HALF = 0.50001  # a little over, so that float error can't round two equal halves apart
_MAX_RULE_SETS = 32


class Defrag:
    """What one cell has learned, and the ranks that follow from it."""

    def __init__(self, cluster: Cluster, history: History) -> None:
        self.history = history
        self._cluster = cluster
        self._lesson: _Lesson | None = None
        self._cache: dict[None, _Appraisal] = cluster.new_cache()
        self._ranks: dict[tuple[Amounts, bool], _Rank] = cluster.new_cache()

    def learn(self, needs: Amounts, spec: Spec) -> None:
        """Take note of a request for GPUs. This may empty the cluster's caches."""
        self.history.add(needs, spec)
        if self._cache and self._cache[None].settled != self.history.settled(len(self._cluster.nodes)):
            self._cluster.invalidate()

    def forget(self) -> None:
        self.history.clear()
        self._lesson = None
        self._cluster.invalidate()

    def rank(self, admitted: Callable[[Spec], Column], revocable: bool, needs: Amounts) -> "_Rank":
        """`admitted` gives the rows that a spec's taints, role and constraints allow."""
        appraisal = self._cache.get(None)
        if appraisal is None:
            appraisal = self._cache[None] = self._appraise(admitted)
        rank = self._ranks.get((needs, revocable))
        if rank is None:
            rank = self._ranks[needs, revocable] = _Rank(self._cluster, appraisal, needs, revocable)
        return rank

    def _appraise(self, admitted: Callable[[Spec], Column]) -> "_Appraisal":
        cluster = self._cluster
        settled = self.history.settled(len(cluster.nodes))
        if not settled:
            return _Appraisal(cluster, settled, Mix([_first_guess(cluster)]), np.ones(cluster.length, np.int64))
        if self._lesson is None or self._lesson.settled != settled:
            self._lesson = _Lesson(self.history, settled)
        return _Appraisal(cluster, settled, self._lesson.mix, gpu_prices(cluster, self._lesson.demand, admitted))


class _Lesson:
    """What follows from the history alone, and so outlasts changes to the nodes."""

    def __init__(self, history: History, settled: int) -> None:
        self.settled = settled
        window = history.window(settled)
        self.mix = Mix([seen.needs for seen in window])
        rule_sets = Counter((seen.role, seen.constraints, seen.tolerations) for seen in window)
        common = [
            (Spec(role=role, constraints=constraints, tolerations=tolerations), count)
            for (role, constraints, tolerations), count in rule_sets.most_common(_MAX_RULE_SETS)
        ]
        rest = len(window) - sum(count for _, count in common)
        self.demand = [(rules, count / len(window)) for rules, count in [*common, (Spec(), rest)] if count]


def _first_guess(cluster: Cluster) -> Amounts:
    """Until a GPU is asked for, expect requests for one, with half the CPU and memory that usually come with one."""
    sizes, rows = cluster.size.amounts, cluster.whole().rows
    guess = {GPU: UNIT}
    if GPU in sizes:
        rows = rows[sizes[GPU][rows] > 0]
        for name in ("cpu", "memory"):
            if name in sizes and (amount := int(np.median(sizes[name][rows] / sizes[GPU][rows]) * UNIT / 2)):
                guess[name] = amount
    return tuple(sorted(guess.items()))


class _Followed:
    """A column that is a function of each node's state: worked out once for nodes that are alike, then repaired."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._column: Column | None = None
        self._seen = 0
        cluster.charge(1)

    def current(self, compute: Callable[[Column], Column]) -> Column:
        journal, column = self._cluster.journal, self._column
        behind = len(journal) - self._seen
        if column is None or behind > len(column):
            twins = self._cluster.states().twins()
            leaders = np.flatnonzero(twins == np.arange(len(twins)))
            column = np.empty(len(twins), np.int64)
            column[leaders] = compute(leaders)
            column = self._column = column[twins]
        elif behind:
            rows = np.fromiter(set(journal[self._seen :]), np.intp)  # rows don't affect each other
            column[rows] = compute(rows)
        self._seen = len(journal)
        return column


class _Appraisal:
    """The worth and price of every node as it stands. All ranks share it, until the cluster's caches are emptied."""

    def __init__(self, cluster: Cluster, settled: int, mix: Mix, prices: Column) -> None:
        self.settled, self.mix = settled, mix
        self.surcharges = (prices - 1) << _TIE_BITS
        self.free = [cluster.free.amounts.get(name, cluster.free.nothing) for name in mix.resources]
        self._cluster = cluster
        self._worth = _Followed(cluster)

    def worth(self) -> Column:
        return self._worth.current(self._worth_of)

    def _worth_of(self, rows: Column) -> Column:
        return self.mix.worth(self._cluster.states().gaps.take(rows, axis=0), [free[rows] for free in self.free])


class _Rank:
    favours_room = False

    def __init__(self, cluster: Cluster, appraisal: _Appraisal, needs: Amounts, revocable: bool) -> None:
        self._cluster, self._appraisal = cluster, appraisal
        self._needs = dict(needs)
        self._gpu = self._needs.pop(GPU, 0)
        self._pools = cluster.free.pools if revocable else {}
        self._gap_costs = appraisal.mix.gap_costs(self._gpu) if 0 < self._gpu < UNIT else None
        self._costs_at_unit_price = _Followed(cluster)

    def cost(self, rows: Rows) -> Any:
        costs = self._costs_at_unit_price.current(self._costs_of)[rows]
        return costs + (costs >> _TIE_BITS) * self._appraisal.surcharges[rows]

    def devices(self, row: int, free: Sequence[int], need: int) -> tuple[int, ...]:
        costs = self._gap_costs
        if costs is None:
            return gpus.tightest(free, need)
        gaps = [(WHOLE + 1 if room == UNIT else room, device) for device, room in enumerate(free) if room >= need]
        return (min((costs.item(gap), device) for gap, device in gaps)[1],)

    def _costs_of(self, rows: Column) -> Column:
        cluster = self._cluster
        if not self._gpu:
            costs = self._ties(rows, self._imbalance(rows))
            return costs + (self._loss(rows) << _TIE_BITS) if GPU in cluster.listed else costs
        costs = np.zeros(len(rows), np.int64)  # the checks rule out those that keep this
        roomy = cluster.free.amounts.get(GPU, cluster.free.nothing)[rows] >= self._gpu
        rows = rows[roomy]
        if len(rows):
            costs[roomy] = self._ties(rows, cluster.states().gpu_room[rows]) + (self._loss(rows) << _TIE_BITS)
        return costs

    def _ties(self, rows: Column, fit: Column) -> Column:
        vacancy = np.maximum(self._cluster.vacancy[rows] + USAGE_SCALE, 0)
        ties: Column = (fit << _VACANCY_BITS) + (vacancy >> _VACANCY_SHIFT)
        return ties

    def _loss(self, rows: Column) -> Column:
        appraisal = self._appraisal
        gaps = self._cluster.states().gaps.take(rows, axis=0)
        if self._gap_costs is not None:
            chosen = self._gap_costs[gaps].argmin(axis=1)
            opens = chosen == 0
            gaps[np.arange(len(rows)), chosen] -= np.where(opens, 1, self._gpu)
            gaps[:, -1] = opens * (UNIT - self._gpu)
        elif self._gpu:
            gaps[:, 0] -= self._gpu // UNIT
        names = appraisal.mix.resources
        left = [free[rows] - self._taken(name, rows) for name, free in zip(names, appraisal.free, strict=True)]
        loss: Column = appraisal.worth()[rows] - appraisal.mix.worth(gaps, left)
        return loss

    def _imbalance(self, rows: Column) -> Column:
        """How much more would be left over on the node when its most used resource runs out, in shares of capacity."""
        cluster, states = self._cluster, self._cluster.states()
        least = least_before = states.least_share[rows]
        used = np.zeros(len(rows))
        for name in self._needs:
            if name in cluster.listed:
                size, taken = np.maximum(cluster.size.amounts[name][rows], 1), self._taken(name, rows)
                used += taken / size
                least = np.where(taken, np.minimum(least, (cluster.free.amounts[name][rows] - taken) / size), least)
        growth = states.resource_count[rows] * (least_before - least) - used
        scaled = growth * _IMBALANCE_SCALE + (2 ** (_FIT_BITS - 1) + _HALF)
        imbalance: Column = np.minimum(np.maximum(scaled, 0), 2**_FIT_BITS - 1).astype(np.int64)
        return imbalance

    def _taken(self, name: str, rows: Column) -> Any:
        """What the task would take from ordinary capacity."""
        need = self._needs.get(name, 0)
        return np.where(self._pools[name][rows] == NO_POOL, need, 0) if name in self._pools else need
