"""The divisions of a cell's nodes that rules have asked for. They follow nodes that join, leave or change."""

from collections.abc import Hashable

import numpy as np

from placement_worker.cluster.attributes import MISSING, Attributes, Coded
from placement_worker.cluster.caches import Cache, Caches
from placement_worker.cluster.columns import Column
from placement_worker.cluster.domains import Domains
from placement_worker.cluster.id_order import IdOrder


class ByValue(Domains):
    """One domain for each value of an attribute. Nodes without it are in domain `MISSING`."""

    def __init__(self, attribute: Coded, by_id: IdOrder) -> None:
        super().__init__(attribute.codes, len(attribute.values), by_id)
        self._values = attribute.values

    def follow(self, row: int) -> None:
        super().follow(row)
        self.count = len(self._values)


class Nested(Domains):
    """Other domains, each split by a further attribute. A missing attribute counts as an empty one."""

    def __init__(self, outer: Domains, attribute: Coded, by_id: IdOrder) -> None:
        self._outer, self._attribute = outer, attribute
        rows, base = by_id.rows, len(attribute.values)
        inner = attribute.codes[rows]
        inner[inner == attribute.code_of.get("", MISSING)] = MISSING
        pairs, inverse = np.unique(outer.codes[rows] * base + inner, return_inverse=True)
        self._code_of = {divmod(pair, base): code for code, pair in enumerate(pairs.tolist())}
        codes = np.zeros_like(outer.codes)
        codes[rows] = inverse
        super().__init__(codes, max(1, len(pairs)), by_id)

    def follow(self, row: int) -> None:
        super().follow(row)
        inner = self._attribute.codes.item(row)
        pair = self._outer.code_at[row], inner if self._attribute.values[inner] else MISSING
        self.code_at[row] = self._code_of.setdefault(pair, len(self._code_of))
        self.count = len(self._code_of)


class Some(Domains):
    """Other domains with only some of their nodes. The rest are in domain `MISSING`."""

    def __init__(self, whole: Domains, kept: Column, by_id: IdOrder) -> None:
        super().__init__(whole.codes * kept, whole.count, by_id)
        self.capacity, self._whole = whole.capacity, whole
        self._sizes = np.bincount(self.codes, minlength=self.capacity)

    @property
    def in_use(self) -> Column:
        """The codes of the domains that have any of those nodes."""
        return np.flatnonzero(self._sizes[1:]) + 1

    def outdated(self, kept: Column) -> list[tuple[int, int]]:
        """The rows that belong in another domain if these are the ones to keep, each with its new code."""
        codes, self.count = self._whole.codes * kept, self._whole.count
        rows = np.flatnonzero(codes != self.codes)
        return list(zip(rows.tolist(), codes[rows].tolist(), strict=True))

    def move(self, row: int, code: int) -> None:
        self._sizes[self.codes[row]] -= 1
        self._sizes[code] += 1
        self.codes[row] = code
        self.follow(row)


class Divisions:
    def __init__(self, attributes: Attributes, caches: Caches, until_nodes_change: Caches, block_bits: int) -> None:
        self.by_id = IdOrder()
        self._attributes, self._caches, self._block_bits = attributes, caches, block_bits
        self._known: Cache[Hashable, Domains] = caches.new()  # domains come before those that divide them
        self._blocks: Cache[None, Domains] = until_nodes_change.new()

    def attribute(self, name: str) -> Coded:
        return self._attributes.column(name, self._caches.size.column_length)

    def whole(self) -> Domains:
        """All nodes as one domain, so its `rows` are in id order."""
        if () not in self._known:
            self._known.keep((), Domains(np.zeros(self._caches.size.column_length, np.intp), 1, self.by_id), 2)
        return self._known[()]

    def blocks(self) -> Domains:
        """The nodes in id order, cut into domains of equal size."""
        if not self._blocks:
            codes = self.whole().positions >> self._block_bits
            self._blocks.keep(None, Domains(codes, int(codes.max()) + 1, self.by_id), 3)
        return self._blocks[None]

    def by_value(self, name: str) -> Domains:
        return self._known.get(name) or self._known.keep(name, ByValue(self.attribute(name), self.by_id), 2)

    def nested(self, names: tuple[str, ...]) -> Domains:
        """One domain for each combination of values."""
        domains = self._known.get(names) if names else self.whole()
        if domains is None:
            domains = self._known.keep(names, Nested(self.nested(names[:-1]), self.attribute(names[-1]), self.by_id), 3)
        return domains

    def some(self, key: Hashable, name: str, kept: Column) -> Some:
        """If it was made earlier, it may be `outdated`."""
        domains = self._known.get((Some, key))
        if not isinstance(domains, Some):
            self._known.keep((Some, key), domains := Some(self.by_value(name), kept, self.by_id), 1)
        return domains

    def follow(self, row: int) -> None:
        """The row's node has joined, left or changed an attribute. No tally may count its tasks meanwhile."""
        for domains in self._known.values():
            domains.follow(row)
            if domains.count > domains.capacity:
                self._caches.clear()
                return
