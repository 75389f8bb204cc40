"""Builds constraints from checked fields: the checks that depend on the operator, and on the event as a whole."""

from placement_worker.events import values
from placement_worker.events.limits import (
    MAX_CONSTRAINTS,
    MAX_LIST_ITEMS,
    MAX_MATCH_CONSTRAINTS,
    MAX_PATTERN_CHARS,
    MAX_PATTERN_INSTRUCTIONS,
)
from placement_worker.events.model import AnyOf, Comparison, Constraint
from placement_worker.events.operators import ORDERS, compile_pattern
from placement_worker.events.quantity import parse_quantity
from placement_worker.events.reader import Fields, read_list
from placement_worker.events.values import BadValue, too_large
from placement_worker.events.versions import parse_requirement

_PRESENCE = ("exists", "not_exists")
_CASELESS = (*_PRESENCE, *ORDERS, "version")


def check_count(constraints: list[Fields]) -> None:
    if (total := _count(constraints)) > MAX_CONSTRAINTS:
        raise too_large(
            f"{total:,} constraints, with nested ones and affinities, is past the limit of {MAX_CONSTRAINTS}"
        )


def check_match_count(constraints: list[Fields]) -> None:
    if (total := _count(constraints)) > MAX_MATCH_CONSTRAINTS:
        raise too_large(f"{total:,} constraints in a task's match lists is past the limit of {MAX_MATCH_CONSTRAINTS}")


def _count(constraints: list[Fields]) -> int:
    return sum(sum(map(_count, fields["any_of"])) if "any_of" in fields else 1 for fields in constraints)


class ConstraintBuilder:
    """For one event, whose patterns share a budget: a short pattern can be a large program."""

    def __init__(self) -> None:
        self._instructions = 0

    def build_all(self, constraints: list[Fields], *path: str | int) -> tuple[Constraint, ...]:
        try:
            return tuple(read_list(self.build, MAX_CONSTRAINTS, constraints))
        except BadValue as error:
            raise error.inside(*path) from None

    def build(self, fields: Fields) -> Constraint:
        if "any_of" not in fields:
            return self._comparison(fields)
        for name in ("attribute", "op", "value", "ignore_case"):
            if name in fields:
                raise BadValue("does not go with any_of; put it in a constraint inside a group").inside(name)
        return self.any_of(fields["any_of"])

    def any_of(self, groups: list[list[Fields]]) -> AnyOf:
        if not groups:
            raise BadValue("needs at least one group of constraints").inside("any_of")
        if [] in groups:
            raise BadValue("a group needs at least one constraint").inside("any_of", groups.index([]))
        return AnyOf(tuple(self.build_all(group, "any_of", index) for index, group in enumerate(groups)))

    def _comparison(self, fields: Fields) -> Comparison:
        for name in ("attribute", "op"):
            if name not in fields:
                raise BadValue("this field is required, unless any_of is given").inside(name)
        op = fields["op"]
        ignore_case = fields.get("ignore_case", False) and op not in _CASELESS
        try:
            return Comparison(fields["attribute"], op, self._operand(op, fields.get("value"), ignore_case), ignore_case)
        except BadValue as error:
            raise error.inside("value") from None

    def _operand(self, op: str, value: object, ignore_case: bool) -> str | int | tuple[str, ...] | None:
        if op in _PRESENCE:
            if value is not None:
                raise BadValue(f"{op} takes no value")
            return None
        if value is None:
            raise BadValue(f"this field is required with {op}")
        if op in ("==", "!="):
            return values.label_value(value)
        if op in ORDERS:
            return parse_quantity(value, signed=True)
        if op in ("in", "not_in", "contains_all", "contains_any"):
            return tuple(sorted(set(read_list(values.label_value, MAX_LIST_ITEMS, value))))
        if op != "version":
            return self.pattern(value, ignore_case)
        parse_requirement(text := values.text(value, MAX_PATTERN_CHARS))
        return text

    def pattern(self, value: object, ignore_case: bool = False) -> str:
        text = values.text(value, MAX_PATTERN_CHARS)
        self._instructions += compile_pattern(text, ignore_case).programsize
        if self._instructions > MAX_PATTERN_INSTRUCTIONS:
            raise too_large("the event's patterns together need too much memory; use fewer, or smaller repeats")
        return text
