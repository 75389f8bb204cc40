"""Starts a reconciler from a list of the cluster and a copy of the cell, so that it sends only their difference."""

from collections.abc import Iterable

from placement_worker.bridge.core.books import KnownNode, Record, Stage
from placement_worker.bridge.core.reconciler import Reconciler
from placement_worker.embedded import EmbeddedEngine
from placement_worker.events.model import InputEvent, NodeUpdate, Spec, TaskAdopt, TaskRef, TaskRelease, TaskRequest
from placement_worker.kubernetes.errors import UntranslatableError
from placement_worker.kubernetes.objects import Object, Pod
from placement_worker.wire.decode import decode
from placement_worker.wire.given import to_json

DISRUPTION_REASON = "PreemptionByScheduler"


def resume(
    reconciler: Reconciler, listed: Iterable[Object], copy: EmbeddedEngine, now: float
) -> tuple[list[InputEvent], int]:
    """Returns the events to send, and the `seq` of the last decision that the copy holds."""
    books, cell = reconciler.books, reconciler.cell
    snapshot = copy.snapshot(cell)
    # An earlier bridge may have used up attempts of these pods. Each took a decision, so this number is unused.
    reconciler.first_attempt = snapshot.summary.seq
    for each in sorted(listed, key=lambda each: each.metadata.creation_timestamp or ""):
        reconciler.observe(each)
    reconciler.first_attempt = 0

    latest: dict[str, TaskRequest] = {}
    for event in (decode(to_json(each)) for each in copy.export(cell)):
        if isinstance(event, NodeUpdate):
            books.nodes.setdefault(event.node, KnownNode(event, books.tick))
            reconciler.changed_nodes.setdefault(event.node, None)
        elif isinstance(event, TaskRequest):
            if earlier := latest.get(event.task):  # placed, while this one waits
                _release(reconciler, earlier)
            latest[event.task] = event
    for held in latest.values():
        _take_over(reconciler, held)
    _resume_evictions(reconciler, snapshot.stopping, now)

    events = reconciler.settle(now)
    for task, placed in snapshot.placed.items():
        if placed.moving_to and (record := books.records.get(task)) and record.attempt == placed.attempt:
            reconciler.move(record, now)
    for task, waiting in snapshot.waiting.items():
        record = books.records.get(task)
        if (
            record
            and record.attempt == waiting.attempt
            and record.stage is Stage.WAITING
            and not _is_marked(record.pod)
        ):
            why = copy.explain(task, cell)
            books.refuse(record, why.message if why else "")
    return events, snapshot.summary.seq


def _release(reconciler: Reconciler, held: TaskRequest | TaskRef) -> None:
    reconciler.batch.releases.append(TaskRelease(reconciler.cell, None, held.task, held.attempt))


def _take_over(reconciler: Reconciler, held: TaskRequest) -> None:
    record = reconciler.books.records.get(held.task)
    if record is None:
        _release(reconciler, held)
        return
    record.attempt, record.sent, record.stage = held.attempt, held, Stage.WAITING
    if isinstance(held, TaskAdopt):
        # An assignment that was never bound may be of any age, so it is made afresh.
        is_bound = record.pod.spec.node_name == held.node
        record.stage, record.node = Stage.PLACED if is_bound else Stage.ASSIGNED, held.node
        record.is_recalled = record.splits_gang = not is_bound
    if gang := record.gang:
        reconciler.books.gangs.add(record, [gang])


def _resume_evictions(reconciler: Reconciler, stopping: Iterable[TaskRef], now: float) -> None:
    """A victim that was marked goes on leaving, and so does its gang. Any other is adopted again."""
    books, prefix = reconciler.books, f"{reconciler.translator.scheduler_name}: "
    absent = [each for each in books.records.values() if each.sent is None and each.pod.spec.node_name]
    marks = {each: mark for each in absent if (mark := _mark(each.pod, prefix))}
    gangs = {gang: mark for each, mark in marks.items() if (gang := _rigid_gang(reconciler, each))}
    for each, why in marks.items():
        books.condemn(each, why, now)
    for ref in sorted(stopping, key=lambda ref: -ref.attempt):
        record = books.records.get(ref.task)
        is_absent = record is not None and record.sent is None and record.pod.spec.node_name
        if record and is_absent and (why := record.doom or gangs.get(_rigid_gang(reconciler, record) or "", "")):
            books.condemn(record, why, now)
            record.sent = TaskAdopt(reconciler.cell, None, ref.task, ref.attempt, None, (), Spec())
            record.attempt, record.node = ref.attempt, record.pod.spec.node_name
            record.stage, record.has_ended = Stage.PLACED, True
        else:
            _release(reconciler, ref)


def _mark(pod: Pod, prefix: str) -> str:
    mark = pod.condition("DisruptionTarget")
    is_ours = mark and mark.status == "True" and mark.reason == DISRUPTION_REASON and mark.message.startswith(prefix)
    return mark.message.removeprefix(prefix) if mark and is_ours else ""


def _rigid_gang(reconciler: Reconciler, record: Record) -> str | None:
    try:
        adoption = reconciler.translator.adoption(record.pod).parsed
    except UntranslatableError:
        return None
    return adoption.job if adoption.gang is not None and adoption.gang.min is None else None


def _is_marked(pod: Pod) -> bool:
    return (condition := pod.condition("PodScheduled")) is not None and condition.reason == "Unschedulable"
