"""A cell's nodes as they come, change and go, and whom that concerns."""

from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.queue.unschedulable import UnschedulableQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.engine.state.late_gpus import choose_gpus_again
from placement_worker.engine.state.reservations import Reservations
from placement_worker.engine.state.shunning import ShunWatch
from placement_worker.engine.state.stopping import StoppingTasks
from placement_worker.engine.state.tombstones import RemovedNodes
from placement_worker.rules.rule import Change

_ATTRIBUTE_FIELDS = frozenset(("labels", "hostname", "region", "zone"))


class NodeEvent(Struct, frozen=True, array_like=True):
    """A node event whose evictions and adoptions are not all made yet."""

    node: str
    removed: bool = False
    lost_gpus: bool = False
    shrunk_pools: tuple[str, ...] = ()


class Nodes:
    def __init__(
        self,
        cluster: Cluster,
        unschedulable: UnschedulableQueue,
        reservations: Reservations,
        stopping: StoppingTasks,
        removed: RemovedNodes,
        shun_watch: ShunWatch,
        changed: Changed,
    ) -> None:
        self.removed = removed
        self.adoptions: dict[str, dict[Task, None]] = {}  # those that wait, by node, oldest first
        self.draining: set[str] = set()
        self.unfinished: NodeEvent | None = None
        self._cluster, self._unschedulable, self._changed = cluster, unschedulable, changed
        self._reservations, self._stopping, self._shun_watch = reservations, stopping, shun_watch

    def upsert(self, node_id: str, fields: dict[str, Any]) -> Node:
        """Create the node if need be, and set these of its fields."""
        cluster = self._cluster
        known = cluster.nodes.get(node_id)
        node, attributes = (Node(node_id), {}) if known is None else (known, known.attributes())
        for field, value in fields.items():
            setattr(node, field, value)
        if known is None:
            cluster.add_node(node)
            self._stopping.node_added(node_id)
        else:
            cluster.node_changed(node, attributes)
        (self.draining.add if node.state == "draining" else self.draining.discard)(node_id)
        if node_id in self._stopping.by_node:
            self._stopping.review(node_id)
        if known is None or not fields.keys() <= _ATTRIBUTE_FIELDS or self._is_read(attributes, node.attributes()):
            if node.tasks and not fields.keys().isdisjoint(_ATTRIBUTE_FIELDS):
                for name in sorted({name for name, _ in attributes.items() ^ node.attributes().items()}):
                    self._unschedulable.notify((Change.ATTRIBUTE, name))
                if cluster.shuns.rows:
                    self._shun_watch.attributes_changed(node)
            self._unschedulable.node_changed(node)
            self._reservations.node_changed(node.row)
        self._changed.nodes[node_id] = None
        return node

    def _is_read(self, before: dict[str, Hashable], after: dict[str, Hashable]) -> bool:
        """Labels such as a time stamp change all the time, and no waiting task need hear of them."""
        return any(self._cluster.attributes.may_be_read(name) for name, _ in before.items() ^ after.items())

    def account_for_gpus(self, node: Node, doubled_too: bool = True) -> None:
        """The node has more GPUs than when some of its tasks were adopted, and those tasks run on them."""
        for task in choose_gpus_again(self._cluster, node, doubled_too):
            self._changed.tasks[task.request.task] = None

    def set_versions(self, node: Node, versions: dict[str, int]) -> None:
        node.versions.update(versions)
        self._changed.nodes[node.id] = None

    def delete(self, node: Node) -> None:
        """The node must have no tasks."""
        self._reservations.take_away(node.row)
        self._cluster.remove_node(node)
        self.draining.discard(node.id)
        self._stopping.node_removed(node.id)
        self._unschedulable.node_changed(node)
        self._changed.nodes[node.id] = None
