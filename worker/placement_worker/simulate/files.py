"""Splits a file of events into JSON records. Every command that reads events from files does it here.

A record is not checked: a bad one is handed on, to be rejected by itself with its line. Only a fault that hides where
the records begin and end raises FileError.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from placement_worker.events.identity import UNREADABLE
from placement_worker.events.nesting import STRING_PATTERN
from placement_worker.simulate.text import FileError, display_name, read_text

__all__ = ["EventFile", "FileError", "read_events", "split_events"]

_COMMENT = re.compile(rb"^[ \t]*(?:#|//).*", re.MULTILINE)
_STRING = re.compile(STRING_PATTERN)
_YAML_NAME = re.compile(r"\.ya?ml(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_YAML_HEADER = re.compile(rb"\s*(?:---|%YAML)\s")
_YAML_BLOCK = re.compile(rb"""\s*(?:-|["']?\w+["']?:)\s""")
_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_OPEN_ARRAY = re.compile(rb"\s*\[[ \t]*\n\s*\{")


@dataclass(frozen=True)
class EventFile:
    """Raw events, and the line that each starts on."""

    name: str
    records: Sequence[bytes]
    lines: Sequence[int]

    @classmethod
    def of(cls, records: Iterable[bytes], name: str = "-") -> "EventFile":
        """For events that are already in memory: they are numbered from 1."""
        listed = list(records)
        return cls(name, listed, range(1, len(listed) + 1))

    def source(self, index: int) -> dict[str, str | int]:
        """Where a record is, for `Rejection.report`."""
        return {"file": self.name, "line": self.lines[index]}


def read_events(path: str | Path) -> EventFile:
    """Reads JSON Lines, a JSON array, pretty-printed objects or YAML. `-` is standard input. Raises FileError."""
    return split_events(display_name(path), read_text(path))


def split_events(name: str, data: bytes) -> EventFile:
    """The same, for what `read_text` gave."""
    lines = data.removesuffix(b"\n").split(b"\n")
    named_yaml = _YAML_NAME.search(name)
    if data.startswith(b'{"' if named_yaml else b"{") and data.count(b"}\n{") == len(lines) - 1:
        return EventFile.of(lines, name)
    plain = _COMMENT.sub(b"", data)
    if named_yaml or _YAML_HEADER.match(plain) or (_YAML_BLOCK.match(plain) and b'\n{"' not in plain):
        from placement_worker.simulate.yaml_events import split_yaml

        found = list(split_yaml(name, data))
    elif _OPEN_ARRAY.match(plain) or (_ARRAY.match(plain) and plain.rstrip().endswith(b"]")):
        found = list(_split_array(name, plain))
    else:
        found = list(_split_objects(plain.split(b"\n")))
    return EventFile(name, [record for _, record in found], [line for line, _ in found])


def _split_array(name: str, data: bytes) -> Iterator[tuple[int, bytes]]:
    try:
        items = msgspec.json.decode(data, type=list[msgspec.Raw])
    except UNREADABLE as error:
        raise _array_fault(name, data, error) from None
    line, start, end = 1, 0, data.index(b"[") + 1
    for record in map(bytes, items):
        previous, start = start, data.index(record, end)
        end = start + len(record)
        line += data.count(b"\n", previous, start)
        yield line, _on_one_line(record) or record if b"\n" in record else record


def _array_fault(name: str, data: bytes, cause: Exception) -> FileError:
    import orjson

    try:
        orjson.loads(data.decode(errors="replace"))
    except orjson.JSONDecodeError as error:
        return FileError(name, error.lineno, f"not a JSON array: {error.msg} at column {error.colno}")
    return FileError(name, None, f"not a JSON array: {cause}")


def _split_objects(lines: list[bytes]) -> Iterator[tuple[int, bytes]]:
    index = 0
    while index < len(lines):
        record, end = lines[index].strip(), index + 1
        if record.startswith(b"{") and (end := _end_of_object(lines, index)) > index + 1:
            whole = b"\n".join(lines[index:end]).strip()
            if (joined := _on_one_line(whole)) or record == b"{":
                record = joined or whole
            else:  # a line that was cut short: the lines after it stand by themselves
                end = index + 1
        if record:
            yield index + 1, record
        index = end


def _end_of_object(lines: list[bytes], start: int) -> int:
    """The index after an object's last line: where it closes, or else where the next object seems to open."""
    opening = lines[start].lstrip()
    indent = len(lines[start]) - len(opening)
    depth = 0
    for index in range(start, len(lines)):
        line = lines[index]
        if index > start and line[: indent + 1].lstrip().startswith(b"{"):
            is_list_item = opening.rstrip() == b"{" and lines[index - 1].rstrip().endswith((b"[", b","))
            if not is_list_item:
                return index
        outside_strings = _STRING.sub(b"", line)
        depth += outside_strings.count(b"{") - outside_strings.count(b"}")
        if depth <= 0:
            return index + 1
    return len(lines)


def _on_one_line(record: bytes) -> bytes | None:
    """Without its indentation, which would count towards the event's size. None if it isn't JSON."""
    try:
        return msgspec.json.format(record, indent=-1)
    except UNREADABLE:
        return None
