"""Constraints as they are sent: on a node's attributes, and on a task's labels."""

from typing import Annotated, Any, TypeAlias, get_args

from msgspec import Meta

from placement_worker.events import limits, model, values
from placement_worker.events.fields import Attribute, Name, Operand
from placement_worker.events.operators import Op
from placement_worker.events.quantity import format_quantity
from placement_worker.events.reader import Fields, Object, ReadBy, reader_for

_OPS = get_args(Op)
_MANY = Meta(min_length=1, max_length=limits.MAX_CONSTRAINTS)
_WHICH = Meta(description="node, hostname, region, zone, or a label key. In a match, always a label key")
_ANY_OF = Meta(description="True when every constraint of some group is")


def _op(value: object) -> str:
    return "==" if value == "=" else values.keyword(value, _OPS)


class Constraint(Object, kw_only=True):
    """Either `attribute` and `op` with its `value`, or `any_of`."""

    attribute: Annotated[Attribute | None, _WHICH] = None
    op: Annotated[Op, ReadBy(_op)] | None = None
    value: Operand | None = None
    ignore_case: bool | None = None
    any_of: "Annotated[Groups | None, _ANY_OF]" = None


Groups: TypeAlias = Annotated[list[Annotated[list[Constraint], _MANY]], _MANY]


class _OnLabel(Constraint, kw_only=True):
    attribute: Name | None = None
    any_of: "Annotated[list[Annotated[list[_OnLabel], _MANY]], _MANY] | None" = None  # type: ignore[assignment]


class UnbuiltMatch(list[Fields]):
    """A `match` whose fields are checked. It is built with the rest of its event, whose patterns share a budget."""


def written(constraint: model.Constraint, on_node: bool = True) -> dict[str, Any]:
    """As it would be sent."""
    if isinstance(constraint, model.AnyOf):
        return {"any_of": [[written(each, on_node) for each in group] for group in constraint.groups]}
    name, value = constraint.attribute, constraint.value
    fields: Fields = {"attribute": values.attribute_name(name) if on_node else name, "op": constraint.op}
    if value is not None:
        plain = list(value) if isinstance(value, tuple) else value
        fields["value"] = format_quantity("", value) if isinstance(value, int) else plain
    return fields | {"ignore_case": True} if constraint.ignore_case else fields


_AT_MOST = Meta(max_length=limits.MAX_MATCH_CONSTRAINTS)
_read_match = reader_for(Annotated[list[_OnLabel], _AT_MOST])

Match: TypeAlias = Annotated[
    tuple[model.Constraint, ...],
    ReadBy(
        lambda value: UnbuiltMatch(_read_match(value)),
        lambda match: [written(each, on_node=False) for each in match],
        Annotated[list[Constraint], _AT_MOST],
    ),
]
"""Constraints on the labels of other tasks. An empty one matches every task."""
