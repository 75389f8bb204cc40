"""Every metric of a worker, defined once for Prometheus and for OTLP."""

import collections
import time
from collections.abc import Callable, Iterable
from heapq import nlargest
from itertools import islice
from operator import attrgetter
from typing import Any, get_args

from placement_worker.events import decisions
from placement_worker.events.model import SECOND, UNIT, Outcome
from placement_worker.observe.cell_decisions import OTHER_CELLS, CellDecisions
from placement_worker.observe.census import NODE_STATES, Figures
from placement_worker.observe.observer import Observer, PartitionState, RoundReport, WorkerView
from placement_worker.observe.queue_metrics import QueueFigures, QueueGauges
from placement_worker.observe.series import AnyFamily, Counter, Gauge, Histogram
from placement_worker.observe.troubles import Kind
from placement_worker.observe.waits import REASONS, Waits

# Cells and resources are named by users, so only so many of them become label values.
MAX_CELLS = 50
MAX_RESOURCES = 16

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
        self.cell_decisions = CellDecisions(MAX_CELLS)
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

        self.reachable = Gauge("placement.kafka.reachable", "", "1 while a broker answers this worker.")
        self.ready = Gauge("placement.ready", "", "1 while /readyz answers 200.")
        self.last_commit = Gauge(
            "placement.last_commit.timestamp", "s", "When the last round was committed, since 1970.", ("partition",)
        )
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
        self.stopping = Gauge("placement.tasks.stopping", "{task}", "Tasks that are yet to be released.", ("cell",))
        self.node_states = Gauge("placement.nodes.by_state", "{node}", "Nodes, each in one state.", ("cell", "state"))
        self.reasons = Gauge(
            "placement.tasks.waiting_by_reason", "{task}", "Waiting tasks, by their main reason.", ("cell", "reason")
        )
        self.longest_wait = Gauge("placement.tasks.longest_wait", "s", "The oldest waiting task's age.", ("cell",))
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
        self.cell_decisions.count(made, kinds)
        self.last_commit.points[str(report.partition),] = report.committed_ns / _NANOSECONDS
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
        # Taking a partition is a commit. Taking it again after a failure is no progress.
        self.last_commit.points.setdefault((str(partition),), time.time())

    def released(self, partition: int) -> None:
        self.last_commit.points.pop((str(partition),), None)

    def dropped(self, partition: int, cause: str) -> None:
        self.failures.add(1)

    def set_gauges(self, worker: WorkerView, cells: dict[str, Figures]) -> None:
        held = worker.partitions()
        self.partitions.points = {(state,): sum(p.state == state for p in held) for state in get_args(PartitionState)}
        self.lag.points = {(str(status.partition),): status.lag for status in held}
        # A commit in flight may end after its partition was released.
        self.last_commit.points = {key: at for key, at in self.last_commit.points.items() if key in self.lag.points}
        self.reachable.points = {(): int(worker.kafka_reachable)}
        self.ready.points = {(): int(worker.ready)}
        ready = [status.caught_up for status in worker.standbys()]
        self.standbys.points = {("caught_up",): ready.count(True), ("behind",): ready.count(False)}
        self.troubles.points = {(kind,): sum(kind in p.troubles for p in held) for kind in get_args(Kind)}
        self.suspended.points = {(): sum(len(status.suspended_cells) for status in held)}
        self._set_cells(cells)

    def _set_cells(self, cells: dict[str, Figures]) -> None:
        largest = nlargest(MAX_CELLS, cells, key=lambda name: (cells[name].nodes, name))
        shown = {name: cells[name] for name in largest}
        self.cell_decisions.prefer(shown)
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
        self.stopping.points = {(name,): figures.stopping for name, figures in shown.items()}
        self.node_states.points = {
            (name, state): figures.node_states.get(state, 0) for name, figures in shown.items() for state in NODE_STATES
        }
        waits, now = {name: figures.waits for name, figures in shown.items()}, time.time_ns() // 1000
        self.reasons.points = {(name, code): waits[name].reasons.get(code, 0) for name in waits for code in REASONS}
        self.longest_wait.points = {
            (name,): 0 if each.oldest_arrival is None else max(0, now - each.oldest_arrival) / SECOND
            for name, each in waits.items()
        }
        usage = {
            (name, resource): amounts
            for name, figures in shown.items()
            for resource, amounts in islice(figures.usage.items(), MAX_RESOURCES)
        }
        self.used.points = {labels: used / UNIT for labels, (used, _) in usage.items()}
        self.capacity.points = {labels: capacity / UNIT for labels, (_, capacity) in usage.items()}


def _together(cells: Iterable[Figures]) -> Figures:
    nodes = placed = waiting = silent = lost = draining = disrupted = stopping = 0
    usage: dict[str, tuple[int, int]] = {}
    listed, states, reasons = collections.Counter[str](), collections.Counter[str](), collections.Counter[str]()
    arrivals = []
    for figures in cells:
        nodes, placed, waiting = nodes + figures.nodes, placed + figures.placed, waiting + figures.waiting
        silent, lost = silent + figures.silent, lost + figures.lost
        draining, disrupted = draining + figures.draining, disrupted + figures.disrupted
        stopping += figures.stopping
        states.update(figures.node_states)
        reasons.update(figures.waits.reasons)
        if figures.waits.oldest_arrival is not None:
            arrivals.append(figures.waits.oldest_arrival)
        for resource, (used, capacity) in figures.usage.items():
            used_before, capacity_before = usage.get(resource, (0, 0))
            usage[resource] = used_before + used, capacity_before + capacity
            listed[resource] += 1
    commonest = {name: usage[name] for name, _ in listed.most_common(MAX_RESOURCES)}
    waits = Waits(reasons, min(arrivals, default=None))
    return Figures(
        nodes, placed, waiting, commonest, QueueFigures(), silent, lost, draining, disrupted, stopping, states, waits
    )
