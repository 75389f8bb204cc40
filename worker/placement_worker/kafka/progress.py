"""How far a shard has read its input. Each transaction stores it, as its last record in the state topic."""

from collections.abc import Mapping
from typing import NamedTuple

from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.record_batches import Batch
from placement_worker.kafka.io.transactional_producer import Outgoing
from placement_worker.kafka.shell_records import pack, unpack

PROGRESS_KEY = b'["home","progress"]'
# Release 0.1 refuses a record with more fields, but ignores a row for a topic that it doesn't know. So a topic's id is
# a row too, named NAME:ID, with this in place of a partition.
_ID_ROW = -1


class Progress(NamedTuple):
    """Input offsets, and the ids of the topics that they are offsets of."""

    offsets: dict[Partition, int]
    topic_ids: dict[str, str]


def progress_record(offsets: dict[Partition, int], topic_ids: Mapping[str, str] | None = None) -> Outgoing:
    """The input offsets that a transaction's state includes. Topics go without their prefix."""
    rows = [(topic.rpartition(".")[2], partition, offset) for (topic, partition), offset in offsets.items()]
    rows += [(f"{topic.rpartition('.')[2]}:{found}", _ID_ROW, 0) for topic, found in (topic_ids or {}).items()]
    return PROGRESS_KEY, pack(rows), []


def parse_progress(source: Partition, value: bytes | None) -> Progress:
    prefix = source.topic.rpartition(".")[0]
    progress = Progress({}, {})
    for name, index, offset in unpack(value, tuple[int, list[tuple[str, int, int]]])[1]:
        if index == _ID_ROW:
            topic, _, found = name.partition(":")
            progress.topic_ids[f"{prefix}.{topic}"] = found
        else:
            progress.offsets[Partition(f"{prefix}.{name}", index)] = offset
    return progress


def read_progress(source: Partition, value: bytes | None) -> dict[Partition, int]:
    return parse_progress(source, value).offsets


def latest_progress(source: Partition, batches: list[Batch]) -> dict[Partition, int]:
    """How far the input has been applied, by the last word on it in these batches of the state topic."""
    for batch in reversed(batches):
        latest = None
        for record in batch.records(0):
            if record.key == PROGRESS_KEY:
                latest = record
        if latest is not None:
            return read_progress(source, latest.value)
    return {}
