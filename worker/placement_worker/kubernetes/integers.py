"""`Gt` and `Lt`. They compare 64-bit integers, and our own comparisons take any quantity up to 1Pi."""

import re
from typing import Any

from placement_worker.events.limits import MAX_AMOUNT
from placement_worker.events.model import UNIT

_LARGEST = 2**63 - 1


def compared(attribute: str, operator: str, text: str) -> list[dict[str, Any]] | None:
    """None if `text` is no such integer. It is a label's value too, so it can't have a sign."""
    digits = re.fullmatch("0*([0-9]{1,19})", text)
    if digits is None or (bound := int(digits[1])) > _LARGEST:
        return None
    tests: list[tuple[str, int | str]]
    if bound * UNIT <= MAX_AMOUNT:
        tests = [(">" if operator == "Gt" else "<", bound), ("matches", _ANY)]
    elif operator == "Gt":
        tests = [("not_matches", _up_to(bound)), ("matches", _ANY)]
    else:
        tests = [("matches", _up_to(bound - 1))]
    return [{"attribute": attribute, "op": op, "value": value} for op, value in tests]


def _up_to(most: int) -> str:
    """A pattern for the integers from 0 to `most`: shorter ones, those with a lower digit somewhere, and itself."""
    text = str(most)
    lower = [
        rf"{text[:place]}[0-{int(digit) - 1}]\d{{{len(text) - place - 1}}}"
        for place, digit in enumerate(text)
        if digit != "0"
    ]
    return rf"0*(?:\d{{1,{len(text) - 1}}}|{'|'.join(lower)}|{text})"


_ANY = _up_to(_LARGEST)
