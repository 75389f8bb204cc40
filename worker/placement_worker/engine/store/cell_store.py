"""One cell as records: writing what has changed, and applying what was written."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import msgspec

from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.codec import Codec, KeyedRecord
from placement_worker.engine.store.codecs import (
    CountersCodec,
    FailuresCodec,
    MixCodec,
    NodeCodec,
    PolicyCodec,
    QueueCodec,
    StopCodec,
)
from placement_worker.engine.store.move_codecs import DisruptionCodec, MoveCodec
from placement_worker.engine.store.records import encode
from placement_worker.engine.store.task_codec import TaskCodec

# Records are written and applied in this order, so each kind may rely on those before it.
CODECS: tuple[type[Codec[Any, Any]], ...] = (
    PolicyCodec,
    NodeCodec,
    TaskCodec,
    StopCodec,
    DisruptionCodec,
    MoveCodec,
    FailuresCodec,
    QueueCodec,
    MixCodec,
    CountersCodec,
)
DECODERS = {codec.kind: msgspec.json.Decoder(codec.record_type).decode for codec in CODECS}

DAMAGE = (ValueError, LookupError, TypeError)

Batch: TypeAlias = dict[str, dict[Any, bytes | None]]
"""The latest values of one cell's records, by kind and by the rest of their keys."""


class CellStore:
    def __init__(self, state: CellState) -> None:
        self.state = state
        self.counters = CountersCodec(state)
        self._codecs = [*(codec(state) for codec in CODECS[:-1]), self.counters]

    def write(self, records: list[KeyedRecord]) -> None:
        for codec in self._codecs:
            codec.write(records)

    def record(self, kind: str, key: Any) -> bytes | None:
        """The value that this record should have now."""
        record = next(codec for codec in self._codecs if codec.kind == kind).encode(key)
        return None if record is None else encode(record)

    @property
    def is_empty(self) -> bool:
        state = self.state
        return state.is_empty and not state.defrag.history.pages and not any(codec.holds_back for codec in self._codecs)

    def apply(self, batch: Batch, on_damage: Callable[[str, Any, Exception], None]) -> Iterator[None]:
        """Bring the cell up to the end of a transaction. It lets go of each record as it reads it, and yields often."""
        state = self.state
        state.cluster.set_weights(())  # until it is activated, so that usage isn't worked out again for each task
        for codec in self._codecs:
            values, decode, step = batch.get(codec.kind, {}), DECODERS[codec.kind], codec.step
            if type(codec) is NodeCodec:  # rows in id order are quicker to scan
                values = {key: values.pop(key) for key in sorted(values, reverse=True)}
            while values:
                key, value = values.popitem()
                if value is None:
                    codec.delete(key)
                else:
                    try:
                        codec.upsert(key, decode(value))
                    except DAMAGE as error:
                        on_damage(codec.kind, key, error)
                        codec.delete(key)
                if not len(values) % step:
                    state.cluster.trim()
                    yield
        state.gangs.take_touched()
        state.changed.clear()

    def activate(self) -> Iterator[None]:
        for codec in self._codecs:
            yield from codec.activate()
        state = self.state
        state.changed.clear()
        # State from the first release may have adopted tasks that never got the GPUs that their node listed later.
        for node in state.cluster.nodes.values():
            if node.gpu_free and state.cluster.gpu_used[node.row] != sum(node.gpu_used.values()):
                state.nodes.account_for_gpus(node, doubled_too=False)
