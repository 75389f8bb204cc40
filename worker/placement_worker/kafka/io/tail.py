"""Reads one partition's committed records for a client, through changes of leader and outages."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from placement_worker.kafka.errors import OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch, Record

T = TypeVar("T")
_RETRY_SECONDS = 0.25
_FIRST_WINDOW, _LARGEST_WINDOW = 1000, 16_000  # offsets


class OffsetRange(NamedTuple):
    """The committed records from one offset up to another."""

    start: int
    end: int
    batches: list[Batch]

    def records(self) -> Iterator[Record]:
        return (record for batch in self.batches for record in batch.records(self.start) if record.offset < self.end)


async def retry_until_available(brokers: BrokerClient, call: Callable[[], Awaitable[T]]) -> T:
    """Try until Kafka answers. The caller sets the limit."""
    while True:
        try:
            return await call()
        except OutOfRangeError:  # asking again won't bring the records back
            raise
        except UnavailableError:
            await asyncio.sleep(_RETRY_SECONDS)
            await brokers.refresh()


async def tail(
    brokers: BrokerClient, source: Partition, offset: int, until: int | None = None
) -> AsyncIterator[OffsetRange]:
    """From `offset` up to `until`, or for ever. Raises OutOfRangeError if the log doesn't hold `offset`."""
    while until is None or offset < until:
        fetched = await retry_until_available(brokers, partial(brokers.fetch, source, offset, wait_ms=FETCH_WAIT_MS))
        if fetched.next_offset > offset:
            end = fetched.next_offset if until is None else min(fetched.next_offset, until)
            yield OffsetRange(offset, end, fetched.batches)
            offset = end


async def with_commit_markers(stretches: AsyncIterator[OffsetRange]) -> AsyncIterator[OffsetRange]:
    """The same records, but a transaction's last ones come with its marker, even if a fetch ends between the two."""
    held: OffsetRange | None = None
    async for start, end, batches in stretches:
        if held is not None:
            start, batches, held = held.start, held.batches + batches, None
        if batches and batches[-1].transactional and batches[-1].next_offset == end:
            cut = max(start, batches[-2].next_offset) if len(batches) > 1 else start
            held, end, batches = OffsetRange(cut, end, batches[-1:]), cut, batches[:-1]
        if end > start:
            yield OffsetRange(start, end, batches)
    if held is not None:
        yield held


async def backwards(brokers: BrokerClient, source: Partition, end: int) -> AsyncIterator[list[Record]]:
    """The records before `end`, latest first, some at a time."""
    window = _FIRST_WINDOW
    while (start := max(await brokers.start(source), end - window)) < end:
        yield [record async for stretch in tail(brokers, source, start, end) for record in stretch.records()][::-1]
        end, window = start, min(2 * window, _LARGEST_WINDOW)
