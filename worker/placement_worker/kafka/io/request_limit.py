"""Keeps produce requests under `max_request_bytes`."""

import gzip
import struct
from typing import Any

from aiokafka import AIOKafkaProducer, errors
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.util import calc_crc32c

from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.record_batches import Headers
from placement_worker.kafka.settings import Connection

_REQUEST_OVERHEAD = 1024  # the header, with the longest client id and transactional id
_BATCH_OVERHEAD = 300  # the longest topic name, and the partition
_RECORD_OVERHEAD = 256  # a batch's header, and one record's lengths
# A record batch starts with its offset, length, leader epoch, format, checksum and attributes.
_BATCH_START = struct.Struct(">qiibIh")
_LENGTH_END, _CHECKSUM_END, _HEADER_END = 12, 21, 61
_GZIP = 1  # the one codec that every Kafka client can read without a further library


class RecordTooLargeError(errors.KafkaError):  # type: ignore[misc]
    """Of aiokafka's own kind, so that it fails the batches in hand without a retry."""


class RequestLimit:
    """Splits a request that is too large, and compresses a record that is too large by itself."""

    def __init__(self, connection: Connection) -> None:
        self._limit = connection.max_request_bytes
        self.batch_bytes = self._limit - _REQUEST_OVERHEAD - _BATCH_OVERHEAD

    def apply(self, producer: AIOKafkaProducer) -> None:
        """aiokafka puts a batch of every partition in one request, whatever their sum."""
        send = producer.client.send

        async def limited(broker: int, request: Any, **options: Any) -> Any:
            if not isinstance(request, ProduceRequest):
                return await send(broker, request, **options)
            # After a failure aiokafka sends all the batches again, and the broker knows those that it has.
            first, *others = [await send(broker, part, **options) for part in self._split(request)]
            first.topics += [topic for response in others for topic in response.topics]
            return first

        producer.client.send = limited

    def check(self, topic: str, key: bytes, value: bytes, headers: Headers) -> None:
        """Raises SetupError for a record that can't be sent, before it can fail the records around it."""
        room = self.batch_bytes - _RECORD_OVERHEAD
        rest = key + b"".join(name.encode() + (text or b"") for name, text in headers)
        if len(value) + len(rest) > room and (size := len(_gzip(value + rest))) > room:
            raise SetupError(self._refusal(topic, size))

    def _split(self, request: Any) -> list[Any]:
        parts: list[dict[str, list[tuple[int, bytes]]]] = []
        room = 0
        for topic, batches in aiokafka_compat.batches_of(request):
            for partition, batch in batches:
                if len(batch) > self.batch_bytes and len(batch := _compressed(batch)) > self.batch_bytes:
                    raise RecordTooLargeError(self._refusal(topic, len(batch)))
                if len(batch) + _BATCH_OVERHEAD > room:
                    parts.append({})
                    room = self._limit - _REQUEST_OVERHEAD
                parts[-1].setdefault(topic, []).append((partition, batch))
                room -= len(batch) + _BATCH_OVERHEAD
        return [aiokafka_compat.with_batches(request, list(part.items())) for part in parts]

    def _refusal(self, topic: str, size: int) -> str:
        return (
            f"a record for {topic} takes {size} bytes even when compressed, which with its request is over "
            f"max_request_bytes ({self._limit}): raise that setting"
        )


def _gzip(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def _compressed(batch: bytes) -> bytes:
    """The same record batch with its records in gzip."""
    offset, _, epoch, magic, _, attributes = _BATCH_START.unpack_from(batch)
    rest = bytes(batch[_BATCH_START.size : _HEADER_END]) + _gzip(batch[_HEADER_END:])
    attributes |= _GZIP
    checksum = calc_crc32c(attributes.to_bytes(_BATCH_START.size - _CHECKSUM_END) + rest)
    length = _BATCH_START.size + len(rest) - _LENGTH_END
    return _BATCH_START.pack(offset, length, epoch, magic, checksum, attributes) + rest
