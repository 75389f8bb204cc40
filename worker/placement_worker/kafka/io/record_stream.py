"""Parses records from a stream of chunks, and keeps only a bounded part of each.

This is the slow path, for the batches that aiokafka's parser can't be given: very large ones, and those with a header
name that isn't UTF-8. Its generators pause after each chunk, so that the caller can let other work run.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from aiokafka.record.util import decode_varint

from placement_worker.kafka.io.unpacking import UnpackError

MAX_VALUE_BYTES = 8 << 20
_KEPT_BYTES = 1 << 20  # of a longer value, of a key, and of a record's headers
_KEPT_HEADERS = 1000
_VARINT_BYTES = 10

Headers = list[tuple[str, bytes | None]]


class Unread(bytes):
    """Stands for a value that was not read whole. It holds the value's start, if that is known."""

    cause: str

    @classmethod
    def because(cls, cause: str, start: bytes = b"") -> "Unread":
        value = cls(start)
        value.cause = cause
        return value


class Fields(NamedTuple):
    """One record, with its time and offset relative to its batch's."""

    elapsed: int
    delta: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class RecordStream:
    """The unpacked records of one batch."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._buffer = bytearray()
        self._at = self._dropped = 0

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def record(self) -> Generator[None, None, Fields]:
        length = self._number()
        end = self.position + length
        _attributes, elapsed, delta = self._number(), self._number(), self._number()
        key = yield from self._blob(self._number(), _KEPT_BYTES)
        size = self._number()
        value = yield from self._blob(size, size if size <= MAX_VALUE_BYTES else _KEPT_BYTES)
        if value and size > MAX_VALUE_BYTES:
            value = Unread.because(f"the record has {size:,} bytes, too many to read", value)
        headers: Headers = []
        room = _KEPT_BYTES
        for _ in range(min(self._number(), _KEPT_HEADERS)):
            name = (yield from self._blob(self._number(), room)) or b""
            text = yield from self._blob(self._number(), room)
            if (room := room - len(name) - len(text or b"")) <= 0:
                break
            headers.append((name.decode(errors="replace"), text))
        if self.position > end:
            raise UnpackError("a record is longer than it says")
        if self.position < end:
            yield from self._blob(end - self.position, 0)
        return Fields(elapsed, delta, key, value, headers)

    def _number(self) -> int:
        while len(self._buffer) - self._at < _VARINT_BYTES and self._fill():
            pass
        # The copy is padded because aiokafka's C code doesn't check for the end of its buffer.
        window = self._buffer[self._at : self._at + _VARINT_BYTES]
        try:
            value, size = decode_varint(window + b"\0\0", 0)
        except Exception as error:  # its C and Python versions raise different ones
            raise UnpackError(f"a number is damaged: {error}") from None
        if size > len(window):
            raise UnpackError("it ends in the middle of a record")
        self._at += size
        return int(value)

    def _blob(self, size: int, keep: int) -> Generator[None, None, bytes | None]:
        """Pass `size` bytes, and return the first `keep` of them."""
        if size < 0:
            return None
        parts = []
        while True:
            step = min(size, len(self._buffer) - self._at)
            if keep > 0:
                parts.append(self._buffer[self._at : self._at + min(step, keep)])
            self._at, size, keep = self._at + step, size - step, keep - step
            if not size:
                return b"".join(parts)
            if not self._fill():
                raise UnpackError("it ends in the middle of a record")
            yield

    def _fill(self) -> bool:
        if (chunk := next(self._chunks, None)) is None:
            return False
        self._buffer = self._buffer[self._at :] + chunk
        self._dropped, self._at = self.position, 0
        return True
