"""Follows a simulation and keeps what a person wants to know about it, for the terminal and the report."""

from array import array
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

from placement_worker.engine import Engine, Output
from placement_worker.engine.scheduling.diagnosis import main_reason
from placement_worker.events.decisions import (
    NodeStatus,
    TaskAdopted,
    TaskAssigned,
    TaskEvicted,
    TaskFailed,
    TaskMove,
    TaskReleased,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import SECOND, UNIT
from placement_worker.events.quantity import BYTE_RESOURCES
from placement_worker.events.times import format_duration
from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.simulation import START

Rows: TypeAlias = list[tuple[str, ...]]

_SAMPLES = 400  # over the input's span, and fewer and fewer after it
_WAIT_BOUNDS = (0, SECOND, 10 * SECOND, 60 * SECOND, 300 * SECOND, 3600 * SECOND)


@dataclass(frozen=True, slots=True)
class Sample:
    """All cells together, from `at` until the next sample."""

    at: int
    waiting: int
    most_waiting: int  # since the sample before
    use: dict[str, tuple[int, int]]  # used and capacity, by resource

    def percent(self, resource: str, part: dict[str, int] | None = None) -> float:
        """Of the capacity: all that is used, or only this part."""
        used, capacity = self.use.get(resource, (0, 0))
        used = used if part is None else part.get(resource, 0)
        return 100 * used / capacity if capacity else 0


class Summary:
    def __init__(self, span: int, queues: QueueSummary | None = None) -> None:
        """`span` is the last `at` of the input."""
        self.queues = queues
        self.samples: list[Sample] = []
        self.duration = 0  # until the last event or decision
        self.reasons: Counter[str] = Counter()
        self.examples: dict[str, TaskWaiting] = {}
        self._rejected = 0
        self._span = span
        self._counts: Counter[type] = Counter()
        self._failed: Counter[str] = Counter()
        self._evicted: Counter[str] = Counter()
        self._statuses: Counter[str] = Counter()
        self._waits = array("q")
        self._most_waiting = 0

    def decided(self, output: Output) -> None:
        self._counts.update(map(type, output.decisions))
        self._waits.extend(output.waits)
        if self.queues is not None:
            self.queues.decided(output.decisions)
        for decision in output.decisions:
            if type(decision) is TaskFailed:
                self._failed[decision.reason] += 1
            elif type(decision) is TaskEvicted:
                self._evicted[decision.reason] += 1
            elif type(decision) is NodeStatus:
                self._statuses[decision.status] += 1
            elif type(decision) is TaskWaiting:
                reason = main_reason(decision.explanation)
                self.reasons[reason] += 1
                self.examples.setdefault(reason, decision)

    def settled(self, engine: Engine, now: int, until: int | None) -> None:
        self._most_waiting = max(self._most_waiting, engine.waiting)
        at = self.duration = now - START
        gap = max(self._span, at) // _SAMPLES
        if not self.samples or at - self.samples[-1].at > gap or (until is not None and until - now > gap):
            self._sample(engine)

    def ended(self, engine: Engine, rejected: int) -> None:
        self._rejected = rejected
        self._sample(engine)

    def _sample(self, engine: Engine) -> None:
        waiting = engine.waiting
        self.samples.append(Sample(self.duration, waiting, max(waiting, self._most_waiting), _total_use(engine)))
        self._most_waiting = 0
        if self.queues is not None:
            self.queues.sample(engine, self.duration)

    def busiest_queues(self) -> list[str]:
        capacity = {name: max(each.use.get(name, (0, 0))[1] for each in self.samples) for name in self.resources()}
        return [] if self.queues is None else self.queues.busiest(capacity, self.duration)

    def resources(self) -> list[str]:
        """Those with the highest peak use first."""
        return sorted({name for sample in self.samples for name in sample.use}, key=lambda n: (-self._peak(n), n))

    def _peak(self, resource: str) -> float:
        return max(sample.percent(resource) for sample in self.samples)

    def outcome_rows(self) -> Rows:
        counts = {
            "adopted": self._counts[TaskAdopted],
            **{f"failed: {reason}": count for reason, count in self._failed.most_common()},
            **{f"evicted: {reason}": count for reason, count in self._evicted.most_common()},
            "updated": self._counts[TaskUpdated],
            "moves advised": self._counts[TaskMove],
            "released": self._counts[TaskReleased],
            "still waiting": self.samples[-1].waiting,
            "nodes fell silent": self._statuses["silent"],
            "nodes were lost": self._statuses["lost"],
            "nodes came back": self._statuses["alive"],
            "nodes were drained": self._statuses["drained"],
            "rejected events": self._rejected,
        }
        placed = ("placed", f"{self._counts[TaskAssigned]:,}")
        return [("Outcome", "Count"), placed, *((name, f"{count:,}") for name, count in counts.items() if count)]

    def resource_rows(self) -> Rows:
        rows: Rows = [("Resource", "Used at the end", "Capacity", "At the end", "Peak")]
        for name in self.resources():
            used, capacity = (rough_amount(name, amount) for amount in self.samples[-1].use.get(name, (0, 0)))
            rows.append((name, used, capacity, f"{self.samples[-1].percent(name):.1f}%", f"{self._peak(name):.1f}%"))
        return rows

    def wait_rows(self) -> Rows:
        """Of the placed tasks."""
        waits = sorted(self._waits)
        figures = [waits[(len(waits) * percent - 1) // 100] for percent in (50, 95, 100)] if waits else []
        at_once = self._counts[TaskAssigned] - len(waits)
        return [
            ("Placed at once", "After a wait", "Median wait", "95th percentile", "Longest")[: 2 + len(figures)],
            (f"{at_once:,}", f"{len(waits):,}", *map(rough_duration, figures)),
        ]

    def wait_histogram(self) -> dict[str, int]:
        waits = sorted(self._waits)
        within = [*(bisect_right(waits, bound) for bound in _WAIT_BOUNDS), len(waits)]
        labels = [*(f"up to {format_duration(bound)}" for bound in _WAIT_BOUNDS[1:]), "longer"]
        histogram = {label: within[index + 1] - within[index] for index, label in enumerate(labels)}
        return {"none": self._counts[TaskAssigned] - len(waits)} | histogram


def _total_use(engine: Engine) -> dict[str, tuple[int, int]]:
    totals: dict[str, tuple[int, int]] = {}
    for cell in engine.usage().values():
        for name, (used, capacity) in cell.items():
            all_used, all_capacity = totals.get(name, (0, 0))
            totals[name] = (all_used + used, all_capacity + capacity)
    return totals


def rough_amount(resource: str, amount: int) -> str:
    number, unit = amount / UNIT, ""
    for larger in ("Ki", "Mi", "Gi", "Ti", "Pi") if resource in BYTE_RESOURCES else ():
        if number >= 1024:
            number, unit = number / 1024, larger
    return f"{number:,.{1 if unit else 3}f}".rstrip("0").rstrip(".") + unit


def rough_duration(micros: int) -> str:
    precision = 60 * SECOND if micros >= 3600 * SECOND else SECOND if micros >= 60 * SECOND else 1000
    return format_duration(round(micros / precision) * precision or micros)
