"""A cell's nodes, searched and sorted."""

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import Node
from placement_worker.observe.web.node_map import shares

ORDERS = ("node", "zone", "state", "usage", "tasks")
BY_RESOURCE = "resource:"  # followed by its name

_STATES = ("ready", "drained", "cordoned", "draining", "silent", "down", "lost")  # from good to bad


def node_ids(cluster: Cluster, find: str, order: str, descending: bool) -> list[str]:
    """Those that have every word of `find`. Ties are in id order."""
    rows = cluster.whole().rows
    nodes = list(map(cluster.node_at, rows.tolist()))
    keys = _keys(cluster, rows, nodes, order)
    ordered = [nodes[at] for at in np.argsort(-keys if descending else keys, kind="stable").tolist()]
    if words := find.casefold().split():
        texts = zip(ordered, map(_text, ordered), strict=True)
        ordered = [node for node, text in texts if all(word in text for word in words)]
    return [node.id for node in ordered]


def _keys(cluster: Cluster, rows: Column, nodes: list[Node], order: str) -> Column:
    if order == "node":
        return np.arange(len(rows))
    if order == "state":
        return np.array([_STATES.index(_state(node)) for node in nodes])
    if order == "zone":
        zones = [_zone(node) for node in nodes]
        places = {zone: place for place, zone in enumerate(sorted(set(zones)))}
        return np.array([places[zone] for zone in zones])
    if order == "tasks":
        return np.array([len(node.tasks) for node in nodes])
    return shares(cluster, rows, None if order == "usage" else order.removeprefix(BY_RESOURCE))


def _state(node: Node) -> str:
    if node.health != "alive":
        return node.health
    return "drained" if node.drained else node.state


def _zone(node: Node) -> str:
    return node.labels.get("zone", "") if node.zone is None else node.zone


def _text(node: Node) -> str:
    labels = map("=".join, node.labels.items())
    return " ".join(
        (node.id, node.host, _zone(node), node.region or "", _state(node), *labels, *node.taints)
    ).casefold()
