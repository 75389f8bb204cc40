"""Reading whose event this is, however wrong the rest of it may be."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from placement_worker.events import values
from placement_worker.events.limits import MAX_EVENT_BYTES
from placement_worker.events.metadata import parse_metadata
from placement_worker.events.model import DEFAULT_CELL
from placement_worker.events.nesting import is_too_deep, top_level
from placement_worker.events.queues import named_queue
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_duration

T = TypeVar("T")
NULL = Raw(b"null")
UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
decode_value = msgspec.json.Decoder(float_hook=values.Number).decode


class Envelope(Struct, gc=False):
    type: Raw = NULL
    cell: Raw = NULL
    task: Raw = NULL
    attempt: Raw = NULL
    job: Raw = NULL
    queue: Raw = NULL
    at: Raw = NULL
    metadata: Raw = NULL


decode_envelope = msgspec.json.Decoder(Envelope).decode


def cell_of(raw: bytes | None) -> str | None:
    """The cell that a record belongs to, even an invalid record. None if that can't be read."""
    envelope = _open(raw or b"")
    return None if envelope is None else _read(envelope.cell, values.name, DEFAULT_CELL)


def identify(rejection: Rejection, raw: bytes) -> Rejection:
    """Fills in each field of the rejection's identity that can be read."""
    envelope = _open(raw)
    if envelope is not None:
        rejection.is_request = _read(envelope.type, values.name) in ("task.request", "task.adopt")
        rejection.cell = _read(envelope.cell, values.name, DEFAULT_CELL)
        rejection.task = _read(envelope.task, values.name)
        rejection.attempt = _read(envelope.attempt, values.count, 0 if rejection.task else None)
        rejection.job = _read(envelope.job, values.name)
        rejection.queue = _read(envelope.queue, named_queue)
        rejection.at = _read(envelope.at, parse_duration)
        if len(envelope.metadata) <= MAX_EVENT_BYTES:
            with suppress(*UNREADABLE):
                rejection.metadata = parse_metadata(bytes(envelope.metadata))
    return rejection


def _open(raw: bytes) -> Envelope | None:
    try:
        # Well short of Python's own limit, so that the answer doesn't depend on the caller's stack.
        return decode_envelope(top_level(raw) if is_too_deep(raw, 200) else raw)
    except UNREADABLE:
        return None


def _read(field: Raw, read: Callable[[object], T], default: T | None = None) -> T | None:
    try:
        return default if field == NULL else read(decode_value(field))
    except UNREADABLE:
        return None
