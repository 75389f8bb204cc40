"""Every metric of a worker, defined once for Prometheus and for OTLP."""

import collections
from collections.abc import Callable, Iterable
from heapq import nlargest
from itertools import islice
from operator import attrgetter
from typing import Any, get_args

from placement_worker.events import decisions
from placement_worker.events.model import SECOND, UNIT, Outcome
from placement_worker.observe.census import Figures
from placement_worker.observe.observer import Observer, PartitionState, RoundReport, WorkerView
from placement_worker.observe.queue_metrics import QueueGauges
from placement_worker.observe.series import AnyFamily, Counter, Gauge, Histogram
from placement_worker.observe.troubles import Kind

# Cells and resources are named by users, so only so many of them become label values.
MAX_CELLS = 50
MAX_RESOURCES = 16
OTHER_CELLS = ""  # no cell has this name

_STEP_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_WAIT_BOUNDS = (0.001, 0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
_RESTORE_BOUNDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_NANOSECONDS = 1e9

_REASONS: dict[type[decisions.AnyDecision], tuple[Callable[[Any], str], tuple[str, ...]]] = {
    decisions.TaskWaiting: (attrgetter("explanation.cause"), get_args(decisions.Cause)),
    decisions.TaskFailed: (attrgetter("reason"), get_args(decisions.FailureReason)),
    decisions.TaskEvicted: (attrgetter("reason"), get_args(decisions.EvictionReason)),
    decisions.TaskReleased: (attrgetter("outcome"), get_args(Outcome)),
    decisions.NodeStatus: (attrgetter("status"), get_args(decisions.NodeNews)),
}
# A move's reason is users' text, so it is no label.
_WITHOUT_REASON = decisions.TaskAssigned, decisions.TaskAdopted, decisions.TaskUpdated, decisions.TaskMove


def type_name(kind: type[decisions.AnyDecision]) -> str:
    return str(kind.__struct_config__.tag)


class Metrics(Observer):
    def __init__(self) -> None:
        known = [(type_name(kind), reason) for kind, (_, reasons) in _REASONS.items() for reason in reasons]
        known += [(type_name(kind), "") for kind in _WITHOUT_REASON]
        self.decisions = Counter(
            "placement.decisions", "{decision}", "Committed decisions.", ("type", "reason")
        ).starting_at_zero(known)
        self.rejections = Counter(
            "placement.input.rejected", "{record}", "Input records that were rejected.", ("code",)
        ).starting_at_zero((code,) for code in get_args(decisions.RejectionCode))
        self.records = Counter("placement.input.records", "{record}", "Input records consumed.").starting_at_zero()
        self.forwarded = Counter(
            "placement.input.forwarded", "{record}", "Input records sent on to their cell's partition."
        ).starting_at_zero()
        self.restores = Counter(
            "placement.restores", "{restore}", "Times that a partition's state was read from Kafka."
        ).starting_at_zero()
        self.failures = Counter(
            "placement.partition.failures", "{failure}", "Failures that made a partition start again from Kafka."
        ).starting_at_zero()

        self.wait = Histogram("placement.task.wait", "From a task's arrival to its assignment.", _WAIT_BOUNDS)
        self.round = Histogram("placement.round.duration", "Applying a round's input, and deciding.", _STEP_BOUNDS)
        self.commit = Histogram("placement.commit.duration", "Committing a round's transaction.", _STEP_BOUNDS)
        self.restore = Histogram("placement.restore.duration", "Reading a partition's state.", _RESTORE_BOUNDS)

        self.partitions = Gauge("placement.partitions", "{partition}", "Partitions of this worker.", ("state",))
        self.lag = Gauge("placement.input.lag", "{offset}", "Offsets of input still to apply.", ("partition",))
        self.standbys = Gauge("placement.standbys", "{partition}", "Partitions that this worker follows.", ("state",))
        self.troubles = Gauge(
            "placement.partition.troubles", "{partition}", "Partitions that have each kind of trouble.", ("kind",)
        )
        self.suspended = Gauge("placement.cells.suspended", "{cell}", "Cells whose rounds stopped after a fault.")
        self.nodes = Gauge("placement.nodes", "{node}", "Nodes, in any state.", ("cell",))
        self.silent = Gauge(
            "placement.nodes.silent", "{node}", "Nodes whose lease has lapsed, not yet lost.", ("cell",)
        )
        self.lost = Gauge("placement.nodes.lost", "{node}", "Nodes that stayed silent past the grace.", ("cell",))
        self.draining = Gauge("placement.nodes.draining", "{node}", "Nodes that are draining or drained.", ("cell",))
        self.disrupted = Gauge("placement.tasks.disrupted", "{task}", "Attempts that hold a budget.", ("cell",))
        self.waiting = Gauge("placement.tasks.waiting", "{task}", "Tasks that wait for a node.", ("cell",))
        self.placed = Gauge("placement.tasks.placed", "{task}", "Tasks that have a node.", ("cell",))
        by_resource = ("cell", "resource")
        self.used = Gauge("placement.resource.used", "", "What tasks hold on nodes that are up.", by_resource)
        self.capacity = Gauge("placement.resource.capacity", "", "What nodes that are up offer.", by_resource)
        self.queues = QueueGauges()

    @property
    def families(self) -> list[AnyFamily]:
        return [*(each for each in vars(self).values() if each is not self.queues), *self.queues.families]

    def committed(self, report: RoundReport) -> None:
        made, waits = report.output.decisions, report.output.waits
        kinds = collections.Counter(map(type, made))
        for kind, count in kinds.items():
            if kind in _REASONS:
                reasons = map(_REASONS[kind][0], [decision for decision in made if type(decision) is kind])
                for reason, times in collections.Counter(reasons).items():
                    self.decisions.add(times, type_name(kind), reason)
            else:
                self.decisions.add(count, type_name(kind), "")
        if assigned := kinds[decisions.TaskAssigned]:
            self.wait.record([wait / SECOND for wait in waits], zeros=assigned - len(waits))
        for rejection in report.rejections:
            self.rejections.add(1, rejection.code)
        self.records.add(report.records)
        self.forwarded.add(report.forwarded)
        self.round.record([max(0, report.decided_ns - report.started_ns) / _NANOSECONDS])
        self.commit.record([max(0, report.committed_ns - report.commit_ns) / _NANOSECONDS])

    def restored(self, partition: int, records: int, seconds: float) -> None:
        self.restores.add(1)
        self.restore.record([seconds])

    def dropped(self, partition: int, cause: str) -> None:
        self.failures.add(1)

    def set_gauges(self, worker: WorkerView, cells: dict[str, Figures]) -> None:
        held = worker.partitions()
        self.partitions.points = {(state,): sum(p.state == state for p in held) for state in get_args(PartitionState)}
        self.lag.points = {(str(status.partition),): status.lag for status in held}
        ready = [status.caught_up for status in worker.standbys()]
        self.standbys.points = {("caught_up",): ready.count(True), ("behind",): ready.count(False)}
        self.troubles.points = {(kind,): sum(kind in p.troubles for p in held) for kind in get_args(Kind)}
        self.suspended.points = {(): sum(len(status.suspended_cells) for status in held)}

        largest = nlargest(MAX_CELLS, cells, key=lambda name: (cells[name].nodes, name))
        shown = {name: cells[name] for name in largest}
        all_queues = sum(figures.queues.total for figures in cells.values())
        self.queues.set({name: figures.queues for name, figures in shown.items()}, all_queues)
        if len(cells) > MAX_CELLS:
            shown[OTHER_CELLS] = _together(figures for name, figures in cells.items() if name not in shown)
        self.nodes.points = {(name,): figures.nodes for name, figures in shown.items()}
        self.silent.points = {(name,): figures.silent for name, figures in shown.items()}
        self.lost.points = {(name,): figures.lost for name, figures in shown.items()}
        self.draining.points = {(name,): figures.draining for name, figures in shown.items()}
        self.disrupted.points = {(name,): figures.disrupted for name, figures in shown.items()}
        self.waiting.points = {(name,): figures.waiting for name, figures in shown.items()}
        self.placed.points = {(name,): figures.placed for name, figures in shown.items()}
        usage = {
            (name, resource): amounts
            for name, figures in shown.items()
            for resource, amounts in islice(figures.usage.items(), MAX_RESOURCES)
        }
        self.used.points = {labels: used / UNIT for labels, (used, _) in usage.items()}
        self.capacity.points = {labels: capacity / UNIT for labels, (_, capacity) in usage.items()}


def _together(cells: Iterable[Figures]) -> Figures:
    nodes = placed = waiting = silent = lost = draining = disrupted = 0
    usage: dict[str, tuple[int, int]] = {}
    listed = collections.Counter[str]()
    for figures in cells:
        nodes, placed, waiting = nodes + figures.nodes, placed + figures.placed, waiting + figures.waiting
        silent, lost = silent + figures.silent, lost + figures.lost
        draining, disrupted = draining + figures.draining, disrupted + figures.disrupted
        for resource, (used, capacity) in figures.usage.items():
            used_before, capacity_before = usage.get(resource, (0, 0))
            usage[resource] = used_before + used, capacity_before + capacity
            listed[resource] += 1
    commonest = {name: usage[name] for name, _ in listed.most_common(MAX_RESOURCES)}
    return Figures(nodes, placed, waiting, commonest, silent=silent, lost=lost, draining=draining, disrupted=disrupted)
