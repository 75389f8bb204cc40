"""Who holds which port: by node, and by port."""

from bisect import bisect_right
from collections.abc import Container, Iterable

import numpy as np

from placement_worker.cluster.caches import Cache, Caches
from placement_worker.cluster.columns import Column
from placement_worker.events.model import PortRanges

_PAST_LAST_PORT = 65536


def in_ranges(ranges: PortRanges, port: int) -> bool:
    index = bisect_right(ranges, (port, _PAST_LAST_PORT))
    return index > 0 and port <= ranges[index - 1][1]


class PortBook:
    """The ports of one node."""

    __slots__ = ("_search_from", "free", "held", "ranges", "size")

    def __init__(self) -> None:
        self.ranges: PortRanges = ()
        self.size = 0
        self.free = 0
        self.held: dict[int, int] = {}  # adoption can give a port several holders
        self._search_from = 0  # no port of the ranges is free below this

    def set_ranges(self, ranges: PortRanges) -> None:
        self.ranges = ranges
        self.size = sum(last - first + 1 for first, last in ranges)
        self.free = self.size - sum(in_ranges(ranges, port) for port in self.held)
        self._search_from = 0

    def book(self, port: int, sign: int) -> bool:
        """Add or remove a holder, and say whether that took or freed the port."""
        holders = self.held.pop(port, 0) + sign
        if holders:
            self.held[port] = holders
        if holders != (sign > 0):
            return False
        self.free -= sign * in_ranges(self.ranges, port)
        if not holders:
            self._search_from = min(self._search_from, port)
        return True

    def choose(self, count: int, barred: Container[int], last_resort: Container[int]) -> tuple[int, ...]:
        """The lowest free ports, or as many as there are."""
        chosen: list[int] = []
        spare: list[int] = []
        seen_free = False
        for first, last in self.ranges:
            for port in range(max(first, self._search_from), last + 1):
                if port in self.held:
                    continue
                if not seen_free:
                    seen_free, self._search_from = True, port
                if port not in barred:
                    (spare if port in last_resort else chosen).append(port)
                    if len(chosen) == count:
                        return tuple(chosen)
        return tuple(sorted(chosen + spare[: count - len(chosen)]))


class PortIndex:
    """The nodes on which each port is taken."""

    def __init__(self, caches: Caches) -> None:
        self._rows: dict[int, set[int]] = {}
        self._columns: Cache[tuple[int, ...], Column] = caches.new()
        self._columns_of: dict[int, list[Column]] = caches.new()  # the same columns, by port

    def book(self, row: int, ports: Iterable[int], sign: int) -> None:
        for port in ports:
            rows = self._rows.setdefault(port, set())
            if sign > 0:
                rows.add(row)
            else:
                rows.remove(row)
                if not rows:
                    del self._rows[port]
            for column in self._columns_of.get(port, ()):
                column[row] += sign

    def taken(self, ports: tuple[int, ...], length: int) -> Column:
        """How many of these ports are taken on each node. It is kept up to date while it is cached."""
        column = self._columns.get(ports)
        if column is None:
            column = self._columns.keep(ports, np.zeros(length, np.int32), 1)
            for port in ports:
                column[np.fromiter(self._rows.get(port, ()), np.intp)] += 1
                self._columns_of.setdefault(port, []).append(column)
        return column
