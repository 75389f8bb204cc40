"""The moments at which a crash leaves something different behind. Tests kill a worker at each."""

from collections.abc import Callable
from enum import StrEnum, auto


class CrashPoint(StrEnum):
    """What a worker has just done. The marker's transaction also passes BEGUN to COMMITTED."""

    FENCED = auto()  # the previous owner is shut out
    MARKED = auto()  # the marker is committed, and the state is not replayed yet
    APPLIED = auto()  # a round's input is in the engine
    DECIDED = auto()  # its decisions are in memory only
    BUILT = auto()  # its transaction is encoded
    BEGUN = auto()  # the producer has begun the transaction
    QUEUED = auto()  # the producer has one more of its batches, which the broker may not have
    WRITTEN = auto()  # the broker has every batch, uncommitted
    COMMITTED = auto()  # the broker has confirmed the commit
    REPORTED = auto()  # the observer has heard of it, and the group's offsets are not published yet


CrashHook = Callable[[CrashPoint], None]
"""Called on the worker's event loop as it passes each point."""


def carry_on(point: CrashPoint) -> None:
    """The hook of a worker that is not under test."""
