"""Sending a record on to the shard of its cell."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from placement_worker.kafka.concurrency import run_together
from placement_worker.kafka.errors import OutOfRangeError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch, Record, UnreadableError
from placement_worker.kafka.io.topic_ids import topic_id
from placement_worker.kafka.io.transactional_producer import BATCH_BYTES, Outgoing, TransactionalProducer
from placement_worker.kafka.pipeline.headers import SourceSigner, read_trace, sent_header, trace_headers
from placement_worker.kafka.progress import Progress
from placement_worker.kafka.shell_records import Stretch, Stretches, stretches_record
from placement_worker.wire.decode import cell_of

_LARGEST_FORWARD = BATCH_BYTES - 4096  # leaves room for the key and headers


class Forwarder:
    """Collects the records to forward in `outgoing`. Each is forwarded once."""

    def __init__(self, shard: int, shard_of: Callable[[str], int], signer: SourceSigner, done: Stretches) -> None:
        self.shard_of = lru_cache(maxsize=16_384)(shard_of)
        self.signer = signer
        self.done = done
        self.outgoing: dict[Partition, list[Outgoing]] = defaultdict(list)
        self._shard = shard

    def forward(self, source: Partition, record: Record, cell: str | None, trace: str | None) -> bool:
        """False if the record stays here: it is this shard's, or nobody's, or has been forwarded to here."""
        if cell is None or (shard := self.shard_of(cell)) == self._shard or len(record.value or b"") > _LARGEST_FORWARD:
            return False
        if record.headers and self.signer.origin(record, source):
            return False
        done = self.done.get(source) if self.done else None
        if done is None or not done.start <= record.offset < done.stop:
            headers = [self.signer.sign(record, source.partition, shard), sent_header(record), *trace_headers(trace)]
            self.outgoing[Partition(source.topic, shard)].append((cell.encode(), record.value, headers))
        return True

    def forget_passed(self, positions: dict[Partition, int]) -> list[Outgoing]:
        """The state record to write, if the shard has now read past a stretch."""
        left = {source: each for source, each in self.done.items() if positions.get(source, 0) < each.stop}
        passed, self.done = len(left) < len(self.done), left
        return [stretches_record(left)] if passed else []


async def still_true(brokers: BrokerClient, stretches: Stretches) -> Stretches:
    """Without those of topics that have since been made anew."""
    return {source: each for source, each in stretches.items() if each.topic_id == await topic_id(brokers, source)}


def _pieces(batches: list[Batch], start: int) -> Iterator[list[Record]]:
    for batch in batches:
        with suppress(UnreadableError):  # it is rejected once the shard runs again
            yield from batch.pieces(start)


async def forward_only(
    forwarder: Forwarder,
    brokers: BrokerClient,
    producer: TransactionalProducer,
    state: Partition,
    sources: list[Partition],
    progress: Progress,
) -> None:
    """For a halted shard: forward what belongs to others, and leave its own input unread. Ends only by an exception."""
    committing = asyncio.Lock()

    async def follow(source: Partition) -> None:
        current_id = await topic_id(brokers, source)
        is_same = progress.topic_ids.get(source.topic) in (None, current_id)
        start = offset = progress.offsets.get(source, 0) if is_same else 0
        if (before := forwarder.done.get(source)) is not None and offset < before.stop:
            start, offset = before.start, before.stop
        while True:
            try:
                fetched = await brokers.fetch(source, offset, wait_ms=FETCH_WAIT_MS)
            except OutOfRangeError:
                start = offset = await brokers.start(source)
                continue
            for piece in _pieces(fetched.batches, offset):
                async with committing:
                    for record in piece:
                        forwarder.forward(source, record, cell_of(record.value), read_trace(record.headers))
                    if forwarder.outgoing:
                        forwarder.done[source] = Stretch(start, piece[-1].offset + 1, current_id)
                        transaction = producer.begin()
                        while forwarder.outgoing:
                            transaction.add(*forwarder.outgoing.popitem())
                        transaction.add(state, [stretches_record(forwarder.done)])
                        await producer.commit(transaction)
                await asyncio.sleep(0)
            offset = fetched.next_offset

    await run_together(*map(follow, sources))
