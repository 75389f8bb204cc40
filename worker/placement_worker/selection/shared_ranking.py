"""Nodes in the strategy's order, for every class that has some filters in common. It outlasts changes to the nodes."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import NEVER
from placement_worker.rules.filter import Filter, passing

Entry: TypeAlias = tuple[int, str, int]
"""A node's cost, id and row."""


class Branch:
    """The nodes that agree on the first few attributes."""

    __slots__ = ("children", "entries", "path")

    def __init__(self, above: tuple[list[Entry], ...]) -> None:
        self.children: dict[int, Branch] = {}  # by the code of the next attribute
        self.entries: list[Entry] = []  # sorted: the best node of each child, or in a leaf all its nodes
        self.path = (self.entries, *above)


class SharedRanking:
    """A tree with a level for each attribute. It holds no filters, as those of its callers are up to date."""

    def __init__(self, cluster: Cluster, by: Sequence[str], costs: Column, filters: dict[Hashable, Filter]) -> None:
        self.keys = frozenset(filters)
        self.changes = Cursor(cluster.log)
        self.codes = [cluster.attribute(name).codes.data for name in by]
        self.root = Branch(())
        self._nodes, self._cost_at = cluster.at_row, costs.data
        self._entries: dict[int, Entry] = {}
        self._leaves: dict[int, Branch] = {}

        rows = cluster.by_id.rows
        rows = rows[passing(filters.values(), cluster.every)[rows]]
        rows = rows[np.argsort(costs[rows], kind="stable")]
        for row, cost in zip(rows.tolist(), costs[rows].tolist(), strict=True):
            entry = self._entries[row] = cost, cluster.node_at(row).id, row
            leaf = self._leaves[row] = self._leaf(row)
            for entries in leaf.path:
                entries.append(entry)
                if len(entries) > 1:
                    break

    def __len__(self) -> int:
        return len(self._entries)

    def close(self) -> None:
        """Free its memory, though walks may still hold it. It is then too far behind for any of them."""
        self.root, self._entries, self._leaves = Branch(()), {}, {}
        self.changes.fall_behind()

    def repair(self, tests: Sequence[Callable[[int], Any]]) -> None:
        """The tests are the filters that `keys` names. The cursor must still be within the log."""
        changed = self.changes.read(NEVER)
        assert changed is not None
        for row in changed if len(changed) == 1 else set(changed):
            old, old_leaf = self._entries.pop(row, None), self._leaves.pop(row, None)
            new = leaf = None
            for passes in tests:
                if not passes(row):
                    break
            else:
                node = self._nodes[row]
                assert node is not None  # as it is schedulable
                new = self._entries[row] = self._cost_at[row], node.id, row
                leaf = self._leaves[row] = self._leaf(row)
            if old_leaf is not None and old_leaf is not leaf:
                _replace(old_leaf, old, None)
                old = None
            if leaf is not None:
                _replace(leaf, old, new)

    def _leaf(self, row: int) -> Branch:
        branch = self.root
        for codes in self.codes:
            child = branch.children.get(codes[row])
            if child is None:
                child = branch.children[codes[row]] = Branch(branch.path)
            branch = child
        return branch


def _replace(leaf: Branch, old: Entry | None, new: Entry | None) -> None:
    for entries in leaf.path:
        best = entries[0] if entries else None
        if old is not None:
            del entries[0 if old is best else bisect_left(entries, old)]
        if new is not None:
            insort(entries, new)
        old, new = best, entries[0] if entries else None
        if old is new:
            return
