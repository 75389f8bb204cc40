"""What a view says about a cell. These are copies: they never change, and changing them changes no cell."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from placement_worker.events.decisions import Explanation
from placement_worker.events.model import UNIT, NodeHealth, NodeState

Item = TypeVar("Item")


def plain(amount: int) -> float:
    """An amount in its own unit."""
    return amount / UNIT if amount % UNIT else amount // UNIT


class Page(Struct, Generic[Item], frozen=True):
    """Part of a list of `total` items, from `offset` on."""

    items: tuple[Item, ...]
    offset: int
    total: int


class Use(Struct, frozen=True):
    """One resource, in its own unit: cores, bytes, devices. An overfilled node uses more than its capacity."""

    used: float
    capacity: float


class CellInfo(Struct, frozen=True):
    """A cell's totals, after the decision numbered `seq`."""

    cell: str
    seq: int
    snapshot: int
    strategy: str
    nodes: int
    node_states: dict[str, int]
    placed: int
    waiting: int
    stopping: int
    resources: dict[str, Use]  # over the nodes that are up
    silent: int = 0  # nodes; `node_states` counts them by their own state
    lost: int = 0  # nodes; `node_states` counts them as down
    draining: int = 0  # nodes; `node_states` counts them as cordoned
    disrupted: int = 0  # attempts with open advice, and replaced ones that hold a budget


class NodeInfo(Struct, frozen=True):
    """A node, and how full it is."""

    node: str
    state: NodeState
    hostname: str
    region: str | None
    zone: str | None
    labels: dict[str, str]
    taints: tuple[str, ...]
    usage: float  # the weighted mean that `fair` and `binpack` go by; 1 is full
    resources: dict[str, Use]
    revocable: dict[str, Use]
    gpus: tuple[float, ...]  # the share in use of each device
    ports: Use  # of its ranges
    tasks: int
    stopping: int
    reserved_for: str | None
    health: NodeHealth = "alive"  # `state` is its own. A silent node takes nothing new, and a lost one counts as down
    lease: float = 0  # in seconds
    bad_gpus: tuple[int, ...] = ()
    drained: bool = False


class QueueInfo(Struct, frozen=True):
    """A queue, together with all the queues below it."""

    queue: str
    weight: float
    max_priority: int | None
    guarantee: dict[str, float]
    limit: dict[str, float]  # its own; one above it may be lower
    used: dict[str, float]
    borrowed: dict[str, float]  # what each queue uses beyond its own guarantee
    fair_share: dict[str, float]  # what it would settle at if every active queue kept asking
    placed: int
    waiting: int
    longest_wait: float  # in seconds


class TaskInfo(Struct, frozen=True, omit_defaults=True):
    """One attempt. Of a stopping one, only its job, queue and node are kept, and `arrived` is when it was evicted."""

    task: str
    attempt: int
    state: Literal["placed", "waiting", "stopping"]
    resources: dict[str, float]
    priority: int
    preemptible: bool
    arrived: str
    job: str | None = None
    gang: str | None = None
    metadata: dict[str, Any] | None = None

    # Once it is placed.
    node: str | None = None
    gpus: tuple[int, ...] = ()
    ports: tuple[int, ...] = ()
    ends_by: str | None = None  # when its `max_runtime` is over

    # While it waits.
    deadline: str | None = None
    reserved: str | None = None  # the node that it has reserved
    expected_start: str | None = None  # when the tasks in its way there will have ended
    reclaims_at: str | None = None  # from then on it may take back what other queues have borrowed

    queue: str | None = None  # unless it is the default
    labels: dict[str, str] | None = None
    moving_to: str | None = None  # the node that open advice names
    updated: tuple[str, ...] = ()  # the fields that updates have changed

    # Why it waits, in lists that were asked for by a filter.
    reason: str | None = None
    title: str | None = None
    message: str | None = None


class JobInfo(Struct, frozen=True):
    """The live attempts that name one job."""

    job: str
    placed: int
    waiting: int
    stopping: int
    nodes: int  # that its placed tasks are on
    queues: tuple[str, ...]
    resources: dict[str, float]  # of its placed tasks
    longest_wait: float  # in seconds


class PolicyInfo(Struct, frozen=True):
    """The policy in force, as a `policy.update` spells it."""

    policy: dict[str, Any]
    set_in_cell: tuple[str, ...]  # the other fields follow the workers' defaults


class Blocker(Struct, frozen=True):
    """An attempt that keeps a node from being drained."""

    task: str
    attempt: int
    reason: str  # not_movable, gang, advised, replacement_waits, budget, no_room, next or stopping
    message: str


class Step(Struct, frozen=True):
    """One check, with how many nodes it rules out and how many are left after it."""

    check: str  # as an explanation names it, such as "constraint:0"
    rule: str  # in words, such as "disk == ssd"
    ruled_out: int
    left: int


class Why(Struct, frozen=True):
    """Why a task waits. `steps` is empty when no node was looked at, as for an incomplete gang."""

    message: str
    explanation: Explanation
    steps: tuple[Step, ...]


class WaitingGroup(Struct, frozen=True):
    """Tasks that wait for the same main reason, with the message of one of them."""

    reason: str
    tasks: int
    message: str
    example: str | None = None
    title: str = ""  # the rule in words. Groups that differ in it may have the same `reason`, such as "constraint:0"
