"""A cell's nodes as one byte each, by zone and then by id, made from the columns with no loop over nodes."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import USAGE_SCALE
from placement_worker.events.model import GPU

# A level is a percentage of use, or LACKS. static/map.js reads these.
LACKS = 101  # the node has none of the resource
CLOSED = 128  # added to the level of a node that takes nothing new
DOWN = 255

MAX_ZONES = 48
_FULLEST = 3


class Zone(Struct, frozen=True):
    name: str | None  # None: the nodes without one, or else `merged` zones that are too many to show apart
    nodes: int
    merged: int = 0


class NodeMap(Struct, frozen=True):
    zones: list[Zone]
    levels: bytes
    fullest: list[tuple[str, float]]  # of the nodes that are up: the id, and the share in use


class Layout(NamedTuple):
    zones: list[Zone]
    rows: Column


def lay_out(cluster: Cluster) -> Layout:
    rows, zone = cluster.whole().rows, cluster.attribute("zone")
    codes = zone.codes[rows]
    sizes = np.bincount(codes)
    largest = np.argsort(-sizes, kind="stable")[: min(MAX_ZONES, int(np.count_nonzero(sizes)))].tolist()
    shown = sorted(largest, key=lambda code: (code == MISSING, zone.values[code]))
    zones = [Zone(zone.values[code], int(sizes[code])) for code in shown]
    if rest := len(rows) - sum(one.nodes for one in zones):
        zones.append(Zone(None, rest, merged=int(np.count_nonzero(sizes)) - len(shown)))
    places = np.full(len(sizes), len(shown), np.uint8)
    places[shown] = np.arange(len(shown))
    return Layout(zones, rows[np.argsort(places[codes], kind="stable")])


def node_map(cluster: Cluster, resource: str | None) -> NodeMap:
    """Levels go by one resource, or by the weighted usage that strategies see."""
    zones, rows = lay_out(cluster)
    share = shares(cluster, rows, resource)
    levels = _percent(share)
    levels[share < 0] = LACKS
    levels[~cluster.schedulable[rows]] += CLOSED
    levels[~cluster.up[rows]] = DOWN
    share[~cluster.up[rows]] = 0
    fullest = [at for at in np.argsort(-share, kind="stable")[:_FULLEST].tolist() if share[at] > 0]
    return NodeMap(zones, levels.tobytes(), [(cluster.node_at(int(rows[at])).id, float(share[at])) for at in fullest])


def shares(cluster: Cluster, rows: Column, resource: str | None) -> Column:
    """How much of the resource each node uses, or -1 if it has none. Without a resource, the weighted usage."""
    if resource is None or resource not in cluster.listed:
        return cluster.vacancy[rows] / -USAGE_SCALE
    capacity = cluster.capacity.amounts[resource][rows]
    used = cluster.gpu_used[rows] if resource == GPU else capacity - cluster.free.amounts[resource][rows]
    return np.where(capacity > 0, used / np.maximum(capacity, 1), -1.0)


def _percent(share: Column) -> Column:
    """Only an unused node shows as 0."""
    percent: Column = np.clip(np.rint(share * 100), share > 0, 100).astype(np.uint8)
    return percent
