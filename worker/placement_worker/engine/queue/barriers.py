"""The values of attributes that keep each equivalence class off a node, however much room that has.

A stuck class would otherwise be tested each time that room is freed anywhere. Bits are kept by value and not by node,
so they also hold for nodes that join or change.
"""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.caches import Cache
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, Rows
from placement_worker.rules.filter import Filter

_MOST_BYTES = 16 << 20  # for one attribute


class Barriers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._closed: Cache[str, Column] = cluster.node_caches.new()  # by slot, a bit for the code of each value

    def put_up(self, slots: Column, filters: Sequence[Filter], rows: Rows) -> None:
        """These classes have these filters. Remember one that is final, and fails on these rows and most."""
        for each in filters:
            if each.by is not None and len(each.by) == 1 and each.is_final() and not np.any(each.passes(rows)):
                fails = ~each.passes(self._cluster.every)
                if 2 * np.count_nonzero(fails) > len(fails):  # else it soon gets a node, or others take the room
                    self._close(slots, each.by[0], fails)
                    return

    def _close(self, slots: Column, name: str, fails: Column) -> None:
        coded = self._cluster.attribute(name)
        closed = np.zeros(len(coded.values), np.bool_)
        closed[coded.codes[: len(fails)]] = fails
        bits = np.packbits(closed, bitorder="little")
        if (table := self._table(name, int(slots.max()) + 1, len(bits))) is not None:
            table[slots, : len(bits)] |= bits

    def take_down(self, slot: int) -> None:
        for table in self._closed.values():
            if slot < len(table):
                table[slot] = 0

    def open_node(self, row: int) -> None:
        """For all classes, of what goes by the node itself."""
        if (table := self._closed.get("node")) is not None:
            byte, bit = divmod(self._cluster.attribute("node").codes.item(row), 8)
            table[:, byte : byte + 1] &= 0xFF ^ 1 << bit

    def sift(self, slots: Column, rows: Rows) -> Column:
        """Without the classes that one attribute keeps off all these rows."""
        for name, table in self._closed.items():
            coded = self._cluster.attribute(name)
            if type(rows) is int:
                byte, bit = divmod(coded.codes.item(rows), 8)
                if byte >= table.shape[1]:
                    continue
                barred = (table[:, byte] & 1 << bit).astype(np.bool_)
            else:
                present = np.zeros(max(len(coded.values), 8 * table.shape[1]), np.bool_)
                present[coded.codes[rows]] = True
                wanted = np.packbits(present, bitorder="little")
                if len(used := wanted.nonzero()[0]) and used[-1] >= table.shape[1]:
                    continue
                barred = (table[:, used] & wanted[used] == wanted[used]).all(axis=1)
            slots = slots[~barred.take(slots, mode="clip")]  # the last row of a table stays empty
        return slots

    def _table(self, name: str, slots: int, width: int) -> Column | None:
        old = self._closed.get(name, np.zeros((0, 0), np.uint8))
        if slots < len(old) and width <= old.shape[1]:
            return old
        shape = max(2 * slots, len(old)), max(width + width // 8, old.shape[1])
        if shape[0] * shape[1] > _MOST_BYTES:
            return None
        table: Column = np.zeros(shape, np.uint8)
        table[: len(old), : old.shape[1]] = old
        return self._closed.keep(name, table)
