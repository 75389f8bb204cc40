"""Domains are sets of nodes that share attribute values: racks, zones, the racks within each zone."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from placement_worker.cluster.caches import Cache, Caches
from placement_worker.cluster.columns import Column


class Domains:
    """A division of the nodes: `codes` holds each row's domain, from 0 to `count` - 1."""

    def __init__(self, codes: Column, count: int, by_id: Column) -> None:
        self.codes = codes
        self.code_at = codes.data  # the same memory, quicker for one row
        self.count = count
        self._by_id = by_id

    def divided(self, codes: Column) -> "Domains":
        """These domains, each split by a further attribute."""
        pairs = self.codes[self._by_id] * (int(codes.max()) + 1) + codes[self._by_id]
        unique, inverse = np.unique(pairs, return_inverse=True)
        divided = np.zeros_like(self.codes)
        divided[self._by_id] = inverse
        return Domains(divided, max(1, len(unique)), self._by_id)

    @cached_property
    def rows(self) -> Column:
        """All rows, by domain and then by id."""
        if self.count == 1:
            return self._by_id
        return self._by_id[np.argsort(self.codes[self._by_id], kind="stable")]

    @cached_property
    def selector(self) -> slice | Column:
        """`rows`, as a slice if it can be one: that is several times faster to index with."""
        return slice(len(self.rows)) if np.array_equal(self.rows, np.arange(len(self.rows))) else self.rows

    @cached_property
    def bounds(self) -> Column:
        """Where each domain starts in `rows`, and where the last one ends."""
        return np.searchsorted(self.codes[self.rows], np.arange(self.count + 1))

    @cached_property
    def positions(self) -> Column:
        """Where each row stands in `rows`."""
        positions = np.zeros_like(self.codes)
        positions[self.rows] = np.arange(len(self.rows))
        return positions

    @property
    def share_of_column(self) -> float:
        """The size of something with an entry for each domain."""
        return self.count / len(self.codes)

    def only(self, kept: Column) -> "Domains":
        """The same, but with all other rows in domain 0."""
        return Domains(self.codes * kept, self.count, self._by_id)

    def rows_of(self, code: int) -> Column:
        return self.rows[self.bounds[code] : self.bounds[code + 1]]


class Tally:
    """How many tasks of some kind each domain holds. For a job's tasks, `group` narrows it to one group."""

    __slots__ = ("count_at", "counts", "domains", "group")

    def __init__(self, domains: Domains, group: str | None, parts: Iterable[dict[int, int]]) -> None:
        """Each part has a number of tasks for some rows."""
        self.domains = domains
        self.group = group
        self.counts: Column = np.zeros(domains.count, np.int64)
        self.count_at = self.counts.data
        rows: list[int] = []
        counts: list[int] = []
        for by_row in parts:
            rows += by_row
            counts += by_row.values()
        if rows:
            np.add.at(self.counts, domains.codes[rows], counts)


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
        for tally in self._tallies.get(job, ()):
            if tally.group is None or tally.group == group:
                tally.count_at[tally.domains.code_at[row]] += sign

    def tally(self, job: str, group: str | None, domains: Domains) -> Tally:
        """It is kept up to date while it is cached."""
        tallies = self._tallies.get(job, [])
        for tally in tallies:
            if tally.domains is domains and tally.group == group:
                return tally
        tally = Tally(
            domains, group, [rows for name, rows in self.groups.get(job, {}).items() if group in (None, name)]
        )
        self._tallies.keep(job, [*tallies, tally], domains.share_of_column)
        return tally

    def rows(self, job: str) -> list[int]:
        return [row for by_row in self.groups.get(job, {}).values() for row in by_row]
