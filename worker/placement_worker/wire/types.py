"""Input events as they are sent. Decoding checks events against these types, and schemas/ is made from them."""

from typing import TYPE_CHECKING, Annotated, TypeAlias

from msgspec import Meta, defstruct

from placement_worker.events import limits, values
from placement_worker.events.fields import (
    AffinityWeight,
    Attribute,
    Count,
    Device,
    Duration,
    GangSize,
    Integer,
    LabelValue,
    Limit,
    Metadata,
    Name,
    Operand,
    PortCount,
    PortRange,
    Ports,
    QueueName,
    QueueWeight,
    Resources,
    RetryInterval,
    Text,
    Time,
    Weight,
)
from placement_worker.events.model import NodeState, Outcome, Reclaim, Strategy
from placement_worker.events.operators import Op
from placement_worker.events.reader import Fields, ReadBy, read_object
from placement_worker.rules.distinct import DistinctArgs
from placement_worker.rules.neighbors import NeighborsArgs
from placement_worker.wire.rule_fields import Object, wire_fields, wire_form


def _doc(text: str) -> Meta:
    return Meta(description=text)


def _reference(value: object) -> Fields:
    return read_object(Reference, value) if isinstance(value, dict) else {"task": values.name(value)}


class Constraint(Object, kw_only=True):
    """Either `attribute` and `op` with its `value`, or `any_of`."""

    attribute: Annotated[Attribute | None, _doc("node, hostname, region, zone, or a label key")] = None
    op: Op | None = None
    value: Operand | None = None
    ignore_case: bool | None = None
    any_of: "Annotated[Groups | None, _doc('True when every constraint of some group is')]" = None


Group: TypeAlias = Annotated[list[Constraint], Meta(min_length=1, max_length=limits.MAX_CONSTRAINTS)]
Groups: TypeAlias = Annotated[list[Group], Meta(min_length=1, max_length=limits.MAX_CONSTRAINTS)]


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
ReferenceOrId: TypeAlias = Annotated[Reference | Name, ReadBy(_reference)]


class Event(Object, tag_field="type", kw_only=True):
    cell: Annotated[Name | None, _doc('The set of nodes and tasks that it belongs to ("default")')] = None
    at: Annotated[Duration | None, _doc("For simulate: when it happens, since the start")] = None
    metadata: Annotated[Metadata | None, _doc("Free-form. A request's or adoption's is on its decisions")] = None


class NodeUpdate(Event, tag="node.update", kw_only=True):
    """Creates or changes a node. A field that is given replaces its old value whole; the others stay."""

    node: Name
    version: Annotated[Integer | None, _doc("A field changes only for a version above the one that set it")] = None
    state: Annotated[NodeState | None, _doc("cordoned takes nothing new; down evicts its tasks")] = None
    hostname: Text | None = None
    region: Text | None = None
    zone: Text | None = None
    labels: Labels | None = None
    resources: Annotated[Resources | None, _doc("Capacity for tasks. A node's first update needs it")] = None
    revocable: Annotated[Resources | None, _doc("Extra resources, not gpu, for revocable tasks only")] = None
    ports: Annotated[list[PortRange] | None, _doc('Where dynamic ports come from: 8080, "31000-32000"')] = None
    taints: Annotated[list[Name] | None, _doc("A task must tolerate all of them")] = None


class NodeRemove(Event, tag="node.remove", kw_only=True):
    """Deletes a node and evicts its tasks."""

    node: Name
    version: Annotated[Integer | None, _doc("Must be above every version that set a field of the node")] = None


class Task(Event, kw_only=True):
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


class _Request(Task, kw_only=True):
    ports: Annotated[PortCount | None, _doc("How many dynamic ports it needs")] = None
    constraints: Annotated[Constraints | None, _doc("All must hold")] = None
    tolerations: Annotated[list[Name] | None, _doc("Taints that it accepts")] = None
    affinities: Affinities | None = None
    preferred_node: Name | None = None
    preferred_wait: Annotated[Duration | None, _doc("How long it holds out for the preferred node (0)")] = None
    replaces: Annotated[ReferenceOrId | None, _doc("The task that it takes over from; an id means attempt 0")] = None
    preempts: Annotated[bool | None, _doc("With false, it evicts nothing but what it replaces (true)")] = None
    strategy: Strategy | None = None
    max_rounds: Annotated[Count | None, _doc("1 is now or never; 0 is no limit")] = None
    timeout: Annotated[Duration | None, _doc("How long it may wait; 0 is no limit")] = None
    reserve_after: Annotated[Duration | None, _doc("How long it waits before it reserves a node; 0 is never")] = None
    deadline: Annotated[Time | None, _doc("From then on it is never assigned")] = None


# Each rule adds its field to a request. Type checkers can't follow that, so the client's users get these hints.
if TYPE_CHECKING:
    Distinct: TypeAlias = DistinctArgs
    Neighbors: TypeAlias = NeighborsArgs

    class TaskRequest(_Request, kw_only=True):
        distinct: list[Distinct] | None = None
        neighbors: list[Neighbors] | None = None
        spread: list[str] | None = None

else:
    Distinct, Neighbors = wire_form(DistinctArgs), wire_form(NeighborsArgs)
    TaskRequest = defstruct(
        "TaskRequest", wire_fields(), bases=(_Request,), module=__name__, tag="task.request", kw_only=True
    )
    TaskRequest.__doc__ = "Asks for a node. The answer is one task.assigned or one task.failed."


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


EVENT_TYPES: dict[str, type[Event]] = {
    str(kind.__struct_config__.tag): kind
    for kind in (NodeUpdate, NodeRemove, TaskRequest, TaskRelease, TaskAdopt, PolicyUpdate)
}
