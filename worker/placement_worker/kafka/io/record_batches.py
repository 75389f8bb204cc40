"""From the bytes of a fetch to committed records.

aiokafka's parser does the work. Its consumer is not used for this, because it stops for good at an empty control
batch or a header name that isn't UTF-8, and loses records when it raises. A batch that is too large
to hold unpacked is read as a stream, a piece at a time.
"""

import struct
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Protocol

from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecord, DefaultRecordBatch

from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.record_stream import Headers as Headers
from placement_worker.kafka.io.record_stream import RecordStream, Unread
from placement_worker.kafka.io.unpacking import UnpackError, unpack, unpack_small

# Base offset, length, attributes, last offset delta, producer id and record count of a version 2 batch.
_HEADER = struct.Struct(">qi9xhi16xq6xi")
_TIMES = struct.Struct(">27xqq")
_LENGTH_END = 12
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_CODEC_AT = 22
# The most that is parsed at once. A parsed record or header takes up to forty times the memory of its bytes.
_WHOLE_BYTES, _WHOLE_RECORDS = 2 << 20, 20_000
_PIECE_BYTES, _PIECE_RECORDS = 256 << 10, 1000


class Record(Protocol):
    """The fields of a consumed record that the worker reads."""

    offset: int
    timestamp: int | None  # in milliseconds
    key: bytes | None
    value: bytes | None
    headers: Headers


class UnreadableError(UnavailableError):
    """The rest of a batch can't be unpacked, though it is what its producer sent."""

    def __init__(self, first: int, last: int, cause: str) -> None:
        super().__init__(f"the records at offsets {first} to {last} can't be unpacked: {cause}")
        self.stand_in: Record = DefaultRecord(first, -1, 0, None, Unread.because(str(self)), [])


class Batch(NamedTuple):
    """Records as they came, still compressed. Without `data` it stands for offsets that hold nothing to read."""

    data: bytes
    size: int
    next_offset: int

    @property
    def transactional(self) -> bool:
        return bool(self.data and _HEADER.unpack_from(self.data)[2] & _TRANSACTIONAL)

    def records(self, start: int) -> Iterator[Record]:
        """Its records from offset `start` on."""
        return chain.from_iterable(self.pieces(start))

    def pieces(self, start: int) -> Iterator[list[Record]]:
        """The same in lists, each bounded in memory and in work. So some may be empty."""
        if not self.data:
            return
        batch = DefaultRecordBatch(self.data)
        if not batch.validate_crc():
            raise UnavailableError(f"the record batch at offset {batch.base_offset} fails its checksum")
        unread = max(start, batch.base_offset)
        try:
            if (records := self._whole(batch)) is not None:
                yield records if batch.base_offset >= start else [each for each in records if each.offset >= start]
                return
            for piece in _stream(self.data, start):
                unread = piece[-1].offset + 1 if piece else unread
                yield piece
        except UnpackError as error:
            if unread < self.next_offset:
                raise UnreadableError(unread, self.next_offset - 1, str(error)) from None

    def _whole(self, batch: DefaultRecordBatch) -> list[Record] | None:
        """The fast path. None if the batch must be streamed."""
        data = self.data
        if self.size > _WHOLE_RECORDS or len(data) > _WHOLE_BYTES:
            return None
        try:
            if codec := data[_CODEC_AT] & _CODEC:
                if (body := unpack_small(codec, data[_HEADER.size :], _WHOLE_BYTES)) is None:
                    return None
                header = bytearray(data[: _HEADER.size])
                header[_CODEC_AT] &= ~_CODEC
                batch = DefaultRecordBatch(bytes(header) + body)
            return list(batch)
        except (UnicodeDecodeError, CorruptRecordException, UnpackError):  # brokers don't check header names
            return None


def committed_batches(data: bytes, aborted: list[tuple[int, int]]) -> list[Batch]:
    """Split a fetch, given the producer id and first offset of each aborted transaction in it."""
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    batches = []
    start = next_offset = 0
    while start + _HEADER.size <= len(data):
        base, length, attributes, last_delta, producer, count = _HEADER.unpack_from(data, start)
        end = start + _LENGTH_END + length
        if end > len(data):
            break  # a fetch may end in the middle of a batch
        next_offset = base + last_delta + 1
        while upcoming and upcoming[-1][1] < next_offset:
            aborting.add(upcoming.pop()[0])
        if attributes & _CONTROL:
            # Compaction leaves control batches with no record.
            if count and producer in aborting and _is_abort(data[start:end]):
                aborting.remove(producer)
        elif not (attributes & _TRANSACTIONAL and producer in aborting):
            batches.append(Batch(data[start:end], count, next_offset))
        start = end
    if next_offset > (batches[-1].next_offset if batches else 0):
        batches.append(Batch(b"", 0, next_offset))
    return batches


def _is_abort(control_batch: bytes) -> bool:
    return bool(ControlRecord.parse(next(iter(DefaultRecordBatch(control_batch))).key) == ABORT_MARKER)


def _stream(data: bytes, start: int) -> Iterator[list[Record]]:
    base, _, attributes, _, _, count = _HEADER.unpack_from(data)
    first, latest = _TIMES.unpack_from(data)
    appended = int(bool(attributes & _LOG_APPEND_TIME))
    stream = RecordStream(unpack(attributes & _CODEC, data[_HEADER.size :]))
    piece: list[Record] = []
    piece_start = 0
    for index in range(1, count + 1):
        reading = stream.record()
        try:
            while True:
                next(reading)
                yield piece
                piece = []
        except StopIteration as read:
            elapsed, delta, key, value, headers = read.value
        except UnpackError:
            yield piece
            raise
        if base + delta >= start:
            timestamp = latest if appended else first + elapsed
            piece.append(DefaultRecord(base + delta, timestamp, appended, key, value, headers))
        if index == count or index % _PIECE_RECORDS == 0 or stream.position - piece_start > _PIECE_BYTES:
            yield piece
            piece, piece_start = [], stream.position
