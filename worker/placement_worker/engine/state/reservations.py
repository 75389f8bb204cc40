"""Who holds which nodes, and when a holder must look at its reservation again."""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.outlook import ready_at
from placement_worker.cluster.reservations import NO_START, NodeReservation, Reservation
from placement_worker.cluster.task import NEVER, Position, Task
from placement_worker.engine.queue.scheduling_queue import SchedulingQueue
from placement_worker.engine.state.changes import Changed
from placement_worker.events.model import TaskRequest
from placement_worker.rules.preemption import PreemptionPolicy


class Reservations:
    def __init__(self, cluster: Cluster, queue: SchedulingQueue, changed: Changed) -> None:
        self.generation = 0  # rises whenever one is made, changes or ends
        self.by_task: dict[Task, Reservation] = {}  # for each member of each holder
        self._cluster, self._queue, self._changed = cluster, queue, changed
        self._reserved = cluster.reservations

    def reserve(self, members: Sequence[Task], node_ids: Sequence[str], start: int | None, position: Position) -> None:
        rows = [self._cluster.nodes[node_id].row for node_id in node_ids]
        reach = min([PreemptionPolicy.reach(task.request.spec) for task in members])
        whole = Reservation(members, np.array(rows, np.intp), position, reach, start, set())
        members[0].expected_start = start
        by_row: dict[int, list[TaskRequest]] = {}
        for task, node_id, row in zip(members, node_ids, rows, strict=True):
            task.reserved = node_id
            self.by_task[task] = whole
            self._changed.tasks[task.request.task] = None
            by_row.setdefault(row, []).append(task.request)
        for row, requests in by_row.items():
            self.take_away(row)
            self._cluster.reserve(row, NodeReservation(whole, tuple(requests)))
        whole.stale.update(by_row)
        self.generation += 1

    def set_start(self, whole: Reservation, start: int | None) -> None:
        if start == whole.start:
            return
        whole.start = whole.holder.expected_start = start
        self._changed.tasks[whole.holder.request.task] = None
        self._reserved.start[whole.rows] = NO_START if start is None else start
        for row in dict.fromkeys(whole.rows.tolist()):
            self._cluster.write_room_beside(row)
            self._cluster.log.record(row)
            self._queue.unschedulable.room_freed(self._cluster.node_at(row))
        self.generation += 1

    def move(self, moves: dict[Reservation, Position]) -> None:
        """These holders' turns have changed. One that falls back may let others use or take its nodes."""
        unschedulable, first = self._queue.unschedulable, self._reserved.first
        for whole, position in moves.items():
            if position > whole.position:
                for row in dict.fromkeys(whole.rows.tolist()):
                    unschedulable.room_freed(self._cluster.node_at(row))
                unschedulable.reservation_possible()
        self._reserved.move(moves)
        if self._cluster.promises and self._reserved.first is not first:
            self._wake(self._reserved.first)

    def take_away(self, row: int) -> None:
        """The node's holder, if it has one, loses all its nodes and chooses again at its turn."""
        if (part := self._reserved.by_row.get(row)) is not None:
            self.unreserve(part.whole.holder)
            self._wake(part.whole)

    def unreserve(self, task: Task) -> None:
        """End the task's reservation, and those of the members that hold it with it."""
        whole = self.by_task.get(task)
        if whole is None:
            return
        unschedulable, was_first = self._queue.unschedulable, whole is self._reserved.first
        for member in whole.members:
            member.reserved = member.expected_start = None
            del self.by_task[member]
            self._changed.tasks[member.request.task] = None
        for row in dict.fromkeys(whole.rows.tolist()):  # members may share a node
            self._reserved.remove(row)
            unschedulable.room_freed(self._cluster.node_at(row))
        unschedulable.reservation_possible()
        if was_first and self._cluster.promises:
            self._wake(self._reserved.first)
        self.generation += 1

    # What can move an expected start. The first holder also looks for an earlier one on other nodes.

    def wake_first(self) -> None:
        if self._cluster.promises:
            self._wake(self._reserved.first)

    def task_bound(self, task: Task) -> None:
        """On a reserved node."""
        part = self._reserved.by_row[task.row]
        whole = part.whole
        if self._cluster.promises and (
            whole.start is None or ready_at(self._cluster, task.row, part.requests, whole.reach) > whole.start
        ):
            self._wake(whole)

    def task_unbound(self, task: Task) -> None:
        part, first = self._reserved.by_row.get(task.row), self._reserved.first
        if part is None and first is not None and first.start is None and not self._cluster.promises:
            return
        for whole in (None if part is None else part.whole, first):
            if whole is not None and (self._cluster.promises or whole.start is not None):
                counted_on = task.ends_at < (whole.start or NEVER)
                if not counted_on or whole.holder.request.spec.rules:
                    self._wake(whole)

    def node_changed(self, row: int) -> None:
        if (part := self._reserved.by_row.get(row)) is not None:
            self._wake(part.whole)
        self.wake_first()

    def _wake(self, whole: Reservation | None) -> None:
        if whole is not None:
            self._queue.active.activate(whole.holder)
