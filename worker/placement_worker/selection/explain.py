"""Why no node takes a task: every node counted once, the closest one, and the same in a sentence."""

from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.events.decisions import Closest, Explanation
from placement_worker.events.model import Amounts
from placement_worker.events.quantity import format_quantity
from placement_worker.events.values import nearest
from placement_worker.rules.resources import Resource
from placement_worker.selection.classes import CompiledSpec, SchedulingClass


class Refusals(Struct, frozen=True):
    explanation: Explanation
    reasons: str  # such as "4 nodes fail disk == ssd; 5 nodes lack memory"


def shortfall(kind: SchedulingClass, rows: Rows) -> Any:
    """The worst that each row lacks, as a share of the need: 0 where there is room."""
    worst = 0.0
    for each in kind.resources:
        worst = np.maximum(worst, (each.need - each.available(rows)) / each.need)
    return worst


class Explainer:
    """Equal tasks share an answer for as long as nothing changes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._refusals: Cache[SchedulingClass, tuple[int, Refusals]] = cluster.caches.new()
        self._hopes: Cache[tuple[CompiledSpec, Amounts], tuple[int, bool]] = cluster.caches.new()

    def refusals(self, kind: SchedulingClass, among: Column | None) -> Refusals:
        """Account for these rows, or for all."""
        cluster = self._cluster
        if among is not None:
            return _explain(cluster, kind, among, among)
        known, generation = self._refusals.get(kind), cluster.log.generation
        if known is None or known[0] != generation:
            whole = cluster.whole()
            known = self._refusals.keep(kind, (generation, _explain(cluster, kind, whole.rows, whole.selector)))
        return known[1]

    def could_ever_fit(self, kind: SchedulingClass) -> bool:
        """Whether any node could take the task if it were empty."""
        cluster, key = self._cluster, (kind.compiled, kind.needs)
        known = self._hopes.get(key)
        if known is None or known[0] != cluster.node_changes:
            could = bool(np.count_nonzero(kind.could_ever_fit(cluster, cluster.every)))
            known = self._hopes.keep(key, (cluster.node_changes, could))
        return known[1]


def _explain(cluster: Cluster, kind: SchedulingClass, rows: Column, selector: slice | Column) -> Refusals:
    ruled_out: dict[str, int] = {}
    reasons = []
    left, count = np.ones(len(rows), np.bool_), len(rows)
    lack_resources = ~left
    for each in kind.filters:
        if not count:
            break
        refused = left & ~each.passes(selector)
        if refusals := int(np.count_nonzero(refused)):
            ruled_out[each.name] = refusals
            reasons.append(each.refusal(rows if refusals == len(rows) else rows[refused]))
            left ^= refused
            count -= refusals
            if isinstance(each, Resource):
                lack_resources |= refused
    for name, _ in kind.needs:
        if name not in cluster.listed and cluster.nodes:
            hint = f", and the nearest listed one is {nearest(name, sorted(cluster.listed))}" if cluster.listed else ""
            reasons.append(f"no node lists the resource {name}{hint}")
            break
    if count:
        reasons.append(f"{count} could take it")
    for ports in kind.compiled.ports:
        lack_resources &= ports.passes(selector)

    closest = None
    if np.count_nonzero(lack_resources):
        if (large_enough := lack_resources & kind.could_ever_fit(cluster, selector)).any():
            lack_resources = large_enough
        gaps = shortfall(kind, selector)
        gaps[~lack_resources] = np.inf
        closest = _closest(cluster, kind, int(rows[gaps.argmin()]))
        lacks = " and ".join(f"{amount} {name}" for name, amount in closest.short.items())
        reasons.append(f"the closest is {closest.node}, short of {lacks}")
    explanation = Explanation("no_fit", len(cluster.nodes), ruled_out, closest)
    return Refusals(explanation, "; ".join(reasons) or "the cell has no nodes")


def _closest(cluster: Cluster, kind: SchedulingClass, row: int) -> Closest:
    short = {
        each.resource: format_quantity(each.resource, each.need - int(each.available(row)))
        for each in kind.resources
        if not each.passes(row)
    }
    return Closest(cluster.node_at(row).id, short)
