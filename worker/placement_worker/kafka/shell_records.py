"""The records that the worker itself, and not the engine, keeps in the state topic."""

from typing import TypeVar

import msgspec

from placement_worker.engine import FORMAT_VERSION, StateError
from placement_worker.kafka.io.transactional_producer import Outgoing

T = TypeVar("T")

SHELL_KEYS = b'["home"'  # "home" is the stored word for a shard


def pack(*fields: object) -> bytes:
    """The value of one of the shell's own state records."""
    return msgspec.json.encode([FORMAT_VERSION, *fields])


def unpack(value: bytes | None, shape: type[T]) -> T:
    """The version and fields of such a record."""
    try:
        version, *_ = msgspec.json.decode(value or b"", type=list[object])
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StateError(
                f"the state has format version {version}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade placement-worker"
            )
        return msgspec.json.decode(value or b"", type=shape)
    except (msgspec.DecodeError, ValueError) as error:
        raise StateError(f"a record in the state topic is damaged: {error}") from None


MARKER: Outgoing = (b'["home","taken"]', pack(), [])
