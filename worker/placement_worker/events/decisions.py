"""Output events, as they are published."""

from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct, field

from placement_worker.events.model import TaskRef

Quantities: TypeAlias = dict[str, int | float | str]
Cause: TypeAlias = Literal[
    "no_fit",
    "preferred_node",
    "gang_incomplete",
    "gang_no_fit",
    "unknown_node",
    "queue_limit",
    "queue_guarantees",
    "disruption_budget",
]
FailureReason: TypeAlias = Literal[
    "deadline_exceeded", "max_rounds_exceeded", "cancelled", "gang_failed", "overloaded", "invalid", "too_large"
]
EvictionReason: TypeAlias = Literal[
    "node_down", "node_removed", "revoked", "preempted", "reclaimed", "replaced", "runtime_exceeded"
]
NodeNews: TypeAlias = Literal["alive", "silent", "lost", "drained"]
RejectionCode: TypeAlias = Literal[
    "malformed", "invalid", "too_large", "unknown_node", "unknown_task", "conflict", "duplicate"
]


class Closest(Struct, frozen=True):
    """The node that lacks the least, and what it lacks."""

    node: str
    short: Quantities


class QueueAmounts(Struct, frozen=True):
    """A task waits because `used` and `need` together are more than `allowed`."""

    need: int | float | str
    used: int | float | str
    allowed: int | float | str


class Explanation(Struct, frozen=True, omit_defaults=True):
    """Why a task is not placed. `ruled_out` counts each node once, at the first check that it fails."""

    cause: str  # a Cause; plain text here and below, so that readers accept values added later
    nodes: int
    ruled_out: dict[str, int]
    closest: Closest | None = None

    # Under `gang_no_fit`.
    members: int | None = None  # how many wait, extras aside
    fit: int | None = None  # the most of them that any try placed
    value: str | None = None  # of `within`, in that try

    # Under `queue_limit` and `queue_guarantees`.
    queue: str | None = None  # for a limit, the one that sets it
    resource: str | None = None
    amounts: QueueAmounts | None = None


class Decision(Struct, tag_field="type", omit_defaults=True, gc=False):
    """What every decision on a task has."""

    cell: str
    seq: int
    round: int
    snapshot: int
    time: str
    task: str
    attempt: int


class TaskAssigned(Decision, tag="task.assigned", gc=False):
    """The task has a node. Start it once the tasks in `after` have stopped."""

    node: str
    hostname: str
    resources: Quantities
    rounds: int
    ports: tuple[int, ...] = ()
    gpus: tuple[int, ...] = ()
    after: tuple[TaskRef, ...] = ()
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskWaiting(Decision, tag="task.waiting", gc=False):
    """The task's first round left it waiting."""

    resources: Quantities
    message: str
    explanation: Explanation
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskFailed(Decision, tag="task.failed", gc=False):
    """This attempt will not be placed."""

    reason: str  # a FailureReason
    message: str
    rounds: int
    explanation: Explanation | None = None
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskEvicted(Decision, tag="task.evicted", gc=False):
    """The task has lost its place. Stop it, then release it."""

    node: str
    reason: str  # an EvictionReason
    by: TaskRef | None = None
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None
    message: str | None = None  # why it was `reclaimed`
    handover: str | None = None  # "start_first": stop it only once a new one is healthy


class TaskReleased(Decision, tag="task.released", gc=False):
    """The task has ended, and its room is free."""

    node: str
    outcome: str  # an Outcome
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskAdopted(Decision, tag="task.adopted", gc=False):
    """A task that already ran is now on the books."""

    node: str
    gpus: tuple[int, ...] = ()
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskUpdated(Decision, tag="task.updated", gc=False):
    """These fields of a waiting or placed task have changed."""

    fields: tuple[str, ...]
    resources: Quantities | None = None  # if they are among them
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class TaskMove(Decision, tag="task.move", gc=False):
    """Advice: send a higher attempt, or a request that replaces it, with `to` as its preferred node."""

    from_node: str = field(name="from")
    to: str
    reason: str
    job: str | None = None
    metadata: dict[str, Any] | None = None
    queue: str | None = None


class NodeStatus(Struct, tag_field="type", tag="node.status", gc=False):
    """A node's lease has lapsed, its grace has too, it has reported again, or it is drained."""

    cell: str
    seq: int
    round: int
    snapshot: int
    time: str
    node: str
    status: str  # a NodeNews

    # So that a loop over decisions can compare these without asking for the type.
    task: ClassVar[None] = None
    attempt: ClassVar[None] = None


AnyDecision: TypeAlias = Decision | NodeStatus
_KINDS: list[type[AnyDecision]] = [*Decision.__subclasses__(), NodeStatus]
DECISION_TYPES = {str(kind.__struct_config__.tag): kind for kind in _KINDS}


class EventRejected(Struct, tag_field="type", tag="event.rejected", omit_defaults=True):
    """Input that changed nothing."""

    code: str  # a RejectionCode
    message: str
    source: dict[str, str | int]
    payload: str
    cell: str | None = None
    task: str | None = None
    attempt: int | None = None
