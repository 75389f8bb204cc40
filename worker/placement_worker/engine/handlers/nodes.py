"""Applies node updates and removals, and makes the evictions and adoptions that follow from them."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from placement_worker.cluster.node import FIELDS, Node
from placement_worker.cluster.task import Task
from placement_worker.engine.handlers.tasks import adopt
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.nodes import NodeEvent
from placement_worker.events import limits
from placement_worker.events.model import NodeRemove, NodeUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import show

_BLANK = Node("")


def apply_update(state: CellState, update: NodeUpdate, trace: str | None) -> bool:
    cluster = state.cluster
    known = cluster.nodes.get(update.node)
    if state.nodes.removed.outranks(update.node, update.version):
        if known is None:
            return False
        update = NodeUpdate(update.cell, update.at, update.node)  # it still shows that the node lives
    if known is None and update.resources is None:
        raise Rejection(
            "unknown_node", f"resources: node {show(update.node)} is not known, and its first update needs them"
        )
    node = known or _BLANK
    given, changes = [], {}
    for field in FIELDS:
        if (value := getattr(update, field)) is not None and (
            update.version is None or _is_newer(update.version, node.versions.get(field))
        ):
            given.append(field)
            if value != getattr(node, field):
                changes[field] = value
    if len(cluster.listed) + len(update.resources or ()) + len(update.revocable or ()) > limits.MAX_RESOURCE_NAMES:
        _check_resource_names(state, node, changes)
    was_heard = node.health == "alive"
    if not was_heard:
        changes["health"] = "alive"
    if changed := known is None or bool(changes):
        state.context.spend(len(node.labels) + len(update.labels or ()) >> 2)
        node = _add(state, update.node, changes) if known is None else _change(state, known, changes)
    if given and update.version is not None:
        state.nodes.set_versions(node, dict.fromkeys(given, update.version))
    if not was_heard and not node.is_down:
        state.decisions.status(node)
    if node.lease or changed:
        state.leases.start(node, state.context.now)
    return changed


def _add(state: CellState, node_id: str, fields: dict[str, Any]) -> Node:
    if node_id in state.nodes.adoptions:
        state.nodes.unfinished = NodeEvent(node_id)
    return state.nodes.upsert(node_id, fields | {"up_since": state.context.now})


def _change(state: CellState, node: Node, changes: dict[str, Any]) -> Node:
    state.stopping.expire_on(node.id, state.context.now)
    if "state" in changes:
        changes["drained"] = False
    if node.is_down:
        changes["up_since"] = state.context.now
    devices, pool, bad_gpus = len(node.gpu_free), node.pool, node.bad_gpus
    state.nodes.upsert(node.id, changes)
    if len(node.gpu_free) > devices:
        state.nodes.account_for_gpus(node)
    if node.tasks or node.id in state.nodes.adoptions or node.id in state.disruptions.by_node:
        shrunk = tuple(name for name, amount in pool.items() if node.pool.get(name, 0) < amount)
        lost_gpus = len(node.gpu_free) < devices or not set(node.bad_gpus).issubset(bad_gpus)
        state.nodes.unfinished = NodeEvent(node.id, lost_gpus=lost_gpus, shrunk_pools=shrunk)
    return node


def apply_removal(state: CellState, removal: NodeRemove, trace: str | None) -> bool:
    node = state.cluster.nodes.get(removal.node)
    if state.nodes.removed.outranks(removal.node, removal.version):
        return False
    if node is not None and not _is_newer(removal.version, max(node.versions.values(), default=None)):
        return False
    if removal.version is not None:
        state.nodes.removed.add(removal.node, removal.version)
    if node is not None:
        state.stopping.expire_on(node.id, state.context.now)
        state.leases.stop(node.id, state.context.now)
        state.nodes.unfinished = NodeEvent(node.id, removed=True)
    return True


def finish(state: CellState, event: NodeEvent) -> Iterator[None]:
    """Make the event's evictions and adoptions, and yield after each.

    It goes by the state alone, so after a restore it picks up where it was.
    """
    node = state.cluster.nodes[event.node]
    if event.removed or node.is_down:
        state.disruptions.node_gone(node.id)
        for task in _oldest_first(node):
            state.evict(task, "node_removed" if event.removed else "node_down")
            yield
        if event.removed:
            state.nodes.delete(node)
        return
    if event.lost_gpus:
        for task in _oldest_first(node):
            if any(device >= len(node.gpu_free) or device in node.bad_gpus for device in task.gpus):
                state.evict(task, "revoked")
                yield
    if event.shrunk_pools:
        for task in sorted(node.tasks.values(), key=lambda task: (task.request.spec.priority, -task.order)):
            if any(name in event.shrunk_pools and node.pool_free[name] < 0 for name in task.pooled):
                state.evict(task, "revoked")
                yield
    state.nodes.unfinished = NodeEvent(node.id)  # what is adopted from here on was not there when the node shrank
    for task in list(state.nodes.adoptions.get(node.id, ())):
        if task.deadline > state.context.now:
            adopt(state, task, node)
            yield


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
