"""Finds the best node for a task. Every node is considered; the caches only spare the work of looking again."""

from collections.abc import Collection, Sequence

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.events.model import Amounts, Policy, Spec, TaskRequest
from placement_worker.rules.checks import passing
from placement_worker.rules.constraints import Constraints
from placement_worker.rules.defrag.strategy import Defrag
from placement_worker.rules.ranking import Ranking, SpreadRanking, cost_columns
from placement_worker.rules.ranks import Costs, Rank, cheapest
from placement_worker.rules.shape import Outline, Shape, counts_own_job


class Chooser:
    def __init__(self, cluster: Cluster, defrag: Defrag, policy: Policy) -> None:
        self._cluster = cluster
        self._defrag = defrag
        self._policy = policy
        self._constraints = Constraints(cluster)
        self._outlines: dict[Spec | tuple[Spec, str | None], Outline] = cluster.new_cache()

    def set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._cluster.set_weights(policy.weights)
        self._cluster.invalidate()

    def shape(self, request: TaskRequest) -> Shape:
        """The request's shape. It is good until the next call, which may empty the caches."""
        spec = request.spec
        key = (spec, request.job) if counts_own_job(spec) else spec
        outline = self._outlines.get(key)
        if outline is not None and (shape := outline.shapes.get(request.resources)) is not None:
            return shape
        self._cluster.trim()
        if outline is None or not self._outlines:
            outline = Outline(self._cluster, self._constraints, self._defrag, self._policy, spec, request.job or "")
            self._outlines[key] = outline
        return self._add_shape(outline, request.resources)

    def _add_shape(self, outline: Outline, needs: Amounts) -> Shape:
        shape = outline.shapes[needs] = Shape(self._cluster, outline, needs)
        self._cluster.charge(0)
        return shape

    def choose(self, shape: Shape, preferred: str | None, failing: Collection[str], among: Column | None) -> int:
        """The best row or `NO_ROW`. `failing` are nodes to avoid; `among` limits the choice to rows, in id order."""
        if preferred is not None and (node := self._cluster.nodes.get(preferred)) is not None:  # noqa: SIM102
            if (among is None or node.row in among) and shape.takes(node.row):
                return node.row
        row = self._best(shape) if among is None else self._scan(shape, shape.ranks, among)
        if failing and row != NO_ROW and self._cluster.node_at(row).id in failing:
            return self._scan(shape, [self._avoiding(failing), *shape.ranks], among)
        return row

    def order(self, shape: Shape, preferred: str | None, failing: Collection[str]) -> Column:
        """All rows, best first. Those that can take the task come before those that can't."""
        rows = self._cluster.whole().rows
        others = ~self._avoiding([] if preferred is None else [preferred]).cost(rows)
        ranks = [self._avoiding(failing), *shape.ranks]
        keys = [~passing(shape.checks, rows), others, *(rank.cost(rows) for rank in ranks)]
        return rows[np.lexsort(keys[::-1])]

    def _avoiding(self, node_ids: Collection[str]) -> Rank:
        nodes = self._cluster.nodes
        costs = np.zeros(self._cluster.length, np.int64)
        costs[[nodes[node_id].row for node_id in node_ids if node_id in nodes]] = 1
        return Costs(costs)

    def _best(self, shape: Shape) -> int:
        if shape.ranking is not None:
            row = shape.ranking.best()
            if row is not None:
                return row
            shape.ranking, shape.scans = None, 0
        if not shape.scans and shape.needs and shape.strategy.favours_room:
            # The best node for a task that needs nothing usually has room, and all needs share that ranking.
            outline = shape.outline
            row = self._best(outline.shapes.get(()) or self._add_shape(outline, ()))
            if row == NO_ROW:
                return row
            for check in shape.room:
                if not check.passes(row):
                    break
            else:
                return row
        shape.scans += 1
        if shape.scans == 1 or not self._cluster.nodes:  # a shape seen once is not worth a ranking
            return self._scan(shape, shape.ranks, None)
        shape.ranking = self._rank(shape)
        return self._best(shape)

    def _rank(self, shape: Shape) -> Ranking:
        cluster, outline = self._cluster, shape.outline
        ranks = [*outline.preferences, shape.strategy]
        cluster.charge(len(ranks) + 2 * len(outline.spread))
        if outline.spread:
            return SpreadRanking(cluster, shape.checks, outline.counts, ranks, outline.spread)
        return Ranking(cluster, shape.checks, outline.counts, ranks, cluster.whole())

    def _scan(self, shape: Shape, ranks: Sequence[Rank], among: Column | None) -> int:
        if among is None:
            among = self._cluster.whole().rows
            columns = [column[among] for column in cost_columns(shape.checks, ranks, self._cluster.every)]
        else:
            columns = cost_columns(shape.checks, ranks, among)
        index = cheapest(columns)
        return NO_ROW if index == NO_ROW else int(among[index])
