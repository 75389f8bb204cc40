"""Turns YAML into JSON records without guessing at types.

An unquoted scalar is a number only if JSON would spell it so, and then keeps its digits. So `no`, `010`, `1:30` and
`2026-01-01` stay text, and `1.10` doesn't become 1.1.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec
import yaml

from placement_worker.events.limits import MAX_DEPTH, MAX_EVENT_BYTES
from placement_worker.events.values import show
from placement_worker.simulate.text import FileError

_Value: TypeAlias = "bytes | list[_Value] | dict[str, _Value]"  # bytes are the JSON of a scalar

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_WORDS = {"": b"null", "~": b"null"} | {
    spelling: word.encode() for word in ("null", "true", "false") for spelling in (word, word.title(), word.upper())
}
_STANDARD_TAG = "tag:yaml.org,2002:"
# Well past the limits of an event, so that an event a little over them is rejected by itself.
_MAX_DEPTH = 4 * MAX_DEPTH
_MAX_ALIAS_BYTES = 4 * MAX_EVENT_BYTES


def split_yaml(name: str, data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each event with its line. A document is one event or a list of them. Raises FileError."""
    try:
        yield from _Converter(name, data.decode()).records()
    except UnicodeDecodeError as error:
        raise FileError(name, data.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = " ".join(filter(None, ("not YAML:", error.problem, error.context)))
        if "block scalar" in cause or "tag" in cause:
            cause += '; operators such as ">=" and "!=" need quotes'
        elif "cannot start any token" in cause:
            cause += "; indent with spaces, not tabs, and quote text that starts with @, % or `"
        raise FileError(name, mark.line + 1 if mark else None, cause) from None
    except yaml.reader.ReaderError as error:
        raise FileError(name, data.count(b"\n", 0, error.position) + 1, f"not YAML: {error.reason}") from None


class _Converter:
    """Works from the parser's events, since a loader would expand aliases and recurse without bound."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[_Value, int]] = {}
        self._alias_bytes = 0

    def records(self) -> Iterator[tuple[int, bytes]]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                root = next(self._events)
                is_list = isinstance(root, yaml.SequenceStartEvent)
                for start in self._children() if is_list else [root]:
                    self._alias_bytes = 0
                    record = self._json(self._value(start, 0), start, 0)
                    if record != b"null":
                        yield start.start_mark.line + 1, record

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _value(self, event: Any, depth: int) -> _Value:
        self._check_depth(event, depth)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag and not event.tag.startswith(_STANDARD_TAG):
            raise self._fault(event, f"YAML reads {show(event.tag)} as a tag; quote it")
        value: _Value
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(child, depth + 1) for child in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, len(self._json(value, event, 0))
        return value

    def _alias(self, event: Any) -> _Value:
        if event.anchor not in self._anchors:
            raise self._fault(event, f"no anchor {show(event.anchor)} ends before this alias")
        value, size = self._anchors[event.anchor]
        self._alias_bytes += size
        if self._alias_bytes > _MAX_ALIAS_BYTES:
            raise self._fault(event, f"aliases make this event larger than the limit of {MAX_EVENT_BYTES:,} bytes")
        return value

    def _mapping(self, depth: int) -> dict[str, _Value]:
        own: dict[str, _Value] = {}
        merged: dict[str, _Value] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._fault(key, "a key must be plain text")
            value = self._value(next(self._events), depth)
            if key.value == "<<" and not key.style:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise self._fault(key, "<< takes a mapping, or a list of them")
                    merged = other | merged
            elif key.value in own:
                raise self._fault(key, f"{show(key.value)} is given twice; start each event with '- ' or '---'")
            else:
                own[key.value] = value
        return merged | own

    def _json(self, value: _Value, event: Any, depth: int) -> bytes:
        self._check_depth(event, depth)
        if isinstance(value, list):
            return b"[%b]" % b",".join(self._json(item, event, depth + 1) for item in value)
        if isinstance(value, dict):
            pairs = (msgspec.json.encode(key) + b":" + self._json(value[key], event, depth + 1) for key in value)
            return b"{%b}" % b",".join(pairs)
        return value

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise self._fault(event, f"nested past the limit of {MAX_DEPTH} levels")

    def _fault(self, event: Any, cause: str) -> FileError:
        return FileError(self._name, event.start_mark.line + 1, cause)


def _scalar(event: Any) -> bytes:
    text: str = event.value
    is_typed = event.tag != _STANDARD_TAG + "str" if event.tag else not event.style
    if is_typed and text in _WORDS:
        return _WORDS[text]
    return text.encode() if is_typed and _NUMBER.fullmatch(text) else msgspec.json.encode(text)
