"""From bytes to parsed events.

`decode_plainly` defines what is valid and words every rejection. Requests, releases and node updates, the bulk of all
input, first try a shortcut: one typed decode that leaves the rules and resources as bytes, to be looked up among those
seen before. Whatever the shortcut can't take goes the plain way. A request that continues a `Run` needs neither.
"""

from typing import TYPE_CHECKING, Any, final

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from placement_worker.events import fields
from placement_worker.events.cache import BoundedCache
from placement_worker.events.identity import NULL, UNREADABLE, cell_of, decode_envelope, decode_value, identify
from placement_worker.events.limits import MAX_DEPTH, MAX_EVENT_BYTES
from placement_worker.events.metadata import parse_metadata
from placement_worker.events.model import (
    DEFAULT_CELL,
    Amounts,
    InputEvent,
    NodeState,
    NodeUpdate,
    Outcome,
    Spec,
    TaskRelease,
    TaskRequest,
)
from placement_worker.events.nesting import is_too_deep
from placement_worker.events.quantity import parse_amounts
from placement_worker.events.queues import named_queue
from placement_worker.events.reader import Fields, read_object
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_duration, parse_time
from placement_worker.events.values import BadValue, label_value, show, too_large
from placement_worker.rules.registry import rule_that_needs_job
from placement_worker.wire import types
from placement_worker.wire.build import (
    build_equipment,
    build_event,
    build_particulars,
    build_spec,
    check_needs,
)
from placement_worker.wire.rule_fields import SPEC_FIELDS
from placement_worker.wire.runs import Run

__all__ = ["cell_of", "decode", "decode_plainly", "try_decode"]


class _Shortcut(Struct, tag_field="type", forbid_unknown_fields=True, kw_only=True, gc=False):
    cell: fields.Name = DEFAULT_CELL
    at: float | str | None = None


@final
class _Release(_Shortcut, tag="task.release", gc=False):
    task: fields.Name
    attempt: fields.Count | None = None
    outcome: Outcome = "finished"


@final
class _Node(_Shortcut, tag="node.update", gc=False):
    node: fields.Name
    version: fields.Integer | None = None
    state: NodeState | None = None
    hostname: fields.Text | None = None
    region: fields.Text | None = None
    zone: fields.Text | None = None
    labels: types.Labels | None = None
    resources: Raw = NULL
    revocable: Raw = NULL
    ports: Raw = NULL
    taints: Raw = NULL
    bad_gpus: Raw = NULL
    lease: Raw = NULL


class _RequestHead(_Shortcut, gc=False):
    task: fields.Name
    attempt: fields.Count = 0
    job: fields.Name | None = None
    resources: Raw = NULL
    metadata: Raw = NULL
    gang: Raw = NULL
    replaces: Raw = NULL
    preferred_node: fields.Name | None = None
    deadline: str | None = None
    runtime: float | str | None = None
    queue: str | None = None


if TYPE_CHECKING:
    _Request = _RequestHead
else:
    _Request = msgspec.defstruct(
        "_Request", [(name, Raw, NULL) for name in SPEC_FIELDS], bases=(_RequestHead,), tag="task.request", gc=False
    )


class _Latest:
    """What the last requests had. Each field makes sense alone, so threads may share it."""

    def __init__(self) -> None:
        self.spec: tuple[tuple[Any, ...], Spec] = (), Spec()
        self.run: Run | None = None
        self.until_next_run = 0  # requests to decode before one is tried as the start of a run


_RUN_RETRY = 32  # so that input without runs pays little for the search
_SPEC_START = _Request.__struct_fields__.index(SPEC_FIELDS[0])
_SPEC_PART = slice(_SPEC_START, _SPEC_START + len(SPEC_FIELDS))
_EQUIPMENT_FIELDS = ("resources", "revocable", "ports", "taints", "bad_gpus", "lease")
_decode_shortcut = msgspec.json.Decoder(_Request | _Release | _Node).decode
_encode = msgspec.json.Encoder().encode
_latest = _Latest()
_specs: BoundedCache[bytes, Spec] = BoundedCache()
_needs: BoundedCache[bytes, Amounts] = BoundedCache()
_equipment: BoundedCache[bytes, Fields] = BoundedCache()
_particulars: BoundedCache[bytes, Fields] = BoundedCache()


