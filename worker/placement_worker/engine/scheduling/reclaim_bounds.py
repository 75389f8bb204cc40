"""A lower bound on what evicting would cost on each node, in a cell that queues share."""

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Cycle
from placement_worker.events.model import GPU, UNIT, TaskRequest
from placement_worker.queues.queue import VICTIM_PRIORITY, VICTIM_ROW
from placement_worker.queues.reclaim import ReclaimPolicy
from placement_worker.selection.classes import SchedulingClass

_ROUNDING = 1 + 1e-9  # the amounts are summed as floats


def reclaim_bounds(
    cluster: Cluster,
    policy: ReclaimPolicy,
    request: TaskRequest,
    cycle: Cycle,
    kind: SchedulingClass,
    among: Column | None,
) -> tuple[Column, list[Column]]:
    """The rows where victims might make room, in id order, and a column for each part of `ReclaimPolicy.cost`."""
    victims, tops = policy.suspects(request, cycle)
    on_row = victims[:, VICTIM_ROW].astype(np.intp)
    index_of = np.zeros(cluster.length, np.intp)
    index_of[on_row] = 1
    rows = cluster.whole().rows if among is None else among
    rows = rows[index_of[rows] > 0]
    if among is not None:
        index_of[:] = -1
    index_of[rows] = np.arange(len(rows))
    at = index_of[on_row]
    if among is not None:
        victims, tops, at = victims[at >= 0], tops[at >= 0], at[at >= 0]

    possible, count = kind.could_ever_fit(cluster, rows), np.ones(len(rows))
    for check in kind.compiled.dynamic:
        possible = possible & check.evictions_may_help(rows)
    for each in kind.resources:
        if (held := policy.amounts(victims, each.resource)) is not None:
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
