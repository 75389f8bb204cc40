"""Why no node takes a task: every node counted once, the closest one, and the same in a sentence."""

from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.events.decisions import Closest, Explanation
from placement_worker.events.quantity import format_quantity
from placement_worker.rules.checks import passing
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
        return _explain(cluster, shape, among)
    version, refusals = shape.memo.get("refusals", (None, None))
    if version != len(cluster.journal):
        refusals = _explain(cluster, shape, cluster.whole().rows)
        shape.memo["refusals"] = len(cluster.journal), refusals
    assert isinstance(refusals, Refusals)
    return refusals


def _explain(cluster: Cluster, shape: Shape, rows: Column) -> Refusals:
    ruled_out: dict[str, int] = {}
    reasons = []
    remaining = rows
    for check in shape.checks:
        passes = check.passes(remaining)
        if not passes.all():
            refused, remaining = remaining[~passes], remaining[passes]
            ruled_out[check.name] = len(refused)
            reasons.append(check.refusal(refused))
    if len(remaining):
        reasons.append(f"{len(remaining)} could take it")
    closest = _closest(cluster, shape, rows)
    if closest is not None:
        lacks = " and ".join(f"{amount} {name}" for name, amount in closest.short.items())
        reasons.append(f"the closest is {closest.node}, short of {lacks}")
    explanation = Explanation("no_fit", len(cluster.nodes), ruled_out, closest)
    return Refusals(explanation, "; ".join(reasons) or "the cell has no nodes")


def _closest(cluster: Cluster, shape: Shape, rows: Column) -> Closest | None:
    if not shape.resources:
        return None
    outline = shape.outline
    rows = rows[passing([*outline.before_resources, *outline.ports], rows) & ~passing(shape.resources, rows)]
    if not len(rows):
        return None
    row = int(rows[shortfall(shape, rows).argmin()])
    short = {
        check.resource: format_quantity(check.resource, check.need - int(check.available(row)))
        for check in shape.resources
        if not check.passes(row)
    }
    return Closest(cluster.node_at(row).id, short)
