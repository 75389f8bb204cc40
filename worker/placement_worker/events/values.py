"""Reading plain JSON values, and saying what is wrong with one."""

import difflib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from placement_worker.events.decisions import RejectionCode
from placement_worker.events.limits import MAX_INTEGER, MAX_LABEL_VALUE_CHARS, MAX_NAME_CHARS, MAX_PORT

NODE_FIELDS = ("node", "hostname", "region", "zone")
LABEL_PREFIX = "labels."
_ANY_LABEL_PREFIX = re.compile(r"(?:node\.)?labels\.", re.IGNORECASE | re.ASCII)
_PORT_RANGE = re.compile(r" *([0-9]{1,9}) *(?:- *([0-9]{1,9}) *)?")
_PLAIN_KEY = re.compile(r"[\w./-]{1,64}")
_WHOLE = re.compile(r"(-?[0-9]{1,30})\.0+")
_SHOWN_CHARS = 60


@dataclass(slots=True)
class Number:
    """A JSON number with a fraction or an exponent, as it was written. A float would not be exact."""

    text: str


class BadValue(ValueError):
    """What is wrong with a value. Each container adds its step to the path as the error passes through."""

    def __init__(self, problem: str, code: RejectionCode = "invalid") -> None:
        super().__init__(problem)
        self.problem = problem
        self.code: RejectionCode = code
        self.path = ""

    def inside(self, *steps: str | int) -> Self:
        self.path = "".join(map(_step, steps)) + self.path
        return self

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.problem}" if self.path else self.problem


def _step(step: str | int) -> str:
    return f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{show(step)}]"


def show(value: object) -> str:
    """A value for a message: short, on one line, and with nothing that a terminal would act on."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return json.dumps(_shorten(value), ensure_ascii=not value.isprintable())
    return _shorten(value.text if isinstance(value, Number) else json.dumps(value, default=repr))


def _shorten(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else text[:_SHOWN_CHARS] + "..."


def expected(what: str, value: object) -> BadValue:
    return BadValue(f"expected {what}, got {show(value)}")


def too_large(problem: str) -> BadValue:
    return BadValue(problem, "too_large")


def nearest(word: str, known: Collection[str]) -> str:
    return difflib.get_close_matches(word[:_SHOWN_CHARS].lower(), known, n=1, cutoff=0)[0]


def choice(value: object, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    raise expected(f"one of {', '.join(options)}", value)


def keyword(value: object, options: Collection[str]) -> str:
    """One of the options, in any letter case."""
    is_spelled_out = isinstance(value, str) and value.isascii() and value.lower() in options
    return choice(str(value).lower() if is_spelled_out else value, options)


def boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    raise expected("true or false", value)


def integer(value: object, least: int = -MAX_INTEGER, most: int = MAX_INTEGER) -> int:
    if isinstance(value, Number):
        if whole := _WHOLE.fullmatch(value.text):  # some encoders write every number as 2.0
            value = int(whole[1])
        elif abs(float(value.text)) > MAX_INTEGER:
            raise too_large(f"{show(value)} is past the limit of 2^53")
    if type(value) is not int:
        raise expected("an integer", value)
    if least <= value <= most:
        return value
    if abs(value) > MAX_INTEGER:
        raise too_large(f"{show(value)} is past the limit of 2^53")
    raise expected(f"{least} or more" if most == MAX_INTEGER else f"an integer from {least} to {most}", value)


def count(value: object, limit: int = MAX_INTEGER, least: int = 0) -> int:
    number = integer(value, least)
    if number > limit:
        raise too_large(f"{number:,} is past the limit of {limit:,}")
    return number


def weight(value: object) -> float:
    number = float(value.text) if isinstance(value, Number) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or number < 0:
        raise expected("a number, 0 or more", value)
    if number > MAX_INTEGER:
        raise too_large(f"{show(value)} is past the limit of 2^53")
    return float(number)


def above_zero(value: object, least: float) -> float:
    try:
        number = weight(value)
    except BadValue as error:
        raise expected("a number above 0", value) if error.code == "invalid" else error from None
    if number < least:
        raise expected(f"{least:.9f} or more" if number else "a number above 0", value)
    return number


def text(value: object, limit: int = MAX_NAME_CHARS) -> str:
    if not isinstance(value, str):
        hint = "; quote it" if isinstance(value, int | Number) else ""
        raise BadValue(f"expected a string, got {show(value)}{hint}")
    if len(value) > limit:
        raise too_large(f"{len(value):,} characters is past the limit of {limit:,}")
    return value


def name(value: object) -> str:
    if value == "":
        raise BadValue("a name or id must not be empty")
    return text(value)


def label_value(value: object) -> str:
    if isinstance(value, str) and len(value) <= MAX_LABEL_VALUE_CHARS:
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(integer(value))
    if isinstance(value, Number):
        raise BadValue(f"the number {show(value)} could change as it is read; quote it: {show(value.text)}")
    return text(value, MAX_LABEL_VALUE_CHARS)


def attribute(value: object) -> str:
    """One spelling for each attribute: a node field's name, or `labels.` and a key."""
    if isinstance(value, str):
        if value in NODE_FIELDS:
            return value
        if prefix := _ANY_LABEL_PREFIX.match(value):
            value = value[prefix.end() :]
    return LABEL_PREFIX + name(value)


def attribute_name(attribute: str) -> str:
    """The shortest spelling of a parsed attribute, as a user would write it."""
    key = attribute.removeprefix(LABEL_PREFIX)
    return attribute if key in NODE_FIELDS or _ANY_LABEL_PREFIX.match(key) else key


def port(value: object) -> int:
    return integer(value, 1, MAX_PORT)


def port_range(value: object) -> tuple[int, int]:
    if not isinstance(value, str):
        return port(value), port(value)
    if match := _PORT_RANGE.fullmatch(value):
        first, last = port(int(match[1])), port(int(match[2] or match[1]))
        if first <= last:
            return first, last
    raise expected('a port, or a rising range such as "31000-32000"', value)
