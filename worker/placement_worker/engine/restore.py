"""Builds an engine from changelog records."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw, structs

from placement_worker.cluster.node import Node
from placement_worker.cluster.task import NEVER, Task, queue_key
from placement_worker.engine import records
from placement_worker.engine.cell import Cell
from placement_worker.engine.engine import Engine
from placement_worker.engine.memory import Ending
from placement_worker.engine.records import FORMAT_VERSION, NO_METADATA, StateError, StoredTask, stored_weight
from placement_worker.engine.state import CellState
from placement_worker.events.model import Amounts, Policy, Spec, TaskAdopt, TaskRef, TaskRequest

_STEP = 1000  # records between two pauses
_VERSION_PREFIX = b"[%d," % FORMAT_VERSION
_KINDS: dict[str, Any] = {
    "cell": records.CellRecord,
    "policy": records.PolicyRecord,
    "node": records.NodeRecord,
    "task": records.TaskRecord,
    "stopping": records.StopRecord,
    "failures": records.FailuresRecord,
    "mix": records.MixRecord,
}
_DECODERS = {kind: msgspec.json.Decoder(record).decode for kind, record in _KINDS.items()}
_decode_key: Callable[[bytes], tuple[Any, ...]] = msgspec.json.Decoder(tuple[str | int, ...]).decode

Values = dict[Any, bytes]
"""The latest values of one kind in one cell, by the rest of their keys."""


class Restorer:
    """Give it every record in log order, then run `build` to its end."""

    def __init__(self, defaults: Policy, cell: str | None = None) -> None:
        self.engine = Engine(defaults, changelog=True)
        self._only = cell
        self._cells: dict[str, dict[str, Values]] = {}

    def add(self, key: bytes, value: bytes | None) -> None:
        if value is not None and not value.startswith(_VERSION_PREFIX):
            raise StateError(_version_fault(key, value))
        try:
            parts = _decode_key(key)
            kind, cell = parts[0], parts[1]
            if cell not in self._cells:
                if self._only is not None and cell != self._only:
                    return
                self._cells[cell] = {kind: {} for kind in _KINDS}
            values = self._cells[cell][kind]
        except (ValueError, LookupError, TypeError):
            raise StateError(f"the state record with key {key!r:.200} is damaged, or not this program's") from None
        name = parts[2] if len(parts) == 3 else parts[2:]
        if value is None:
            values.pop(name, None)
        else:
            values[name] = value

    def build(self) -> Iterator[None]:
        """Yields every few milliseconds of work, so that the caller can do other things."""
        for name in sorted(self._cells):
            stored = self._cells.pop(name)
            if any(stored.values()):
                try:
                    yield from _CellLoader(self.engine, name, stored).load()
                except (ValueError, LookupError, TypeError) as error:
                    raise StateError(f"the stored state of cell {name!r} is damaged: {error!r}") from error


def _version_fault(key: bytes, value: bytes) -> str:
    version = value[1:20].partition(b",")[0]
    if value.startswith(b"[") and version.isdigit() and int(version) > FORMAT_VERSION:
        return (
            f"the state is in format version {int(version)}, and this release reads up to version {FORMAT_VERSION}: "
            "run a newer release"
        )
    return f"the state record with key {key!r:.200} is damaged: it starts with no format version"


class _CellLoader:
    def __init__(self, engine: Engine, name: str, stored: dict[str, Values]) -> None:
        self._engine, self._stored = engine, stored
        self._counters: records.CellRecord = _DECODERS["cell"](stored["cell"][()])
        self._cell: Cell = engine.restore_cell(name, self._counters)
        self._state: CellState = self._cell.state
        self._interned: dict[bytes, Any] = {}
        self._last_stored = (Raw(), Raw())
        self._last: tuple[Amounts, Spec, int]

    def load(self) -> Iterator[None]:
        state = self._state
        for _, record in self._drain("policy"):
            policy = msgspec.convert(record.fields, Policy)
            state.set_policy({field: getattr(policy, field) for field in record.fields})
        state.cluster.set_weights(())  # so that each node's usage is worked out once, not once for each task
        yield from self._load_nodes()
        yield from self._load_tasks()
        state.cluster.set_weights(state.policy.weights)
        stops = sorted(self._drain("stopping"), key=lambda item: item[1].stop.seq)
        for count, (ref, record) in enumerate(stops):
            state.stopping.add(TaskRef(*ref), record.stop)
            if not count % _STEP:
                yield
        for (job, node), record in sorted(self._drain("failures"), key=lambda item: item[1].times[-1]):
            state.failures.set(job, node, record.times)
        for page, record in self._drain("mix"):
            state.defrag.history.restore(page, record.requests)

        state.settling = self._counters.settling
        state.regroup()
        self._load_reservations()
        if self._counters.cursor is not None:
            keys, state.agenda.next_round = state.agenda.next_round, []
            state.agenda.cursor = self._counters.cursor
            state.agenda.wake_all(keys)
        state.changed.clear()
        self._engine.restored(self._cell)

    def _drain(self, kind: str) -> Iterator[tuple[Any, Any]]:
        """Decode the records, and let go of each as it is read."""
        values, decode = self._stored[kind], _DECODERS[kind]
        while values:
            name, value = values.popitem()
            yield name, decode(value)

    def _load_nodes(self) -> Iterator[None]:
        removals = []
        values = self._stored["node"]
        for count, node_id in enumerate(sorted(values)):
            record = _DECODERS["node"](values.pop(node_id))
            if record.node is not None:
                node = Node(node_id)
                for field, value in structs.asdict(record.node).items():
                    setattr(node, field, value)
                self._state.cluster.add_node(node)
            if record.removal is not None:
                removals.append((node_id, record.removal))
            if not count % (_STEP // 10):
                yield
        self._state.removed.by_node.update(sorted(removals, key=lambda item: item[1].time))

    def _load_tasks(self) -> Iterator[None]:
        state, cluster = self._state, self._state.cluster
        in_gangs: list[Task] = []
        waiting: list[Task] = []
        endings: list[Ending] = []
        values, decode, nodes = self._stored["task"], _DECODERS["task"], cluster.nodes
        while values:
            task_id, value = values.popitem()
            record = decode(value)
            if (stored := record.placed) is not None:
                task = self._task(task_id, stored)
                task.row, task.order = nodes[stored.node].row, stored.order
                task.gpus, task.ports, task.pooled = stored.gpus, stored.ports, stored.pooled
                cluster.book(task, 1)
                if stored.extras is not None and stored.extras.gang is not None:
                    in_gangs.append(task)
            if (stored := record.waiting) is not None:
                task = self._task(task_id, stored)
                task.key = queue_key(task.request.spec.priority, stored.arrival)
                task.deadline, task.terms = stored.deadline, stored.terms
                task.first_try, task.announced, task.reserved = stored.first_try, stored.announced, stored.reserved
                waiting.append(task)
            if record.ended:
                ended = state.ended.by_task[task_id] = tuple([Ending(task_id, *ending) for ending in record.ended])
                endings += ended
            if not len(values) % _STEP:
                cluster.trim()
                yield
        state.ended.in_order.extend(sorted(endings, key=attrgetter("serial")))
        for task in sorted(in_gangs, key=attrgetter("order")):
            state.gangs.add_placed(task)
        for count, task in enumerate(sorted(waiting, key=attrgetter("arrival"))):
            state.start_waiting(task)
            if not count % _STEP:
                yield

    def _task(self, task_id: str, stored: StoredTask) -> Task:
        if stored.resources != self._last_stored[0] or stored.spec != self._last_stored[1]:
            self._last_stored = stored.resources, stored.spec
            needs, rules = self._intern(stored.resources, Amounts), self._intern(stored.spec, Spec)
            self._last = needs, rules, stored_weight(needs, rules, None)
        resources, spec, weight = self._last  # neighbors in the log are mostly tasks of one job
        metadata = None
        if stored.metadata != NO_METADATA:
            metadata = stored.metadata.copy()
            weight = stored_weight(resources, spec, metadata)
        name, extras = self._state.name, stored.extras
        if extras is None:
            request = TaskRequest(name, None, task_id, stored.attempt, stored.job, resources, spec, metadata)
        else:
            adoption = {} if extras.adoption is None else structs.asdict(extras.adoption)
            request = (TaskAdopt if adoption else TaskRequest)(
                *(name, None, task_id, stored.attempt, stored.job, resources, spec, metadata),
                *(extras.gang, extras.preferred_node, extras.replaces, extras.deadline),
                **adoption,
            )
        return Task(request, 0, stored.arrived_at, NEVER, self._state.terms, stored.trace, weight)

    def _intern(self, raw: Raw, kind: Any) -> Any:
        text = bytes(raw)
        value = self._interned.get(text)
        if value is None:
            value = self._interned[text] = msgspec.json.decode(text, type=kind)
        return value

    def _load_reservations(self) -> None:
        state = self._state
        for task in state.waiting.values():
            roster = state.gangs.waits_in(task)
            if task.reserved is not None and (roster is None or task is roster.first):
                members = [task] if roster is None else list(roster.waiting.values())
                state.reservations.take(members, [member.reserved or "" for member in members])
                if roster is not None:
                    roster.holder = task.key
