"""Turns what has changed in a cell into records."""

from msgspec import Raw, structs

from placement_worker.cluster.node import FIELDS
from placement_worker.cluster.task import Task
from placement_worker.engine.cell import Cell
from placement_worker.engine.records import (
    FORMAT_VERSION,
    CellRecord,
    FailuresRecord,
    MixRecord,
    NodeRecord,
    PolicyRecord,
    StopRecord,
    StoredAdoption,
    StoredExtras,
    StoredNode,
    encode,
    stored_spec,
)
from placement_worker.engine.state import CellState
from placement_worker.events.model import Amounts, Spec, TaskAdopt, TaskRequest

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
        write(("policy",), PolicyRecord(FORMAT_VERSION, state.overrides) if state.overrides else None)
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
    node_at, common = state.cluster.node_at, _Common().fields
    for task_id in state.changed.tasks:
        placed = waiting = None
        if (task := placed_tasks.get(task_id)) is not None:
            placed = (*common(task), node_at(task.row).id, task.order, task.gpus, task.ports, task.pooled)
        if (task := waiting_tasks.get(task_id)) is not None:
            progress = task.arrival, task.deadline, task.terms, task.first_try, task.announced, task.reserved
            waiting = (*common(task), *progress)
        ended = [(each.attempt, each.time, each.serial) for each in endings[task_id]] if task_id in endings else ()
        # Tuples are quicker to make than a `TaskRecord`, and are written the same.
        value = encode((FORMAT_VERSION, placed, waiting, ended)) if placed or waiting or ended else None
        changes.append((encode(("task", name, task_id)), value))


class _Common:
    """The fields of a `StoredTask`. Tasks come in runs with the same needs and rules, which are encoded once."""

    def __init__(self) -> None:
        self._needs: Amounts | None = None
        self._spec: Spec | None = None
        self._stored_needs = self._stored_spec = Raw()

    def fields(self, task: Task) -> tuple[object, ...]:
        request = task.request
        if request.resources is not self._needs:
            self._needs, self._stored_needs = request.resources, Raw(encode(request.resources))
        if request.spec is not self._spec:
            self._spec, self._stored_spec = request.spec, stored_spec(request.spec)
        plain = not (request.gang or request.preferred_node or request.replaces) and request.deadline is None
        return (
            request.attempt,
            request.job,
            self._stored_needs,
            self._stored_spec,
            request.metadata,
            None if plain and type(request) is TaskRequest else _extras(request),
            task.trace,
            task.arrived_at,
        )


def _extras(request: TaskRequest) -> StoredExtras:
    adoption = None
    if type(request) is TaskAdopt:
        adoption = StoredAdoption(request.node, request.gpus, request.ports, request.unpooled)
    return StoredExtras(request.gang, request.preferred_node, request.replaces, request.deadline, adoption)
