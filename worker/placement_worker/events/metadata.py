"""A task's free-form data, in one spelling, so that the same data sent twice compares equal."""

import math
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from placement_worker.events.limits import MAX_DEPTH
from placement_worker.events.nesting import is_too_deep
from placement_worker.events.values import BadValue, Number, show, too_large


def _float_if_exact(text: str) -> float | Raw:
    number = float(text)
    if math.isinf(number):  # most consumers' parsers would fail on the task's decisions
        raise OverflowError(text)
    if repr(number) == text or (number and Decimal(repr(number)) == Decimal(text)):
        return number
    return Raw(text.encode())


_decode = msgspec.json.Decoder(dict[str, Any], float_hook=_float_if_exact).decode
_encode = msgspec.json.Encoder(order="sorted").encode


def parse_metadata(raw: bytes) -> Raw | None:
    """The object on one line with its keys sorted, in a buffer of its own. No number loses a digit."""
    if raw == b"null":
        return None
    if raw[:1] != b"{":
        raise BadValue('expected an object, such as {"owner": "search"}').inside("metadata")
    if is_too_deep(raw, MAX_DEPTH - 1):
        raise too_large(f"the event is nested past the limit of {MAX_DEPTH} levels").inside("metadata")
    try:
        return Raw(_encode(_decode(raw)))
    except OverflowError as error:
        raise too_large(f"the number {show(Number(error.args[0]))} is out of range").inside("metadata") from None


def metadata_value(metadata: Raw) -> dict[str, Any]:
    """Plain values, except that a number too precise for a float stays a Raw."""
    return _decode(metadata)
