"""Reading the state topic: for a worker that takes a home, and for anyone who only wants to look."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_fixed

from placement_worker.engine import Engine, Restorer
from placement_worker.events.model import Policy
from placement_worker.kafka.batches import Batch
from placement_worker.kafka.brokers import FETCH_WAIT_MS, Brokers, Partition, connect
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.layout import Layout, home_of, pack, read_layout, unpack
from placement_worker.kafka.producer import Outgoing
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.topics import checked_config, partition_counts

__all__ = ["load_cell", "load_homes", "stored_layout"]

_SHELL_KEYS = b'["home"'
_PROGRESS_KEY = b'["home","progress"]'
_FETCH_BYTES = 4 << 20
_STALL_SECONDS = 45  # a dead owner's transaction has timed out by then
MARKER: Outgoing = (b'["home","taken"]', pack(), [])


class Restored(NamedTuple):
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


async def replay(brokers: Brokers, source: Partition, restorer: Restorer, marker: int = -1) -> Restored:
    """Read past the offset `marker`, and on to the committed end.

    The end is the one that the last fetch reports. An end taken earlier would not do: compaction may since have
    removed a record in favour of one beyond it.
    """
    config = await checked_config(brokers, source.topic, compacted=True)
    allowed = int(config["delete.retention.ms"]) / 2000
    offset = await brokers.start(source)
    progress, count = None, 0
    add = restorer.add
    began, advanced = None, time.monotonic()
    while True:
        asked = time.monotonic()
        fetched = await brokers.fetch(source, offset, _FETCH_BYTES, FETCH_WAIT_MS if offset <= marker else 0)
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
    for _ in restorer.build():
        await asyncio.sleep(0)
    return Restored(restorer.engine, _read_progress(source, progress) if progress else {}, count)


async def stored_layout(brokers: Brokers, connection: Connection) -> Layout:
    """The layout of an installation that a worker has set up. Creates nothing."""
    state = connection.topics.state
    if await partition_counts(brokers, [state]):
        brokers.follow([state])
        if layout := await read_layout(brokers, state):
            return layout
    raise SetupError(f"no worker has run with prefix {connection.prefix!r} on {connection.bootstrap_servers}")


async def load_cell(connection: Connection, cell: str, defaults: Policy | None = None) -> Engine:
    """An engine with the committed state of one cell. It only reads: running workers notice nothing."""
    async with connect(connection) as brokers:
        layout = await stored_layout(brokers, connection)
        return await _load(brokers, Partition(connection.topics.state, home_of(cell, layout.homes)), defaults, cell)


async def load_homes(connection: Connection, defaults: Policy | None = None) -> AsyncIterator[Engine]:
    """The committed state of all cells, as one engine for each home in turn. It only reads."""
    async with connect(connection) as brokers:
        for home in range((await stored_layout(brokers, connection)).homes):
            yield await _load(brokers, Partition(connection.topics.state, home), defaults, None)


async def _load(brokers: Brokers, source: Partition, defaults: Policy | None, cell: str | None) -> Engine:
    async def attempt() -> Engine:
        await brokers.refresh()
        return (await replay(brokers, source, Restorer(defaults or Policy(), cell=cell))).engine

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(0.5), stop=stop_after_delay(10), reraise=True
    )
    return await retrying(attempt)
