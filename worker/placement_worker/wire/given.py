"""Input events as a Python caller gives them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import msgspec

from placement_worker.wire.types import Event

GivenEvent: TypeAlias = Mapping[str, Any] | Event | bytes


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if callable(as_python := getattr(value, "tolist", None)):  # NumPy's numbers and arrays
        return as_python()
    raise TypeError(f"an event can't hold a value of type {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def to_json(event: GivenEvent) -> bytes:
    """Raises TypeError for a value that JSON has no form for. It checks nothing else."""
    return event if isinstance(event, bytes) else _encode(event)
