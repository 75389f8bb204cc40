"""A rule declares its `field` and `Args` once. Its wire form, its schema and its stored form follow here."""

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, structs

from placement_worker.events.model import Spec
from placement_worker.events.reader import Fields, Object, ReadBy
from placement_worker.events.values import BadValue
from placement_worker.rules.registry import RULE_OF_FIELD

SPEC_FIELDS = tuple(
    field for name in Spec.__struct_fields__ for field in (RULE_OF_FIELD if name == "rules" else [name])
)
"""The fields of a request that make up its Spec."""

_DEFAULTS = structs.asdict(Spec())


def wire_fields() -> list[tuple[str, Any, None]]:
    """The fields that rules add to a request."""
    fields: list[tuple[str, Any, None]] = []
    for field, rule in RULE_OF_FIELD.items():
        optional = wire_form(rule.Args) | None
        fields.append((field, Annotated[optional, Meta(description=rule.doc)] if rule.doc else optional, None))
    return fields


def wire_form(annotation: Any) -> Any:
    """The type as it is sent: a tuple is a list, and a field with a default may be null."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        sent = next((note.sent for note in arguments[1:] if isinstance(note, ReadBy)), None)
        return Annotated[sent or wire_form(arguments[0]), *arguments[1:]]
    if origin is tuple:
        return list[wire_form(arguments[0])]  # type: ignore[misc]
    if origin in (Union, UnionType):
        return Union[*map(wire_form, arguments)]
    return _wire_struct(annotation) if _is_struct(annotation) else annotation


@cache
def _wire_struct(kind: type[Struct]) -> type[Struct]:
    fields: list[Any] = [
        (field.name, wire_form(field.type)) if field.required else (field.name, wire_form(field.type) | None, None)
        for field in structs.fields(kind)
    ]
    name, module = kind.__name__.removesuffix("Args"), f"{__package__}.types"
    return msgspec.defstruct(
        name, fields, bases=(Object,), module=module, namespace={"__doc__": kind.__doc__}, kw_only=True
    )


def take_rules(fields: Fields) -> tuple[tuple[str, Any], ...]:
    """Takes the rules' fields, as read or as stored, out of `fields`. Raises BadValue."""
    rules = []
    for field, rule in RULE_OF_FIELD.items():
        if field in fields and (args := msgspec.convert(fields.pop(field), rule.Args)) != ():
            try:
                rule.check(args)
            except BadValue as error:
                raise error.inside(field) from None
            rules.append((field, args))
    return tuple(rules)


def written(annotation: Any, value: Any) -> Any:
    """A rule's arguments as they would be sent."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        write = next((note.write for note in arguments[1:] if isinstance(note, ReadBy)), None)
        return write(value) if write else written(arguments[0], value)
    if origin is tuple:
        return [written(arguments[0], item) for item in value]
    if origin in (Union, UnionType):
        return written(next(argument for argument in arguments if argument is not NoneType), value)
    if _is_struct(annotation):
        items = ((field, getattr(value, field.name)) for field in _fields_of(annotation))
        given = ((field, item) for field, item in items if item is not None and item is not False)
        return {field.name: written(field.type, item) for field, item in given}
    return value


def all_fields(spec: Spec) -> Fields:
    """The spec as the fields of a request. A rule that is not in use is None."""
    fields = structs.asdict(spec) | dict(spec.rules)
    return {name: fields.get(name) for name in SPEC_FIELDS}


def given_fields(spec: Spec) -> Fields:
    """The fields that differ from their defaults. This is also the stored form."""
    return {name: value for name, value in all_fields(spec).items() if value != _DEFAULTS.get(name)}


def spec_from_stored(fields: Fields) -> Spec:
    rules = take_rules(fields)
    return structs.replace(msgspec.convert(fields, Spec), rules=rules)


_fields_of = cache(structs.fields)


def _is_struct(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)
