"""Requests come in runs whose bytes differ only in the task's id. Only the first of a run needs decoding."""

import msgspec
from msgspec.structs import replace

from placement_worker.events import fields
from placement_worker.events.identity import UNREADABLE
from placement_worker.events.model import TaskRequest

_decode_id = msgspec.json.Decoder(fields.Name).decode


class Run:
    """The bytes before and after one valid request's id. With any other id between them, they mean the same."""

    __slots__ = ("_after", "_before", "_between", "_first")

    def __init__(self, before: bytes, after: bytes, first: TaskRequest) -> None:
        self._before, self._after, self._between = before, after, slice(len(before), -len(after))
        self._first = replace(first)  # its caller may change it

    @classmethod
    def starting_with(cls, raw: bytes, request: TaskRequest) -> "Run | None":
        """None unless the id's place is certain: with no escapes it is spelled just so, and nothing else is."""
        quoted = f'"{request.task}"'.encode()
        if b"\\" in raw or (start := raw.find(quoted)) != raw.rfind(quoted):
            return None
        return cls(raw[:start], raw[start + len(quoted) :], request)

    def read(self, raw: bytes) -> TaskRequest | None:
        """None if it is no valid request of this run."""
        if not (raw.endswith(self._after) and raw.startswith(self._before)):
            return None
        try:
            return replace(self._first, task=_decode_id(raw[self._between]))
        except UNREADABLE:
            return None
