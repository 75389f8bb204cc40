"""Finding the event, or else the cell, that makes the engine raise."""

import logging

from placement_worker.kafka.brokers import Partition

log = logging.getLogger(__name__)

Position = tuple[Partition, int]


class EngineFaultError(Exception):
    """The engine raised, and can't be used again."""


class Faults:
    """What a home has learned from its engine's exceptions. It outlives the engine, which each one costs.

    An exception from applying an event convicts that event. One from a round doesn't say which event of the batch
    is to blame, so the batch is repeated with a round after each. One that no event explains suspends its cell.
    """

    def __init__(self, home: int) -> None:
        self.poisoned: dict[Position, int] = {}  # how often each has made the engine raise
        self.suspended: set[str] = set()
        self._home = home
        self._careful_until: dict[Partition, int] = {}
        self._searched: set[str | None] = set()  # cells whose failure no event has explained yet

    @property
    def found(self) -> int:
        return len(self.poisoned) + len(self.suspended)

    def careful(self, positions: dict[Partition, int]) -> bool:
        """Whether to take events one at a time from here."""
        if self._careful_until and all(positions[source] >= end for source, end in self._careful_until.items()):
            self._careful_until = {}
        return bool(self._careful_until)

    def may_refuse(self, event: Position) -> bool:
        """False once even answering the event with a `task.failed` has raised."""
        return self.poisoned.get(event, 0) < 2

    def convict(self, event: Position, error: Exception) -> None:
        self.poisoned[event] = self.poisoned.get(event, 0) + 1
        self._searched.clear()
        where = {"partition": self._home, "source": str(event[0]), "offset": event[1]}
        log.error("an event made the engine fail, and will be rejected", extra=where, exc_info=error)

    def round_failed(self, cell: str | None, batch_end: dict[Partition, int] | None, error: Exception) -> None:
        """`batch_end` is None for a round that followed no input."""
        where = {"partition": self._home, "cell": cell}
        if batch_end and cell not in self._searched:
            self._careful_until = batch_end
            self._searched.add(cell)
            log.error("a round failed; looking for the event to blame", extra=where, exc_info=error)
        elif cell is not None:
            self.suspended.add(cell)
            log.error("a round failed; the cell gets no more until a worker restarts", extra=where, exc_info=error)
