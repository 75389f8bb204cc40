"""The records of a cell other than those of its tasks."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import msgspec
from msgspec import structs

from placement_worker.cluster.task import Position
from placement_worker.engine.queue.scheduling_queue import PRECEDENCE
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.stopping import Stop
from placement_worker.engine.store.codec import STEP, Codec, KeyedRecord
from placement_worker.engine.store.records import (
    FIRST_FORMAT,
    CellRecord,
    FailuresRecord,
    MixRecord,
    NodeRecord,
    PolicyRecord,
    QueueRecord,
    StopRecord,
    StoredNode,
    format_of_node,
    format_of_policy,
    format_of_tolerations,
)
from placement_worker.events.model import Policy, TaskRef

NoKey: TypeAlias = tuple[()]

_ARRIVAL_BITS = 53  # a queue position is stored as one integer


class PolicyCodec(Codec[NoKey, PolicyRecord]):
    kind, record_type, key_parts = "policy", PolicyRecord, 0

    def changed(self) -> Iterable[NoKey]:
        return self._state.changed.policy

    def encode(self, key: NoKey) -> PolicyRecord | None:
        overrides, floor = self._state.policy.overrides, self._state.window.floor
        return PolicyRecord(format_of_policy(overrides), overrides, floor) if overrides or floor is not None else None

    def upsert(self, key: NoKey, record: PolicyRecord) -> None:
        policy = msgspec.convert(record.fields, Policy)
        self._state.policy.replace({field: getattr(policy, field) for field in record.fields})
        self._state.window.floor = record.forgotten_up_to

    def delete(self, key: NoKey) -> None:
        self._state.policy.replace({})
        self._state.window.floor = None

    def activate(self) -> Iterator[None]:
        self._state.set_policy(self._state.policy.overrides)
        yield


class NodeCodec(Codec[str, NodeRecord]):
    kind, record_type, step = "node", NodeRecord, STEP // 10

    def changed(self) -> Iterable[str]:
        return self._state.changed.nodes

    def encode(self, key: str) -> NodeRecord | None:
        node, removal = self._state.cluster.nodes.get(key), self._state.nodes.removed.by_node.get(key)
        if node is None:
            return None if removal is None else NodeRecord(FIRST_FORMAT, None, removal)
        fields = {field: getattr(node, field) for field in StoredNode.__struct_fields__}
        stored = StoredNode(**fields)
        return NodeRecord(format_of_node(stored), stored, removal)

    def upsert(self, key: str, record: NodeRecord) -> None:
        nodes = self._state.nodes
        if record.node is None:
            self.delete(key)
        else:
            nodes.upsert(key, structs.asdict(record.node))
            nodes.removed.by_node.pop(key, None)
        if record.removal is not None:
            nodes.removed.by_node[key] = record.removal

    def delete(self, key: str) -> None:
        state = self._state
        state.nodes.removed.by_node.pop(key, None)
        if (node := state.cluster.nodes.get(key)) is not None:
            for task in list(node.tasks.values()):  # their own records are applied after this one
                state.unbind(task)
            state.nodes.delete(node)

    def activate(self) -> Iterator[None]:
        self._state.nodes.removed.sort()
        self._state.leases.are_stale = True
        yield


class StopCodec(Codec[tuple[str, int], StopRecord]):
    kind, record_type, key_parts = "stopping", StopRecord, 2

    def __init__(self, state: CellState) -> None:
        super().__init__(state)
        self._stops: dict[tuple[str, int], Stop] = {}  # as read; they are added in the order of their evictions

    def changed(self) -> Iterable[tuple[str, int]]:
        return self._state.changed.stopping

    def encode(self, key: tuple[str, int]) -> StopRecord | None:
        stop = self._state.stopping.by_task.get(TaskRef(*key))
        return None if stop is None else StopRecord(2 if stop.pinned else FIRST_FORMAT, stop)

    def upsert(self, key: tuple[str, int], record: StopRecord) -> None:
        self._stops[key] = record.stop

    def delete(self, key: tuple[str, int]) -> None:
        self._stops.pop(key, None)

    @property
    def holds_back(self) -> bool:
        return bool(self._stops)

    def activate(self) -> Iterator[None]:
        stops, self._stops = self._stops, {}
        for count, key in enumerate(sorted(stops, key=lambda key: stops[key].seq)):
            self._state.stopping.add(TaskRef(*key), stops[key])
            if not count % STEP:
                yield


class FailuresCodec(Codec[tuple[str, str], FailuresRecord]):
    kind, record_type, key_parts = "failures", FailuresRecord, 2

    def changed(self) -> Iterable[tuple[str, str]]:
        return self._state.changed.failures

    def encode(self, key: tuple[str, str]) -> FailuresRecord | None:
        times = self._state.failures.times.get(key)
        return None if times is None else FailuresRecord(FIRST_FORMAT, times)

    def upsert(self, key: tuple[str, str], record: FailuresRecord) -> None:
        self._state.failures.set(*key, record.times)

    def delete(self, key: tuple[str, str]) -> None:
        self._state.failures.remove(*key)

    def activate(self) -> Iterator[None]:
        self._state.failures.sort()
        yield


class QueueCodec(Codec[str, QueueRecord]):
    kind, record_type = "queue", QueueRecord

    def changed(self) -> Iterable[str]:
        return self._state.changed.queues

    def encode(self, key: str) -> QueueRecord | None:
        time = self._state.lingering.since.get(key)
        return None if time is None else QueueRecord(2, time)

    def upsert(self, key: str, record: QueueRecord) -> None:
        self._state.lingering.since[key] = record.lost_task_at

    def delete(self, key: str) -> None:
        self._state.lingering.since.pop(key, None)

    def activate(self) -> Iterator[None]:
        self._state.lingering.sort()
        yield


class MixCodec(Codec[int, MixRecord]):
    kind, record_type = "mix", MixRecord

    def changed(self) -> Iterable[int]:
        return self._state.changed.mix

    def encode(self, key: int) -> MixRecord | None:
        requests = self._state.defrag.history.pages.get(key)
        if requests is None:
            return None
        return MixRecord(max([FIRST_FORMAT, *(format_of_tolerations(each.tolerations) for each in requests)]), requests)

    def upsert(self, key: int, record: MixRecord) -> None:
        self._state.defrag.history.pages[key] = record.requests

    def delete(self, key: int) -> None:
        self._state.defrag.history.pages.pop(key, None)

    def activate(self) -> Iterator[None]:
        self._state.defrag.history.recount()
        yield


class CountersCodec(Codec[NoKey, CellRecord]):
    """The cell's own record. It is written last, and whenever anything else is."""

    kind, record_type, key_parts = "cell", CellRecord, 0

    def __init__(self, state: CellState) -> None:
        super().__init__(state)
        self.stored: CellRecord | None = None

    def changed(self) -> Iterable[NoKey]:
        record, stored = self.encode(()), self.stored
        if record is None or stored is None:
            is_current = record is stored
        else:
            is_current = not self._state.changed and structs.replace(record, time=stored.time) == stored
        return () if is_current else [()]

    def write(self, records: list[KeyedRecord]) -> None:
        super().write(records)
        self.stored = self.encode(())

    def encode(self, key: NoKey) -> CellRecord | None:
        state = self._state
        log, active = state.decisions, state.queue.active
        if not log.seq and state.is_empty:  # no decision names it, so it can start from nothing again
            return None
        return CellRecord(
            FIRST_FORMAT if state.tree is None else 2,
            log.seq,
            log.round,
            log.seq_before_round,
            log.snapshot,
            state.queue.arrivals,
            state.ended.serial,
            0 if active.in_shared_round else _packed(active.cursor) if active.in_round else None,
            state.nodes.unfinished,
            state.context.now,
            state.tree is not None,
        )

    def upsert(self, key: NoKey, record: CellRecord) -> None:
        state, log = self._state, self._state.decisions
        log.seq, log.round, log.seq_before_round = record.seq, record.round, record.seq_before_round
        log.snapshot, state.queue.arrivals, state.ended.serial = record.snapshot, record.arrivals, record.endings
        state.nodes.unfinished = record.node_event
        self.stored = record

    def delete(self, key: NoKey) -> None:
        self.upsert(key, CellRecord(FIRST_FORMAT, 0, 1, 0, 0, 0, 0, None, None, 0))
        self.stored = None

    def activate(self) -> Iterator[None]:
        if self.stored is not None and not self.stored.snapshot:
            self._count_on_from_tasks()
        nodes = self._state.nodes
        if nodes.unfinished is not None and nodes.unfinished.node not in self._state.cluster.nodes:
            nodes.unfinished = None  # its record was damaged, and has been dropped
        state, stored = self._state, self.stored
        if state.policy.current.queues or (stored is not None and stored.shared) or self._names_queues():
            state.share()
            state.queue.active.in_shared_round = stored is not None and stored.cursor is not None
        elif stored is not None and stored.cursor is not None:
            state.queue.active.begin_round(_unpacked(stored.cursor))
        yield

    def _names_queues(self) -> bool:
        """Only damaged counters can have lost the fact."""
        state = self._state
        tasks = (
            (*state.cluster.placed.values(), *state.queue.waiting.values())
            if self.stored is None or not self.stored.snapshot
            else ()
        )
        return any(task.request.queue for task in tasks) or bool(state.lingering.since)

    def _count_on_from_tasks(self) -> None:
        """The counters were damaged, and have been dropped. New tasks must still come after the old ones."""
        state = self._state
        state.queue.arrivals = max((task.arrival for task in state.queue.waiting.values()), default=0)
        state.ended.serial = max((ending.serial for ending in state.ended.in_order), default=0)
        state.decisions.seq = max([state.decisions.seq, *(task.order for task in state.cluster.placed.values())])


def _packed(position: Position) -> int:
    return int((position[0] << _ARRIVAL_BITS) + position[1])


def _unpacked(cursor: int) -> Position:
    level, arrival = divmod(cursor + PRECEDENCE, 1 << _ARRIVAL_BITS)
    return level, arrival - PRECEDENCE
