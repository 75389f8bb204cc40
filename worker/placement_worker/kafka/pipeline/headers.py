"""The record headers that the worker reads and writes: trace context, and the source and time of a forwarded record."""

import hashlib
import hmac
import re

from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.record_batches import Headers, Record

SOURCE = "placement-source"
SENT = "placement-sent"
_READ = {SOURCE, SENT, "traceparent", "tracestate"}
_MANY_HEADERS = 20_000
_YEAR_2000_MS = 946_684_800_000  # an earlier time is missing, or was given in seconds
_TRACEPARENT = re.compile(rb"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}").fullmatch
_TRACESTATE = re.compile(rb"[\t -~]{1,512}").fullmatch


def read_trace(headers: Headers) -> str | None:
    """`traceparent`, then a space and `tracestate` if there is one. Invalid ones are ignored, as W3C asks."""
    parent = state = None
    for name, value in headers:
        if name == "traceparent":
            parent = value
        elif name == "tracestate":
            state = value
    if not (parent and _TRACEPARENT(parent)):
        return None
    return (parent + b" " + state if state and _TRACESTATE(state) else parent).decode()


def shed_headers(records: list[Record]) -> None:
    """If these records have very many headers, free those that the worker doesn't read."""
    if sum(len(record.headers) for record in records) > _MANY_HEADERS:
        for record in records:
            record.headers[:] = {name: value for name, value in record.headers if name in _READ}.items()


def trace_headers(trace: str | None) -> Headers:
    if trace is None:
        return []
    parent, _, state = trace.encode().partition(b" ")
    return [("traceparent", parent), ("tracestate", state)] if state else [("traceparent", parent)]


def sent_at(record: Record) -> int | None:
    """When the record was first written, in microseconds. None if its timestamp can't be right."""
    millis = record.timestamp or 0
    for name, value in record.headers:
        if name == SENT and value and len(value) < 19 and value.isdigit():
            millis = int(value)
    return millis * 1000 if millis >= _YEAR_2000_MS else None


def sent_header(record: Record) -> tuple[str, bytes]:
    return SENT, b"%d" % max(0, record.timestamp or 0)


class SourceSigner:
    """Signs where a forwarded record was first written, so that a header from anyone else is not believed."""

    def __init__(self, key: bytes) -> None:
        self._hash = hashlib.blake2b(key=key, digest_size=12)

    def sign(self, record: Record, partition: int, shard: int) -> tuple[str, bytes]:
        origin = b"%d:%d:" % (partition, record.offset)
        return SOURCE, origin + self._signature(origin, shard, record)

    def origin(self, record: Record, source: Partition) -> tuple[int, int] | None:
        """The partition and offset that a worker forwarded this record from, if one did."""
        name, value = record.headers[0] if record.headers else ("", None)  # a worker puts this header first
        if name != SOURCE or not value or value.count(b":") != 2:
            return None
        partition, offset, signature = value.split(b":")
        expected = self._signature(b"%s:%s:" % (partition, offset), source.partition, record)
        return (int(partition), int(offset)) if hmac.compare_digest(signature, expected) else None

    def _signature(self, origin: bytes, shard: int, record: Record) -> bytes:
        digest = self._hash.copy()
        digest.update(b"%s%d:%s" % (origin, shard, record.value or b""))
        return digest.hexdigest().encode()
