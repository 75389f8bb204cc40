"""Nodes that waiting tasks have reserved."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster.caches import Caches
from placement_worker.cluster.change_log import ChangeLog
from placement_worker.cluster.columns import Column, ResourceColumns, Rows, grown
from placement_worker.cluster.ports import PortIndex
from placement_worker.cluster.task import BACK, NO_PRIORITY, NO_REACH, Position, Task
from placement_worker.events.model import Spec, TaskRequest

NO_START = -1


class Reservation(Struct, eq=False):
    """What one holder has reserved. The holder is a task, or the members that a gang needs."""

    members: Sequence[Task]
    rows: Column  # one for each member
    position: Position
    reach: int  # it could preempt the tasks of its own queue below this priority
    start: int | None
    stale: set[int]  # the rows that have changed since the holder's last turn
    timed: bool = False  # `ready_at` is known for its other rows

    @property
    def holder(self) -> Task:
        return self.members[0]

    @property
    def queue(self) -> str | None:
        return self.members[0].request.queue


class NodeReservation(Struct, frozen=True):
    """The part of a reservation that is on one node."""

    whole: Reservation
    requests: tuple[TaskRequest, ...]

    @property
    def static_ports(self) -> list[int]:
        return [port for request in self.requests for port in request.spec.static_ports]


class ReservedNodes:
    """A reservation keeps room only from the tasks behind its holder. So every question names a queue position."""

    def __init__(self, length: int, log: ChangeLog, caches: Caches) -> None:
        self.by_row: dict[int, NodeReservation] = {}
        self.left = ResourceColumns(length)  # on reserved rows, what a task that they bind may use
        self.ports = PortIndex(caches)
        self.start: Column = np.full(length, NO_START, np.int64)
        self.reach: Column = np.full(length, NO_REACH, np.int64)  # over the queue that `seen_by` last named
        self.by_queue: dict[str | None, dict[int, Reservation]] = {}  # by row
        self.ready_at: Column = np.zeros(length, np.int64)  # when the row will hold its part, as of the holder's turn
        self.log = log
        self._reaches: Counter[int] = Counter()
        self._positions: list[Position] = []  # in queue order, once for each row
        self._rows = array("q")
        self._ahead: Column = np.zeros(length, np.bool_)  # true for the first `_count` of the rows
        self._count = 0
        self._queue: str | None = None

    def grow(self, length: int) -> None:
        self._ahead, self.ready_at = grown(self._ahead, length), grown(self.ready_at, length)
        self.start, self.reach = grown(self.start, length, NO_START), grown(self.reach, length, NO_REACH)
        self.left.grow(length)

    @property
    def first(self) -> Reservation | None:
        """That of the holder who is furthest ahead."""
        return self.by_row[self._rows[0]].whole if self._rows else None

    def add(self, row: int, part: NodeReservation) -> None:
        whole = part.whole
        self._line_up([row], whole.position)
        self.by_row[row] = part
        self._reaches[whole.reach] += 1
        self.by_queue.setdefault(whole.queue, {})[row] = whole
        self.start[row] = NO_START if whole.start is None else whole.start
        self.reach[row] = whole.reach if whole.queue == self._queue else NO_REACH
        self.ports.book(row, part.static_ports, 1)

    def remove(self, row: int) -> None:
        part = self.by_row.pop(row)
        whole = part.whole
        index = self._rows.index(row, bisect_left(self._positions, whole.position))
        self._take_out(index, index + 1)
        self._reaches -= Counter((whole.reach,))
        del self.by_queue[whole.queue][row]
        if not self.by_queue[whole.queue]:
            del self.by_queue[whole.queue]
        self.start[row], self.reach[row] = NO_START, NO_REACH
        self.ports.book(row, part.static_ports, -1)

    def move(self, moves: dict[Reservation, Position]) -> None:
        """Their holders have new places in the queue."""
        positions, taken = self._positions, {}
        for whole in moves:
            taken[whole] = self._take_out(
                bisect_left(positions, whole.position), bisect_right(positions, whole.position)
            )
        for whole, position in moves.items():
            whole.position = position
            self._line_up(taken[whole], position)

    def _line_up(self, rows: list[int], position: Position) -> None:
        index = bisect_left(self._positions, position)
        self._positions[index:index], self._rows[index:index] = [position] * len(rows), array("q", rows)
        if index < self._count:
            self._count += len(rows)
            self._ahead[rows] = True
        self.log.rows += rows

    def _take_out(self, start: int, stop: int) -> list[int]:
        rows = self._rows[start:stop].tolist()
        del self._positions[start:stop], self._rows[start:stop]
        if start < self._count:
            self._count -= min(self._count, stop) - start
            self._ahead[rows] = False
        self.log.rows += rows
        return rows

    def seen_by(self, queue: str | None) -> None:
        """Make `reach` that over this queue's tasks. The rows that it flips go into the change log."""
        if queue != self._queue:
            for name in (self._queue, queue):
                for row, whole in self.by_queue.get(name, {}).items():
                    self.reach[row] = whole.reach if name == queue else NO_REACH
                    self.log.record(row)
            self._queue = queue

    def give_way(self, standing: int) -> bool:
        """Whether any holder could preempt a task of its own queue with this standing."""
        return max(self._reaches, default=NO_REACH) > standing

    def rows_between(self, after: Position, before: Position) -> list[int]:
        return self._rows[bisect_right(self._positions, after) : bisect_left(self._positions, before)].tolist()

    def next_holder(self, after: Position) -> Position:
        index = bisect_right(self._positions, after)
        return self._positions[index] if index < len(self._positions) else BACK

    def ahead_of(self, position: Position) -> Column:
        """Which rows are reserved by a task ahead of this position.

        There is one such column, and each call updates it. The rows that it flips go into the change log.
        """
        positions = self._positions
        behind_all = not positions or position > positions[-1]  # as most tasks are
        count = len(positions) if behind_all else bisect_left(positions, position)
        if count != self._count:
            rows = self._rows[min(count, self._count) : max(count, self._count)]
            self._ahead[np.asarray(rows)] = count > self._count
            self.log.rows.extend(rows)
            self._count = count
        return self._ahead

    def holders_ahead(self, position: Position, most: int) -> int:
        """How many there are, counted up to `most`."""
        count, index = 0, bisect_left(self._positions, position)
        while index and count < most:
            count, index = count + 1, bisect_left(self._positions, self._positions[index - 1])
        return count

    def allow_another(self, position: Position, nodes: int) -> bool:
        """Reservations stop at a tenth of the nodes, except for a task that is ahead of every holder."""
        return len(self.by_row) * 10 < nodes or not self._positions or position < self._positions[0]


class Backfill:
    """Where a kind of task may ignore a reservation: it will have ended by the expected start, or can be preempted."""

    def __init__(self, reserved: ReservedNodes, spec: Spec) -> None:
        self._reserved, self._max_runtime = reserved, spec.max_runtime
        self._standing = spec.priority if spec.preemptible else NO_PRIORITY
        self._ends_at: int | None = None

    def set_time(self, now: int) -> None:
        """The rows that it flips go into the change log."""
        if self._max_runtime and (ends_at := now + self._max_runtime) != self._ends_at:
            if self._ends_at is not None:
                start = self._reserved.start
                self._reserved.log.rows += np.flatnonzero((start >= ends_at) != (start >= self._ends_at)).tolist()
            self._ends_at = ends_at

    def allowed(self, rows: Rows) -> Any:
        gives_way = self._reserved.reach[rows] > self._standing
        return gives_way if self._ends_at is None else gives_way | (self._reserved.start[rows] >= self._ends_at)
