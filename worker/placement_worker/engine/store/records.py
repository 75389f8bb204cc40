"""The state topic's format. Whatever a release has written must open in every later one.

A key is a JSON array: the kind of record, the cell, and what tells it from others of its kind. A value is a JSON
array that starts with the format version. Fields go by position, so new ones are added at the end, with a default.
`Spec`, `Gang`, `TaskRef` and `Policy` are stored as objects, which makes their field names part of the format.

Each record gets the oldest version that says all of it. So a topic on which nothing new was used can be rolled back.
"""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from placement_worker.cluster.task import Task, Terms, Updates
from placement_worker.engine.state.nodes import NodeEvent
from placement_worker.engine.state.stopping import Stop
from placement_worker.engine.state.tombstones import Removal
from placement_worker.events.cache import BoundedCache
from placement_worker.events.model import (
    Amounts,
    Gang,
    NodeHealth,
    NodeState,
    PortRanges,
    Spec,
    TaintPattern,
    TaskRef,
    Tolerations,
)
from placement_worker.rules.registry import RULE_OF_FIELD
from placement_worker.selection.defrag.history import Seen
from placement_worker.wire.rule_fields import given_fields, spec_from_stored

FIRST_FORMAT = 1
FORMAT_VERSION = 2  # the newest that this release reads
_LATER_POLICY_FIELDS = ("queues", "reclaim", "reclaim_after", "lease_grace", "move_timeout")
NO_METADATA = Raw(b"null")

encode = msgspec.json.Encoder().encode


class StateError(Exception):
    """Stored state that this release can't read."""


class NewerFormatError(StateError):
    """Stored state that a later release can read."""


class Stored(Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Record(Stored, gc=False):
    version: int


class CellRecord(Record):
    """`["cell", cell]`"""

    seq: int
    round: int
    seq_before_round: int
    snapshot: int
    arrivals: int
    endings: int
    cursor: int | None  # the queue position at which a round was cut short
    node_event: NodeEvent | None
    time: int
    shared: bool = False  # between queues; then any `cursor` only says that a round is under way


class PolicyRecord(Record):
    """`["policy", cell]`: the fields that events have set."""

    fields: dict[str, Any]
    forgotten_up_to: int | None = None  # endings and removals up to this time no longer count, whatever the window


class StoredNode(Stored):
    state: NodeState
    hostname: str | None
    region: str | None
    zone: str | None
    labels: dict[str, str]
    resources: Amounts
    revocable: Amounts
    ports: PortRanges
    taints: tuple[str, ...]
    versions: dict[str, int]
    up_since: int
    bad_gpus: tuple[int, ...] = ()
    lease: int = 0
    health: NodeHealth = "alive"
    drained: bool = False


class NodeRecord(Record):
    """`["node", cell, node]`"""

    node: StoredNode | None
    removal: Removal | None = None


class StoredAdoption(Stored, gc=False):
    node: str
    gpus: tuple[int, ...] | None
    ports: tuple[int, ...]
    unpooled: tuple[str, ...] = ()


class StoredExtras(Stored, gc=False):
    """The parts of a request that few have."""

    gang: Gang | None
    preferred_node: str | None
    replaces: TaskRef | None
    deadline: int | None
    adoption: StoredAdoption | None
    queue: str | None = None
    updates: Updates | None = None


class StoredTask(Stored, gc=False):
    attempt: int
    job: str | None
    resources: Raw
    spec: Raw
    metadata: Raw
    extras: StoredExtras | None
    trace: str | None
    arrived_at: int


class StoredPlaced(StoredTask, gc=False):
    node: str
    order: int
    gpus: tuple[int, ...] = ()
    ports: tuple[int, ...] = ()
    pooled: tuple[str, ...] = ()
    ends_at: int | None = None


class StoredWaiting(StoredTask, gc=False):
    arrival: int
    deadline: int
    terms: Terms
    first_try: int | None
    announced: bool
    reserved: str | None
    expected_start: int | None = None
    time_left: int | None = None


class TaskRecord(Record, gc=False):
    """`["task", cell, task]`: all attempts of one task."""

    placed: StoredPlaced | None = None
    waiting: StoredWaiting | None = None
    ended: tuple[tuple[int, int, int], ...] = ()  # attempt, time, serial


class StopRecord(Record, gc=False):
    """`["stopping", cell, task, attempt]`"""

    stop: Stop


class DisruptionRecord(Record, gc=False):
    """`["disruption", cell, task, attempt]`"""

    budget: tuple[str | None, str]
    node: str
    phase: Literal["advised", "ended", "replaced", "lapsed"]
    time: int
    seq: int
    head: TaskRef
    to: str | None
    task: StoredPlaced | None
    held: Stop | None


class MoveRecord(Record, gc=False):
    """`["move", cell, task]`: a `move.request` that waits."""

    arrival: int
    attempt: int
    to: str | None
    reason: str


class FailuresRecord(Record, gc=False):
    """`["failures", cell, job, node]`"""

    times: tuple[int, ...]


class QueueRecord(Record):
    """`["queue", cell, queue]`"""

    lost_task_at: int


class MixRecord(Record):
    """`["mix", cell, page]`: some of the GPU requests that `defrag` learns from."""

    requests: list[Seen]


_specs: BoundedCache[Spec, Raw] = BoundedCache()
_read_specs: BoundedCache[bytes, Spec] = BoundedCache()
_read_needs: BoundedCache[bytes, Amounts] = BoundedCache()


def stored_spec(spec: Spec) -> Raw:
    raw = _specs.get(spec)
    if raw is None:
        raw = Raw(encode(given_fields(spec)))
        _specs.keep(spec, raw, len(raw))
    return raw


def read_spec(raw: Raw) -> Spec:
    """Equal ones are one object, for as long as the cache has room."""
    text = bytes(raw)
    return _read_specs.get(text) or _read_specs.keep(text, spec_from_stored(msgspec.json.decode(text)), len(text))


def read_needs(raw: Raw) -> Amounts:
    text = bytes(raw)
    return _read_needs.get(text) or _read_needs.keep(text, msgspec.json.decode(text, type=Amounts), len(text))


def format_of(task: Task) -> int:
    """Apart from its spec."""
    request, gang = task.request, task.request.gang
    return (
        2
        if request.queue or task.updates or task.time_left or (gang is not None and (gang.min or gang.compact))
        else FIRST_FORMAT
    )


def format_of_spec(spec: Spec) -> int:
    if spec.max_runtime or spec.labels or spec.max_disrupted or spec.handover or not (spec.preempts and spec.movable):
        return 2
    rules = [RULE_OF_FIELD[field].stored_format(args) for field, args in spec.rules]
    return max([format_of_tolerations(spec.tolerations), *rules])


def format_of_tolerations(tolerations: Tolerations) -> int:
    return 2 if tolerations and isinstance(tolerations[-1], TaintPattern) else FIRST_FORMAT


def format_of_node(node: StoredNode) -> int:
    is_new = node.bad_gpus or node.lease or "bad_gpus" in node.versions or "lease" in node.versions
    return 2 if is_new or node.state == "draining" else FIRST_FORMAT


def format_of_policy(fields: dict[str, Any]) -> int:
    return FIRST_FORMAT if fields.keys().isdisjoint(_LATER_POLICY_FIELDS) else 2


def stored_weight(resources: Amounts, spec: Spec, metadata: Raw | None) -> int:
    """About how many kibibytes a task adds to each transaction that touches it."""
    size = len(stored_spec(spec)) + 64 * len(resources) + 6 * spec.ports
    return 1 + (size if metadata is None else size + 2 * len(metadata)) // 1024
