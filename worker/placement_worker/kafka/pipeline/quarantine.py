"""Finding the event, or else the cell, that makes the engine raise."""

import logging

from placement_worker.kafka.io.broker_client import Partition

log = logging.getLogger("placement_worker.kafka.faults")  # a released value of the `logger` field

Position = tuple[Partition, int]


class EngineFaultError(Exception):
    """The engine raised, and can't be used again."""


class Quarantine:
    """Remembers the poison events and the suspended cells of one shard, across restores of its engine.

    An exception from applying an event marks that event as poison. One from a round doesn't say which event of the
    batch is to blame, so the batch is repeated with a round after each. One that no event explains suspends its cell.
    """

    def __init__(self, shard: int) -> None:
        self.poisoned: dict[Position, int] = {}  # how often each has made the engine raise
        self.suspended: set[str] = set()
        self._shard = shard
        self._isolate_until: dict[Partition, int] = {}
        self._searched: set[str | None] = set()  # cells whose failure no event has explained yet

    @property
    def found(self) -> int:
        return len(self.poisoned) + len(self.suspended)

    def isolating(self, positions: dict[Partition, int]) -> bool:
        """Whether to take events one at a time from here."""
        if self._isolate_until and all(positions[source] >= end for source, end in self._isolate_until.items()):
            self._isolate_until = {}
        return bool(self._isolate_until)

    def may_refuse(self, event: Position) -> bool:
        """False once even answering the event with a `task.failed` has raised."""
        return self.poisoned.get(event, 0) < 2

    def add_event(self, event: Position, error: Exception) -> None:
        self.poisoned[event] = self.poisoned.get(event, 0) + 1
        self._searched.clear()
        where = {"partition": self._shard, "source": str(event[0]), "offset": event[1]}
        log.error("an event made the engine fail, and will be rejected", extra=where, exc_info=error)

    def round_failed(self, cell: str | None, batch_end: dict[Partition, int] | None, error: Exception) -> None:
        """`batch_end` is None for a round that followed no input."""
        where = {"partition": self._shard, "cell": cell}
        if batch_end and cell not in self._searched:
            self._isolate_until = batch_end
            self._searched.add(cell)
            log.error("a round failed; looking for the event to blame", extra=where, exc_info=error)
        elif cell is not None:
            self.suspended.add(cell)
            log.error("a round failed; the cell gets no more until a worker restarts", extra=where, exc_info=error)
