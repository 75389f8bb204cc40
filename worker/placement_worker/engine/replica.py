"""Builds an engine from the state topic's records. Restoring and following are the same: `apply` each record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import structs

from placement_worker.engine.context import Config
from placement_worker.engine.engine import Engine
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.cell_store import CODECS, DAMAGE, DECODERS, Batch, CellStore
from placement_worker.engine.store.records import (
    FIRST_FORMAT,
    FORMAT_VERSION,
    CellRecord,
    NewerFormatError,
    StateError,
    encode,
)
from placement_worker.events.model import Policy

_VERSION_PREFIX = tuple(b"[%d," % version for version in range(FIRST_FORMAT, FORMAT_VERSION + 1))
_decode_key: Callable[[bytes], tuple[Any, ...]] = msgspec.json.Decoder(tuple[str | int, ...]).decode
_KEY_PARTS = {codec.kind: codec.key_parts for codec in CODECS}
_NO_COUNTERS = CellRecord(FIRST_FORMAT, 0, 1, 0, 0, 0, 0, None, None, 0)


class Replica:
    """A copy of a shard's cells that decides nothing until it is promoted.

    `catch_up` and `promote` yield every few milliseconds, so that the caller can do other things. Call them only when
    the records so far end with a whole transaction and reach past the compacted part of the log.
    """

    def __init__(self, config: Config, only_cell: str | None = None, skip_damage: bool = False) -> None:
        self.engine = Engine(structs.replace(config, stores=True))
        """It is empty until `promote` has run."""
        self.damaged: dict[bytes, str] = {}
        """With `skip_damage`: the keys of the records that were left out, each with what is wrong."""
        self._only, self._skip_damage = only_cell, skip_damage
        self._batches: dict[str, Batch] = {}
        self._stores: dict[str, CellStore] = {}

    def set_defaults(self, defaults: Policy) -> None:
        """For a reader, which learns them from the log. Call it before the first `catch_up` or `promote`."""
        assert not self._stores
        context = self.engine.context
        context.config = structs.replace(context.config, defaults=defaults)

    def apply(self, key: bytes, value: bytes | None) -> None:
        """Take the next record of the log."""
        if value is not None and not value.startswith(_VERSION_PREFIX):
            raise _version_fault(key, value)
        try:
            parts = _decode_key(key)
            kind, cell = parts[0], parts[1]
            if cell not in self._batches:
                if self._only is not None and cell != self._only:
                    return
                self._batches[cell] = {codec.kind: {} for codec in CODECS}
            values = self._batches[cell][kind]
        except DAMAGE:
            raise _foreign(key) from None
        name = parts[2] if len(parts) == 3 else parts[2:]
        if value is not None or cell in self._stores or kind == "cell":
            values[name] = value
        else:  # there is nothing yet to delete it from
            values.pop(name, None)

    @staticmethod
    def check(key: bytes, value: bytes | None) -> None:
        """Raise StateError unless this can be read as a record of the engine's."""
        if value is not None and not value.startswith(_VERSION_PREFIX):
            raise _version_fault(key, value)
        try:
            decode = DECODERS[_split(key)[0]]
            if value is not None:
                decode(value)
        except DAMAGE:
            raise _foreign(key) from None

    def record(self, key: bytes) -> bytes | None:
        """After `promote`: the value that the state topic should hold under this key."""
        try:
            kind, cell, name = _split(key)
            if cell in self.engine.cells:
                return self.engine.cells[cell].store.record(kind, name)
            return encode(self.engine.dormant[cell]) if kind == "cell" else None
        except DAMAGE:
            return None

    def catch_up(self) -> Iterator[None]:
        """Bring the cells up to the records so far. Of several with one key, only the last is decoded."""
        for name in sorted(self._batches):
            with _damage_to(name):
                yield from self._catch_up(name, self._batches.pop(name))

    def _catch_up(self, name: str, batch: Batch) -> Iterator[None]:
        engine, store = self.engine, self._stores.get(name)

        def on_damage(kind: str, key: Any, error: Exception) -> None:
            full_key = encode((kind, name, *key) if type(key) is tuple else (kind, name, key))
            fault = f"the state record with key {full_key!r:.200} is damaged: {error!r:.200}"
            if not self._skip_damage:
                raise StateError(fault) from error
            self.damaged[full_key] = fault

        engine.dormant.pop(name, None)
        if not any(value is not None for values in batch.values() for value in values.values()) and () in batch["cell"]:
            self._stores.pop(name, None)
            return
        try:
            counters = (
                DECODERS["cell"](batch["cell"][()] or b"") if store is None or batch["cell"] else store.counters.stored
            )
        except DAMAGE as error:
            if not any(batch.values()):
                return  # a record was written and deleted again, with no counters
            on_damage("cell", (), error)
            counters = _NO_COUNTERS
            batch["cell"][()] = encode(counters)
        assert isinstance(counters, CellRecord)
        if counters.time > engine.latest_time:
            engine.latest_time = counters.time
            engine.context.set_time(counters.time)
        if store is None and sum(map(len, batch.values())) == 1 and counters.seq == counters.seq_before_round:
            engine.dormant[name] = structs.replace(counters, cursor=None)
            return
        if store is None:
            store = self._stores[name] = CellStore(CellState(name, engine.context))
        yield from store.apply(batch, on_damage)
        if counters.seq == counters.seq_before_round and store.is_empty and not self.damaged:
            del self._stores[name]
            engine.dormant[name] = structs.replace(counters, cursor=None)

    def promote(self) -> Iterator[None]:
        """Catch up, and make `engine` ready to decide. The replica takes no records after that."""
        yield from self.catch_up()
        for name in sorted(self._stores):
            store = self._stores.pop(name)
            with _damage_to(name):
                yield from store.activate()
            self.engine.add_restored(store)


@contextmanager
def _damage_to(cell: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise StateError(f"the stored state of cell {cell!r} is damaged: {error!r}") from error


def _split(key: bytes) -> tuple[str, str, Any]:
    kind, cell, *rest = _decode_key(key)
    if not isinstance(cell, str) or len(rest) != _KEY_PARTS[kind]:
        raise ValueError(key)
    return kind, cell, rest[0] if len(rest) == 1 else tuple(rest)


def _foreign(key: bytes) -> StateError:
    return StateError(f"the state record with key {key!r:.200} is damaged, or not this program's")


def _version_fault(key: bytes, value: bytes) -> StateError:
    version = value[1:20].partition(b",")[0]
    if key.startswith(b'["') and value.startswith(b"[") and version.isdigit() and int(version) > FORMAT_VERSION:
        return NewerFormatError(
            f"the state is in format version {int(version)}, and this release reads up to version {FORMAT_VERSION}: "
            "run a newer release"
        )
    return StateError(f"the state record with key {key!r:.200} is damaged: it starts with no format version")
