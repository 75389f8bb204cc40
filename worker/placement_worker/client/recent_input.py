"""What a cell's input has named lately. The state doesn't show a repeat, nor what a worker has yet to read."""

from typing import NamedTuple

from placement_worker.events.model import NodeUpdate, TaskAdopt, TaskRequest, TaskUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.io.tail import backwards
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.topics import partition_counts
from placement_worker.wire.decode import decode


class Mentioned(NamedTuple):
    attempts: set[tuple[str, int]]
    nodes: set[str]


async def mentioned_since(connection: Connection, cell: str, since: int) -> Mentioned:
    """Requests, adoptions and updates on any partition, by their Kafka timestamps. `since` is in microseconds."""
    found = Mentioned(set(), set())
    async with connect(connection) as brokers:
        counts = await partition_counts(brokers, [connection.topics.nodes, connection.topics.tasks])
        brokers.follow(counts)
        sources = [Partition(topic, index) for topic, count in counts.items() for index in range(count)]
        for source, end in (await brokers.stable_ends(sources)).items():
            async for records in backwards(brokers, source, end):
                recent = [record for record in records if (record.timestamp or 0) >= since // 1000]
                for record in recent:
                    _note(found, record.value or b"", cell)
                if records and not recent:
                    break
    return found


def _note(found: Mentioned, raw: bytes, cell: str) -> None:
    try:
        event = decode(raw)
    except Rejection:
        return
    if event.cell != cell:
        return
    if isinstance(event, TaskRequest | TaskUpdate):
        found.attempts.add((event.task, event.attempt or 0))
    if isinstance(event, NodeUpdate | TaskAdopt):
        found.nodes.add(event.node)
