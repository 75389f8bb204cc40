"""Counts of placed tasks, by domain."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from placement_worker.cluster.caches import Cache, Caches, Size
from placement_worker.cluster.columns import Column
from placement_worker.cluster.domains import Domains

_SPARSE_ENTRY = 8  # what one weighs, in column entries


class Tally:
    """How many tasks of some kind each domain holds. For a job's tasks, `group` narrows it to one group.

    A few tasks among many domains are counted in a dictionary, until someone asks for the column.
    """

    __slots__ = ("_counts", "_size", "count_at", "domains", "group")

    def __init__(self, domains: Domains, group: str | None, parts: Sequence[dict[int, int]], size: Size) -> None:
        """Each part has a number of tasks for some rows. Its memory is charged to `size`."""
        self.domains = domains
        self.group = group
        self.count_at: Any = Counter()
        """By a domain's code. Read the attribute each time, as `counts` replaces it."""
        self._counts: Column | None = None
        self._size = size
        if sum(map(len, parts)) * _SPARSE_ENTRY + size.short_column < domains.count:
            for by_row in parts:
                for row, count in by_row.items():
                    self.book(row, count)
            return
        column, rows, counts = self.counts, list[int](), list[int]()
        for by_row in parts:
            rows += by_row
            counts += by_row.values()
        if rows:
            np.add.at(column, domains.codes[rows], counts)

    @property
    def counts(self) -> Column:
        """It has room for domains that are yet to come."""
        if self._counts is None:
            sparse, self._counts = self.count_at, np.zeros(self.domains.capacity, np.int64)
            self.count_at = self._counts.data
            self._size.entries += self.domains.capacity
            for code, count in sparse.items():
                self.count_at[code] = count
        return self._counts

    def book(self, row: int, count: int) -> None:
        self.count_at[self.domains.code_at[row]] += count
        if self._counts is None:
            self._size.entries += _SPARSE_ENTRY


class Jobs:
    """Where each job's tasks are."""

    def __init__(self, caches: Caches) -> None:
        self.groups: dict[str, dict[str, dict[int, int]]] = {}  # job, group, row: tasks
        self._tallies: Cache[str, list[Tally]] = caches.new()

    def book(self, job: str, group: str, row: int, sign: int) -> None:
        try:
            by_row = self.groups[job][group]
        except KeyError:
            by_row = self.groups.setdefault(job, {})[group] = {}
        if count := by_row.get(row, 0) + sign:
            by_row[row] = count
        else:
            del by_row[row]
            if not by_row:
                del self.groups[job][group]
                if not self.groups[job]:
                    del self.groups[job]
        if job not in self._tallies:
            return
        self._tallies.size.entries += _SPARSE_ENTRY  # as `Tally.book`, which is too slow to call for each
        for tally in self._tallies[job]:
            if tally.group is None or tally.group == group:
                tally.count_at[tally.domains.code_at[row]] += sign

    def tally(self, job: str, group: str | None, domains: Domains) -> Tally:
        """It is kept up to date while it is cached."""
        tallies = self._tallies.get(job) or self._tallies.keep(job, [])
        for tally in tallies:
            if tally.domains is domains and tally.group == group:
                return tally
        parts = [rows for name, rows in self.groups.get(job, {}).items() if group in (None, name)]
        tallies.append(Tally(domains, group, parts, self._tallies.size))
        return tallies[-1]

    def rows(self, job: str) -> list[int]:
        return [row for by_row in self.groups.get(job, {}).values() for row in by_row]
