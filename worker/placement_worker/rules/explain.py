"""Why no node takes a task: every node counted once, the closest one, and the same in a sentence."""

from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.events.decisions import Closest, Explanation
from placement_worker.events.quantity import format_quantity
from placement_worker.rules.checks import Resource
from placement_worker.rules.shape import Shape


class Refusals(Struct, frozen=True):
    explanation: Explanation
    reasons: str  # such as "4 nodes fail disk == ssd; 5 nodes lack memory"


def shortfall(shape: Shape, rows: Rows) -> Any:
    """The worst that each row lacks, as a share of the need: 0 where there is room."""
    worst = 0.0
    for check in shape.resources:
        worst = np.maximum(worst, (check.need - check.available(rows)) / check.need)
    return worst


def explain(cluster: Cluster, shape: Shape, among: Column | None = None) -> Refusals:
    """Account for these rows, or for all. Equal tasks share the answer for as long as nothing changes."""
    if among is not None:
        return _explain(cluster, shape, among, among)
    version, refusals = shape.memo.get("refusals", (None, None))
    if version != len(cluster.journal):
        refusals = _explain(cluster, shape, cluster.whole().rows, cluster.whole().selector)
        shape.memo["refusals"] = len(cluster.journal), refusals
    assert isinstance(refusals, Refusals)
    return refusals


def _explain(cluster: Cluster, shape: Shape, rows: Column, selector: slice | Column) -> Refusals:
    ruled_out: dict[str, int] = {}
    reasons = []
    left, count = np.ones(len(rows), np.bool_), len(rows)
    lack_resources = ~left
    for check in shape.checks:
        if not count:
            break
        refused = left & ~check.passes(selector)
        if refusals := int(np.count_nonzero(refused)):
            ruled_out[check.name] = refusals
            reasons.append(check.refusal(rows if refusals == len(rows) else rows[refused]))
            left ^= refused
            count -= refusals
            if isinstance(check, Resource):
                lack_resources |= refused
    if count:
        reasons.append(f"{count} could take it")
    for ports in shape.outline.ports:
        lack_resources &= ports.passes(selector)

    closest = None
    if np.count_nonzero(lack_resources):
        gaps = shortfall(shape, selector)
        gaps[~lack_resources] = np.inf
        closest = _closest(cluster, shape, int(rows[gaps.argmin()]))
        lacks = " and ".join(f"{amount} {name}" for name, amount in closest.short.items())
        reasons.append(f"the closest is {closest.node}, short of {lacks}")
    explanation = Explanation("no_fit", len(cluster.nodes), ruled_out, closest)
    return Refusals(explanation, "; ".join(reasons) or "the cell has no nodes")


def _closest(cluster: Cluster, shape: Shape, row: int) -> Closest:
    short = {
        check.resource: format_quantity(check.resource, check.need - int(check.available(row)))
        for check in shape.resources
        if not check.passes(row)
    }
    return Closest(cluster.node_at(row).id, short)
