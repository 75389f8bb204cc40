"""Who holds which nodes. The holder is a task, or the waiting members of a complete gang."""

from collections.abc import Sequence

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.reservations import NodeReservation
from placement_worker.cluster.task import Task
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.events.model import TaskRequest


class Reservations:
    def __init__(self, cluster: Cluster, queue: SchedulingQueue, changed: Changed) -> None:
        self.generation = 0  # rises whenever one is made or ends
        self._members: dict[Task, Sequence[Task]] = {}  # for each task that holds a node, all who hold it together
        self._cluster, self._queue, self._changed = cluster, queue, changed

    def reserve(self, members: Sequence[Task], node_ids: Sequence[str]) -> None:
        by_row: dict[int, list[TaskRequest]] = {}
        for task, node_id in zip(members, node_ids, strict=True):
            task.reserved = node_id
            self._members[task] = members
            self._changed.tasks[task.request.task] = None
            by_row.setdefault(self._cluster.nodes[node_id].row, []).append(task.request)
        for row, requests in by_row.items():
            self.take_away(row)
            self._cluster.reserve(row, NodeReservation(members[0], members[0].position, tuple(requests)))
        self.generation += 1

    def take_away(self, row: int) -> None:
        """The node's holder, if it has one, loses all its nodes and chooses again at its turn."""
        if (reservation := self._cluster.reservations.by_row.get(row)) is not None:
            self.unreserve(reservation.holder)
            self._queue.active.activate(reservation.holder)

    def unreserve(self, task: Task) -> None:
        """End the task's reservation, and those of the rest of its gang."""
        members = self._members.get(task)
        if members is None:
            return
        reserved, unschedulable = self._cluster.reservations, self._queue.unschedulable
        for member in members:
            assert member.reserved is not None
            node = self._cluster.nodes[member.reserved]
            member.reserved = None
            del self._members[member]
            self._changed.tasks[member.request.task] = None
            if node.row in reserved.by_row:  # members may share a node
                reserved.remove(node.row)
                unschedulable.room_freed(node)
        unschedulable.reservation_possible()
        self.generation += 1
