"""Finds the best node for a task.

`_scan` is the definition: all checks and ranks over all nodes. The other ways run the same checks and ranks on fewer
rows, and answer only when they can be sure that the scan would agree.
"""

from collections.abc import Collection, Sequence

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.events.model import Amounts, Policy, Spec, TaskRequest
from placement_worker.rules.checks import passing
from placement_worker.rules.constraints import Constraints
from placement_worker.rules.defrag.strategy import Defrag
from placement_worker.rules.ranking import FlatRanking, Ranking, cost_columns
from placement_worker.rules.ranks import Costs, Rank, cheapest
from placement_worker.rules.shape import Outline, Shape, counts_own_job
from placement_worker.rules.shortlist import Shortlist
from placement_worker.rules.tree_ranking import TreeRanking

_ANSWERS_TO_REPAY = 4  # what a shortlist must have answered to have been worth making


class _Family:
    """The shapes of one outline."""

    __slots__ = ("least", "outline", "pause", "seen", "shapes", "shortlist", "skips")

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.shapes: dict[Amounts, Shape] = {}
        self.seen: set[Amounts] = set()
        self.shortlist: Shortlist | None = None
        self.least: Amounts | None = None  # what every shape that used the shortlist needs at least
        self.pause = self.skips = 1  # how many scans go by before the next shortlist


class Chooser:
    def __init__(self, cluster: Cluster, defrag: Defrag, policy: Policy) -> None:
        self._cluster = cluster
        self._defrag = defrag
        self._policy = policy
        self._constraints = Constraints(cluster)
        self._families: dict[Spec | tuple[Spec, str | None], _Family] = cluster.new_cache()
        self._last: tuple[TaskRequest, Shape] | None = None
        self._family: _Family  # of the last shape

    def set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._cluster.set_weights(policy.weights)
        self._cluster.invalidate()

    def shape(self, request: TaskRequest) -> Shape:
        """The request's shape. It is good until the next call, which may empty the caches."""
        spec = request.spec
        if self._families and self._last is not None:
            last, shape = self._last
            if request.resources is last.resources and spec is last.spec and request.job == last.job:
                return shape
        key = (spec, request.job) if counts_own_job(spec) else spec
        family = self._families.get(key)
        known = None if family is None else family.shapes.get(request.resources)
        if known is None:
            self._cluster.trim()
        if family is None or not self._families:
            outline = Outline(self._cluster, self._constraints, self._defrag, self._policy, spec, request.job or "")
            family = self._families[key] = _Family(outline)
        self._family = family
        if known is None:
            if request.resources in family.seen:
                known = self._add_shape(request.resources)
            else:  # many needs never come again, and a shape that is dropped at once costs much less
                family.seen.add(request.resources)
                self._cluster.charge(0)
                known = Shape(self._cluster, family.outline, request.resources)
        self._last = request, known
        return known

    def _add_shape(self, needs: Amounts) -> Shape:
        shape = self._family.shapes[needs] = Shape(self._cluster, self._family.outline, needs)
        self._cluster.charge(0)
        return shape

    def choose(self, shape: Shape, preferred: str | None, failing: Collection[str], among: Column | None) -> int:
        """The best row or `NO_ROW`. `failing` are nodes to avoid; `among` limits the choice to rows, in id order."""
        node = None if preferred is None else self._cluster.nodes.get(preferred)
        if node is not None and (among is None or node.row in among) and shape.takes(node.row):
            return node.row
        row = self.best(shape) if among is None else self._scan(shape, shape.ranks, among)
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

    def best(self, shape: Shape) -> int:
        """The best row by the shape's own ranks, or `NO_ROW`."""
        if shape.ranking is not None:
            row = shape.ranking.best()
            if row is not None:
                return row
            shape.ranking, shape.scans = None, 0
        if not shape.scans and shape.strategy.favours_room and (lesser := shape.lesser or self._lesser(shape)):
            # The best node for a task that needs next to nothing usually has room, and many needs share its ranking.
            row = None if lesser.ranking is None else lesser.ranking.best()
            if row is None:
                row = self.best(lesser)
            if row == NO_ROW:
                return row
            for check in shape.room:
                if not check.passes(row):
                    break
            else:
                return row
        shape.scans += 1
        if shape.scans > 1 and self._cluster.nodes:
            shape.ranking = self._rank(shape)
            return self.best(shape)
        row = self._from_shortlist(shape)  # a shape seen once is not worth a ranking
        return self._scan(shape, shape.ranks, None) if row is None else row

    def _lesser(self, shape: Shape) -> Shape | None:
        # The emptiest nodes are those that get reserved, and often have no GPUs. Any need at all rules them out.
        needs = tuple([(name, 1) for name, _ in shape.needs]) if shape.gpu or self._cluster.claims.by_row else ()
        if needs != shape.needs:
            shape.lesser = self._family.shapes.get(needs) or self._add_shape(needs)
        return shape.lesser

    def _rank(self, shape: Shape) -> Ranking:
        cluster, outline = self._cluster, shape.outline
        ranks = [*outline.preferences, shape.strategy]
        cluster.charge(len(ranks) + len(outline.spread))
        if outline.spread or outline.preferences:
            return TreeRanking(cluster, shape.checks, outline.counts, ranks, [rank.tally for rank in outline.spread])
        return FlatRanking(cluster, shape.checks, outline.counts, shape.strategy)

    def _from_shortlist(self, shape: Shape) -> int | None:
        family, outline = self._family, shape.outline
        if outline.counts or outline.spread or outline.preferences or not isinstance(shape.strategy, Costs):
            return None
        if family.least is None or not _covers(shape.needs, family.least):
            needs = dict(shape.needs)
            before = shape.needs if family.least is None else family.least
            family.least = tuple((name, min(amount, needs[name])) for name, amount in before if name in needs)
            family.shortlist = None
        if family.shortlist is None:
            if family.skips:
                family.skips -= 1
                return None
            least = Shape(self._cluster, outline, family.least)
            family.shortlist = Shortlist(self._cluster, least.checks, shape.strategy)
        row = family.shortlist.best(shape.checks)
        if row is None:
            family.pause = 0 if family.shortlist.answers >= _ANSWERS_TO_REPAY else min(2 * family.pause + 1, 255)
            family.shortlist, family.skips = None, family.pause
        return row

    def _scan(self, shape: Shape, ranks: Sequence[Rank], among: Column | None) -> int:
        whole = self._cluster.whole()
        rows = self._cluster.every if among is None else among
        passes = passing(shape.checks, rows)
        if not np.count_nonzero(passes):
            return NO_ROW
        columns = cost_columns(passes, ranks, rows)
        if among is None:
            return int(whole.rows[cheapest([column[whole.selector] for column in columns])])
        return int(among[cheapest(columns)])


def _covers(needs: Amounts, least: Amounts) -> bool:
    amounts = dict(needs)
    for name, amount in least:  # noqa: SIM110 - a generator is three times slower, on the path of every new shape
        if amounts.get(name, 0) < amount:
            return False
    return True
