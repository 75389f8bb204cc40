"""Evicted tasks that may still be running."""

from collections import Counter, OrderedDict
from collections.abc import Collection

from msgspec import Struct, json

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.task import NEVER
from placement_worker.engine.context import Limits
from placement_worker.engine.queue.timers import Timers
from placement_worker.engine.queue.unschedulable import UnschedulableQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.events.limits import MAX_STOPPING_A_NODE
from placement_worker.events.model import TaskRef, TaskRequest


class Stop(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    node: str
    time: int
    seq: int  # of its eviction
    ports: tuple[int, ...]
    pinned: bool = False  # it is disrupted, so `stop_grace` doesn't end it
    # Only for listing it. Earlier releases pass over these, so they need no newer format.
    job: str | None = None
    queue: str | None = None


def reference_bytes(ref: TaskRef) -> int:
    return len(json.encode(ref)) + 1


class StoppingTasks:
    def __init__(
        self, cluster: Cluster, unschedulable: UnschedulableQueue, changed: Changed, grace: int, limits: Limits
    ) -> None:
        self._most_on_removed_nodes = limits.stopping_on_removed_nodes
        self.by_task: dict[TaskRef, Stop] = {}
        self.by_node: dict[str, OrderedDict[TaskRef, Stop]] = {}
        self._attempts: dict[str, tuple[int, ...]] = {}
        self.timers: Timers[str] = Timers()
        self._bytes: Counter[str] = Counter()
        self._ports: dict[str, Counter[int]] = {}
        self._on_removed_nodes = 0
        self._cluster, self._unschedulable, self._changed, self._grace = cluster, unschedulable, changed, grace

    def add(self, ref: TaskRef, stop: Stop) -> None:
        self.remove(ref)
        self.by_task[ref] = self.by_node.setdefault(stop.node, OrderedDict())[ref] = stop
        self._attempts[ref.task] = (*self._attempts.get(ref.task, ()), ref.attempt)
        self._bytes[stop.node] += reference_bytes(ref)
        if stop.ports:
            self._ports.setdefault(stop.node, Counter()).update(stop.ports)
        self._on_removed_nodes += stop.node not in self._cluster.nodes
        self._changed.stopping[ref.task, ref.attempt] = None
        self.review(stop.node)

    def remove(self, ref: TaskRef) -> None:
        stop = self.by_task.pop(ref, None)
        if stop is None:
            return
        del self.by_node[stop.node][ref]
        if others := tuple([attempt for attempt in self._attempts.pop(ref.task) if attempt != ref.attempt]):
            self._attempts[ref.task] = others
        self._bytes[stop.node] -= reference_bytes(ref)
        for port in stop.ports:
            ports = self._ports[stop.node]
            ports[port] -= 1
            if not ports[port]:
                del ports[port]
        if not self.by_node[stop.node]:
            del self.by_node[stop.node], self._bytes[stop.node]
            self._ports.pop(stop.node, None)
        self._on_removed_nodes -= stop.node not in self._cluster.nodes
        self._changed.stopping[ref.task, ref.attempt] = None
        self.review(stop.node)

    def unpin(self, ref: TaskRef, stop: Stop) -> None:
        """From now it stops as any task does. It keeps its place among those of its node."""
        self.add(ref, stop)
        by_eviction = sorted(self.by_node[stop.node].items(), key=lambda item: item[1].seq)
        self.by_node[stop.node] = OrderedDict(by_eviction)
        self.review(stop.node)

    def after(self, request: TaskRequest, node_id: str) -> tuple[TaskRef, ...]:
        """Those that must have stopped before it starts there, oldest first."""
        refs = [*self.by_node.get(node_id, ())]
        if request.spec.handover != "stop_first":
            return tuple(refs)
        refs += [TaskRef(request.task, it) for it in self._attempts.get(request.task, ()) if it < request.attempt]
        if request.replaces is not None and request.replaces in self.by_task:
            refs.append(request.replaces)
        return tuple(sorted(set(refs), key=lambda ref: self.by_task[ref].seq))

    def bytes_on(self, node_id: str) -> int:
        """The size of the `after` that an assignment to this node has."""
        return self._bytes.get(node_id, 0)

    def ports(self, node_id: str) -> Collection[int]:
        return self._ports.get(node_id, ())

    def ends_at(self, stop: Stop) -> int:
        node = self._cluster.nodes.get(stop.node)
        return NEVER if node is None or node.is_down or stop.pinned else max(stop.time, node.up_since) + self._grace

    def review(self, node_id: str) -> None:
        """Set the node's timer and its limit, after a change to it or to its stopping tasks."""
        stops = self.by_node.get(node_id)
        first = self._next_to_expire(node_id)
        self.timers.set(node_id, NEVER if first is None else self.ends_at(first[1]))
        node = self._cluster.nodes.get(node_id)
        if node is not None and node.crowded != (len(stops or ()) > MAX_STOPPING_A_NODE):
            node.crowded = not node.crowded
            self._cluster.refresh_state(node)
            self._unschedulable.node_changed(node)

    def _next_to_expire(self, node_id: str) -> tuple[TaskRef, Stop] | None:
        for item in self.by_node[node_id].items() if node_id in self.by_node else ():
            if not item[1].pinned:
                return item
        return None

    def expire_on(self, node_id: str, now: int, most: int = NEVER) -> int:
        count = 0
        while count < most and (first := self._next_to_expire(node_id)):
            ref, stop = first
            if self.ends_at(stop) > now:
                break
            self.remove(ref)
            count += 1
        self.review(node_id)
        return count

    def expire(self, now: int, most: int = NEVER) -> int:
        """End the stops whose grace is over. Those past `most` stay due."""
        count = 0
        for node_id in self.timers.pop_due(now):
            count += self.expire_on(node_id, now, most - count)
        return count

    def set_grace(self, grace: int, now: int) -> None:
        if grace != self._grace:
            self.expire(now)
            self._grace = grace
            for node_id in self.by_node:
                self.review(node_id)

    def node_added(self, node_id: str) -> None:
        self._on_removed_nodes -= len(self.by_node.get(node_id, ()))

    def node_removed(self, node_id: str) -> None:
        """Most removed nodes never return, so there is a bound on what is kept for them."""
        self._on_removed_nodes += len(self.by_node.get(node_id, ()))
        self.review(node_id)
        if self._on_removed_nodes <= self._most_on_removed_nodes:
            return
        gone = [stops for other, stops in self.by_node.items() if other != node_id and other not in self._cluster.nodes]
        for stops in sorted(gone, key=lambda stops: next(reversed(stops.values())).seq):
            if self._on_removed_nodes <= self._most_on_removed_nodes * 9 // 10:
                break
            for ref in list(stops):
                self.remove(ref)
