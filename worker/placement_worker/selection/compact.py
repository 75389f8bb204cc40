"""Chooses as few values of an attribute as can hold a gang: the fewest racks, for example."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column

Value: TypeAlias = tuple[bool, str]
"""Whether the node lacks the attribute, and then the attribute's value or else the node's id."""

_MOST_ALTERNATIVES = 4


class Compaction:
    """The choice among some rows. Each kind of member has its places on every row, and a number to place."""

    def __init__(
        self, cluster: Cluster, attribute: str, rows: Column, kinds: Sequence[tuple[Column, int]], placed_on: Column
    ) -> None:
        coded = cluster.attribute(attribute)

        def numbered(rows: Column) -> Column:
            return np.where(coded.codes[rows] == MISSING, -1 - rows, coded.codes[rows])

        self._rows = rows[np.any([places[rows] for places, _ in kinds], axis=0)]
        numbers, self._value_at = np.unique(numbered(self._rows), return_inverse=True)
        self._values: list[Value] = [
            (True, cluster.node_at(-1 - code).id) if code < 0 else (False, coded.values[code])
            for code in numbers.tolist()
        ]
        used = set(np.flatnonzero(np.isin(numbers, numbered(placed_on))).tolist())
        self._places: list[list[int]] = [
            np.bincount(self._value_at, places[self._rows], len(numbers)).astype(np.int64).tolist()
            for places, _ in kinds
        ]
        self._wanted = [min(count, sum(places)) for (_, count), places in zip(kinds, self._places, strict=True)]
        self._used, self._chosen = used, self._cover(used)

    @property
    def rank(self) -> tuple[int, int, tuple[int, Value] | tuple[()]]:
        """The lowest is the best: the most members, the fewest new values, and then the tightest single one."""
        new = self._chosen - self._used
        return -sum(self._wanted), len(new), self._tightness(self._places[0], *new) if len(new) == 1 else ()

    def choices(self) -> Iterator[Column]:
        """Sets of rows to try, in id order. For alike members the first is enough; others may need more values."""
        everything = set(range(len(self._values)))
        if len(self._places) > 1 and not self._used:
            enough = [
                at for at in everything if all(it[at] >= n for it, n in zip(self._places, self._wanted, strict=True))
            ]
            for at in sorted(enough, key=lambda at: self._tightness(self._places[0], at))[:_MOST_ALTERNATIVES]:
                yield self._rows_of({at})
        chosen, spare, more = self._chosen, self._roomiest(self._places[0], everything - self._chosen), 0
        while not more or more < len(spare):
            yield self._rows_of([*chosen, *spare[:more]])
            more = max(1, 2 * more)

    def _cover(self, used: set[int]) -> set[int]:
        """The roomiest values, until one is enough for the rest. Of those that are, the tightest."""
        chosen = used.copy()
        for places, wanted in zip(self._places, self._wanted, strict=True):
            left = wanted - sum(places[at] for at in chosen)
            others = self._roomiest(places, set(range(len(places))) - chosen)
            for index, at in enumerate(others if left > 0 else ()):
                if places[at] >= left:
                    chosen.add(min((self._tightness(places, it), it) for it in others[index:] if places[it] >= left)[1])
                    break
                chosen.add(at)
                left -= places[at]
        return chosen

    def _roomiest(self, places: list[int], among: Collection[int]) -> list[int]:
        return sorted(among, key=lambda at: (-places[at], self._values[at]))

    def _tightness(self, places: list[int], at: int) -> tuple[int, Value]:
        return places[at], self._values[at]

    def _rows_of(self, values: Collection[int]) -> Column:
        rows: Column = self._rows[np.isin(self._value_at, list(values))]
        return rows
