"""What every kind of stored record can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.store.records import Record, encode

K = TypeVar("K")
R = TypeVar("R", bound=Record)

KeyedRecord: TypeAlias = tuple[bytes, bytes | None]

STEP = 1000  # records between two pauses


class Codec(ABC, Generic[K, R]):
    """Turns one part of a cell into records of one kind, and back.

    `K` is the rest of a record's key, after the kind and the cell: one value, or a tuple of none or several.
    """

    kind: ClassVar[str]
    record_type: ClassVar[type[Record]]
    key_parts: ClassVar[int] = 1  # in `K`
    step: ClassVar[int] = STEP

    def __init__(self, state: CellState) -> None:
        self._state = state

    @abstractmethod
    def changed(self) -> Iterable[K]:
        """The keys whose records are out of date."""

    @abstractmethod
    def encode(self, key: K) -> R | None:
        """None if there is to be no such record."""

    @abstractmethod
    def upsert(self, key: K, record: R) -> None: ...

    @abstractmethod
    def delete(self, key: K) -> None: ...

    @property
    def holds_back(self) -> bool:
        """Whether it has read records that reach the cell only when it is activated."""
        return False

    def activate(self) -> Iterator[None]:
        """The cell is about to decide. Build what only deciding needs, and yield every few milliseconds."""
        return iter(())

    def write(self, records: list[KeyedRecord]) -> None:
        kind, cell, record_of = self.kind, self._state.name, self.encode
        key: Any
        for key in self.changed():
            record = record_of(key)
            name = (kind, cell, *key) if type(key) is tuple else (kind, cell, key)
            records.append((encode(name), None if record is None else encode(record)))
