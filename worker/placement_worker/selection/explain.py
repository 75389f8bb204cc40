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
    count = len(rows)
    left: Any = None  # those that have passed so far, once some have not
    before_resources = after_resources = None
    for each in kind.filters:
        if not count:
            break
        passed = each.passes(selector) if left is None else left & each.passes(selector)
        if refusals := count - int(np.count_nonzero(passed)):
            ruled_out[each.name] = refusals
            if each.names_no_nodes or refusals == len(rows):
                reasons.append(each.refusal(rows[:refusals]))
            else:
                reasons.append(each.refusal(rows[~passed if left is None else left ^ passed]))
            if isinstance(each, Resource):  # these come one after another
                before_resources = left if after_resources is None else before_resources
                after_resources = passed
            left, count = passed, count - refusals
    for name, _ in kind.needs:
        if name not in cluster.listed and cluster.nodes:
            hint = f", and the nearest listed one is {nearest(name, sorted(cluster.listed))}" if cluster.listed else ""
            reasons.append(f"no node lists the resource {name}{hint}")
            break
    if count:
        reasons.append(f"{count} could take it")

    closest = None
    if after_resources is not None:
        short = ~after_resources if before_resources is None else before_resources ^ after_resources
        closest = _closest(cluster, kind, rows, selector, short)
    if closest is not None:
        lacks = " and ".join([f"{amount} {name}" for name, amount in closest.short.items()])
        reasons.append(f"the closest is {closest.node}, short of {lacks}")
    explanation = Explanation("no_fit", len(cluster.nodes), ruled_out, closest)
    return Refusals(explanation, "; ".join(reasons) or "the cell has no nodes")


def _closest(
    cluster: Cluster, kind: SchedulingClass, rows: Column, at: slice | Column, among: Column
) -> Closest | None:
    """Of the rows that lack only resources. Those that are large enough come first."""
    for ports in kind.compiled.ports:
        among = among & ports.passes(at)
    gaps = np.where(among, shortfall(kind, at), np.inf)
    if not among[index := gaps.argmin()]:
        return None
    if not kind.could_ever_fit(cluster, rows.item(index)):
        large_enough = np.where(kind.could_ever_fit(cluster, at), gaps, np.inf)
        index = other if large_enough[other := large_enough.argmin()] != np.inf else index
    row = rows.item(index)
    short = {
        each.resource: format_quantity(each.resource, each.need - int(each.available(row)))
        for each in kind.resources
        if not each.passes(row)
    }
    return Closest(cluster.node_at(row).id, short)
