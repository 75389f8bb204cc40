"""Input events after parsing: valid, in exact units, and equal when they mean the same.

Amounts are integer thousandths. Durations are integer microseconds, and times microseconds since 1970.
"""

from typing import Any, Literal, TypeAlias

from msgspec import Raw, Struct

UNIT = 1000
SECOND = 1_000_000
DEFAULT_CELL = "default"
DEFAULT_QUEUE = "default"
GPU = "gpu"

NodeState: TypeAlias = Literal["ready", "cordoned", "draining", "down"]
Strategy: TypeAlias = Literal["fair", "binpack", "defrag"]
Outcome: TypeAlias = Literal["finished", "failed", "cancelled"]
NodeHealth: TypeAlias = Literal["alive", "silent", "lost"]
Handover: TypeAlias = Literal["stop_first", "start_first"]
Updatable: TypeAlias = Literal["labels", "preemptible", "priority", "queue", "resources", "timeout"]
Labels: TypeAlias = tuple[tuple[str, str], ...]
"""A task's labels, sorted by key."""
Reclaim: TypeAlias = Literal["fair", "guarantee"]
Amounts: TypeAlias = tuple[tuple[str, int], ...]
"""Resource names with their amounts, sorted by name, without zeros."""
PortRanges: TypeAlias = tuple[tuple[int, int], ...]
"""Inclusive ranges, sorted and merged."""


class TaskRef(Struct, frozen=True, gc=False):
    task: str
    attempt: int


class Comparison(Struct, frozen=True, cache_hash=True, omit_defaults=True, tag="test"):
    """One test of one attribute.

    Here and in every rule an attribute is `node`, `hostname`, `region`, `zone`, or `labels.` and a key.
    In a `match`, it is the bare key of a task's label.
    """

    attribute: str
    op: str
    value: str | int | tuple[str, ...] | None = None
    ignore_case: bool = False


class AnyOf(Struct, frozen=True, cache_hash=True, tag="any"):
    groups: "tuple[tuple[Comparison | AnyOf, ...], ...]"


Constraint: TypeAlias = Comparison | AnyOf


class Affinity(Struct, frozen=True):
    constraint: Constraint
    weight: int


class TaintPattern(Struct, frozen=True, order=True):
    matches: str


Tolerations: TypeAlias = tuple[str | TaintPattern, ...]
"""Sorted, no repeats, the patterns last."""


