"""The state topic: the worker's own records in it, and replaying one partition into an engine."""

import asyncio
import time
from typing import NamedTuple, TypeVar

import msgspec

from placement_worker.engine import FORMAT_VERSION, Engine, Replica, StateError
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch
from placement_worker.kafka.io.transactional_producer import Outgoing
from placement_worker.kafka.topics import checked_config

T = TypeVar("T")

# The keys of the records that the worker, not the engine, stores. "home" is the stored word for a shard.
_SHELL_KEYS = b'["home"'
_PROGRESS_KEY = b'["home","progress"]'
_STALL_SECONDS = 45  # a dead owner's transaction has timed out by then


def pack(*fields: object) -> bytes:
    """The value of one of the shell's own state records."""
    return msgspec.json.encode([FORMAT_VERSION, *fields])


def unpack(value: bytes | None, shape: type[T]) -> T:
    """The version and fields of such a record."""
    try:
        version, *_ = msgspec.json.decode(value or b"", type=list[object])
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StateError(
                f"the state has format version {version}, and this release reads up to {FORMAT_VERSION}: "
                "upgrade placement-worker"
            )
        return msgspec.json.decode(value or b"", type=shape)
    except (msgspec.DecodeError, ValueError) as error:
        raise StateError(f"a record in the state topic is damaged: {error}") from None


MARKER: Outgoing = (b'["home","taken"]', pack(), [])


class Restored(NamedTuple):
    """The result of a replay."""

    engine: Engine
    offsets: dict[Partition, int]  # where to go on reading input
    records: int


def progress_record(offsets: dict[Partition, int]) -> Outgoing:
    """The input offsets that a transaction's state includes. Topics go without their prefix."""
    rows = [(topic.rpartition(".")[2], partition, offset) for (topic, partition), offset in offsets.items()]
    return _PROGRESS_KEY, pack(rows), []


def _read_progress(source: Partition, value: bytes | None) -> dict[Partition, int]:
    prefix = source.topic.rpartition(".")[0]
    rows = unpack(value, tuple[int, list[tuple[str, int, int]]])[1]
    return {Partition(f"{prefix}.{name}", index): at for name, index, at in rows}


def latest_progress(source: Partition, batches: list[Batch]) -> dict[Partition, int]:
    """How far the input has been applied, by the last word on it in these batches of the state topic."""
    for batch in reversed(batches):
        for record in reversed(batch.records(0)):
            if record.key == _PROGRESS_KEY:
                return _read_progress(source, record.value)
    return {}


async def replay(
    brokers: BrokerClient, source: Partition, replica: Replica, marker: int = -1, budgets: Budgets = DEFAULT_BUDGETS
) -> Restored:
    """Read past the offset `marker`, and on to the committed end.

    The end is the one that the last fetch reports. An end taken earlier would not do: compaction may since have
    removed a record in favour of one beyond it.
    """
    config = await checked_config(brokers, source.topic, compacted=True)
    allowed = int(config["delete.retention.ms"]) / 2000
    offset = await brokers.start(source)
    progress, count = None, 0
    add = replica.apply
    began, advanced = None, time.monotonic()
    while True:
        asked = time.monotonic()
        wait_ms = FETCH_WAIT_MS if offset <= marker else 0
        fetched = await brokers.fetch(source, offset, budgets.replay_fetch_bytes, wait_ms)
        if began is not None and time.monotonic() - began > allowed:
            raise UnavailableError(
                f"reading {source} outlasted half of delete.retention.ms, so deletions may have been missed: "
                "raise that setting if this repeats"
            )
        for batch in fetched.batches:
            for record in batch.records(offset):
                key = record.key or b""
                if not key.startswith(_SHELL_KEYS):
                    add(key, record.value)
                elif key == _PROGRESS_KEY:
                    progress = record.value
            count += batch.size
            if batch.size > 100:
                await asyncio.sleep(0)
        if fetched.next_offset > offset:
            offset, began, advanced = fetched.next_offset, began or asked, time.monotonic()
        elif time.monotonic() - advanced > _STALL_SECONDS:
            raise UnavailableError(f"an open transaction holds up {source} at offset {offset}")
        if offset > marker and offset >= fetched.stable_end:
            break
    for _ in replica.promote():
        await asyncio.sleep(0)
    return Restored(replica.engine, _read_progress(source, progress) if progress else {}, count)
