"""What the cells of one engine share: its settings, the time, the hold, and the output so far."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from msgspec import Struct

from placement_worker.cluster.task import NEVER
from placement_worker.cluster.tuning import Tuning
from placement_worker.events import limits
from placement_worker.events.decisions import AnyDecision, EventRejected
from placement_worker.events.model import Policy, Strategy
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import format_time


class Hold(IntEnum):
    """What must wait because input is known to be behind."""

    NONE = 0
    EXPIRY = 1  # no task fails on max_rounds or is evicted on max_runtime, no lease lapses, and nothing is forgotten
    ROUNDS = 2  # that, and no round starts


class Budget(Struct, frozen=True):
    """When a step stops. It always does some work, and it finishes a gang that it has begun."""

    work: int = NEVER  # of one step, in units of about one decision
    output: int = NEVER  # not yet taken, in units of at most about a kibibyte
    interrupt: Callable[[], bool] | None = None  # asked after each task, as some take a thousand times longer


class Limits(Struct, frozen=True):
    """The bounds on state that docs/events.md states."""

    waiting_tasks: int = limits.MAX_WAITING_TASKS
    ended_attempts: int = limits.MAX_ENDED_ATTEMPTS
    stopping_on_removed_nodes: int = limits.MAX_STOPPING_ON_REMOVED_NODES
    gang_kib: int = limits.MAX_GANG_KIB
    placement_kib: int = limits.MAX_PLACEMENT_KIB
    after_kib: int = limits.MAX_AFTER_KIB
    active_cells: int = limits.MAX_ACTIVE_CELLS
    cell_names: int = limits.MAX_CELL_NAMES


class Config(Struct, frozen=True):
    defaults: Policy = Policy()
    strategy: Strategy | None = None  # overrides that of every cell's policy
    stores: bool = False  # whether the output includes records for the state topic
    limits: Limits = Limits()
    tuning: Tuning = Tuning()


class Output(Struct):
    decisions: list[AnyDecision] = []
    rejections: list[tuple[int, Rejection, Any]] = []  # how many decisions came before each, and its event's origin
    traces: dict[int, tuple[str, int]] = {}  # by index into `decisions`: the task's trace and arrival time
    waits: list[int] = []  # of the assigned tasks that had to wait
    changes: list[tuple[bytes, bytes | None]] = []  # for the state topic

    def events(self, report: Callable[[Any, Rejection], EventRejected]) -> list[AnyDecision | EventRejected]:
        """Decisions and rejections in one list, in order. `report` is given an origin and its rejection."""
        events: list[AnyDecision | EventRejected] = [*self.decisions]
        for count, (index, rejection, origin) in enumerate(self.rejections):
            events.insert(index + count, report(origin, rejection))
        return events


class Context:
    __slots__ = (
        "config",
        "hold",
        "input_time",
        "interrupt",
        "now",
        "output",
        "sent_at",
        "time",
        "weight",
        "weight_limit",
        "work",
        "work_limit",
    )

    def __init__(self, config: Config) -> None:
        self.config = config
        self.hold = Hold.NONE
        self.input_time = NEVER  # all input that was sent up to this time has been applied
        self.sent_at: int | None = None  # of the event in hand, if it comes from a backlog and its time is known
        self.output = Output()
        self.weight = self.work = 0  # in the units of `Budget`
        self.weight_limit = self.work_limit = NEVER
        self.interrupt: Callable[[], bool] | None = None
        self.set_time(0)

    def set_time(self, now: int) -> None:
        self.now = now
        self.time = format_time(now)

    @property
    def leases_until(self) -> int:
        """Only those that end by this time may lapse. A later one's renewal may still be unread."""
        return -NEVER if self.hold else min(self.now, self.input_time)

    def allow(self, budget: Budget) -> None:
        """Start a step."""
        self.work_limit = self.work + max(1, budget.work)
        self.weight_limit = max(budget.output, self.weight + 1)
        self.interrupt = budget.interrupt

    @property
    def allowance(self) -> int:
        """How many more small things this step may do. It is over at 0 or less."""
        return min(self.work_limit - self.work, self.weight_limit - self.weight)

    def spend(self, count: int) -> None:
        """Count so many small things, each of which leaves a record."""
        self.work += count
        self.weight += count

    def take(self) -> Output:
        output, self.output, self.weight = self.output, Output(), 0
        return output
