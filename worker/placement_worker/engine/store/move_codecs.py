"""The records of disruptions and of the requests for moves that wait. Both reach the cell when it is activated."""

from collections.abc import Iterable, Iterator

from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.disruptions import Disruption
from placement_worker.engine.store.codec import STEP, Codec
from placement_worker.engine.store.records import DisruptionRecord, MoveRecord
from placement_worker.engine.store.task_codec import TaskCodec
from placement_worker.events.model import MoveRequest, TaskRef


class DisruptionCodec(Codec[tuple[str, int], DisruptionRecord]):
    kind, record_type, key_parts = "disruption", DisruptionRecord, 2

    def __init__(self, state: CellState) -> None:
        super().__init__(state)
        self._tasks = TaskCodec(state)
        self._read: dict[tuple[str, int], DisruptionRecord] = {}

    def changed(self) -> Iterable[tuple[str, int]]:
        return self._state.changed.disruptions

    def encode(self, key: tuple[str, int]) -> DisruptionRecord | None:
        if (it := self._state.disruptions.by_ref.get(TaskRef(*key))) is None:
            return None
        task = None if it.task is None else self._tasks.stored_placed(it.task)
        return DisruptionRecord(2, it.budget, it.node, it.phase, it.time, it.seq, it.head, it.to, task, it.held)

    def upsert(self, key: tuple[str, int], record: DisruptionRecord) -> None:
        self._read[key] = record

    def delete(self, key: tuple[str, int]) -> None:
        self._read.pop(key, None)

    def activate(self) -> Iterator[None]:
        state, read = self._state, self._read
        self._read = {}
        for count, (key, it) in enumerate(sorted(read.items(), key=lambda item: item[1].seq)):
            ref, placed = TaskRef(*key), state.cluster.placed.get(key[0])
            is_placed = placed is not None and placed.ref == ref
            if it.node not in state.cluster.nodes or is_placed != (it.phase in ("advised", "lapsed")):
                continue  # a damaged record was dropped
            task = None if it.task is None else self._tasks.placed_task(ref.task, it.task)
            if task is not None and it.held is not None:
                state.cluster.book(task, 1, room_only=True)
            fields = it.budget, it.node, it.phase, it.time, it.seq, it.head, it.to
            state.disruptions.add(Disruption(ref, *fields, task, it.held))
            if not count % STEP:
                yield


class MoveCodec(Codec[str, MoveRecord]):
    kind, record_type = "move", MoveRecord

    def __init__(self, state: CellState) -> None:
        super().__init__(state)
        self._read: dict[str, MoveRecord] = {}

    def changed(self) -> Iterable[str]:
        return self._state.changed.moves

    def encode(self, key: str) -> MoveRecord | None:
        if key not in self._state.move_requests:
            return None
        arrival, move = self._state.move_requests[key]
        return MoveRecord(2, arrival, move.attempt, move.to, move.reason)

    def upsert(self, key: str, record: MoveRecord) -> None:
        self._read[key] = record

    def delete(self, key: str) -> None:
        self._read.pop(key, None)

    def activate(self) -> Iterator[None]:
        state, read = self._state, self._read
        self._read = {}
        for task_id, it in sorted(read.items(), key=lambda item: item[1].arrival):
            if task_id in state.cluster.placed:  # unless its record was damaged
                move = MoveRequest(state.name, None, task_id, it.attempt, it.to, it.reason)
                state.move_requests[task_id] = it.arrival, move
        yield
