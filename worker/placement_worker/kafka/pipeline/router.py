"""What becomes of each input record: applied, forwarded to its cell's shard, or rejected."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import msgspec

from placement_worker.engine import Driver
from placement_worker.events.rejection import Rejection
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.record_batches import Record
from placement_worker.kafka.io.transactional_producer import BATCH_BYTES, Outgoing
from placement_worker.kafka.pipeline.headers import SourceSigner, read_trace, sent_at, sent_header, trace_headers
from placement_worker.kafka.pipeline.quarantine import EngineFaultError, Quarantine
from placement_worker.observe.observer import RoundReport
from placement_worker.wire.decode import cell_of, decode

_LARGEST_FORWARD = BATCH_BYTES - 4096  # leaves room for the key and headers
_SLICE_BYTES = 256 << 10
_REJECTION_BYTES = 1024


class Router:
    """Sends each input record to the engine, to its cell's shard, or to the rejected topic."""

    def __init__(
        self,
        driver: Driver,
        shard: int,
        shard_of: Callable[[str], int],
        signer: SourceSigner,
        rejected_topic: str,
        quarantine: Quarantine,
    ) -> None:
        self.outgoing: dict[Partition, list[Outgoing]] = defaultdict(list)
        self._driver, self._shard, self._quarantine = driver, shard, quarantine
        self._rejected = Partition(rejected_topic, shard)
        self._signer = signer
        self._shard_of = lru_cache(maxsize=16_384)(shard_of)
        self._forwarding = False

    def route(self, source: Partition, records: list[Record], now: int, report: RoundReport) -> int:
        """Deal with the first records, and return how many: fewer than all if they are large or the engine is busy."""
        driver, shard, shard_of, poisoned = self._driver, self._shard, self._shard_of, self._quarantine.poisoned
        count = size = 0
        catching_up = driver.hold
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
            if driver.busy or size > _SLICE_BYTES:
                break
        report.records += count
        report.input_bytes += size
        return count

    def _forward(
        self, source: Partition, record: Record, cell: str | None, trace: str | None, report: RoundReport
    ) -> bool:
        """Send the record on, if it belongs elsewhere and has not been forwarded before."""
        self._forwarding = False
        if (
            cell is None
            or (shard := self._shard_of(cell)) == self._shard
            or len(record.value or b"") > _LARGEST_FORWARD
        ):
            return False
        if record.headers and self._signer.origin(record, source):
            return False
        headers = [self._signer.sign(record, source.partition, shard), sent_header(record), *trace_headers(trace)]
        self.outgoing[Partition(source.topic, shard)].append((cell.encode(), record.value, headers))
        report.forwarded += 1
        self._forwarding = True
        return True

    def _reject(
        self, source: Partition, record: Record, rejection: Rejection, now: int, trace: str | None, report: RoundReport
    ) -> int:
        """Only its shard can tell whether a bad request is due a `task.failed`, so it goes there first."""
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
        partition, offset = self._signer.origin(record, source) or (source.partition, record.offset)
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
