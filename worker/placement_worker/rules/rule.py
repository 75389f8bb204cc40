"""What a rule is. Every default is the safe one, so leaving something out costs speed and never a placement."""

from collections.abc import Hashable, Sequence
from enum import IntEnum, auto
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.selectors import Identity
from placement_worker.cluster.shuns import Shun
from placement_worker.cluster.task import Task
from placement_worker.events.model import Policy, Spec
from placement_worker.rules.constraints import ConstraintMasks
from placement_worker.rules.filter import Filter
from placement_worker.rules.scorer import Scorer

A = TypeVar("A")


class Change(IntEnum):
    """Something in the cell that may help a waiting task."""

    ANY_TASK = auto()  # is placed, or leaves its node
    ANY_NODE = auto()  # joins, changes or leaves; or the policy changes
    EVERY_ROUND = auto()
    GANG_GREW = auto()  # a preemptible one, whose eviction from this node would take its members off others

    # These go with a name.
    ATTRIBUTE = auto()  # of a node that has tasks, which then count towards another value
    NODE_ROOM = auto()
    JOB_GREW = auto()
    JOB_SHRANK = auto()
    JOB_LEFT_NODE = auto()  # as JOB_SHRANK, when only the node that the task left can open
    TASK_PLACED = auto()
    BUDGET = auto()  # fewer of this job's group are disrupted. Under the name None: more of any are
    LABELLED = auto()  # a task with this label and value is placed, or leaves its node


Notice: TypeAlias = Change | tuple[Change, Hashable]


class Gate(Protocol):
    """It is asked once for all the waiting tasks with an equal one, so it must be hashable."""

    def opens(self, cluster: Cluster, row: int, came: bool) -> bool:
        """A task has come to this row, or left it. False if that can't let any node pass."""


class Gated(NamedTuple):
    """A change to tasks that matters only if the gate opens. Gangs and replacements always hear of it."""

    change: Notice
    gate: Gate


Subscription: TypeAlias = Notice | Gated


class RuleContext(Struct, frozen=True):
    """The cell, and the part of a request that a rule may go by. Tasks that agree on it share their filters."""

    cluster: Cluster
    policy: Policy
    masks: ConstraintMasks
    spec: Spec
    job: str  # empty without one, or if no rule goes by it

    @property
    def identity(self) -> Identity:
        return self.job or None, self.spec.labels


class Rule(Generic[A]):
    """One field of a request, and what it means. `A` is the type of the field's parsed value."""

    field: ClassVar[str | None] = None
    """With None, the rule reads `Spec` itself, and is asked about every task."""
    Args: ClassVar[Any] = None
    """The field's type, made of tuples, frozen structs and the types in `events.fields`."""
    doc: ClassVar[str | None] = None
    """The field's description in the schema."""
    needs_job: ClassVar[bool] = False
    """A request that uses the rule and names no job is invalid."""
    reads_job: ClassVar[bool] = True
    """With False, tasks of different jobs share their filters and scorers."""

    def needs_job_for(self, args: A) -> bool:
        return self.needs_job

    def reads_job_for(self, args: A) -> bool:
        return self.reads_job

    def stored_format(self, args: A) -> int:
        """The oldest format of the state topic whose readers know what these arguments mean."""
        return 2

    def check(self, args: A) -> None:
        """Raise BadValue for what the types alone let through."""

    def check_with(self, args: A, spec: Spec) -> None:
        """Raise BadValue if the arguments don't suit the request's other fields."""

    def filters(self, args: A, context: RuleContext) -> Sequence[Filter]:
        return ()

    def scorers(self, args: A, context: RuleContext) -> Sequence[Scorer]:
        return ()

    def shuns(self, args: A) -> Sequence[Shun]:
        """Whom the task keeps away while it is placed."""
        return ()

    def requeue_on(self, args: A, task: Task) -> Sequence[Subscription]:
        """What must wake a waiting task, besides new room or a change on the very node that would take it."""
        return Change.ANY_TASK, Change.ANY_NODE


class StaticRule(Rule[None]):
    """A rule on a field of `Spec` and the node alone. No task's coming or going matters to it."""

    reads_job = False

    def requeue_on(self, args: None, task: Task) -> Sequence[Subscription]:
        return ()
