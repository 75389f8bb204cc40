"""JSON Schema and AsyncAPI documents, made from the event types. `make schemas` writes them to schemas/."""

import inspect
import json
import re
import sys
from pathlib import Path
from typing import Any, get_args

import msgspec

from placement_worker.events import decisions, model
from placement_worker.wire import types

ALL_TYPES: dict[str, type[msgspec.Struct]] = {
    **types.EVENT_TYPES,
    **decisions.DECISION_TYPES,
    "event.rejected": decisions.EventRejected,
}
API_VERSION = "1.0.0"  # of the events, not of the package

# Output fields that may gain values: the schema lists today's as examples, so that later ones still validate.
_OPEN_SETS = {
    ("Explanation", "cause"): decisions.Cause,
    ("TaskFailed", "reason"): decisions.FailureReason,
    ("TaskEvicted", "reason"): decisions.EvictionReason,
    ("TaskReleased", "outcome"): model.Outcome,
    ("NodeStatus", "status"): decisions.NodeNews,
    ("EventRejected", "code"): decisions.RejectionCode,
}
_INPUT_NOTE = "Either input topic accepts any input event. The record key should be the cell."
_OUTPUT_NOTE = "Consume it with isolation.level=read_committed. Ignore types, fields and reasons that you don't know."
_CHANNELS = {
    "nodes": ("receive", f"Nodes and policy. {_INPUT_NOTE}", ["node.update", "node.remove", "policy.update"]),
    "tasks": (
        "receive",
        f"Tasks. {_INPUT_NOTE}",
        ["task.request", "task.release", "task.adopt", "task.update", "move.request"],
    ),
    "decisions": ("send", f"Every decision, keyed by cell, in order. {_OUTPUT_NOTE}", list(decisions.DECISION_TYPES)),
    "rejected": ("send", f"Input that changed nothing. {_OUTPUT_NOTE}", ["event.rejected"]),
}


def documents() -> dict[str, str]:
    """The text of each file, by its name."""
    contents = {f"{name}.json": json_schema(name) for name in ALL_TYPES} | {"asyncapi.json": asyncapi()}
    return {name: json.dumps(content, indent=2) + "\n" for name, content in contents.items()}


def json_schema(event_type: str) -> dict[str, Any]:
    kind = ALL_TYPES[event_type]
    parts = _definitions([kind], "#/$defs/{name}")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **parts.pop(kind.__name__)}
    return schema | {"title": event_type} | ({"$defs": parts} if parts else {})


def asyncapi() -> dict[str, Any]:
    """Actions are from the worker's point of view."""
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "placement-worker",
            "version": API_VERSION,
            "description": "Reads nodes and task requests from Kafka, and publishes each decision exactly once.",
            "license": {"name": "Apache-2.0"},
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka", "title": "placement-worker dev-broker"}},
        "channels": {
            topic: {
                "address": f"{{prefix}}.{topic}",
                "description": description,
                "parameters": {"prefix": {"description": "The worker's --prefix.", "default": "placement"}},
                "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in names},
            }
            for topic, (_, description, names) in _CHANNELS.items()
        },
        "operations": {
            action + topic.title(): {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
            for topic, (action, _, _) in _CHANNELS.items()
        },
        "components": {
            "messages": {name: _message(name) for name in ALL_TYPES},
            "schemas": _definitions(list(ALL_TYPES.values()), "#/components/schemas/{name}"),
        },
    }


def _message(event_type: str) -> dict[str, Any]:
    kind = ALL_TYPES[event_type]
    message: dict[str, Any] = {
        "name": event_type,
        "summary": inspect.getdoc(kind),
        "payload": {"$ref": f"#/components/schemas/{kind.__name__}"},
        "bindings": {"kafka": {"key": {"type": "string", "description": "The cell."}}},
    }
    if event_type.startswith("task."):
        traceparent = {"type": "string", "description": "W3C trace context. A request's continues on its decisions."}
        message["headers"] = {"type": "object", "properties": {"traceparent": traceparent}}
    return message


def _definitions(kinds: list[type[msgspec.Struct]], reference: str) -> dict[str, Any]:
    _, parts = msgspec.json.schema_components(kinds, ref_template=reference)
    for (name, field), known in _OPEN_SETS.items():
        if name in parts:
            parts[name]["properties"][field]["examples"] = list(get_args(known))
    for part in parts.values():
        for name, field in part["properties"].items():
            if name != "type":
                _allow_any_case(field, ["="] if name == "op" else [])
        if "op" in part["properties"]:
            part["oneOf"] = [_given("attribute", "op"), _given("any_of")]
        if "seq" in part["properties"]:
            part["properties"]["time"]["format"] = "date-time"
    return parts


def _allow_any_case(schema: dict[str, Any], aliases: list[str]) -> None:
    """The list of keywords stays, for editors to offer."""
    for inner in (*schema.get("anyOf", ()), *([schema["items"]] if schema.get("items") else ())):
        _allow_any_case(inner, aliases)
    if words := schema.pop("enum", None):
        spelled = (re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in words)
        schema["anyOf"] = [{"enum": words}, {"type": "string", "pattern": f"^(?:{'|'.join([*spelled, *aliases])})$"}]


def _given(*fields: str) -> dict[str, Any]:
    return {"required": list(fields), "properties": {field: {"not": {"type": "null"}} for field in fields}}


if __name__ == "__main__":
    for file_name, text in documents().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
