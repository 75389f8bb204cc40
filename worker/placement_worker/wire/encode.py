"""From parsed events back to their wire form, exactly: decoding the result gives an equal event."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from placement_worker.events import model
from placement_worker.events.constraint_fields import written as _constraint
from placement_worker.events.metadata import metadata_value
from placement_worker.events.model import InputEvent
from placement_worker.events.quantity import format_amounts
from placement_worker.events.times import format_duration, format_time
from placement_worker.events.values import attribute_name
from placement_worker.rules.registry import RULE_OF_FIELD
from placement_worker.wire.rule_fields import given_fields, written

__all__ = ["to_wire"]

_TYPES = {
    model.NodeUpdate: "node.update",
    model.NodeRemove: "node.remove",
    model.TaskRequest: "task.request",
    model.TaskRelease: "task.release",
    model.TaskAdopt: "task.adopt",
    model.TaskUpdate: "task.update",
    model.MoveRequest: "move.request",
    model.PolicyUpdate: "policy.update",
}
_DURATIONS = (
    "at", "runtime", "preferred_wait", "timeout", "reserve_after", "retry_interval", "stop_grace", "dedupe_window",
    "waited", "tried_for", "time_left", "max_runtime", "reclaim_after", "lease", "lease_grace", "move_timeout",
)  # fmt: skip


def to_wire(event: InputEvent) -> dict[str, Any]:
    fields = asdict(event)
    if isinstance(event, model.PolicyUpdate):
        fields |= fields.pop("changes") | {"reset": event.reset or None}
    elif isinstance(event, model.TaskUpdate):
        fields["force"] = event.force or None
    elif isinstance(event, model.NodeUpdate) and event.ports is not None:
        fields["ports"] = tuple(first if first == last else f"{first}-{last}" for first, last in event.ports)
    elif isinstance(event, model.TaskRequest):
        del fields["spec"]
        fields = {name: value for name, value in fields.items() if value != ()} | given_fields(event.spec)
    return {"type": _TYPES[type(event)]} | _write(fields)


def _write(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _WRITERS.get(name, _plain)(value) for name, value in fields.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return _write(asdict(value)) if isinstance(value, Struct) else value


def _queue(settings: model.QueueSettings) -> dict[str, Any]:
    defaults = asdict(model.QueueSettings())
    given = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    return {name: dict(format_amounts(value)) if isinstance(value, tuple) else value for name, value in given.items()}


_WRITERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_DURATIONS, format_duration),
    **dict.fromkeys(("within", "compact"), attribute_name),
    **{field: partial(written, rule.Args) for field, rule in RULE_OF_FIELD.items()},
    "affinities": lambda affinities: [_constraint(each.constraint) | {"weight": each.weight} for each in affinities],
    "any_of": lambda any_of: _constraint(any_of)["any_of"],
    "constraints": lambda constraints: list(map(_constraint, constraints)),
    "deadline": format_time,
    "labels": dict,
    "metadata": metadata_value,
    "progress": lambda progress: _write({name: value for name, value in asdict(progress).items() if value != ()}),
    "queues": lambda queues: {name: _queue(settings) for name, settings in queues.items()},
    "resources": lambda amounts: dict(format_amounts(amounts)),
    "revocable": lambda value: value if isinstance(value, bool) else dict(format_amounts(value)),
    "roles": lambda roles: {name: _plain(role) for name, role in roles.items()},
    "versions": dict,
    "weights": dict,
}
