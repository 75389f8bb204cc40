"""Reads the rejected topic."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec

from placement_worker.events.decisions import EventRejected
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.io.tail import tail
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.topics import partition_counts


async def read_rejections(
    connection: Connection, take: Callable[[EventRejected], None], from_start: bool, follow: bool
) -> None:
    """Each partition's committed ones in order. Without `follow` it ends where the topic ends now."""
    topic = connection.topics.rejected
    async with connect(connection) as brokers:
        if not (counts := await partition_counts(brokers, [topic])):
            raise SetupError(f"no worker has run with prefix {connection.prefix!r} on {connection.bootstrap_servers}")
        brokers.follow([topic])

        async def read(source: Partition) -> None:
            end = await brokers.end(source)
            start = await brokers.start(source) if from_start else end
            async for stretch in tail(brokers, source, start, None if follow else end):
                for record in stretch.records():
                    with suppress(msgspec.DecodeError):  # no worker wrote it
                        take(msgspec.json.decode(record.value or b"", type=EventRejected))

        try:
            async with asyncio.TaskGroup() as group:
                for index in range(counts[topic]):
                    group.create_task(read(Partition(topic, index)))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