def decode(raw: bytes | None) -> InputEvent:
    """Raises Rejection, and nothing else."""
    if raw is None or len(raw) > MAX_EVENT_BYTES:
        return decode_plainly(raw)
    if (run := _latest.run) is not None and (request := run.read(raw)) is not None:
        _latest.until_next_run = 0
        return request
    try:
        given = _decode_shortcut(raw)
        if not raw.isascii():
            raw.decode()  # nothing else looks inside a value that a repeated key hides
        at = None if given.at is None else parse_duration(given.at)
        if type(given) is _Release:
            return TaskRelease(given.cell, at, given.task, given.attempt, given.outcome)
        if type(given) is _Node:
            return _node_update(given, at)
        parts = astuple(given)[_SPEC_PART]
        latest, spec = _latest.spec
        if parts != latest:  # requests come in runs, and comparing is quicker than making a key
            key = _encode(parts)
            spec = _specs.get(key) or _learn_spec(key)
            _latest.spec = parts, spec
        key = _encode(given.resources)
        needs = _needs.get(key)
        if needs is None:
            needs = _needs.keep(key, () if key == b"null" else check_needs(parse_amounts(decode_value(key))), len(key))
        request = TaskRequest(given.cell, at, given.task, given.attempt, given.job, needs, spec)
        if given.metadata is not NULL:
            request.metadata = parse_metadata(bytes(given.metadata))
        if given.gang is not NULL or given.replaces is not NULL:
            key = _encode((given.gang, given.replaces))
            particulars = _particulars.get(key) or _learn_particulars(key)
            request.gang, request.replaces = particulars.get("gang"), particulars.get("replaces")
        if given.deadline is not None:
            request.deadline = parse_time(given.deadline)
        if given.runtime is not None:
            request.runtime = parse_duration(given.runtime)
        if given.queue is not None:
            request.queue = named_queue(given.queue)
        request.preferred_node = given.preferred_node
        if given.job is not None or not (spec.max_disrupted or (spec.rules and rule_that_needs_job(spec))):
            if _latest.until_next_run > 0:
                _latest.run = None
                _latest.until_next_run -= 1
            else:
                _latest.run, _latest.until_next_run = Run.starting_with(raw, request), _RUN_RETRY
            return request
    except UNREADABLE:
        pass
    return decode_plainly(raw)


def try_decode(raw: bytes | None) -> InputEvent | Rejection:
    try:
        return decode(raw)
    except Rejection as rejection:
        return rejection.with_traceback(None)


def _node_update(given: _Node, at: int | None) -> NodeUpdate:
    key = _encode((given.resources, given.revocable, given.ports, given.taints, given.bad_gpus, given.lease))
    equipment = _equipment.get(key)
    if equipment is None:
        equipment = _equipment.keep(key, build_equipment(_read_key(types.NodeUpdate, _EQUIPMENT_FIELDS, key)), len(key))
    labels = None if given.labels is None else {name: label_value(given.labels[name]) for name in sorted(given.labels)}
    return NodeUpdate(
        given.cell,
        at,
        given.node,
        given.version,
        given.state,
        given.hostname,
        given.region,
        given.zone,
        labels,
        **equipment,
    )


def _learn_spec(key: bytes) -> Spec:
    return _specs.keep(key, build_spec(_read_key(types.TaskRequest, SPEC_FIELDS, key), len(key)), len(key))


def _learn_particulars(key: bytes) -> Fields:
    return _particulars.keep(key, build_particulars(_read_key(types.TaskRequest, ("gang", "replaces"), key)), len(key))


def _read_key(kind: type[types.Event], names: tuple[str, ...], key: bytes) -> Fields:
    """A key is a JSON array of the named fields, so it is as deep as they make the event."""
    _check_depth(key)
    given = {name: value for name, value in zip(names, decode_value(key), strict=True) if value is not None}
    return read_object(kind, given, whole=False)


def decode_plainly(raw: bytes | None) -> InputEvent:
    """The same result as `decode`, with no shortcut."""
    raw = raw or b""
    try:
        if len(raw) > MAX_EVENT_BYTES:
            raise too_large(f"the event has {len(raw):,} bytes, past the limit of {MAX_EVENT_BYTES:,}")
        _check_depth(raw)
        given = _parse_object(raw)
        event = build_event(given, len(raw))
        if "metadata" in given:
            metadata = parse_metadata(bytes(decode_envelope(raw).metadata))
            if isinstance(event, TaskRequest):
                event.metadata = metadata
        return event
    except BadValue as error:
        rejection = Rejection(error.code, str(error))
    except Rejection as error:
        rejection = error
    raise identify(rejection, raw)


def _check_depth(raw: bytes) -> None:
    if is_too_deep(raw):
        raise too_large(f"the event is nested past the limit of {MAX_DEPTH} levels")


def _parse_object(raw: bytes) -> dict[str, Any]:
    try:
        given = decode_value(raw)
    except msgspec.ValidationError:  # with no type to validate against, only this is left
        raise too_large("the event has an integer of thousands of digits, past the limit of 2^53") from None
    except UNREADABLE as error:
        raise Rejection("malformed", f"not a JSON object: {_syntax_fault(raw) or error}") from None
    if not isinstance(given, dict):
        raise Rejection("malformed", f"not a JSON object, but {show(given)}")
    return given


def _syntax_fault(raw: bytes) -> str | None:
    import orjson

    if not raw.strip():
        return "the record is empty"
    try:
        orjson.loads(raw.decode())
    except UnicodeDecodeError as error:
        return f"byte {error.start + 1} is not UTF-8"
    except orjson.JSONDecodeError as error:
        line = f"line {error.lineno} of the event, " if error.lineno > 1 else ""
        return f"{error.msg} at {line}column {error.colno}"
    return None
