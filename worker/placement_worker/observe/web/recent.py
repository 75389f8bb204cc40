"""The latest committed decisions and rejections of each cell, for the page."""

from collections import OrderedDict, defaultdict, deque
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from placement_worker.events.decisions import (
    AnyDecision,
    NodeStatus,
    TaskEvicted,
    TaskFailed,
    TaskMove,
    TaskReleased,
    TaskUpdated,
)
from placement_worker.events.model import TaskRef
from placement_worker.events.times import format_time
from placement_worker.observe.metrics import type_name
from placement_worker.observe.observer import Observer, RoundReport

_KEPT = 40  # for each cell
_CELLS = 256  # for each partition
_MESSAGE_LENGTH = 400
_RECLAIMS = 2000  # for each partition
_ENDED_TASKS = 5000  # for each partition: so many that failed or were evicted, and as many others
_ENDINGS = 3  # for each task
_ENDS = frozenset((TaskFailed, TaskEvicted, TaskReleased))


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
    attempt: int | None = None


class Reclaim(Struct, frozen=True, gc=False):
    """Kept for longer than an entry: the owner of the task comes to look some time after the eviction."""

    time: str
    attempt: int
    node: str
    by: TaskRef | None
    message: str | None


class _Endings:
    """How tasks ended, the newest first. Failures and evictions are apart, so that releases don't push them out."""

    def __init__(self) -> None:
        self.bad: OrderedDict[tuple[str, str], tuple[Entry, ...]] = OrderedDict()  # by cell and task
        self.other: OrderedDict[tuple[str, str], tuple[Entry, ...]] = OrderedDict()

    def of(self, key: tuple[str, str]) -> tuple[Entry, ...]:
        return self.bad.get(key) or self.other.get(key, ())

    def add(self, key: tuple[str, str], entry: Entry, bad: bool = False) -> None:
        kept = self.bad if bad or key in self.bad else self.other
        kept[key] = (entry, *(kept.pop(key, None) or self.other.pop(key, ())))[:_ENDINGS]
        if len(kept) > _ENDED_TASKS:
            kept.popitem(last=False)

    def add_round(self, ends: list[AnyDecision]) -> None:
        """Of many releases it keeps the last, and those that would otherwise leave an older ending as the latest."""
        last = len(ends) - _KEPT
        for at, decision in enumerate(ends):
            key, bad = (decision.cell, decision.task or ""), type(decision) is not TaskReleased
            if bad or at >= last or key in self.bad or key in self.other:
                self.add(key, _entry(decision), bad)


class Recent(Observer):
    def __init__(self) -> None:
        self._partitions: dict[int, OrderedDict[str, deque[Entry]]] = {}
        self._reclaims: dict[int, OrderedDict[tuple[str, str], Reclaim]] = {}  # by cell and task
        self._endings: defaultdict[int, _Endings] = defaultdict(_Endings)

    def of(self, cell: str) -> list[Entry]:
        """The newest first."""
        return [entry for cells in self._partitions.values() for entry in cells.get(cell, ())]

    def reclaim(self, cell: str, task: str) -> Reclaim | None:
        return next((kept[cell, task] for kept in self._reclaims.values() if (cell, task) in kept), None)

    def endings(self, cell: str, task: str) -> tuple[Entry, ...]:
        """Its last failures, evictions, releases and rejections, the newest first."""
        return next(filter(None, (kept.of((cell, task)) for kept in self._endings.values())), ())

    def committed(self, report: RoundReport) -> None:
        for event in report.rejections[-_KEPT:]:
            if event.cell is not None:
                time, message = format_time(report.started_ns // 1000), event.message[:_MESSAGE_LENGTH]
                entry = Entry(time, "event.rejected", event.task, None, event.code, message, attempt=event.attempt)
                self._add(report.partition, event.cell, entry)
                if event.task is not None:
                    self._endings[report.partition].add((event.cell, event.task), entry)
        for cell, decisions in groupby(report.output.decisions, attrgetter("cell")):
            self._add_decisions(report.partition, cell, list(decisions))

    def released(self, partition: int) -> None:
        self._partitions.pop(partition, None)
        self._reclaims.pop(partition, None)
        self._endings.pop(partition, None)

    def _add_decisions(self, partition: int, cell: str, decisions: list[AnyDecision]) -> None:
        for decision in decisions[-_KEPT:]:
            self._add(partition, cell, _entry(decision))
        ends = [each for each in decisions if type(each) in _ENDS]
        self._endings[partition].add_round(ends)
        for each in ends:
            if type(each) is TaskEvicted and each.reason == "reclaimed":
                self._add_reclaim(partition, each)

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
    return Entry(decision.time, kind, decision.task, node, reason, message, by, attempt=decision.attempt)
