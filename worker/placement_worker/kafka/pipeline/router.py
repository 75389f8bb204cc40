"""What becomes of each input record: applied, forwarded to its cell's shard, or rejected."""

from contextlib import suppress

import msgspec

from placement_worker.engine import Driver
from placement_worker.events.rejection import Rejection
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.record_batches import Record
from placement_worker.kafka.io.record_stream import Unread
from placement_worker.kafka.pipeline.forwarding import Forwarder
from placement_worker.kafka.pipeline.headers import read_trace, sent_at, trace_headers
from placement_worker.kafka.pipeline.quarantine import EngineFaultError, Quarantine
from placement_worker.kafka.pipeline.time_slice import TimeSlice
from placement_worker.observe.observer import RoundReport
from placement_worker.wire.decode import cell_of, decode

_SLICE_BYTES = 256 << 10
_REJECTION_BYTES = 1024


class Router:
    """Sends each input record to the engine, to its cell's shard, or to the rejected topic."""

    def __init__(
        self,
        driver: Driver,
        shard: int,
        forwarder: Forwarder,
        rejected_topic: str,
        quarantine: Quarantine,
        time_slice: TimeSlice,
    ) -> None:
        self.forwarder, self.outgoing = forwarder, forwarder.outgoing
        self._driver, self._shard, self._quarantine, self._slice = driver, shard, quarantine, time_slice
        self._rejected = Partition(rejected_topic, shard)
        self._shard_of = forwarder.shard_of
        self._forwarding = False

    def route(self, source: Partition, records: list[Record], now: int, report: RoundReport) -> int:
        """Deal with the first records, and return how many. It stops early after much work, or many bytes."""
        driver, shard, shard_of, poisoned = self._driver, self._shard, self._shard_of, self._quarantine.poisoned
        count = size = 0
        catching_up, evicting, is_overdue = driver.hold, driver.engine.evicting, self._slice.is_overdue
        for record in records:
            count += 1
            value = record.value
            size += len(value) if value else 0
            trace = read_trace(headers) if (headers := record.headers) else None
            try:
                if poisoned and (source, record.offset) in poisoned:
                    raise _unprocessable(value)
                # Misrouted records come in runs, and reading only the cell is much cheaper than decoding.
                if not (self._forwarding and self._forward(source, record, cell_of(value), trace, report)):
                    event = decode(value)
                    if shard_of(event.cell) == shard:
                        if refused := driver.apply(event, now, trace, None, sent_at(record) if catching_up else None):
                            size += self._report(source, record, event.cell, refused, trace, report)
                    elif not self._forward(source, record, event.cell, trace, report):
                        raise Rejection("invalid", "cell: the record was forwarded here, which is not its home")
            except Rejection as rejection:
                size += self._reject(source, record, rejection, now, trace, report)
            except Exception as error:
                self._quarantine.add_event((source, record.offset), error)
                raise EngineFaultError from error
            if evicting or size > _SLICE_BYTES or is_overdue():
                break
        report.records += count
        report.input_bytes += size
        return count

    def _forward(
        self, source: Partition, record: Record, cell: str | None, trace: str | None, report: RoundReport
    ) -> bool:
        """Send the record on, if it belongs elsewhere and has not been forwarded before."""
        self._forwarding = self.forwarder.forward(source, record, cell, trace)
        report.forwarded += self._forwarding
        return self._forwarding

    def _reject(
        self, source: Partition, record: Record, rejection: Rejection, now: int, trace: str | None, report: RoundReport
    ) -> int:
        """Only its shard can tell whether a bad request is due a `task.failed`, so it goes there first."""
        if isinstance(record.value, Unread):
            rejection.code, rejection.message = "too_large", record.value.cause
        cell = cell_of(record.value)
        if self._forward(source, record, cell, trace, report):
            return 0
        position = (source, record.offset)
        if cell is not None and self._shard_of(cell) == self._shard and self._quarantine.may_refuse(position):
            try:
                self._driver.apply(rejection, now, trace, sent_at=sent_at(record))
            except Exception as error:
                self._quarantine.add_event(position, error)
                raise EngineFaultError from error
        return self._report(source, record, cell, rejection, trace, report)

    def _report(
        self,
        source: Partition,
        record: Record,
        cell: str | None,
        rejection: Rejection,
        trace: str | None,
        report: RoundReport,
    ) -> int:
        partition, offset = self.forwarder.signer.origin(record, source) or (source.partition, record.offset)
        event = rejection.report({"topic": source.topic, "partition": partition, "offset": offset}, record.value)
        key = None if cell is None else cell.encode()
        self.outgoing[self._rejected].append((key, msgspec.json.encode(event), trace_headers(trace)))
        report.rejections.append(event)
        return _REJECTION_BYTES


def _unprocessable(value: bytes | None) -> Rejection:
    rejection = Rejection("invalid", "the worker failed on this event; its log has the error")
    with suppress(Exception):  # decoding may be what failed
        rejection.identify(decode(value))
    return rejection
