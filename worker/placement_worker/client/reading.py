"""Decisions from their records, as a reader must take them: later releases may add types and fields."""

import msgspec
from msgspec import Struct

from placement_worker.events.decisions import DECISION_TYPES, AnyDecision
from placement_worker.kafka.io.record_batches import Record

_DECODERS = {name: msgspec.json.Decoder(kind).decode for name, kind in DECISION_TYPES.items()}


class Heading(Struct, gc=False):
    """Whose decision a record is."""

    type: str
    cell: str
    seq: int
    task: str | None = None
    attempt: int | None = None


_decode_heading = msgspec.json.Decoder(Heading).decode


def heading_of(record: Record) -> Heading | None:
    """None for a record that is no decision at all."""
    try:
        return _decode_heading(record.value or b"")
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def decision_of(record: Record, heading: Heading) -> AnyDecision | None:
    """None for a type that this release doesn't know. Raises ValueError for a known one with a wrong field."""
    decode = _DECODERS.get(heading.type)
    try:
        return None if decode is None else decode(record.value or b"")
    except msgspec.DecodeError as error:
        raise ValueError(f"decision {heading.seq} of cell {heading.cell!r} is damaged: {error}") from None
