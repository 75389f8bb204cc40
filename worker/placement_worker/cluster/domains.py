"""Domains are sets of nodes that share attribute values: racks, zones, the racks within each zone."""

from functools import cached_property

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.id_order import IdOrder


class Domains:
    """A division of the nodes: `codes` holds each row's domain, from 0 to `count` - 1."""

    def __init__(self, codes: Column, count: int, by_id: IdOrder) -> None:
        self.codes = codes
        self.code_at = codes.data  # the same memory, quicker for one row
        self.count = count  # some domains may be empty
        self.capacity = count + count // 8 + 2  # what tallies make room for
        self._by_id = by_id

    def follow(self, row: int) -> None:
        """The row's node has joined, left or changed an attribute."""
        for layout in ("rows", "selector", "bounds", "extents", "positions"):
            self.__dict__.pop(layout, None)

    @cached_property
    def rows(self) -> Column:
        """All rows, by domain and then by id."""
        by_id = self._by_id.rows
        return by_id if self.count == 1 else by_id[np.argsort(self.codes[by_id], kind="stable")]

    @cached_property
    def selector(self) -> slice | Column:
        """`rows`, as a slice if it can be one: that is several times faster to index with."""
        return slice(len(self.rows)) if np.array_equal(self.rows, np.arange(len(self.rows))) else self.rows

    @cached_property
    def bounds(self) -> Column:
        """Where each domain starts in `rows`, and where the last one ends."""
        return np.searchsorted(self.codes[self.rows], np.arange(self.count + 1))

    @cached_property
    def extents(self) -> tuple[Column, Column]:
        """The start and the size of each domain that has nodes."""
        sizes = np.diff(self.bounds)
        return self.bounds[:-1][sizes > 0], sizes[sizes > 0]

    @cached_property
    def positions(self) -> Column:
        """Where each row stands in `rows`."""
        positions = np.zeros_like(self.codes)
        positions[self.rows] = np.arange(len(self.rows))
        return positions

    def rows_of(self, code: int) -> Column:
        return self.rows[self.bounds[code] : self.bounds[code + 1]]
