"""A request's rules as filters and scorers. Tasks that are alike share them."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from operator import attrgetter
from types import EllipsisType
from typing import Any

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, ResourceColumns, Rows
from placement_worker.cluster.reservations import Backfill
from placement_worker.events.model import GPU, Amounts
from placement_worker.rules.filter import Filter, Mask, Scope, passing
from placement_worker.rules.registry import rules_of
from placement_worker.rules.resources import PooledResource, Ports, Reserved, Resource
from placement_worker.rules.rule import RuleContext
from placement_worker.rules.scorer import Preferences, Scorer, SpreadLevel
from placement_worker.selection.effort import Account, scan_effort
from placement_worker.selection.ranking import Ranking
from placement_worker.selection.strategies import StrategyScorer
from placement_worker.selection.walk import Walk


class CompiledSpec:
    """What follows from a request's spec and job. A rule that it doesn't use is simply not in its lists."""

    def __init__(self, context: RuleContext, strategy_for: Callable[[Amounts], StrategyScorer]) -> None:
        cluster, spec = context.cluster, context.spec
        self.spec = spec
        self.strategy_for = strategy_for
        self.filters: list[Filter] = []
        self.scorers: list[Scorer] = []
        for rule, args in rules_of(spec):
            self.filters += rule.filters(args, context)
            self.scorers += rule.scorers(args, context)
        self.static = [each for each in self.filters if each.scope is Scope.STATIC]
        self.dynamic = [each for each in self.filters if each.scope is not Scope.STATIC]
        self.counting = [each for each in self.dynamic if each.counts_mates]

        self.ports = [Ports(cluster, cluster.free, cluster.ports, spec)] if spec.ports or spec.static_ports else []
        reserved = cluster.reservations
        self.ports_beside_holder = [
            Ports(cluster, reserved.left, reserved.ports, spec) for _ in self.ports if reserved.by_row
        ]
        self.backfill = Backfill(reserved, spec) if spec.max_runtime or spec.preemptible else None

        # The selector's shortcuts.
        self.scan_effort = scan_effort(cluster, len(self.dynamic) + len(self.scorers))
        self.ranking_effort = self.scan_effort * (6 if self.scorers else 3)
        self.few = _few_rows(cluster, self.static)
        """All the rows that can pass, in id order, if they are few."""
        self.favourites = _favourites(cluster, self.scorers)
        """The rows with the least first cost, in id order, if they are few."""
        self.levels: tuple[str, ...] | EllipsisType | None = ...  # of the shared rankings that suit it
        self.pause = self.walks_to_skip = 0  # after walks that were too long

    def split_scorers(self) -> tuple[list[SpreadLevel], list[Scorer]]:
        """The levels of `spread` that come first, and the scorers after them."""
        first = takewhile(lambda each: isinstance(each, SpreadLevel), self.scorers)
        levels = [each for each in first if isinstance(each, SpreadLevel)]
        return levels, self.scorers[len(levels) :]

    def resource_filters(self, needs: Amounts, room: ResourceColumns) -> list[Resource]:
        amounts, views, nothing = room.amounts, room.views, room.nothing
        if self.spec.revocable:
            pools = room.pools
            return [
                PooledResource(name, need, amounts.get(name, nothing), nothing, pools.get(name)) for name, need in needs
            ]
        return [Resource(name, need, amounts.get(name, nothing), views.get(name, nothing)) for name, need in needs]


def _few_rows(cluster: Cluster, static: Sequence[Filter]) -> Column | None:
    for each in static:
        if isinstance(each, Mask) and each.is_final() and (rows := _if_few(cluster, each.mask)) is not None:
            return rows
    return None


def _favourites(cluster: Cluster, scorers: Sequence[Scorer]) -> Column | None:
    first = scorers[0] if scorers else None
    return _if_few(cluster, first.column == first.least) if isinstance(first, Preferences) else None


def _if_few(cluster: Cluster, mask: Column) -> Column | None:
    mask = mask[cluster.every]
    if np.count_nonzero(mask) > max(cluster.tuning.few_rows, len(cluster.nodes) // 16):
        return None
    nodes = filter(None, map(cluster.at_row.__getitem__, mask.nonzero()[0].tolist()))
    return np.array([node.row for node in sorted(nodes, key=attrgetter("id"))], np.intp)


class SchedulingClass:
    """A compiled spec with amounts of resources: all the filters and scorers of one kind of task.

    Use it at once, and ask the selector again later. It holds columns that only the cell's caches keep up to date.
    """

    __slots__ = (
        *("compiled", "filters", "gpu", "needs", "reserved", "resources", "room", "strategy"),
        *("account", "minimal", "ranking", "shared_tests", "walk"),
    )

    def __init__(self, cluster: Cluster, compiled: CompiledSpec, needs: Amounts, reserved: Column | None) -> None:
        """`reserved` is the column of rows that tasks further ahead have reserved, if there are any reservations."""
        self.compiled = compiled
        self.needs = needs
        self.reserved = reserved
        self.gpu = 0
        for name, amount in needs:
            if name == GPU:
                self.gpu = amount
        self.resources = compiled.resource_filters(needs, cluster.free)
        self.room: list[Filter] = [*self.resources, *compiled.ports]
        """The filters that follow those of the rules."""
        if reserved is not None and self.room:
            resources = compiled.resource_filters(needs, cluster.reservations.left)
            self.room.append(Reserved(reserved, [*resources, *compiled.ports_beside_holder], compiled.backfill))
        self.filters = compiled.filters + self.room
        self.strategy = compiled.strategy_for(needs)

        # The selector's shortcuts.
        self.minimal: SchedulingClass | None = None  # one that passes wherever this one does, and scores alike
        self.ranking: Ranking | None = None
        self.account: Account | None = None  # for a ranking of its own; None until it has been searched for
        self.walk: Walk | None = None
        self.shared_tests: Sequence[Callable[[int], Any]] = ()  # the filters that the walk's ranking applies

    @property
    def scorers(self) -> list[Scorer]:
        return [*self.compiled.scorers, self.strategy]

    def with_needs(self, cluster: Cluster, needs: Amounts) -> "SchedulingClass":
        return SchedulingClass(cluster, self.compiled, needs, self.reserved)

    def is_bound(self, rows: Rows) -> Any:
        """Which rows have a reservation that the task must respect."""
        return self.room[-1].binds(rows) if self.room and isinstance(self.room[-1], Reserved) else np.False_

    def fits(self, row: int) -> bool:
        return all(each.passes(row) for each in self.filters)

    def could_ever_fit(self, cluster: Cluster, rows: Rows) -> Any:
        """Which rows would pass if they held no tasks, leaving aside the rules that depend on tasks."""
        compiled, capacity = self.compiled, cluster.capacity
        mask = passing([*compiled.static, *compiled.resource_filters(self.needs, capacity)], rows)
        return mask & (capacity.ports[rows] >= compiled.spec.ports) if compiled.spec.ports else mask
