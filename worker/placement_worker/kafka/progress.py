"""How far a shard has read its input. Each transaction stores it, as its last record in the state topic."""

from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.record_batches import Batch
from placement_worker.kafka.io.transactional_producer import Outgoing
from placement_worker.kafka.shell_records import pack, unpack

PROGRESS_KEY = b'["home","progress"]'


def progress_record(offsets: dict[Partition, int]) -> Outgoing:
    """The input offsets that a transaction's state includes. Topics go without their prefix."""
    rows = [(topic.rpartition(".")[2], partition, offset) for (topic, partition), offset in offsets.items()]
    return PROGRESS_KEY, pack(rows), []


def read_progress(source: Partition, value: bytes | None) -> dict[Partition, int]:
    prefix = source.topic.rpartition(".")[0]
    rows = unpack(value, tuple[int, list[tuple[str, int, int]]])[1]
    return {Partition(f"{prefix}.{name}", index): at for name, index, at in rows}


def latest_progress(source: Partition, batches: list[Batch]) -> dict[Partition, int]:
    """How far the input has been applied, by the last word on it in these batches of the state topic."""
    for batch in reversed(batches):
        for record in reversed(batch.records(0)):
            if record.key == PROGRESS_KEY:
                return read_progress(source, record.value)
    return {}
