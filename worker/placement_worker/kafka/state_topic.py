"""The state topic: replaying one partition into an engine."""

import asyncio
import time
from typing import NamedTuple

from placement_worker.engine import Engine, Replica
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.progress import PROGRESS_KEY
from placement_worker.kafka.shell_records import SHELL_KEYS
from placement_worker.kafka.topics import checked_config

_STALL_SECONDS = 45  # a dead owner's transaction has timed out by then


class Restored(NamedTuple):
    """The result of a replay."""

    engine: Engine
    progress: bytes | None  # the value of the latest progress record
    records: int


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
                if not key.startswith(SHELL_KEYS):
                    add(key, record.value)
                elif key == PROGRESS_KEY:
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
    return Restored(replica.engine, progress, count)
