"""What a plan answers."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from msgspec import Struct, field

from placement_worker.events.decisions import TaskAssigned, TaskEvicted, TaskWaiting
from placement_worker.events.model import TaskRef

Goal: TypeAlias = Literal["fit", "rebalance", "consolidate", "make-room", "scale-up", "scale-down"]
Progress: TypeAlias = Callable[[str, int, int], None]
"""Is told what is being done, how much of that is done, and out of how much."""


class PlanError(ValueError):
    """The question is wrong. The message names the cause."""


class UnknownJobError(PlanError):
    pass


class Move(Struct, frozen=True):
    """One task goes to another node. In JSON, `source` is `from`."""

    task: str
    attempt: int
    source: str = field(name="from")
    to: str


class Blocked(Struct, frozen=True, omit_defaults=True):
    """A task or a node that the plan could not help, and why."""

    message: str
    task: str | None = None
    node: str | None = None


class PlanResult(Struct, frozen=True):
    """The fields that the goal doesn't answer are empty."""

    goal: Goal
    summary: str
    """The gain, in a sentence."""
    moves: tuple[Move, ...] = ()
    frees: tuple[str, ...] = ()
    admits: tuple[TaskRef, ...] = ()
    add: dict[str, int] = {}
    stop: tuple[TaskRef, ...] = ()
    assigned: tuple[TaskAssigned, ...] = ()
    evicted: tuple[TaskEvicted, ...] = ()
    waiting: tuple[TaskWaiting, ...] = ()
    blocked: tuple[Blocked, ...] = ()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
