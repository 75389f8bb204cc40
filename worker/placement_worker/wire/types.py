"""Input events as they are sent. Decoding checks events against these types, and schemas/ is made from them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypeAlias

from msgspec import Meta, defstruct

from placement_worker.events import limits, values
from placement_worker.events.constraint_fields import Constraint as Constraint
from placement_worker.events.constraint_fields import Groups
from placement_worker.events.fields import (
    AffinityWeight,
    Attribute,
    Count,
    Device,
    Duration,
    GangSize,
    Integer,
    LabelValue,
    Lease,
    Limit,
    Metadata,
    Name,
    NewQueueName,
    PortCount,
    PortRange,
    Ports,
    Positive,
    QueueName,
    QueueWeight,
    Resources,
    RetryInterval,
    Text,
    Time,
    Weight,
)
from placement_worker.events.model import Handover, NodeState, Outcome, Reclaim, Strategy, Updatable
from placement_worker.events.reader import Fields, Object, ReadBy, read_object
from placement_worker.rules.distinct import DistinctArgs
from placement_worker.rules.neighbors import NeighborsArgs
from placement_worker.rules.skew import SkewArgs
from placement_worker.rules.spread import SharesArgs
from placement_worker.wire.rule_fields import wire_fields, wire_form


def _doc(text: str) -> Meta:
    return Meta(description=text)


def _reference(value: object) -> Fields:
    return read_object(Reference, value) if isinstance(value, dict) else {"task": values.name(value)}


def _toleration(value: object) -> str | Fields:
    return read_object(TaintPattern, value) if isinstance(value, dict) else values.name(value)


class TaintPattern(Object, kw_only=True):
    """Accepts every taint that this RE2 pattern matches whole."""

    matches: Annotated[str, Meta(max_length=limits.MAX_PATTERN_CHARS), ReadBy(lambda value: value)]


class Affinity(Constraint, kw_only=True):
    """A soft constraint. The node with the highest sum of matching weights is preferred."""

    weight: AffinityWeight


class Gang(Object, kw_only=True):
    """`min` of its `size` members are placed together or not at all; with `within`, on one value of that attribute."""

    name: Name
    size: GangSize
    within: Attribute | None = None
    min: Annotated[GangSize | None, _doc("It may start with this many, and grow to its size (size)")] = None
    compact: Annotated[Attribute | None, _doc("It takes as few values of this attribute as it can")] = None


class Reference(Object, kw_only=True):
    """One attempt of a task."""

    task: Name
    attempt: Count | None = None


class Progress(Object, kw_only=True):
    """Written by export: how far a waiting task had got, so that it goes on from there."""

    waited: Annotated[Duration, _doc("Since it arrived")]
    tried_for: Annotated[Duration | None, _doc("Since its first round, if it has had one")] = None
    time_left: Annotated[Duration | None, _doc("Stands in for every timeout. Left out, there is none")] = None
    reserved: Annotated[Name | None, _doc("The node that it had reserved")] = None
    retry_interval: Annotated[RetryInterval | None, _doc("The policy's when it arrived, if that has changed")] = None
    updated: Annotated[list[Updatable] | None, _doc("The fields that updates have changed")] = None
    versions: Annotated[dict[Updatable, Integer] | None, _doc("Of the updates that last set them")] = None


class Role(Object, kw_only=True):
    """Where the tasks of a role may go. No node takes them while it is suppressed."""

    any_of: Groups | None = None
    suppressed: bool | None = None


class Queue(Object, kw_only=True):
    """What one queue is owed and allowed. `limit` and `max_priority` cover the queues below it too."""

    weight: Annotated[QueueWeight | None, _doc("Its share beside its siblings, of what is not guaranteed (1)")] = None
    guarantee: Annotated[Resources | None, _doc("What no other queue may evict it from")] = None
    limit: Annotated[Limit | None, _doc("The most that its placed tasks may use")] = None
    max_priority: Annotated[Integer | None, _doc("A request above it is rejected")] = None


Queues: TypeAlias = Annotated[dict[Name, Queue], Meta(max_length=limits.MAX_QUEUES)]
Constraints: TypeAlias = Annotated[list[Constraint], Meta(max_length=limits.MAX_CONSTRAINTS)]
Affinities: TypeAlias = Annotated[list[Affinity], Meta(max_length=limits.MAX_CONSTRAINTS)]
Labels: TypeAlias = Annotated[dict[Name, LabelValue], Meta(max_length=limits.MAX_LABELS)]
Weights: TypeAlias = Annotated[dict[Name, Weight], Meta(max_length=limits.MAX_RESOURCE_NAMES)]
Toleration: TypeAlias = Annotated[Name | TaintPattern, ReadBy(_toleration)]
ReferenceOrId: TypeAlias = Annotated[Reference | Name, ReadBy(_reference)]


class Event(Object, tag_field="type", kw_only=True):
    cell: Annotated[Name | None, _doc('The set of nodes and tasks that it belongs to ("default")')] = None
    at: Annotated[Duration | None, _doc("For simulate: when it happens, since the start")] = None
    metadata: Annotated[Metadata | None, _doc("Free-form. A request's or adoption's is on its decisions")] = None


class NodeUpdate(Event, tag="node.update", kw_only=True):
    """Creates or changes a node. A field that is given replaces its old value whole; the others stay."""

    node: Name
    version: Annotated[Integer | None, _doc("A field changes only for a version above the one that set it")] = None
    state: Annotated[NodeState | None, _doc("cordoned takes nothing new; draining also advises moves; down evicts")] = (
        None
    )
    hostname: Text | None = None
    region: Text | None = None
    zone: Text | None = None
    labels: Labels | None = None
    resources: Annotated[Resources | None, _doc("Capacity for tasks. A node's first update needs it")] = None
    revocable: Annotated[Resources | None, _doc("Extra resources, not gpu, for revocable tasks only")] = None
    ports: Annotated[list[PortRange] | None, _doc('Where dynamic ports come from: 8080, "31000-32000"')] = None
    taints: Annotated[list[Name] | None, _doc("A task must tolerate all of them")] = None
    bad_gpus: Annotated[list[Device] | None, _doc("Devices that are out of use. Their tasks are evicted")] = None
    lease: Annotated[Lease | None, _doc("It is silent after this long with no update; 0 is never")] = None


class NodeRemove(Event, tag="node.remove", kw_only=True):
    """Deletes a node and evicts its tasks."""

    node: Name
    version: Annotated[Integer | None, _doc("Must be above every version that set a field of the node")] = None


class _Task(Event, kw_only=True):
    task: Name
    attempt: Annotated[Count | None, _doc("Raise it to run or change the task again (0)")] = None
    job: Name | None = None
    group: Annotated[Text | None, _doc('A part of the job ("")')] = None
    role: Name | None = None
    resources: Annotated[Resources | None, _doc("What it needs. gpu is whole devices or a share of one")] = None
    static_ports: Ports | None = None
    revocable: Annotated[bool | None, _doc("Draws on the node's revocable resources")] = None
    priority: Annotated[Integer | None, _doc("Higher goes first (0)")] = None
    preemptible: Annotated[bool | None, _doc("A task of higher priority may evict it")] = None
    gang: Gang | None = None
    max_runtime: Annotated[Duration | None, _doc("It is evicted this long after it is placed; 0 is never")] = None
    runtime: Annotated[Duration | None, _doc("For simulate: the time from its placement to its release")] = None
    progress: Progress | None = None
    queue: Annotated[QueueName | None, _doc('Whose share it counts towards, such as "ml/train" ("default")')] = None
    labels: Annotated[Labels | None, _doc("What the match of other tasks' rules goes by")] = None
    constraints: Annotated[Constraints | None, _doc("All must hold")] = None
    tolerations: Annotated[list[Toleration] | None, _doc("Taints that it accepts")] = None
    affinities: Affinities | None = None
    movable: Annotated[bool | None, _doc("With false, no move is ever advised for it (true)")] = None
    max_disrupted: Annotated[Positive | None, _doc("So many of its group may be replaced or moved at once")] = None


# Each rule adds its field to a task. Type checkers can't follow that, so the client's users get these hints.
if TYPE_CHECKING:
    Distinct: TypeAlias = DistinctArgs

    class Neighbors(Object, kw_only=True):
        job: str | None = None
        by: str | None = None
        min: int | None = None
        max: int | None = None
        match: list[Constraint] | None = None
        mutual: bool | None = None
        or_first: bool | None = None
        allow_missing: bool | None = None

    class Skew(Object, kw_only=True):
        by: str
        max: int | None = None
        match: list[Constraint] | None = None
        min_values: int | None = None
        honor: list[str] | None = None

    class Shares(Object, kw_only=True):
        by: str
        shares: dict[str, float]

    class Task(_Task, kw_only=True):
        distinct: list[Distinct] | None = None
        neighbors: list[Neighbors] | None = None
        skew: list[Skew] | None = None
        spread: Sequence[str | Shares] | None = None

else:
    Distinct, Neighbors, Skew, Shares = map(wire_form, (DistinctArgs, NeighborsArgs, SkewArgs, SharesArgs))
    Task = defstruct("Task", wire_fields(), bases=(_Task,), module=__name__, kw_only=True)


class TaskRequest(Task, tag="task.request", kw_only=True):
    """Asks for a node. The answer is one task.assigned or one task.failed."""

    ports: Annotated[PortCount | None, _doc("How many dynamic ports it needs")] = None
    preferred_node: Name | None = None
    preferred_wait: Annotated[Duration | None, _doc("How long it holds out for the preferred node (0)")] = None
    replaces: Annotated[ReferenceOrId | None, _doc("The task that it takes over from; an id means attempt 0")] = None
    handover: Annotated[Handover | None, _doc("Whether what it replaces stops before it starts, or after")] = None
    preempts: Annotated[bool | None, _doc("With false, it evicts nothing but what it replaces (true)")] = None
    strategy: Strategy | None = None
    max_rounds: Annotated[Count | None, _doc("1 is now or never; 0 is no limit")] = None
    timeout: Annotated[Duration | None, _doc("How long it may wait; 0 is no limit")] = None
    reserve_after: Annotated[Duration | None, _doc("How long it waits before it reserves a node; 0 is never")] = None
    deadline: Annotated[Time | None, _doc("From then on it is never assigned")] = None


class TaskAdopt(Task, tag="task.adopt", kw_only=True):
    """Records a task that already runs, with no check of rules or room."""

    node: Name
    gpus: Annotated[list[Device] | None, _doc("Its devices, as many as its gpu resource needs")] = None
    ports: Annotated[Ports | None, _doc("The dynamic ports that it holds")] = None
    unpooled: Annotated[list[Name] | None, _doc("Resources that it doesn't take from the revocable pool")] = None


class TaskRelease(Event, tag="task.release", kw_only=True):
    """Ends one attempt of a task."""

    task: Name
    attempt: Count | None = None
    outcome: Outcome | None = None


class TaskUpdate(Event, tag="task.update", kw_only=True):
    """Changes a waiting or placed attempt without restarting it."""

    task: Name
    attempt: Count | None = None
    version: Annotated[Integer | None, _doc("A field changes only for a version above the one that set it")] = None
    priority: Annotated[Integer | None, _doc("Of its whole gang, as are preemptible and queue")] = None
    preemptible: bool | None = None
    queue: NewQueueName | None = None
    labels: Annotated[Labels | None, _doc("Replaced whole")] = None
    timeout: Annotated[Duration | None, _doc("Of a waiting task, counted from its arrival; 0 is no limit")] = None
    resources: Annotated[Resources | None, _doc("Replaced whole. A placed task's gpu can't change")] = None
    force: Annotated[bool | None, _doc("A placed task may pass its node's room and its queue's bounds")] = None


class MoveRequest(Event, tag="move.request", kw_only=True):
    """Asks for a task.move, once the task's budget allows one. If it can't be moved, nothing is published."""

    task: Name
    attempt: Count | None = None
    to: Annotated[Name | None, _doc("By default, the node that ranks first for the task")] = None
    reason: Annotated[Text | None, _doc('Returned on the advice ("requested")')] = None


class PolicyUpdate(Event, tag="policy.update", kw_only=True):
    """Changes the cell's policy. A field that is given replaces its old value whole."""

    strategy: Strategy | None = None
    weights: Annotated[Weights | None, _doc("The weight of each resource in a node's usage")] = None
    roles: dict[Name, Role] | None = None
    max_rounds: Annotated[Count | None, _doc("0 is no limit")] = None
    timeout: Annotated[Duration | None, _doc("How long a task may wait; 0 is no limit")] = None
    retry_interval: Annotated[RetryInterval | None, _doc("The length of a task's round; 10 ms or more")] = None
    reserve_after: Annotated[Duration | None, _doc("How long a task waits before it reserves; 0 is never")] = None
    stop_grace: Annotated[Duration | None, _doc("How long an evicted task is taken to be still stopping")] = None
    dedupe_window: Annotated[Duration | None, _doc("How long ended attempts are remembered")] = None
    queues: Annotated[Queues | None, _doc("By name. * stands for each name that is not listed")] = None
    reclaim: Annotated[Reclaim | None, _doc("Whether to evict for fair shares, or only for guarantees")] = None
    reclaim_after: Annotated[Duration | None, _doc("How long a task waits before it reclaims; 0 is at once")] = None
    lease_grace: Annotated[Duration | None, _doc("How long a node is silent before it is lost; 0 is never")] = None
    move_timeout: Annotated[Duration | None, _doc("How long advice stays open; 0 is for ever")] = None
    reset: Annotated[bool | None, _doc("First put every field back to the worker's default")] = None


EVENT_TYPES: dict[str, type[Event]] = {
    str(kind.__struct_config__.tag): kind
    for kind in (NodeUpdate, NodeRemove, TaskRequest, TaskRelease, TaskAdopt, TaskUpdate, MoveRequest, PolicyUpdate)
}
