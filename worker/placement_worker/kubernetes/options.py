"""What a pod's author may ask of this scheduler, through labels and one annotation."""

import re
from typing import Any

import msgspec

from placement_worker.events.identity import UNREADABLE
from placement_worker.events.values import show
from placement_worker.kubernetes.errors import UntranslatableError
from placement_worker.kubernetes.objects import Metadata

QUEUE = "placement-worker/queue"
GANG = "placement-worker/gang"
GANG_SIZE = "placement-worker/gang-size"
REQUEST = "placement-worker/request"

# No priority, need or toleration: those must have passed the API server's admission.
_ALLOWED = ("gang", "max_runtime", "preemptible", "movable", "strategy", "preferred_node")


def read_options(meta: Metadata) -> dict[str, Any]:
    """Fields of a request. Their values are checked with the whole event. Raises UntranslatableError."""
    options = _annotation(meta.annotations[REQUEST]) if REQUEST in meta.annotations else {}
    labelled: dict[str, Any] = {"name": meta.labels[GANG]} if GANG in meta.labels else {}
    if (size := meta.labels.get(GANG_SIZE)) is not None:
        if not re.fullmatch("[0-9]{1,9}", size):
            raise UntranslatableError(f"label {GANG_SIZE}: {show(size)} is not a whole number")
        labelled["size"] = int(size)
    if labelled or "gang" in options:
        options["gang"] = _gang(labelled, options.get("gang", {}))
    return options


def _annotation(text: str) -> dict[str, Any]:
    try:
        given = msgspec.json.decode(text, type=dict[str, Any])
    except UNREADABLE as error:
        raise UntranslatableError(f"annotation {REQUEST} is not a JSON object: {error}") from None
    for name in given:
        if name not in _ALLOWED:
            raise UntranslatableError(f"annotation {REQUEST} can't set {show(name)}, only {', '.join(_ALLOWED)}")
    gang = given.pop("gang", None)
    if gang is not None and not isinstance(gang, dict):
        raise UntranslatableError(f"annotation {REQUEST}: gang is not an object")
    return _plain(given) | ({} if gang is None else {"gang": _plain(gang)})


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    """Without nulls. No field is nested, and one that is nested deeply enough could not be encoded again."""
    for name, value in fields.items():
        if isinstance(value, dict | list):
            raise UntranslatableError(f"annotation {REQUEST}: {show(name)} can't be {show(value)}")
    return {name: value for name, value in fields.items() if value is not None}


def _gang(labelled: dict[str, Any], annotated: dict[str, Any]) -> dict[str, Any]:
    gang = labelled | annotated
    for field, label in (("name", GANG), ("size", GANG_SIZE)):
        if field not in gang:
            raise UntranslatableError(f"the gang has no {field}; set the label {label}")
        if gang[field] != labelled.get(field, gang[field]):
            raise UntranslatableError(f"the label {label} and the annotation {REQUEST} disagree on the gang's {field}")
    return gang
