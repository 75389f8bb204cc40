"""Builds an engine from the state topic's records. Restoring and following are the same: `apply` each record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import structs

from placement_worker.engine.context import Config
from placement_worker.engine.engine import Engine
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.cell_store import CODECS, Batch, CellStore
from placement_worker.engine.store.records import FORMAT_VERSION, CellRecord, StateError

_VERSION_PREFIX = b"[%d," % FORMAT_VERSION
_decode_key: Callable[[bytes], tuple[Any, ...]] = msgspec.json.Decoder(tuple[str | int, ...]).decode
_decode_counters = msgspec.json.Decoder(CellRecord).decode


class Replica:
    """A copy of a shard's cells that decides nothing until it is promoted.

    `catch_up` and `promote` yield every few milliseconds, so that the caller can do other things. Call them only when
    the records so far end with a whole transaction and reach past the compacted part of the log.
    """

    def __init__(self, config: Config, only_cell: str | None = None) -> None:
        self.engine = Engine(structs.replace(config, stores=True))
        """It is empty until `promote` has run."""
        self._only = only_cell
        self._batches: dict[str, Batch] = {}
        self._stores: dict[str, CellStore] = {}

    def apply(self, key: bytes, value: bytes | None) -> None:
        """Take the next record of the log."""
        if value is not None and not value.startswith(_VERSION_PREFIX):
            raise StateError(_version_fault(key, value))
        try:
            parts = _decode_key(key)
            kind, cell = parts[0], parts[1]
            if cell not in self._batches:
                if self._only is not None and cell != self._only:
                    return
                self._batches[cell] = {codec.kind: {} for codec in CODECS}
            values = self._batches[cell][kind]
        except (ValueError, LookupError, TypeError):
            raise StateError(f"the state record with key {key!r:.200} is damaged, or not this program's") from None
        name = parts[2] if len(parts) == 3 else parts[2:]
        if value is not None or cell in self._stores or kind == "cell":
            values[name] = value
        else:  # there is nothing yet to delete it from
            values.pop(name, None)

    def catch_up(self) -> Iterator[None]:
        """Bring the cells up to the records so far. Of several with one key, only the last is decoded."""
        for name in sorted(self._batches):
            with _damage_to(name):
                yield from self._catch_up(name, self._batches.pop(name))

    def _catch_up(self, name: str, batch: Batch) -> Iterator[None]:
        engine, store, stored = self.engine, self._stores.get(name), batch["cell"].get(())
        counters = None if stored is None else _decode_counters(stored)
        engine.dormant.pop(name, None)
        if counters is None:
            if any(value is not None for values in batch.values() for value in values.values()):
                raise LookupError("it has records, but no counters")
            self._stores.pop(name, None)
            return
        if counters.time > engine.latest_time:
            engine.latest_time = counters.time
            engine.context.set_time(counters.time)
        if store is None and sum(map(len, batch.values())) == 1 and counters.seq == counters.seq_before_round:
            engine.dormant[name] = structs.replace(counters, cursor=None)
            return
        if store is None:
            store = self._stores[name] = CellStore(CellState(name, engine.context))
        yield from store.apply(batch)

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
    except (ValueError, LookupError, TypeError) as error:
        raise StateError(f"the stored state of cell {cell!r} is damaged: {error!r}") from error


def _version_fault(key: bytes, value: bytes) -> str:
    version = value[1:20].partition(b",")[0]
    if value.startswith(b"[") and version.isdigit() and int(version) > FORMAT_VERSION:
        return (
            f"the state is in format version {int(version)}, and this release reads up to version {FORMAT_VERSION}: "
            "run a newer release"
        )
    return f"the state record with key {key!r:.200} is damaged: it starts with no format version"
