"""What each constraint operator means."""

import operator
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, cast

from placement_worker.events.limits import MAX_PATTERN_BYTES
from placement_worker.events.model import AnyOf, Comparison, Constraint
from placement_worker.events.quantity import format_quantity, read_number
from placement_worker.events.values import BadValue, attribute_name, show, too_large
from placement_worker.events.versions import parse_requirement, satisfies

__all__ = ["ORDERS", "Op", "attribute_name", "compile_pattern", "describe", "literals", "predicate"]

Op: TypeAlias = Literal[
    "exists", "not_exists", "==", "!=", "in", "not_in", "matches", "not_matches",
    "<", "<=", ">", ">=", "version", "contains_all", "contains_any",
]  # fmt: skip

ORDERS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES = {"not_exists": "exists", "!=": "==", "not_in": "in", "not_matches": "matches"}
_DESCRIBED_ITEMS = 4
_DESCRIBED_CHARS = 160


def predicate(comparison: Comparison) -> Callable[[str | None], bool]:
    """A test of an attribute's value, which is None where the attribute is missing."""
    if comparison.op in _OPPOSITES:
        opposite = _test(_OPPOSITES[comparison.op], comparison.value, comparison.ignore_case)
        return lambda text: text is None or not opposite(text)
    test = _test(comparison.op, comparison.value, comparison.ignore_case)
    return lambda text: text is not None and test(text)


def _test(op: str, value: Any, ignore_case: bool) -> Callable[[str], bool]:
    if op == "exists":
        return lambda text: True
    if op == "matches":
        fullmatch = compile_pattern(value, ignore_case).fullmatch
        return lambda text: fullmatch(text.encode()) is not None
    if op == "version":
        terms = parse_requirement(value)
        return lambda text: satisfies(text, terms)
    if order := ORDERS.get(op):
        return lambda text: (number := read_number(text)) is not None and order(number, value)
    fold: Callable[[str], str] = str.casefold if ignore_case else str
    wanted = frozenset(map(fold, (value,) if op == "==" else value))
    if op == "contains_all":
        return lambda text: wanted.issubset(map(str.strip, fold(text).split(",")))
    if op == "contains_any":
        return lambda text: not wanted.isdisjoint(map(str.strip, fold(text).split(",")))
    return lambda text: fold(text) in wanted


def compile_pattern(pattern: str, ignore_case: bool) -> Any:
    """An RE2 program for UTF-8 bytes. RE2 matches in linear time and keeps a few recent programs. Raises BadValue."""
    import re2

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.log_errors = False
    options.max_mem = MAX_PATTERN_BYTES
    options.never_capture = True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        if "too large" in cause:
            raise too_large(f"the pattern {show(pattern)} needs too much memory; use smaller repeats") from None
        raise BadValue(f"{show(pattern)} is not an RE2 pattern: {show(cause)}") from None


def literals(comparison: Comparison) -> tuple[tuple[str, ...], bool] | None:
    """For a test that only looks for exact values: those values, and whether it is negated."""
    if comparison.ignore_case or comparison.op not in ("==", "!=", "in", "not_in"):
        return None
    value = comparison.value
    return (value,) if isinstance(value, str) else cast("tuple[str, ...]", value), comparison.op in _OPPOSITES


def describe(constraint: Constraint) -> str:
    """Short text for a message, such as `disk == ssd`."""
    if isinstance(constraint, AnyOf):
        text = "(" + " or ".join(" and ".join(map(describe, group)) for group in constraint.groups) + ")"
    else:
        text = f"{_word(attribute_name(constraint.attribute))} {constraint.op}{_operand(constraint.value)}"
        if constraint.ignore_case:
            text += " (in any case)"
    return text if len(text) <= _DESCRIBED_CHARS else text[:_DESCRIBED_CHARS] + "..."


def _operand(value: str | int | tuple[str, ...] | None) -> str:
    if isinstance(value, tuple):
        more = ", ..." if len(value) > _DESCRIBED_ITEMS else ""
        return f" [{', '.join(map(_word, value[:_DESCRIBED_ITEMS]))}{more}]"
    if isinstance(value, int):
        return f" {format_quantity('memory' if value >= 2**30 else '', value)}"
    return "" if value is None else f" {_word(value)}"


def _word(text: str) -> str:
    return text if text and text.isprintable() else show(text)
