"""Whether a cell has had decisions after some `seq`, when the decisions topic holds none of that cell's."""

import logging
from functools import partial

import msgspec

from placement_worker.client.errors import DecisionsLostError
from placement_worker.client.reading import heading_of
from placement_worker.engine.store.records import CellRecord, encode
from placement_worker.kafka.errors import OutOfRangeError, SetupError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.io.tail import retry_until_available, tail
from placement_worker.kafka.settings import Topics
from placement_worker.kafka.topics import partition_counts

log = logging.getLogger(__name__)


def lost(topic: str, cell: str, first: int, last: int) -> DecisionsLostError:
    return DecisionsLostError(f"{topic} no longer holds decisions {first} to {last} of cell {cell!r}")


async def check_nothing_expired(
    brokers: BrokerClient, topics: Topics, read: dict[Partition, int], cell: str, seq: int, *, must_know: bool
) -> None:
    """`read` is how far each partition was read from its start, without a decision of the cell."""
    try:
        latest = max([await _stored_seq(brokers, topics, source.partition, cell) for source in read])
    except SetupError as error:  # a consumer needs no right to the state topic
        if not any([await retry_until_available(brokers, partial(brokers.start, source)) for source in read]):
            return
        doubt = (
            f"{topics.decisions} has lost its oldest records and holds no decision of cell {cell!r}, so any after "
            f"{seq} have expired. Only {topics.state} can tell whether there were any ({error})"
        )
        if must_know:
            raise DecisionsLostError(doubt) from None
        log.warning("%s. The cell's next decision will show it", doubt)
        return
    if latest > seq and not await _holds_any(brokers, read, cell):
        raise lost(topics.decisions, cell, seq + 1, latest)


async def _stored_seq(brokers: BrokerClient, topics: Topics, shard: int, cell: str) -> int:
    counts = await retry_until_available(brokers, partial(partition_counts, brokers, [topics.state]))
    if not counts:
        raise SetupError(f"topic {topics.state} is missing")
    if shard >= counts[topics.state]:
        return 0
    brokers.follow([topics.decisions, topics.state])
    source, key, value = Partition(topics.state, shard), encode(("cell", cell)), None
    offset = await retry_until_available(brokers, partial(brokers.start, source))
    while True:  # to the end that the last fetch reports: compaction may drop a record for one past an earlier end
        fetched = await retry_until_available(brokers, partial(brokers.fetch, source, offset))
        for batch in fetched.batches:
            for record in batch.records(offset):
                if record.key == key:
                    value = record.value
        if (offset := fetched.next_offset) >= fetched.stable_end:
            break
    try:
        return 0 if value is None else msgspec.json.decode(value, type=CellRecord).seq
    except msgspec.DecodeError as error:
        raise SetupError(f"the cell's record there can't be read: {error}") from None


async def _holds_any(brokers: BrokerClient, read: dict[Partition, int], cell: str) -> bool:
    """The state may count decisions that were made since. The stream judges those by their `seq`."""
    for source, offset in read.items():
        end = await retry_until_available(brokers, partial(brokers.end, source))
        try:
            async for stretch in tail(brokers, source, offset, end):
                if any(heading and heading.cell == cell for heading in map(heading_of, stretch.records())):
                    return True
        except OutOfRangeError:
            continue
    return False
