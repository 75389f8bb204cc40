"""Whom it concerns when a task that shuns others comes or goes. No waiting task can know beforehand to subscribe."""

from collections import Counter

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.gangs import GangId, gang_id
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.queue.unschedulable import UnschedulableQueue
from placement_worker.engine.state.reservations import Reservations


class ShunWatch:
    def __init__(self, cluster: Cluster, unschedulable: UnschedulableQueue, reservations: Reservations) -> None:
        self._cluster, self._unschedulable, self._reservations = cluster, unschedulable, reservations
        self._far_reaching: Counter[GangId | None] = Counter()  # members that shun beyond their own node

    def task_bound(self, task: Task) -> None:
        request, reserved = task.request, self._cluster.reservations.by_row
        if request.spec.rules and self._cluster.shuns.of(request.spec):
            self._count(task, 1)
            for row in self._rows(task) if reserved else ():
                if row in reserved:
                    self._reservations.node_changed(row)
        if request.spec.preemptible and gang_id(request) in self._far_reaching:
            self._unschedulable.notify_all()  # evicting this member would open its mates' domains

    def task_unbound(self, task: Task) -> None:
        if task.request.spec.rules and self._cluster.shuns.of(task.request.spec):
            self._count(task, -1)
            if self._unschedulable.class_of:
                for row in self._rows(task):
                    self._unschedulable.room_freed(self._cluster.node_at(row))
                self._unschedulable.reservation_possible()
                self._reservations.wake_first()

    def attributes_changed(self, node: Node) -> None:
        """Its tasks now keep others from other nodes."""
        if any(shun.by != "node" for task in node.tasks.values() for shun in self._cluster.shuns.of(task.request.spec)):
            self._unschedulable.notify_all()

    def _count(self, task: Task, sign: int) -> None:
        key = gang_id(task.request)
        if key is not None and any(shun.by != "node" for shun in self._cluster.shuns.of(task.request.spec)):
            self._far_reaching[key] += sign
            if not self._far_reaching[key]:
                del self._far_reaching[key]

    def _rows(self, task: Task) -> list[int]:
        """Those that it may keep others from."""
        rows = [task.row]
        for by in dict.fromkeys(shun.by for shun in self._cluster.shuns.of(task.request.spec) if shun.by != "node"):
            domains = self._cluster.domains(by)
            if (code := domains.code_at[task.row]) != MISSING:
                rows += domains.rows_of(code).tolist()
        return rows
