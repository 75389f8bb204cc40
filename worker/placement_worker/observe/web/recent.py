"""The latest committed decisions and rejections of each cell, for the page."""

from collections import OrderedDict, deque

from msgspec import Struct

from placement_worker.events.decisions import AnyDecision, NodeStatus, TaskEvicted, TaskMove, TaskUpdated
from placement_worker.events.model import TaskRef
from placement_worker.events.times import format_time
from placement_worker.observe.metrics import type_name
from placement_worker.observe.observer import Observer, RoundReport

_KEPT = 40  # for each cell
_CELLS = 256  # for each partition
_FROM_A_ROUND = 2 * _KEPT
_MESSAGE_LENGTH = 400
_RECLAIMS = 2000  # for each partition


class Entry(Struct, frozen=True, gc=False):
    """Not the decision itself, whose metadata may be large."""

    time: str
    type: str
    task: str | None
    node: str | None
    reason: str | None
    message: str
    by: str | None = None
    to: str | None = None


class Reclaim(Struct, frozen=True, gc=False):
    """Kept for longer than an entry: the owner of the task comes to look some time after the eviction."""

    time: str
    attempt: int
    node: str
    by: TaskRef | None
    message: str | None


class Recent(Observer):
    def __init__(self) -> None:
        self._partitions: dict[int, OrderedDict[str, deque[Entry]]] = {}
        self._reclaims: dict[int, OrderedDict[tuple[str, str], Reclaim]] = {}  # by cell and task

    def of(self, cell: str) -> list[Entry]:
        """The newest first."""
        return [entry for cells in self._partitions.values() for entry in cells.get(cell, ())]

    def reclaim(self, cell: str, task: str) -> Reclaim | None:
        return next((kept[cell, task] for kept in self._reclaims.values() if (cell, task) in kept), None)

    def committed(self, report: RoundReport) -> None:
        for event in report.rejections[-_KEPT:]:
            if event.cell is not None:
                time, message = format_time(report.started_ns // 1000), event.message[:_MESSAGE_LENGTH]
                entry = Entry(time, "event.rejected", event.task, None, event.code, message)
                self._add(report.partition, event.cell, entry)
        for decision in report.output.decisions[-_FROM_A_ROUND:]:
            self._add(report.partition, decision.cell, _entry(decision))
        for eviction in [each for each in report.output.decisions if type(each) is TaskEvicted]:
            if eviction.reason == "reclaimed":
                self._add_reclaim(report.partition, eviction)

    def released(self, partition: int) -> None:
        self._partitions.pop(partition, None)
        self._reclaims.pop(partition, None)

    def _add_reclaim(self, partition: int, eviction: TaskEvicted) -> None:
        kept, key = self._reclaims.setdefault(partition, OrderedDict()), (eviction.cell, eviction.task)
        kept[key] = Reclaim(eviction.time, eviction.attempt, eviction.node, eviction.by, eviction.message)
        kept.move_to_end(key)
        if len(kept) > _RECLAIMS:
            kept.popitem(last=False)

    def _add(self, partition: int, cell: str, entry: Entry) -> None:
        cells = self._partitions.setdefault(partition, OrderedDict())
        if cell not in cells:
            cells[cell] = deque(maxlen=_KEPT)
            if len(cells) > _CELLS:
                cells.popitem(last=False)
        cells.move_to_end(cell)
        cells[cell].appendleft(entry)


def _entry(decision: AnyDecision) -> Entry:
    kind = type_name(type(decision))
    if isinstance(decision, NodeStatus):
        return Entry(decision.time, kind, None, decision.node, decision.status, "")
    if isinstance(decision, TaskUpdated):
        return Entry(decision.time, kind, decision.task, None, None, ", ".join(decision.fields))
    if isinstance(decision, TaskMove):
        words = decision.reason[:_MESSAGE_LENGTH]
        return Entry(decision.time, kind, decision.task, decision.from_node, None, words, to=decision.to)
    node, message = getattr(decision, "node", None), (getattr(decision, "message", None) or "")[:_MESSAGE_LENGTH]
    if isinstance(decision, TaskEvicted) and decision.handover == "start_first":
        message = "it runs until the new task is healthy"
    reason = getattr(decision, "reason", None) or getattr(decision, "outcome", None)
    by = decision.by.task if isinstance(decision, TaskEvicted) and decision.by else None
    return Entry(decision.time, kind, decision.task, node, reason, message, by)
