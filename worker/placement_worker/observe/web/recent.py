"""The latest committed decisions and rejections of each cell, for the page."""

from collections import OrderedDict, deque

from msgspec import Struct

from placement_worker.events.decisions import Decision
from placement_worker.events.times import format_time
from placement_worker.observe.metrics import type_name
from placement_worker.observe.observer import Observer, RoundReport

_KEPT = 40  # for each cell
_CELLS = 256  # for each partition
_FROM_A_ROUND = 2 * _KEPT
_MESSAGE_LENGTH = 400


class Entry(Struct, frozen=True, gc=False):
    """Not the decision itself, whose metadata may be large."""

    time: str
    type: str
    task: str | None
    node: str | None
    reason: str | None
    message: str


class Recent(Observer):
    def __init__(self) -> None:
        self._partitions: dict[int, OrderedDict[str, deque[Entry]]] = {}

    def of(self, cell: str) -> list[Entry]:
        """The newest first."""
        return [entry for cells in self._partitions.values() for entry in cells.get(cell, ())]

    def committed(self, report: RoundReport) -> None:
        for event in report.rejections[-_KEPT:]:
            if event.cell is not None:
                time, message = format_time(report.started_ns // 1000), event.message[:_MESSAGE_LENGTH]
                entry = Entry(time, "event.rejected", event.task, None, event.code, message)
                self._add(report.partition, event.cell, entry)
        for decision in report.output.decisions[-_FROM_A_ROUND:]:
            self._add(report.partition, decision.cell, _entry(decision))

    def released(self, partition: int) -> None:
        self._partitions.pop(partition, None)

    def _add(self, partition: int, cell: str, entry: Entry) -> None:
        cells = self._partitions.setdefault(partition, OrderedDict())
        if cell not in cells:
            cells[cell] = deque(maxlen=_KEPT)
            if len(cells) > _CELLS:
                cells.popitem(last=False)
        cells.move_to_end(cell)
        cells[cell].appendleft(entry)


def _entry(decision: Decision) -> Entry:
    node, message = getattr(decision, "node", None), getattr(decision, "message", "")[:_MESSAGE_LENGTH]
    reason = getattr(decision, "reason", None) or getattr(decision, "outcome", None)
    return Entry(decision.time, type_name(type(decision)), decision.task, node, reason, message)
