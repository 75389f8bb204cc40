"""The scorer: a node's cost is the worth that it would lose, times the price of its GPUs. Tight packing breaks ties.

A cost depends only on the node's own row, the cell's nodes and the settled history. It does not depend on what was
cached or worked out beside it, so a restored cell decides as the original would have.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster import gpus
from placement_worker.cluster.caches import Cache
from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_POOL, Column, Rows, grown
from placement_worker.cluster.gpu_states import WHOLE, GpuStates
from placement_worker.cluster.node import USAGE_SCALE
from placement_worker.events.model import GPU, UNIT, Amounts, Spec
from placement_worker.selection.defrag.history import History
from placement_worker.selection.defrag.mix import Mix
from placement_worker.selection.defrag.prices import gpu_prices
from placement_worker.selection.strategies import StrategyScorer

# A cost is 24 bits of lost worth times 12 of price, above 16 bits of fit and 10 of vacancy.
_FIT_BITS, _VACANCY_BITS = 16, 10
_TIE_BITS = _FIT_BITS + _VACANCY_BITS
_VACANCY_SHIFT = USAGE_SCALE.bit_length() - _VACANCY_BITS
_IMBALANCE_SCALE = 2**12
_HALF = 0.50001  # a little over, so that float error can't round two equal halves apart
_MAX_RULE_SETS = 32  # each costs a pass over the nodes; rarer ones count as no rules
_FEW_PRICES = 32  # with more changed, the scorers start afresh
_BLOCK = 2048  # rows at a time, so that the work stays in the processor's cache


class Defrag:
    """What one cell has learned, and the scorers that follow from it."""

    def __init__(self, cluster: Cluster, history: History) -> None:
        self.history = history
        self._cluster = cluster
        self._lesson: _Lesson | None = None
        self._guess: tuple[Amounts, Mix] | None = None
        self._checked: Cache[None, _Outlook] = cluster.caches.new()  # since the nodes last changed
        self._latest: Cache[None, _Outlook] = cluster.tally_caches.new()
        self._scorers: Cache[tuple[Amounts, bool], _Scorer] = cluster.tally_caches.new()

    def learn(self, needs: Amounts, spec: Spec) -> None:
        """Take note of a request for GPUs. This may empty the cluster's caches."""
        self.history.add(needs, spec)
        if self._checked and self._checked[None].settled != self.history.settled(len(self._cluster.nodes)):
            self._cluster.caches.clear()

    def forget(self) -> None:
        self.history.clear()
        self._lesson = None
        self._cluster.caches.clear()

    def scorer(self, admitted: Callable[[Spec], Column], revocable: bool, needs: Amounts) -> "_Scorer":
        """`admitted` gives the rows that a spec's taints, role and constraints allow."""
        outlook = self._checked.get(None) or self._checked.keep(None, self._revised(self._new_outlook(admitted)))
        key = needs, revocable
        return self._scorers.get(key) or self._scorers.keep(key, _Scorer(self._cluster, outlook, needs, revocable), 1)

    def _revised(self, new: "_Outlook") -> "_Outlook":
        """A node that joins or leaves seldom changes what others cost, and then the scorers are still good."""
        old, cluster = self._latest.get(None), self._cluster
        if old is not None and old.mix is new.mix:
            repriced = np.flatnonzero(old.prices != new.prices)
            if len(repriced) <= _FEW_PRICES:
                old.prices[repriced] = new.prices[repriced]
                rows = repriced[repriced < len(cluster.at_row)].tolist()
                cluster.log.rows += [row for row in rows if cluster.at_row[row]]
                return old
        self._scorers.clear()
        return self._latest.keep(None, new)

    def _new_outlook(self, admitted: Callable[[Spec], Column]) -> "_Outlook":
        cluster = self._cluster
        settled = self.history.settled(len(cluster.nodes))
        if not settled:
            guess = _first_guess(cluster)
            if self._guess is None or self._guess[0] != guess:
                self._guess = guess, Mix([guess])
            return _Outlook(settled, self._guess[1], np.full(cluster.length, 1 << _TIE_BITS))
        if self._lesson is None or self._lesson.settled != settled:
            self._lesson = _Lesson(self.history, settled)
        return _Outlook(settled, self._lesson.mix, gpu_prices(cluster, self._lesson.demand, admitted) << _TIE_BITS)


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
    sizes, rows = cluster.capacity.amounts, cluster.whole().rows
    guess = {GPU: UNIT}
    if GPU in sizes:
        rows = rows[sizes[GPU][rows] > 0]
        for name in ("cpu", "memory"):
            if name in sizes:
                per_gpu = np.sort(sizes[name][rows] // (sizes[GPU][rows] // UNIT))
                guess[name] = int(per_gpu[len(rows) // 2]) // 2
    return tuple(sorted(item for item in guess.items() if item[1]))


class _Outlook(Struct):
    """What all scorers share."""

    settled: int
    mix: Mix
    prices: Column  # shifted above the ties


class _Scorer(StrategyScorer):
    """Costs for one need. They are worked out once for nodes that are alike, and then repaired from the change log."""

    def __init__(self, cluster: Cluster, outlook: _Outlook, needs: Amounts, revocable: bool) -> None:
        self._cluster, self._mix, self._prices = cluster, outlook.mix, outlook.prices
        self._needs = dict(needs)
        self._gpu = self._needs.pop(GPU, 0)
        self._pools = cluster.free.pools if revocable else {}
        self._gap_costs = self._mix.gap_costs(self._gpu) if 0 < self._gpu < UNIT else None
        self._costs: Column | None = None
        self._changes = Cursor(cluster.log)

    def cost(self, rows: Rows) -> Any:
        costs = self._costs
        changed = self._changes.read(0 if costs is None else len(costs))
        if costs is None or changed is None:
            costs = self._costs = self._all_costs()
            self._changes = Cursor(self._cluster.log)
        elif changed:
            self._repair(costs, set(changed))
        return costs[rows]

    def devices(self, row: int, free: Sequence[int], need: int) -> tuple[int, ...]:
        costs = self._gap_costs
        if costs is None:
            return gpus.tightest(free, need)
        gaps = [(WHOLE + 1 if room == UNIT else room, device) for device, room in enumerate(free) if room >= need]
        return (min((costs.item(gap), device) for gap, device in gaps)[1],)

    def _all_costs(self) -> Column:
        twins = self._cluster.gpu_states().twins()
        leaders = self._with_gpu_room(np.flatnonzero(twins == np.arange(len(twins))))
        loss, ties = np.zeros((2, len(twins)), np.int64)
        for start in range(0, len(leaders), _BLOCK):
            rows = leaders[start : start + _BLOCK]
            loss[rows], ties[rows] = self._loss_and_ties(rows)
        return grown(loss[twins] * self._prices[: len(twins)] + ties[twins], self._cluster.length)

    def _repair(self, costs: Column, changed: set[int]) -> None:
        rows = np.fromiter(changed, np.intp, len(changed))  # rows don't affect each other, so any order will do
        costs[rows] = 0
        rows = self._with_gpu_room(rows)
        if len(rows):
            loss, ties = self._loss_and_ties(rows)
            costs[rows] = loss * self._prices[rows] + ties

    def _with_gpu_room(self, rows: Column) -> Column:
        """The others cost 0, and the filters rule them out."""
        free = self._cluster.free
        roomy: Column = rows[free.amounts.get(GPU, free.nothing)[rows] >= self._gpu]
        return roomy

    def _loss_and_ties(self, rows: Column) -> tuple[Any, Column]:
        cluster, states = self._cluster, self._cluster.gpu_states()
        fit = states.gpu_room[rows] if self._gpu else self._imbalance(states, rows)
        vacancy = np.maximum(cluster.vacancy[rows] + USAGE_SCALE, 0) >> _VACANCY_SHIFT
        return self._loss(states, rows) if GPU in cluster.listed else 0, (fit << _VACANCY_BITS) + vacancy

    def _loss(self, states: GpuStates, rows: Column) -> Column:
        """Each row is taken twice, without the task and with it, since NumPy's cost here is by the call."""
        count, twice, room = len(rows), np.concatenate((rows, rows)), self._cluster.free
        gaps = states.gaps.take(twice, axis=1)
        self._take_gpus(gaps[:, count:])
        free = [room.amounts.get(name, room.nothing)[twice] for name in self._mix.resources]
        for name, amounts in zip(self._mix.resources, free, strict=True):
            amounts[count:] -= self._taken(name, rows)
        worth = self._mix.worth(gaps, free)
        return worth[:count] - worth[count:]

    def _take_gpus(self, gaps: Column) -> None:
        if self._gap_costs is not None:
            chosen = self._gap_costs[gaps].argmin(axis=0)
            opens = chosen == 0
            gaps[chosen, np.arange(len(chosen))] -= np.where(opens, 1, self._gpu)
            gaps[-1] = opens * (UNIT - self._gpu)
        elif self._gpu:
            gaps[0] -= self._gpu // UNIT

    def _imbalance(self, states: GpuStates, rows: Column) -> Column:
        """How much more would be left over on the node when its most used resource runs out, in shares of capacity."""
        cluster = self._cluster
        least = least_before = states.least_share[rows]
        used = np.zeros(len(rows))
        for name in self._needs:
            if name in cluster.listed:
                size, taken = np.maximum(cluster.capacity.amounts[name][rows], 1), self._taken(name, rows)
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
