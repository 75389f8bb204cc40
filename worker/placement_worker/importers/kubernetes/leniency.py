"""Reads an object as kubectl would, where that is more lenient than our types."""

import math
from typing import Any

import msgspec

_TEXT_MAPS = ("labels", "matchLabels", "nodeSelector")
_FLAGS = ("controller", "globalDefault", "hostNetwork", "suspend", "unschedulable")
_YAML_FLAGS = dict.fromkeys(("y", "yes", "on"), True) | dict.fromkeys(("n", "no", "off"), False)


def read_leniently(raw: bytes) -> Any:
    """Raises one of UNREADABLE."""
    return _mended(msgspec.json.Decoder(float_hook=_number).decode(raw))


def _number(text: str) -> float | str:
    """kubectl doesn't quote text that is too large for a float, such as the commit 12e4567."""
    return number if math.isfinite(number := float(text)) else text


def _mended(value: Any, key: str = "") -> Any:
    """To Kubernetes, null is the same as leaving a field out. A label's null is its empty value."""
    if isinstance(value, list):
        return [_mended(each) for each in value if each is not None]
    if not isinstance(value, dict):
        return _YAML_FLAGS.get(value.lower(), value) if key in _FLAGS and isinstance(value, str) else value
    if key in _TEXT_MAPS:
        return {name: "" if text is None else text for name, text in value.items()}
    if key == "annotations":
        return {name: text for name, text in value.items() if text is not None}
    return {name: _mended(each, name) for name, each in value.items() if each is not None and name != "managedFields"}
