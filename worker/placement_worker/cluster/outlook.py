"""The room that a waiting task can count on at a later time."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from placement_worker.cluster.change_log import Cursor
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, ResourceColumns
from placement_worker.cluster.room import Room
from placement_worker.cluster.task import NEVER, NO_REACH
from placement_worker.events.model import TaskRequest
from placement_worker.events.queues import ANY_QUEUE

LAST_PROMISE = NEVER - 1  # a horizon past every promise
_MOST_OUTLOOKS = 8


def ready_at(cluster: Cluster, row: int, requests: Sequence[TaskRequest], reach: int) -> int:
    """When the node will hold the requests: 0 if it does now, `NEVER` if no promise makes it."""
    node = cluster.node_at(row)
    evicted = cluster.gone_by(node, 0, reach, requests[0].queue)
    room = Room(node, evicted)
    if room.holds(requests):
        return 0
    for task in sorted({*cluster.gone_by(node, LAST_PROMISE, NO_REACH)} - {*evicted}, key=attrgetter("ends_at")):
        room.vacate(task)
        if room.holds(requests):
            return task.ends_at
    return NEVER


class Outlook:
    """Each node's room at the horizon: once the promises up to then are kept, and a queue's below `reach` are gone.

    Moving the horizon costs as much as there are promises on the way.
    """

    def __init__(self, cluster: Cluster, reach: int, queue: str | None) -> None:
        self._cluster, self.reach, self.queue = cluster, reach, queue
        self._begin()

    def _begin(self) -> None:
        cluster = self._cluster
        self.horizon = 0
        self.room: ResourceColumns = cluster.free.copy()
        self.freed_at: Column = np.zeros(cluster.length, np.int64)  # each row's last promise up to the horizon
        self._changes = Cursor(cluster.log)
        if self.reach != NO_REACH:
            cluster.preemptible.refresh(cluster.at_row, ())
            self._repair(set(np.flatnonzero(cluster.preemptible.lowest < self.reach).tolist()))

    def move_to(self, horizon: int) -> None:
        changed, free = self._changes.read(NEVER), self._cluster.free
        if (
            changed is None
            or len(free.ports) != len(self.room.ports)
            or free.amounts.keys() != self.room.amounts.keys()
        ):
            changed = None
            self._begin()
        rows = {*(changed or ()), *self._cluster.promises.rows_between(*sorted((self.horizon, horizon)))}
        self.horizon = horizon
        self._repair(rows)

    def _repair(self, rows: set[int]) -> None:
        cluster, horizon = self._cluster, self.horizon
        for row in rows:
            if (node := cluster.at_row[row]) is not None:
                gone = cluster.gone_by(node, horizon, self.reach, self.queue)
                self.room.write(row, *Room(node, gone).as_row())
                self.freed_at[row] = max([task.ends_at for task in gone if task.ends_at <= horizon], default=0)


class Outlooks:
    """Keeps the ones in use. Now and the far future have their own, so that no horizon swings between them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._kept: dict[tuple[int, str | None, int | None], Outlook] = {}

    def at(self, horizon: int, reach: int, queue: str | None = ANY_QUEUE) -> Outlook:
        """It is good until the cell changes, or until the next call."""
        # Reaches that take the same victims share one.
        reach = max([level + 1 for level in self._cluster.preemptible.priorities if level < reach], default=NO_REACH)
        queue = ANY_QUEUE if reach == NO_REACH else queue
        key = reach, queue, horizon if horizon in (0, LAST_PROMISE) else None
        outlook = self._kept[key] = self._kept.pop(key) if key in self._kept else Outlook(self._cluster, reach, queue)
        if len(self._kept) > _MOST_OUTLOOKS:
            del self._kept[next(iter(self._kept))]
        outlook.move_to(horizon)
        return outlook
