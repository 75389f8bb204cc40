"""A task's record: its placed attempt, its waiting one, and those that have ended."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Raw, structs

from placement_worker.cluster.task import NEVER, Task
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.tombstones import Ending
from placement_worker.engine.store.codec import STEP, Codec, KeyedRecord
from placement_worker.engine.store.records import (
    FIRST_FORMAT,
    NO_METADATA,
    StoredAdoption,
    StoredExtras,
    StoredPlaced,
    StoredTask,
    StoredWaiting,
    TaskRecord,
    encode,
    format_of,
    format_of_spec,
    read_needs,
    read_spec,
    stored_spec,
    stored_weight,
)
from placement_worker.events.model import Amounts, Spec, TaskAdopt, TaskRequest


class TaskCodec(Codec[str, TaskRecord]):
    kind, record_type = "task", TaskRecord

    def __init__(self, state: CellState) -> None:
        super().__init__(state)
        self._placed, self._ended = state.cluster.placed, state.ended.by_task
        self._waiting: dict[str, Task] = {}  # as read; they join the queue in order of arrival when it is activated
        # Tasks come in runs with the same needs and rules, which are converted once.
        self._needs: Amounts = ()
        self._spec = Spec()
        self._stored_needs, self._stored_spec, self._weight = Raw(encode(())), stored_spec(self._spec), 0
        self._format = FIRST_FORMAT  # of the spec

    def changed(self) -> Iterable[str]:
        return self._state.changed.tasks

    def write(self, records: list[KeyedRecord]) -> None:
        """As `Codec.write`, spelled out for the commonest record: a plain placed task with the needs of the last."""
        state, placed, ended, kind = self._state, self._placed, self._ended, self.kind
        cell, waiting, node_at = state.name, state.queue.waiting, state.cluster.node_at
        for key in self.changed():
            record: TaskRecord | None
            if (
                (task := placed.get(key)) is not None
                and (request := task.request).resources is self._needs
                and request.spec is self._spec
                and task.ends_at == NEVER
                and _is_plain(task)
                and not (key in waiting or key in ended)
            ):
                stored = StoredPlaced(
                    request.attempt, request.job, self._stored_needs, self._stored_spec,
                    request.metadata or NO_METADATA, None, task.trace, task.arrived_at,
                    node_at(task.row).id, task.order, task.gpus, task.ports, task.pooled,
                )  # fmt: skip
                record = TaskRecord(self._format, stored)
            else:
                record = self.encode(key)
            records.append((encode((kind, cell, key)), None if record is None else encode(record)))

    def encode(self, key: str) -> TaskRecord | None:
        placed = waiting = None
        version = FIRST_FORMAT
        if (task := self._placed.get(key)) is not None:
            placed = self.stored_placed(task)
            version = self._format if placed.extras is None else max(self._format, format_of(task))
        if (task := self._state.queue.waiting.get(key)) is not None:
            progress = task.arrival, task.deadline, task.terms, task.first_try, task.announced, task.reserved
            waiting = StoredWaiting(*self._common(task), *progress, task.expected_start, task.time_left)
            version = max(version, self._format, format_of(task))
        if key in self._ended:
            ended = tuple([(each.attempt, each.time, each.serial) for each in self._ended[key]])
            return TaskRecord(version, placed, waiting, ended)
        return TaskRecord(version, placed, waiting) if placed or waiting else None

    def upsert(self, key: str, record: TaskRecord) -> None:
        if key in self._placed or key in self._waiting or key in self._ended:
            self.delete(key)
        if (placed := record.placed) is not None:
            self._state.bind(self.placed_task(key, placed), placed.order)
        if (waiting := record.waiting) is not None:
            task = self._waiting[key] = self._task(key, waiting)
            task.arrival, task.deadline, task.terms = waiting.arrival, waiting.deadline, waiting.terms
            task.first_try, task.announced, task.reserved = waiting.first_try, waiting.announced, waiting.reserved
            task.expected_start, task.time_left = waiting.expected_start, waiting.time_left
        if record.ended:
            self._ended[key] = tuple([Ending(key, *ending) for ending in record.ended])

    def delete(self, key: str) -> None:
        if (task := self._placed.get(key)) is not None:
            self._state.unbind(task)
        self._waiting.pop(key, None)
        self._ended.pop(key, None)

    @property
    def holds_back(self) -> bool:
        return bool(self._waiting)

    def activate(self) -> Iterator[None]:
        state = self._state
        state.ended.sort()
        state.gangs.sort_placed()
        tasks, self._waiting = sorted(self._waiting.values(), key=attrgetter("arrival")), {}
        for count, task in enumerate(tasks):
            state.enqueue(task)
            if not count % STEP:
                yield
        held = {task: (task.reserved, task.expected_start) for task in tasks if task.reserved is not None}
        for task in held:
            task.reserved = task.expected_start = None
        state.review_gangs()
        for task, (_, start) in held.items():
            gang = state.gangs.waits_in(task)
            if gang is None or gang.is_growing or (gang.needs and task is gang.first):
                members = [task] if gang is None or gang.is_growing else gang.needed.members
                node_ids = [held[member][0] if member in held else "" for member in members]
                if all(node_id in state.cluster.nodes for node_id in node_ids):  # unless damaged records were dropped
                    state.reservations.reserve(members, node_ids, start, task.position)

    def stored_placed(self, task: Task) -> StoredPlaced:
        node = self._state.cluster.node_at(task.row)
        placed = StoredPlaced(*self._common(task), node.id, task.order, task.gpus, task.ports, task.pooled)
        if task.ends_at != NEVER:
            placed.ends_at = task.ends_at
        return placed

    def placed_task(self, task_id: str, placed: StoredPlaced) -> Task:
        task = self._task(task_id, placed)
        task.row = self._state.cluster.nodes[placed.node].row
        task.gpus, task.ports, task.pooled = placed.gpus, placed.ports, placed.pooled
        task.ends_at = NEVER if placed.ends_at is None else placed.ends_at
        return task

    def _common(self, task: Task) -> tuple[int, str | None, Raw, Raw, Raw, StoredExtras | None, str | None, int]:
        """The fields of a `StoredTask`."""
        request = task.request
        if request.resources is not self._needs:
            self._needs, self._stored_needs, self._weight = request.resources, Raw(encode(request.resources)), 0
        if request.spec is not self._spec:
            self._spec, self._stored_spec, self._weight = request.spec, stored_spec(request.spec), 0
            self._format = format_of_spec(request.spec)
        return (
            request.attempt,
            request.job,
            self._stored_needs,
            self._stored_spec,
            request.metadata or NO_METADATA,
            None if _is_plain(task) else _extras(task),
            task.trace,
            task.arrived_at,
        )

    def _task(self, task_id: str, stored: StoredTask) -> Task:
        if not self._weight or stored.resources != self._stored_needs or stored.spec != self._stored_spec:
            self._stored_needs, self._stored_spec = stored.resources, stored.spec
            self._needs, self._spec = read_needs(stored.resources), read_spec(stored.spec)
            self._weight, self._format = stored_weight(self._needs, self._spec, None), format_of_spec(self._spec)
        metadata, weight, extras = None, self._weight, stored.extras
        if stored.metadata != NO_METADATA:
            metadata = stored.metadata.copy()
            weight = stored_weight(self._needs, self._spec, metadata)
        head = self._state.name, None, task_id, stored.attempt, stored.job, self._needs, self._spec, metadata
        if extras is None:
            request = TaskRequest(*head)
        else:
            tail = extras.gang, extras.preferred_node, extras.replaces, extras.deadline
            if extras.adoption is None:
                request = TaskRequest(*head, *tail, queue=extras.queue)
            else:
                request = TaskAdopt(*head, *tail, queue=extras.queue, **structs.asdict(extras.adoption))
        terms, updates = self._state.policy.terms, None if extras is None else extras.updates
        return Task(request, 0, stored.arrived_at, NEVER, terms, stored.trace, weight, updates)


def _is_plain(task: Task) -> bool:
    request = task.request
    has_extras = request.gang or request.preferred_node or request.replaces or request.queue or task.updates
    return not has_extras and request.deadline is None and type(request) is TaskRequest


def _extras(task: Task) -> StoredExtras:
    request, adoption = task.request, None
    if type(request) is TaskAdopt:
        adoption = StoredAdoption(request.node, request.gpus, request.ports, request.unpooled)
    return StoredExtras(
        request.gang, request.preferred_node, request.replaces, request.deadline, adoption, request.queue, task.updates
    )