class Gang(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    size: int
    within: str | None = None
    min: int | None = None  # below `size`, or None
    compact: str | None = None


class Progress(Struct, frozen=True, gc=False):
    """How far a task had got in the cell that it was exported from."""

    waited: int
    tried_for: int | None = None  # since its first round
    time_left: int | None = None  # None: no limit but its own `deadline`
    reserved: str | None = None
    retry_interval: int | None = None  # if the policy's has changed since it arrived
    updated: tuple[Updatable, ...] = ()  # sorted; the fields that updates have changed
    versions: tuple[tuple[Updatable, int], ...] = ()  # sorted; of the updates that last set them


class Spec(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """The fields that many tasks have in common. Equal ones are parsed once and share one object."""

    group: str = ""
    role: str | None = None
    ports: int = 0
    static_ports: tuple[int, ...] = ()  # sorted, no repeats
    revocable: bool = False
    constraints: tuple[Constraint, ...] = ()
    tolerations: Tolerations = ()
    rules: tuple[tuple[str, Any], ...] = ()  # the field and arguments of each rule in use, in the order of `RULES`
    affinities: tuple[Affinity, ...] = ()
    preferred_wait: int = 0
    priority: int = 0
    preemptible: bool = False
    strategy: Strategy | None = None
    max_rounds: int | None = None
    timeout: int | None = None
    reserve_after: int | None = None
    preempts: bool = True
    max_runtime: int = 0
    labels: Labels = ()
    movable: bool = True
    max_disrupted: int | None = None
    handover: Handover | None = None

    def args(self, field: str) -> Any:
        """The arguments of the rule with this field, or an empty tuple if it is not in use."""
        return next((args for name, args in self.rules if name == field), ())


class Event(Struct, gc=False):
    cell: str
    at: int | None  # for `simulate`; no part of an event's content


class TaskRequest(Event, gc=False):
    task: str
    attempt: int
    job: str | None
    resources: Amounts
    spec: Spec
    metadata: Raw | None = None  # a JSON object on one line, in a buffer of its own
    gang: Gang | None = None
    preferred_node: str | None = None
    replaces: TaskRef | None = None
    deadline: int | None = None
    runtime: int | None = None  # for `simulate`; no part of an event's content
    progress: Progress | None = None  # no part of an event's content
    queue: str | None = None  # None for the default queue


class TaskAdopt(TaskRequest, gc=False):
    """A task that already runs. Its rules are kept, but they aren't checked."""

    node: str = ""
    gpus: tuple[int, ...] | None = None  # sorted; as many as the `gpu` resource needs
    ports: tuple[int, ...] = ()  # the dynamic ports that it holds, sorted
    unpooled: tuple[str, ...] = ()  # sorted; from ordinary capacity, though the node has a revocable pool of them


class TaskRelease(Event, gc=False):
    task: str
    attempt: int | None = None  # None when left out, which is not quite the same as 0
    outcome: Outcome = "finished"


class TaskUpdate(Event, gc=False):
    """A field that is None was not given."""

    task: str
    attempt: int | None = None  # as in a release
    version: int | None = None
    force: bool = False
    labels: Labels | None = None
    preemptible: bool | None = None
    priority: int | None = None
    queue: str | None = None  # the default one has its name here
    resources: Amounts | None = None
    timeout: int | None = None


class MoveRequest(Event, gc=False):
    task: str
    attempt: int = 0
    to: str | None = None  # None: the node that ranks first for it
    reason: str = "requested"


class NodeUpdate(Event, gc=False):
    """A field that is None was not given."""

    node: str
    version: int | None = None
    state: NodeState | None = None
    hostname: str | None = None
    region: str | None = None
    zone: str | None = None
    labels: dict[str, str] | None = None
    resources: Amounts | None = None
    revocable: Amounts | None = None
    ports: PortRanges | None = None
    taints: tuple[str, ...] | None = None  # sorted, no repeats
    bad_gpus: tuple[int, ...] | None = None  # sorted, no repeats
    lease: int | None = None


class NodeRemove(Event, gc=False):
    node: str
    version: int | None = None


class Role(Struct, frozen=True):
    any_of: AnyOf | None = None
    suppressed: bool = False


class QueueSettings(Struct, frozen=True, omit_defaults=True):
    weight: float = 1.0
    guarantee: Amounts = ()
    limit: Amounts = ()  # unlike other amounts, it keeps its zeros
    max_priority: int | None = None


class Policy(Struct, frozen=True):
    strategy: Strategy = "fair"
    weights: tuple[tuple[str, float], ...] = (("cpu", 1.0), ("memory", 1.0))  # sorted, without zeros
    roles: dict[str, Role] = {}
    max_rounds: int = 0
    timeout: int = 300 * SECOND
    retry_interval: int = SECOND
    reserve_after: int = 10 * SECOND
    stop_grace: int = 300 * SECOND
    dedupe_window: int = 3600 * SECOND
    queues: dict[str, QueueSettings] = {}
    reclaim: Reclaim = "fair"
    reclaim_after: int = 30 * SECOND
    lease_grace: int = 300 * SECOND
    move_timeout: int = 300 * SECOND


class PolicyUpdate(Event, gc=False):
    changes: dict[str, Any]  # the fields of Policy that were given, with their parsed values
    reset: bool = False  # first, every field goes back to the worker's default


InputEvent: TypeAlias = (
    TaskRequest | TaskAdopt | TaskRelease | TaskUpdate | MoveRequest | NodeUpdate | NodeRemove | PolicyUpdate
)
