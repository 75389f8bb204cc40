"""Reserved nodes. A claim binds only the tasks behind its holder, so the columns follow a viewer along the queue."""

from bisect import bisect_left

import numpy as np
from msgspec import Struct

from placement_worker.cluster.columns import Column, Room, grown
from placement_worker.cluster.ports import PortIndex
from placement_worker.events.model import TaskRequest


class Claim(Struct, frozen=True):
    holder: int  # a queue key
    requests: tuple[TaskRequest, ...]

    @property
    def static_ports(self) -> list[int]:
        return [port for request in self.requests for port in request.spec.static_ports]


class Claims:
    def __init__(self, length: int, journal: list[int]) -> None:
        self.by_row: dict[int, Claim] = {}
        self.binds: Column = np.zeros(length, np.bool_)
        self.left = Room(length)  # on claimed rows, what is free less the claim
        self.ports = PortIndex()
        self._journal = journal
        self._holders: list[int] = []  # in queue order, once for each row
        self._rows: list[int] = []
        self._binding = 0  # how many of them are ahead of the viewer

    def grow(self, length: int) -> None:
        self.binds = grown(self.binds, length)
        self.left.grow(length)

    def add(self, row: int, claim: Claim) -> None:
        index = bisect_left(self._holders, claim.holder)
        self._holders.insert(index, claim.holder)
        self._rows.insert(index, row)
        if index < self._binding:
            self._binding += 1
            self.binds[row] = True
        self.by_row[row] = claim
        self.ports.book(row, claim.static_ports, 1)
        self._journal.append(row)

    def remove(self, row: int) -> None:
        claim = self.by_row.pop(row)
        index = self._rows.index(row, bisect_left(self._holders, claim.holder))
        del self._holders[index], self._rows[index]
        self._binding -= index < self._binding
        self.binds[row] = False
        self.ports.book(row, claim.static_ports, -1)
        self._journal.append(row)

    def look_from(self, key: int) -> None:
        """Make `binds` true for the claims of holders ahead of this place in the queue."""
        holders = self._holders
        binding = len(holders) if holders and key > holders[-1] else bisect_left(holders, key)  # most are behind all
        if binding != self._binding:
            rows = self._rows[min(binding, self._binding) : max(binding, self._binding)]
            self.binds[rows] = binding > self._binding
            self._journal.extend(rows)
            self._binding = binding

    def ahead_of_all(self, key: int) -> bool:
        return not self._holders or key < self._holders[0]

    def binding(self, row: int) -> Claim | None:
        return self.by_row[row] if row in self.by_row and self.binds[row] else None
