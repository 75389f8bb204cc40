"""Applies node updates and removals, and makes the evictions and adoptions that follow from them."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from placement_worker.cluster.node import FIELDS, Node
from placement_worker.cluster.task import Task
from placement_worker.engine.sleepers import ATTRIBUTES
from placement_worker.engine.state import CellState, Settling
from placement_worker.engine.task_events import adopt
from placement_worker.events import limits
from placement_worker.events.model import NodeRemove, NodeUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import show

_fields_of = attrgetter(*FIELDS)


def apply_update(state: CellState, update: NodeUpdate, trace: str | None) -> None:
    if state.removed.outranks(update.node, update.version, state.horizon):
        return
    cluster = state.cluster
    known = cluster.nodes.get(update.node)
    if known is None and update.resources is None:
        raise Rejection(
            "unknown_node", f"resources: node {show(update.node)} is not known, and its first update needs them"
        )
    node = known or Node(update.node)
    given, changes = [], {}
    for field, value in zip(FIELDS, _fields_of(update), strict=True):
        if value is not None and (update.version is None or _is_newer(update.version, node.versions.get(field))):
            given.append(field)
            if value != getattr(node, field):
                changes[field] = value
    if len(cluster.listed) + len(update.resources or ()) + len(update.revocable or ()) > limits.MAX_RESOURCE_NAMES:
        _check_resource_names(state, node, changes)
    if given and update.version is not None:
        node.versions.update(dict.fromkeys(given, update.version))
        state.changed.nodes[node.id] = None
    if known is not None and not changes:
        return

    state.ledger.snapshot += 1
    state.changed.nodes[node.id] = None
    state.context.weight += len(node.labels) + len(update.labels or ()) >> 2
    if known is None:
        _add(state, node, changes)
    else:
        _change(state, node, changes)
    if node.id in state.stopping.by_node:
        state.stopping.review(node.id)
    if state.sleepers.line_of:
        state.sleepers.node_changed(node)


def _add(state: CellState, node: Node, fields: dict[str, Any]) -> None:
    node.up_since = state.context.now
    for field, value in fields.items():
        setattr(node, field, value)
    state.cluster.add_node(node)
    state.stopping.node_added(node.id)
    if node.id in state.adoptions:
        state.settling = Settling(node.id)


def _change(state: CellState, node: Node, changes: dict[str, Any]) -> None:
    state.stopping.expire_on(node.id, state.context.now)
    if node.state == "down":
        node.up_since = state.context.now
    attributes, devices, pool = node.attributes(), len(node.gpu_free), node.pool
    for field, value in changes.items():
        setattr(node, field, value)
    state.cluster.node_changed(node, attributes)
    if node.tasks and not changes.keys().isdisjoint(("labels", "hostname", "region", "zone")):
        state.sleepers.notify(ATTRIBUTES)  # its tasks now count towards other values
    if node.tasks or node.id in state.adoptions:
        shrunk = tuple(name for name, amount in pool.items() if node.pool.get(name, 0) < amount)
        state.settling = Settling(node.id, lost_gpus=len(node.gpu_free) < devices, shrunk_pools=shrunk)


def apply_removal(state: CellState, removal: NodeRemove, trace: str | None) -> None:
    node = state.cluster.nodes.get(removal.node)
    if state.removed.outranks(removal.node, removal.version, state.horizon):
        return
    if node is not None and not _is_newer(removal.version, max(node.versions.values(), default=None)):
        return
    state.ledger.snapshot += 1
    if removal.version is not None:
        state.removed.add(removal.node, removal.version, state.context.now)
    if node is not None:
        state.stopping.expire_on(node.id, state.context.now)
        state.settling = Settling(node.id, removed=True)


def settle(state: CellState, settling: Settling) -> Iterator[None]:
    """Yields after each decision. It goes by the state alone, so after a restore it picks up where it was."""
    node = state.cluster.nodes[settling.node]
    if settling.removed or node.state == "down":
        for task in _oldest_first(node):
            state.evict(task, "node_removed" if settling.removed else "node_down")
            yield
        if settling.removed:
            _delete(state, node)
        return
    if settling.lost_gpus:
        for task in _oldest_first(node):
            if task.gpus and task.gpus[-1] >= len(node.gpu_free):
                state.evict(task, "revoked")
                yield
    if settling.shrunk_pools:
        for task in sorted(node.tasks.values(), key=lambda task: (task.request.spec.priority, -task.order)):
            if any(name in settling.shrunk_pools and node.pool_free[name] < 0 for name in task.pooled):
                state.evict(task, "revoked")
                yield
    state.settling = Settling(node.id)  # what is adopted from here on was not there when the node shrank
    for task in list(state.adoptions.get(node.id, {}).values()):
        if task.deadline > state.context.now:
            state.stop_waiting(task)
            adopt(state, task, node)
            yield


def _delete(state: CellState, node: Node) -> None:
    state.reservations.take_away(node.row)
    state.cluster.remove_node(node)
    state.stopping.node_removed(node.id)
    state.sleepers.node_changed(node)
    state.changed.nodes[node.id] = None


def _oldest_first(node: Node) -> list[Task]:
    return sorted(node.tasks.values(), key=attrgetter("order"))


def _is_newer(version: int | None, last: int | None) -> bool:
    return version is None or last is None or version > last


def _check_resource_names(state: CellState, node: Node, changes: dict[str, Any]) -> None:
    listed = state.cluster.listed
    names = {name for field in ("resources", "revocable") for name, _ in changes.get(field, getattr(node, field))}
    dropped = sum(listed[name] == 1 and name not in names for name in node.capacity | node.pool)
    if len(listed) + len(names - listed.keys()) - dropped > limits.MAX_RESOURCE_NAMES:
        raise Rejection(
            "too_large", f"resources: a cell's nodes may list {limits.MAX_RESOURCE_NAMES} resource names in all"
        )
