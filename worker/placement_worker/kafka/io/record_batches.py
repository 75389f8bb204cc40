"""From the bytes of a fetch to committed records.

aiokafka's parser does the work. Its consumer is not used for this, because it stops for good at an empty control
batch or a header name that isn't UTF-8, and loses records when it raises.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from aiokafka import codec
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import DefaultRecord, DefaultRecordBatch
from aiokafka.record.util import decode_varint

from placement_worker.kafka.errors import UnavailableError

Headers = list[tuple[str, bytes | None]]

# Base offset, length, attributes, last offset delta, producer id and record count of a version 2 batch.
_HEADER = struct.Struct(">qi9xhi16xq6xi")
_TIMES = struct.Struct(">27xqq")
_LENGTH_END = 12
_CODEC, _LOG_APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_DECOMPRESS = (bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)


class Record(Protocol):
    """The fields of a consumed record that the worker reads."""

    offset: int
    timestamp: int | None  # in milliseconds
    key: bytes | None
    value: bytes | None
    headers: Headers


class Batch(NamedTuple):
    """Records as they came, still compressed. Without `data` it stands for offsets that hold nothing to read."""

    data: bytes
    size: int
    next_offset: int

    @property
    def transactional(self) -> bool:
        return bool(self.data and _HEADER.unpack_from(self.data)[2] & _TRANSACTIONAL)

    def records(self, start: int) -> list[Record]:
        """Its records from offset `start` on."""
        if not self.data:
            return []
        batch = DefaultRecordBatch(self.data)
        if not batch.validate_crc():
            raise UnavailableError(f"the record batch at offset {batch.base_offset} fails its checksum")
        try:
            records = list(batch)
        except UnicodeDecodeError:
            records = list(_parse_leniently(self.data))
        return records if batch.base_offset >= start else [record for record in records if record.offset >= start]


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


def _parse_leniently(data: bytes) -> Iterator[Record]:
    """Parse a batch in which some header name isn't UTF-8. Brokers don't check that."""
    base, _, attributes, _, _, count = _HEADER.unpack_from(data)
    first, latest = _TIMES.unpack_from(data)
    appended = int(bool(attributes & _LOG_APPEND_TIME))
    body = bytearray(_DECOMPRESS[attributes & _CODEC](data[_HEADER.size :]))
    position = 0

    def number() -> int:
        nonlocal position
        value, position = decode_varint(body, position)
        return int(value)

    def blob() -> bytes | None:
        nonlocal position
        if (size := number()) < 0:
            return None
        position += size
        return bytes(body[position - size : position])

    for _ in range(count):
        _length, _attributes, elapsed, delta = number(), number(), number(), number()
        key, value = blob(), blob()
        headers = [((blob() or b"").decode(errors="replace"), blob()) for _ in range(number())]
        yield DefaultRecord(base + delta, latest if appended else first + elapsed, appended, key, value, headers)
