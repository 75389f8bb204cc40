"""The short forms in which `submit` takes parts of a request. The event's own check judges the values."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from placement_worker.cli.errors import fail

_WORD_TEST = re.compile(r"(\S+)\s+([A-Za-z_]+)(?:\s+(.*))?", re.DOTALL)
_SIGN_TEST = re.compile(r"([^\s=!<>]+)\s*(==|!=|<=|>=|<|>|=)\s*(?![=~<>])(.*)", re.DOTALL)
_LIST_OPERATORS = ("in", "not_in", "contains_all", "contains_any")


def constraint(text: str) -> dict[str, Any]:
    if match := _SIGN_TEST.fullmatch(text.strip()):
        return {"attribute": match[1], "op": "==" if match[2] == "=" else match[2], "value": match[3]}
    if match := _WORD_TEST.fullmatch(text.strip()):
        attribute, op, value = match.groups()
        listed = op.lower() in _LIST_OPERATORS and value is not None
        return {"attribute": attribute, "op": op, "value": [*map(str.strip, value.split(","))] if listed else value}
    fail(f"--constraint {text!r}: expected a test such as disk==ssd, 'rack in r1,r2' or 'gpu_model exists'")


def skew(text: str) -> dict[str, Any]:
    by, equals, most = text.partition("=")
    if not by or (equals and not re.fullmatch(r"[0-9]{1,18}", most)):
        fail(f"--skew {text!r}: expected an attribute, or one with the most that it may lead by, such as zone=2")
    return {"by": by, "max": int(most)} if equals else {"by": by}


def gang(name: str | None, parts: dict[str, Any], count: int | None) -> dict[str, Any] | None:
    """`parts` are the gang's other fields, each from the flag --gang-FIELD."""
    if name is None:
        if parts:
            fail(f"--gang-{min(parts)}: name the gang with --gang")
        return None
    if count is None and "size" not in parts:
        fail("--gang: give its size with --count or --gang-size")
    return {"name": name, "size": count} | parts


def pairs(texts: Iterable[str], flag: str) -> dict[str, str]:
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            fail(f"{flag} {text!r}: expected NAME=VALUE")
        found[name] = value
    return found


def fields(texts: Iterable[str]) -> dict[str, object]:
    """A value is JSON if it can be read as that, and else text."""
    found: dict[str, object] = {}
    for name, value in pairs(texts, "--set").items():
        try:
            found[name] = msgspec.json.decode(value, type=msgspec.Raw)
        except msgspec.DecodeError:
            found[name] = value
    return found
