"""Input events as they are sent. Decoding checks events against these types, and schemas/ is made from them."""

from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from placement_worker.events import limits, values
from placement_worker.events.model import SECOND, NodeState, Outcome, Strategy
from placement_worker.events.operators import Op
from placement_worker.events.quantity import QUANTITY_PATTERN, parse_amounts
from placement_worker.events.reader import Fields, ReadBy, read_object
from placement_worker.events.times import DURATION_PATTERN, parse_duration, parse_retry_interval, parse_time


def _doc(text: str) -> Meta:
    return Meta(description=text)


def _as_given(value: object) -> object:
    return value


def _reference(value: object) -> Fields:
    return read_object(Reference, value) if isinstance(value, dict) else {"task": values.name(value)}


Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS), ReadBy(values.name)]
Text: TypeAlias = Annotated[str, Meta(max_length=limits.MAX_NAME_CHARS), ReadBy(values.text)]
Attribute: TypeAlias = Annotated[str, Meta(min_length=1), ReadBy(values.attribute)]
LabelValue: TypeAlias = Annotated[
    Annotated[str, Meta(max_length=limits.MAX_LABEL_VALUE_CHARS)] | int | bool, ReadBy(values.label_value)
]
Integer: TypeAlias = Annotated[int, Meta(ge=-limits.MAX_INTEGER, le=limits.MAX_INTEGER), ReadBy(values.integer)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=limits.MAX_INTEGER), ReadBy(values.count)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=limits.MAX_INTEGER), ReadBy(partial(values.count, least=1))]
Quantity: TypeAlias = Annotated[float, Meta(ge=0)] | Annotated[str, Meta(pattern=f"^{QUANTITY_PATTERN}$")]
Resources: TypeAlias = Annotated[
    dict[Name, Quantity], Meta(max_length=limits.MAX_RESOURCE_NAMES), ReadBy(parse_amounts)
]
_Duration: TypeAlias = (
    Annotated[float, Meta(ge=0, le=limits.MAX_DURATION // SECOND)]
    | Annotated[str, Meta(pattern=f"^(?:{DURATION_PATTERN})$")]
)
Duration: TypeAlias = Annotated[_Duration, ReadBy(parse_duration)]
RetryInterval: TypeAlias = Annotated[_Duration, ReadBy(parse_retry_interval)]
Time: TypeAlias = Annotated[str, Meta(extra_json_schema={"format": "date-time"}), ReadBy(parse_time)]
Port: TypeAlias = Annotated[int, Meta(ge=1, le=limits.MAX_PORT), ReadBy(values.port)]
Ports: TypeAlias = Annotated[list[Port], Meta(max_length=limits.MAX_TASK_PORTS)]
PortRange: TypeAlias = Annotated[Port | str, ReadBy(values.port_range)]
PortCount: TypeAlias = Annotated[
    int, Meta(ge=0, le=limits.MAX_TASK_PORTS), ReadBy(partial(values.count, limit=limits.MAX_TASK_PORTS))
]
Device: TypeAlias = Annotated[
    int, Meta(ge=0, lt=limits.MAX_GPUS), ReadBy(partial(values.integer, least=0, most=limits.MAX_GPUS - 1))
]
GangSize: TypeAlias = Annotated[
    int, Meta(ge=1, le=limits.MAX_GANG_SIZE), ReadBy(partial(values.count, least=1, limit=limits.MAX_GANG_SIZE))
]
AffinityWeight: TypeAlias = Annotated[
    int,
    Meta(ge=-limits.MAX_AFFINITY_WEIGHT, le=limits.MAX_AFFINITY_WEIGHT),
    ReadBy(partial(values.integer, least=-limits.MAX_AFFINITY_WEIGHT, most=limits.MAX_AFFINITY_WEIGHT)),
]
Weight: TypeAlias = Annotated[float, Meta(ge=0), ReadBy(values.weight)]
Operand: TypeAlias = Annotated[str | float | bool | list[LabelValue], ReadBy(_as_given)]  # its `op` decides
Metadata: TypeAlias = Annotated[dict[str, Any], ReadBy(_as_given)]  # read from the bytes, to keep numbers exact


class Object(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    pass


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


class Distinct(Object, kw_only=True):
    """At most `limit` (1) tasks of the job, or of its group, for each value of the attribute."""

    by: Attribute
    limit: Positive | None = None
    scope: Literal["job", "group"] | None = None


class Neighbors(Object, kw_only=True):
    """How many tasks of another job must share the value of the attribute (node)."""

    job: Name
    by: Attribute | None = None
    min: Count | None = None
    max: Count | None = None


class Gang(Object, kw_only=True):
    """All `size` members are placed or none; with `within`, all on one value of that attribute."""

    name: Name
    size: GangSize
    within: Attribute | None = None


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


Constraints: TypeAlias = Annotated[list[Constraint], Meta(max_length=limits.MAX_CONSTRAINTS)]
Affinities: TypeAlias = Annotated[list[Affinity], Meta(max_length=limits.MAX_CONSTRAINTS)]
DistinctRules: TypeAlias = Annotated[list[Distinct], Meta(max_length=limits.MAX_COUNT_RULES)]
NeighborRules: TypeAlias = Annotated[list[Neighbors], Meta(max_length=limits.MAX_COUNT_RULES)]
Spread: TypeAlias = Annotated[list[Attribute], Meta(extra_json_schema={"maxItems": limits.MAX_SPREAD})]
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
    runtime: Annotated[Duration | None, _doc("For simulate: the time from its placement to its release")] = None
    progress: Progress | None = None


class TaskRequest(Task, tag="task.request", kw_only=True):
    """Asks for a node. The answer is one task.assigned or one task.failed."""

    ports: Annotated[PortCount | None, _doc("How many dynamic ports it needs")] = None
    constraints: Annotated[Constraints | None, _doc("All must hold")] = None
    tolerations: Annotated[list[Name] | None, _doc("Taints that it accepts")] = None
    distinct: DistinctRules | None = None
    neighbors: NeighborRules | None = None
    spread: Annotated[Spread | None, _doc("Attributes to even the job's group over, outermost first")] = None
    affinities: Affinities | None = None
    preferred_node: Name | None = None
    preferred_wait: Annotated[Duration | None, _doc("How long it holds out for the preferred node (0)")] = None
    replaces: Annotated[ReferenceOrId | None, _doc("The task that it takes over from; an id means attempt 0")] = None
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


EVENT_TYPES: dict[str, type[Event]] = {
    str(kind.__struct_config__.tag): kind
    for kind in (NodeUpdate, NodeRemove, TaskRequest, TaskRelease, TaskAdopt, PolicyUpdate)
}
