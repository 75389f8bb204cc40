"""Nodes that waiting tasks have reserved."""

from bisect import bisect_left

import numpy as np
from msgspec import Struct

from placement_worker.cluster.caches import Caches
from placement_worker.cluster.change_log import ChangeLog
from placement_worker.cluster.columns import Column, ResourceColumns, grown
from placement_worker.cluster.ports import PortIndex
from placement_worker.cluster.task import Position, Task
from placement_worker.events.model import TaskRequest


class NodeReservation(Struct, frozen=True):
    holder: Task  # for a gang, its first waiting member
    position: Position
    requests: tuple[TaskRequest, ...]

    @property
    def static_ports(self) -> list[int]:
        return [port for request in self.requests for port in request.spec.static_ports]


class ReservedNodes:
    """A reservation keeps room only from the tasks behind its holder. So every question names a queue position."""

    def __init__(self, length: int, log: ChangeLog, caches: Caches) -> None:
        self.by_row: dict[int, NodeReservation] = {}
        self.left = ResourceColumns(length)  # on reserved rows, what is free less the reservation
        self.ports = PortIndex(caches)
        self._log = log
        self._positions: list[Position] = []  # in queue order, once for each row
        self._rows: list[int] = []
        self._ahead: Column = np.zeros(length, np.bool_)  # true for the first `_count` of the rows
        self._count = 0

    def grow(self, length: int) -> None:
        self._ahead = grown(self._ahead, length)
        self.left.grow(length)

    def add(self, row: int, reservation: NodeReservation) -> None:
        index = bisect_left(self._positions, reservation.position)
        self._positions.insert(index, reservation.position)
        self._rows.insert(index, row)
        if index < self._count:
            self._count += 1
            self._ahead[row] = True
        self.by_row[row] = reservation
        self.ports.book(row, reservation.static_ports, 1)
        self._log.record(row)

    def remove(self, row: int) -> None:
        reservation = self.by_row.pop(row)
        index = self._rows.index(row, bisect_left(self._positions, reservation.position))
        del self._positions[index], self._rows[index]
        self._count -= index < self._count
        self._ahead[row] = False
        self.ports.book(row, reservation.static_ports, -1)
        self._log.record(row)

    def ahead_of(self, position: Position) -> Column:
        """Which rows are reserved by a task ahead of this position.

        There is one such column, and each call updates it. The rows that it flips go into the change log.
        """
        positions = self._positions
        behind_all = not positions or position > positions[-1]  # as most tasks are
        count = len(positions) if behind_all else bisect_left(positions, position)
        if count != self._count:
            rows = self._rows[min(count, self._count) : max(count, self._count)]
            self._ahead[rows] = count > self._count
            self._log.rows.extend(rows)
            self._count = count
        return self._ahead

    def on_row(self, row: int, position: Position) -> NodeReservation | None:
        """The row's reservation, if its holder is ahead of this position."""
        reservation = self.by_row.get(row)
        return reservation if reservation is not None and reservation.position < position else None

    def allow_another(self, position: Position, nodes: int) -> bool:
        """Reservations stop at a tenth of the nodes, except for a task that is ahead of every holder."""
        return len(self.by_row) * 10 < nodes or not self._positions or position < self._positions[0]
