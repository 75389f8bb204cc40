"""Finds the nodes where evicting lower priorities would make room, best first.

A node's exact victims take a small trial to find. So every node first gets a lower bound on its cost, from the
columns, and only nodes whose bound is the lowest are tried.
"""

from collections.abc import Iterator

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.spare import AT_LOWEST, LARGEST, TOTAL
from placement_worker.cluster.task import Task
from placement_worker.rules.ranks import RULED_OUT, cheapest
from placement_worker.rules.shape import Shape


def candidates(cluster: Cluster, shape: Shape, among: Column | None) -> Iterator[tuple[int, list[Task]]]:
    """Rows with their victims: the lowest top priority, then the fewest victims, then the smallest id."""
    if any(check.resource not in cluster.listed for check in shape.resources):
        return
    cluster.spare.refresh(cluster.at_row, [check.resource for check in shape.resources])
    bids = shape.memo.get("bids")
    if among is None and bids is not None:
        bids.repair(shape)
    else:
        bids = _Bids(cluster, shape, cluster.whole().rows if among is None else among)
        if among is None and not shape.outline.counts:  # with those, a change on one node is felt on others
            shape.memo["bids"] = bids
            cluster.charge(2)
    while (index := cheapest((bids.top, bids.count))) != NO_ROW:
        row = int(bids.rows[index])
        if row not in bids.victims:
            victims = bids.victims[row] = _victims(cluster, shape, row)
            bids.top[index] = victims[0].request.spec.priority if victims else RULED_OUT
            bids.count[index] = len(victims)
        else:
            yield row, bids.victims[row]
            bids.top[index] = RULED_OUT


class _Bids:
    """Each row's cost: exact for those in `victims`, and a lower bound for the rest."""

    def __init__(self, cluster: Cluster, shape: Shape, rows: Column) -> None:
        self._cluster = cluster
        self._seen = len(cluster.journal)
        self.rows = rows
        self.top, self.count = self._bounds(shape, rows)
        self.victims: dict[int, list[Task]] = {}

    def repair(self, shape: Shape) -> None:
        changed = list(dict.fromkeys(self._cluster.journal[self._seen :]))
        self._seen = len(self._cluster.journal)
        rows = np.array(changed, np.intp)
        positions = self._cluster.whole().positions[rows]
        self.top[positions], self.count[positions] = self._bounds(shape, rows)
        for row in changed:
            self.victims.pop(row, None)

    def _bounds(self, shape: Shape, rows: Column) -> tuple[Column, Column]:
        cluster, spare = self._cluster, self._cluster.spare
        possible = shape.could_ever_take(cluster, rows)
        for rule in shape.outline.counts:  # only tasks on the node itself can be evicted to meet one
            hosts = np.zeros(cluster.length, np.bool_)
            hosts[cluster.jobs.rows(rule.job)] = True
            possible = possible & (rule.passes(rows) | hosts[rows])
        top, count = spare.lowest[rows], np.ones(len(rows), np.int64)
        for check in shape.resources:
            short, amounts = check.need - check.available(rows), spare.amounts(check.resource)
            possible = possible & (amounts[TOTAL][rows] >= short)
            top = np.where(amounts[AT_LOWEST][rows] < short, spare.second_lowest[rows], top)
            count = np.maximum(count, -(-short // np.maximum(amounts[LARGEST][rows], 1)))
        return np.where(possible & (top < shape.outline.spec.priority), top, RULED_OUT), count


def _victims(cluster: Cluster, shape: Shape, row: int) -> list[Task]:
    """Take the lower priorities away, then put back each that leaves room: highest priority and oldest first."""
    priority = shape.outline.spec.priority
    lower = [
        task
        for task in cluster.node_at(row).tasks.values()
        if task.request.spec.preemptible and task.request.spec.priority < priority and task.order
    ]
    lower.sort(key=lambda task: (task.request.spec.priority, -task.order))
    journal_length = len(cluster.journal)

    # Once it fits, the rest would all be put back, so they need not be taken away. Unless it needs neighbors.
    needs_company = any(rule.low for rule in shape.outline.counts)
    lifted = []
    for task in lower:
        cluster.book(task, -1)
        lifted.append(task)
        if not needs_company and shape.takes(row):
            break
    victims = []
    for task in reversed(lifted):
        cluster.book(task, 1)
        if not shape.takes(row):
            cluster.book(task, -1)
            victims.append(task)
    helps = shape.takes(row)
    for task in victims:
        cluster.book(task, 1)
    del cluster.journal[journal_length:]  # the node is as it was, and no cache has looked in between
    return victims if helps else []
