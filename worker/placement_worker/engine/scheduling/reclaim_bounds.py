"""A lower bound on what evicting would cost on each node, in a cell that queues share."""

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.preemptible import LARGEST, TOTAL
from placement_worker.events.model import GPU, UNIT
from placement_worker.queues.queue import VICTIM_PRIORITY, VICTIM_ROW
from placement_worker.queues.reclaim import ReclaimPolicy, Suspects
from placement_worker.selection.classes import SchedulingClass

_ROUNDING = 1 + 1e-9  # the amounts are summed as floats


def reclaim_bounds(
    cluster: Cluster,
    policy: ReclaimPolicy,
    suspects: Suspects,
    kind: SchedulingClass,
    among: Column | None,
) -> tuple[Column, list[Column]]:
    """The rows where victims might make room, in id order, and a column for each part of `ReclaimPolicy.cost`."""
    victims, tops = suspects.victims, suspects.tops
    on_row = victims[:, VICTIM_ROW].astype(np.intp)
    if among is not None:
        kept = np.isin(on_row, among)
        victims, tops, on_row = victims[kept], tops[kept], on_row[kept]
    whole = cluster.whole()
    positions, at = np.unique(whole.positions[on_row], return_inverse=True)
    rows = whole.rows[positions]

    possible, count = kind.could_ever_fit(cluster, rows), np.ones(len(rows))
    for check in kind.compiled.dynamic:
        possible = possible & check.evictions_may_help(rows)
    if suspects.floor is not None:
        cluster.preemptible.refresh(cluster.at_row, [name for name, _ in kind.needs])
    for each in kind.resources:
        if suspects.floor is not None:  # tasks of the other queues may go too
            short, most = each.need - each.available(rows), cluster.preemptible.amounts(each.resource)
            possible = possible & (most[TOTAL][rows] >= short)
            count = np.maximum(count, -(-short // np.maximum(most[LARGEST][rows], 1)))
        elif (held := policy.amounts(victims, each.resource)) is not None:
            held = np.ceil(held / UNIT) * UNIT if each.resource == GPU else held  # the last share frees a device
            short, largest = (each.need - each.available(rows)) / _ROUNDING, np.ones(len(rows))
            possible = possible & (np.bincount(at, held, len(rows)) >= short)
            np.maximum.at(largest, at, held)
            count = np.maximum(count, np.ceil(short / largest))

    priorities, lowest, top = victims[:, VICTIM_PRIORITY], np.full(len(rows), np.inf), np.zeros(len(rows))
    np.minimum.at(lowest, at, priorities)
    np.maximum.at(top, at, np.where(priorities == lowest[at], tops, 0))
    chosen = np.flatnonzero(possible)
    return rows[chosen], [np.zeros(len(chosen), np.int64), lowest[chosen], -top[chosen], count[chosen]]
