"""A node as an event."""

from typing import Any

from placement_worker.kubernetes import names, resources, taints
from placement_worker.kubernetes.objects import Node

_FIELDS = {"region": "topology.kubernetes.io/region", "zone": "topology.kubernetes.io/zone"}


def node_update(node: Node) -> dict[str, Any]:
    """It has no `state`: some pods tolerate an unschedulable node, and an operator's `draining` must stand."""
    given = node.metadata.labels
    labels = {names.key(key): value for key, value in given.items()} | {names.CLUSTER: ""}
    if node.spec.unschedulable:
        labels[names.UNSCHEDULABLE] = "true"
    if soft := taints.soft(node.spec.taints):
        labels[names.SOFT_TAINTS] = soft
    return {
        "type": "node.update",
        "node": node.metadata.name,
        **{field: given[key] for field, key in _FIELDS.items() if given.get(key)},  # for people; rules read labels
        "labels": labels,
        "resources": resources.written(resources.allocatable(node)),
        "taints": taints.hard(node.spec.taints),
    }
