"""Checks a JSON value against a wire type, so that one declaration gives both the checks and the JSON Schema."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from msgspec import Meta, Struct, structs

from placement_worker.events import values
from placement_worker.events.limits import MAX_LIST_ITEMS
from placement_worker.events.values import BadValue, expected, nearest, too_large


class Object(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """The base of every wire type."""


Reader: TypeAlias = Callable[[Any], Any]
Fields: TypeAlias = dict[str, Any]
"""The fields of an object that were given and not null, each checked and converted."""


@dataclass(frozen=True)
class ReadBy:
    """In an annotation: the function that checks and converts the value, or raises BadValue."""

    read: Reader
    write: Reader | None = None  # the way back, if the converted value is not fit to be sent
    sent: Any = None  # its type as it is sent, if that is not the annotated one


def read_object(kind: type[Struct], value: object, whole: bool = True) -> Fields:
    """Unless `whole`, required fields may be missing. Raises BadValue."""
    readers, required = _fields_of(kind)
    if not isinstance(value, dict):
        raise expected("an object", value)
    fields = {}
    try:
        for name, item in value.items():
            if name not in readers:
                raise BadValue(f'unknown field; the nearest known one is "{nearest(name, readers)}"')
            if item is not None:
                fields[name] = readers[name](item)
        for name in required if whole else ():
            if name not in fields:
                raise BadValue("this field is required")
    except BadValue as error:
        raise error.inside(name) from None
    return fields


def read_list(read_item: Reader, limit: int, value: object) -> list[Any]:
    if not isinstance(value, list):
        raise expected("a list", value)
    _check_length(len(value), limit)
    items = []
    try:
        for item in value:
            items.append(read_item(item))
    except BadValue as error:
        raise error.inside(len(items)) from None
    return items


def _read_map(read_item: Reader, limit: int, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise expected("an object", value)
    _check_length(len(value), limit)
    items = {}
    try:
        for key in sorted(value):
            items[values.name(key)] = read_item(value[key])
    except BadValue as error:
        raise error.inside(key) from None
    return items


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        raise too_large(f"{length:,} entries is past the limit of {limit:,}")


@cache
def _fields_of(kind: type[Struct]) -> tuple[dict[str, Reader], list[str]]:
    fields = structs.fields(kind)
    readers = {field.name: reader_for(field.type) for field in fields}
    if kind.__struct_config__.tag:
        readers["type"] = str
    return readers, [field.name for field in fields if field.required]


def reader_for(annotation: Any, limit: int = MAX_LIST_ITEMS) -> Reader:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        for note in arguments[1:]:
            if isinstance(note, ReadBy):
                return note.read
            if isinstance(note, Meta) and note.max_length:
                limit = note.max_length
        return reader_for(arguments[0], limit)
    if origin in (Union, UnionType):
        (optional,) = (argument for argument in arguments if argument is not NoneType)
        return reader_for(optional, limit)
    if origin is Literal:
        return partial(values.keyword, options=arguments)
    if origin is list:
        return partial(read_list, reader_for(arguments[0]), limit)
    if origin is dict:
        return partial(_read_map, reader_for(arguments[1]), limit)
    return values.boolean if annotation is bool else partial(read_object, annotation)
