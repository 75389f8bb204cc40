"""The records that the worker itself, and not the engine, keeps in the state topic."""

from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec
from msgspec.structs import asdict

from placement_worker.engine import FIRST_FORMAT, FORMAT_VERSION, NewerFormatError, StateError
from placement_worker.events.model import DEFAULT_CELL, Policy, PolicyUpdate
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.transactional_producer import Outgoing
from placement_worker.wire.decode import try_decode
from placement_worker.wire.encode import to_wire

T = TypeVar("T")

SHELL_KEYS = b'["home"'  # "home" is the stored word for a shard
MARKER_KEY = b'["home","taken"]'
FORWARDED_KEY = b'["home","forwarded"]'


def pack(*fields: object) -> bytes:
    """The value of one of the shell's own state records."""
    return msgspec.json.encode([FIRST_FORMAT, *fields])


def unpack(value: bytes | None, shape: type[T]) -> T:
    """The version and fields of such a record."""
    try:
        version, *_ = msgspec.json.decode(value or b"", type=list[object])
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise NewerFormatError(
                f"the state has format version {version}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade placement-worker"
            )
        return msgspec.json.decode(value or b"", type=shape)
    except (msgspec.DecodeError, ValueError) as error:
        raise StateError(f"a record in the state topic is damaged: {error}") from None


def marker_record(defaults: Policy) -> Outgoing:
    """A new owner's first record. It tells readers the worker's defaults. Release 0.1 writes it without them."""
    built_in = Policy()
    changes = {name: value for name, value in asdict(defaults).items() if value != getattr(built_in, name)}
    # An event each, as together they may be past the limit of one.
    updates = [to_wire(PolicyUpdate(DEFAULT_CELL, None, {name: value})) for name, value in changes.items()]
    return MARKER_KEY, pack(*updates), []


def read_defaults(value: bytes | None) -> dict[str, Any]:
    """The fields of the policy that a marker sets. One that this release can't read is left out."""
    changes: dict[str, Any] = {}
    with suppress(msgspec.DecodeError):
        for raw in msgspec.json.decode(value or b"[]", type=list[msgspec.Raw])[1:]:
            if isinstance(update := try_decode(bytes(raw)), PolicyUpdate):
                changes |= update.changes
    return changes


class Stretch(NamedTuple):
    """The offsets of an input partition that were forwarded while the shard was halted."""

    start: int
    stop: int
    topic_id: str | None


Stretches: TypeAlias = dict[Partition, Stretch]


def read_stretches(state: Partition, value: bytes | None) -> Stretches:
    prefix = state.topic.rpartition(".")[0]
    rows = [] if value is None else unpack(value, tuple[int, list[tuple[str, int, Stretch]]])[1]
    return {Partition(f"{prefix}.{name}", index): stretch for name, index, stretch in rows}


def stretches_record(stretches: Stretches) -> Outgoing:
    rows = [(topic.rpartition(".")[2], index, stretch) for (topic, index), stretch in stretches.items()]
    return FORWARDED_KEY, pack(rows) if rows else None, []
