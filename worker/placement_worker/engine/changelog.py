"""Turns what has changed in a cell into records."""

from msgspec import Raw, structs

from placement_worker.cluster.node import FIELDS
from placement_worker.cluster.task import Task
from placement_worker.engine.cell import Cell
from placement_worker.engine.records import (
    FORMAT_VERSION,
    NO_METADATA,
    CellRecord,
    FailuresRecord,
    MixRecord,
    NodeRecord,
    PolicyRecord,
    StopRecord,
    StoredAdoption,
    StoredExtras,
    StoredNode,
    StoredPlaced,
    StoredWaiting,
    TaskRecord,
    encode,
    stored_spec,
)
from placement_worker.engine.state import CellState
from placement_worker.events.model import TaskAdopt, TaskRequest

Change = tuple[bytes, bytes | None]


def cell_record(state: CellState) -> CellRecord:
    ledger = state.ledger
    return CellRecord(
        FORMAT_VERSION,
        ledger.seq,
        ledger.round,
        ledger.seq_before_round,
        ledger.snapshot,
        state.arrivals,
        state.ended.serial,
        state.agenda.cursor if state.agenda.in_round else None,
        state.settling,
        state.context.now,
    )


def write_changes(cell: Cell, changes: list[Change]) -> None:
    state, written_before = cell.state, len(changes)
    name, changed = state.name, state.changed

    def write(key: tuple[object, ...], record: object) -> None:
        changes.append((encode((key[0], name, *key[1:])), None if record is None else encode(record)))

    if changed.policy:
        write(("policy",), PolicyRecord(FORMAT_VERSION, state.overrides))
    for node_id in changed.nodes:
        write(("node", node_id), _node_record(state, node_id))
    _write_tasks(state, changes)
    for ref in changed.stopping:
        stop = state.stopping.by_task.get(ref)
        write(("stopping", ref.task, ref.attempt), stop and StopRecord(FORMAT_VERSION, stop))
    for job_and_node in changed.failures:
        times = state.failures.times.get(job_and_node)
        write(("failures", *job_and_node), times and FailuresRecord(FORMAT_VERSION, times))
    for page in changed.mix:
        requests = state.defrag.history.pages.get(page)
        write(("mix", page), requests and MixRecord(FORMAT_VERSION, requests))

    record = cell_record(state)
    counters = structs.replace(record, time=0)
    if cell.is_empty and not record.seq:  # no decision names it, so it can start from nothing again
        if cell.stored is not None:
            write(("cell",), None)
        cell.stored = None
    elif len(changes) > written_before or counters != cell.stored:
        write(("cell",), record)
        cell.stored = counters


def _node_record(state: CellState, node_id: str) -> NodeRecord | None:
    node, removal = state.cluster.nodes.get(node_id), state.removed.by_node.get(node_id)
    if node is None:
        return None if removal is None else NodeRecord(FORMAT_VERSION, None, removal)
    fields = {field: getattr(node, field) for field in (*FIELDS, "versions", "up_since")}
    return NodeRecord(FORMAT_VERSION, StoredNode(**fields), removal)


def _write_tasks(state: CellState, changes: list[Change]) -> None:
    name, placed_tasks, waiting_tasks, endings = state.name, state.cluster.placed, state.waiting, state.ended.by_task
    node_at = state.cluster.node_at
    for task_id in state.changed.tasks:
        record = TaskRecord(FORMAT_VERSION)
        found = False
        if (task := placed_tasks.get(task_id)) is not None:
            found = True
            record.placed = StoredPlaced(
                *_common(task), node_at(task.row).id, task.order, task.gpus, task.ports, task.pooled
            )
        if (task := waiting_tasks.get(task_id)) is not None:
            found = True
            record.waiting = StoredWaiting(
                *_common(task), task.arrival, task.deadline, task.terms, task.first_try, task.announced, task.reserved
            )
        if task_id in endings:
            found = True
            record.ended = tuple([(ending.attempt, ending.time, ending.serial) for ending in endings[task_id]])
        changes.append((encode(("task", name, task_id)), encode(record) if found else None))


def _common(task: Task) -> tuple[int, str | None, Raw, Raw, Raw, StoredExtras | None, str | None, int]:
    request = task.request
    return (
        request.attempt,
        request.job,
        Raw(encode(request.resources)),
        stored_spec(request.spec),
        NO_METADATA if request.metadata is None else request.metadata,
        _extras(request),
        task.trace,
        task.arrived_at,
    )


def _extras(request: TaskRequest) -> StoredExtras | None:
    adoption = None
    if type(request) is TaskAdopt:
        adoption = StoredAdoption(request.node, request.gpus, request.ports, request.unpooled)
    extras = (request.gang, request.preferred_node, request.replaces, request.deadline, adoption)
    return None if extras == (None, None, None, None, None) else StoredExtras(*extras)
