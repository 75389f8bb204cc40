"""One attempt of a task, from its arrival to its end."""

from typing import Any, TypeAlias

from msgspec import Struct

from placement_worker.cluster.columns import NO_ROW
from placement_worker.events.model import SECOND, TaskRef, TaskRequest, Updatable

NEVER = 2**62
NO_PRIORITY = 2**62  # above any: the standing of a task that nobody may preempt
NO_REACH = -NO_PRIORITY  # below any: the reach of a task that preempts nobody
_YEAR_10000 = 253_402_300_800 * SECOND  # no later time can be written

Position: TypeAlias = tuple[Any, ...]
"""A place in the queue; a lower one goes first. The queue hands them out, and everyone else only compares them."""
FRONT: Position = (-(2**67), 0)
BACK: Position = (2**67, 0)


Rank: TypeAlias = tuple[int, int, float]
"""Among queues, a lower one has the better claim: 0 if guaranteed and 1 if borrowed, the priority negated, a level."""


class Cycle(Struct, frozen=True, gc=False):
    """When, and from which place in the queue, the cell is looked at."""

    now: int
    position: Position
    rank: Rank | None = None  # of the asker, in a cell that queues share
    may_reclaim: bool = False  # it has waited `reclaim_after`
    is_futile: bool = False  # an equal task ahead of it has found no place, and nothing has changed since


class Terms(Struct, frozen=True, array_like=True, gc=False):
    """The policy's rounds and times when a task arrived."""

    max_rounds: int
    retry_interval: int
    reserve_after: int


class Updates(Struct, frozen=True, array_like=True, gc=False):
    """What `task.update` has done to an attempt."""

    changed: tuple[Updatable, ...] = ()  # sorted
    versions: tuple[tuple[Updatable, int], ...] = ()  # sorted; of the updates that last set them


# A million of these would make every garbage collection long, so they are not tracked.
# They must therefore never be part of a reference cycle: a task names its node by row.
class Task(Struct, eq=False, gc=False):
    """The object is the attempt's identity: it is the same one in the queue, in timers and on a node."""

    request: TaskRequest
    arrival: int  # its serial number in the cell, which never changes
    arrived_at: int
    deadline: int
    terms: Terms
    trace: str | None = None
    weight: int = 1  # of its decisions and its record, in the units that bound a transaction
    updates: Updates | None = None

    # While it waits.
    position: Position = FRONT
    first_try: int | None = None
    announced: bool = False
    reserved: str | None = None
    expected_start: int | None = None  # of its reservation; in a gang, only the first member has it
    time_left: int | None = None  # while its budget has never let it be tried: the policy's timeout, yet to start

    # Once it is placed.
    row: int = NO_ROW
    order: int = 0  # the `seq` of its assignment or adoption; 0 while it is only assumed
    gpus: tuple[int, ...] = ()
    ports: tuple[int, ...] = ()
    pooled: tuple[str, ...] = ()  # the resources that it takes from the node's revocable pool
    ends_at: int = NEVER  # when its `max_runtime` is over

    @property
    def ref(self) -> TaskRef:
        return TaskRef(self.request.task, self.request.attempt)

    @property
    def held_ports(self) -> tuple[int, ...]:
        return self.request.spec.static_ports + self.ports

    @property
    def max_rounds(self) -> int:
        own = self.request.spec.max_rounds
        return self.terms.max_rounds if own is None else own

    @property
    def last_round_at(self) -> int:
        if self.first_try is None or not self.max_rounds:
            return NEVER
        time = self.first_try + (self.max_rounds - 1) * self.terms.retry_interval
        return time if time < _YEAR_10000 else NEVER

    @property
    def holds_out_until(self) -> int:
        """Before this time it takes its preferred node or none."""
        request = self.request
        if request.preferred_node is None or not request.spec.preferred_wait:
            return -NEVER
        asked = self.arrived_at + request.spec.preferred_wait
        return min(asked, self.last_round_at, self.deadline - self.terms.retry_interval)

    def held_out_for(self, now: int) -> str | None:
        return self.request.preferred_node if now < self.holds_out_until else None

    @property
    def reserves_at(self) -> int:
        own = self.request.spec.reserve_after
        wait = self.terms.reserve_after if own is None else own
        return self.arrived_at + wait if wait else NEVER

    def rounds(self, now: int) -> int:
        if self.first_try is None:
            return 0
        return 1 + max(0, min(now, self.last_round_at) - self.first_try) // self.terms.retry_interval
