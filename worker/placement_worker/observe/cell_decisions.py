"""Decisions by cell. Users name cells, so only so many have series of their own."""

import collections
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

from placement_worker.events.decisions import DECISION_TYPES, AnyDecision
from placement_worker.observe.series import Counter

OTHER_CELLS = ""  # no cell has this name

_CELL = attrgetter("cell")
_TYPE_NAMES = {kind: name for name, kind in DECISION_TYPES.items()}


class CellDecisions(Counter):
    def __init__(self, most_cells: int) -> None:
        super().__init__("placement.cell.decisions", "{decision}", "Committed decisions, by cell.", ("cell", "type"))
        self._most_cells = most_cells
        self._named: set[str] = set()

    def count(self, made: Sequence[AnyDecision], kinds: Mapping[type[AnyDecision], int]) -> None:
        """`kinds` counts `made` by type, which is all that a round of one cell needs."""
        cells = set(map(_CELL, made))
        if len(cells) == 1:
            counts = {(made[0].cell, kind): count for kind, count in kinds.items()}
        else:
            counts = collections.Counter(zip(map(_CELL, made), map(type, made), strict=True))
        for (cell, kind), count in counts.items():
            if cell not in self._named and len(self._named) < self._most_cells:
                self._name(cell)
            self.add(count, cell if cell in self._named else OTHER_CELLS, _TYPE_NAMES[kind])

    def prefer(self, cells: Collection[str]) -> None:
        """Name these cells. Another loses its series only if its place is needed, so an emptied cell is still seen."""
        new = [cell for cell in cells if cell not in self._named]
        if (excess := len(self._named) + len(new) - self._most_cells) > 0:
            dropped = set(sorted(self._named.difference(cells))[:excess])
            self._named -= dropped
            self.points = {labels: count for labels, count in self.points.items() if labels[0] not in dropped}
        for cell in new:
            self._name(cell)

    def _name(self, cell: str) -> None:
        self._named.add(cell)
        for name in DECISION_TYPES:
            self.add(0, cell, name)
