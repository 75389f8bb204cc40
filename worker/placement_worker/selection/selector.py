"""What the engine asks about a task's nodes: its class, its best node, and the order of them all."""

from collections.abc import Collection

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.events.model import Policy
from placement_worker.rules.filter import Mask, passing
from placement_worker.rules.scorer import Preferences, Scorer
from placement_worker.selection.class_cache import ClassCache
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.defrag.strategy import Defrag
from placement_worker.selection.scan import scan
from placement_worker.selection.search import Search


class NodeSelector:
    def __init__(self, cluster: Cluster, defrag: Defrag, policy: Policy) -> None:
        self._cluster = cluster
        self._classes = classes = ClassCache(cluster, defrag, policy)
        self._search = search = Search(cluster, classes)
        # These are on the path of every task, so they are handed on as they are.
        self.class_of, self.compiled = classes.class_of, classes.compiled
        self.best, self.one_after_another = search.best, search.one_after_another

    def set_policy(self, policy: Policy) -> None:
        self._classes.policy = policy
        self._cluster.set_weights(policy.weights)
        self._cluster.caches.clear()

    def choose(
        self, kind: SchedulingClass, preferred: str | None, failing: Collection[str], among: Column | None
    ) -> int:
        """The best row or `NO_ROW`. `failing` are nodes to avoid; `among` limits the choice to rows, in id order."""
        node = None if preferred is None else self._cluster.nodes.get(preferred)
        if node is not None and (among is None or node.row in among) and kind.fits(node.row):
            return node.row
        row = self.best(kind) if among is None else scan(self._cluster, kind.filters, kind.scorers, among)
        if failing and row != NO_ROW and self._cluster.node_at(row).id in failing:
            other = self._search.best_with(kind, Mask("", None, ~self._marks(failing, np.bool_), "", "", ""), among)
            return row if other == NO_ROW else other
        return row

    def wishes(self, kind: SchedulingClass, preferred: str | None, failing: Collection[str]) -> list[Scorer]:
        """All that ranks nodes before the strategy does."""
        first = [] if preferred is None else [self._marking([preferred], -1)]
        return [*first, *([self._marking(failing, 1)] if failing else []), *kind.compiled.scorers]

    def order(self, kind: SchedulingClass, preferred: str | None, failing: Collection[str]) -> Column:
        """All rows, best first. Those that can take the task come before those that can't."""
        rows = self._cluster.whole().rows
        scorers = [*self.wishes(kind, preferred, failing), kind.strategy]
        keys = [~passing(kind.filters, rows), *(scorer.cost(rows) for scorer in scorers)]
        return rows[np.lexsort(keys[::-1])]

    def _marking(self, node_ids: Collection[str], cost: int) -> Scorer:
        return Preferences(self._marks(node_ids, np.int64) * cost)

    def _marks(self, node_ids: Collection[str], dtype: type) -> Column:
        nodes = self._cluster.nodes
        marks: Column = np.zeros(self._cluster.length, dtype)
        marks[[nodes[node_id].row for node_id in node_ids if node_id in nodes]] = 1
        return marks
