"""Read-only access to the committed state, for clients and operators' commands. Running workers notice nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

from placement_worker.engine import Config, Engine, Replica
from placement_worker.events.model import Policy
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.ownership.shard_map import ShardMap, read_shard_map, shard_of
from placement_worker.kafka.settings import Connection, ConnectionWithPolicy
from placement_worker.kafka.shell_records import MARKER_KEY, read_defaults
from placement_worker.kafka.state_topic import StaleCopyError, StateReader
from placement_worker.kafka.topics import partition_counts

__all__ = ["load_cell", "load_shards", "stored_shard_map"]

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10  # without progress


async def stored_shard_map(brokers: BrokerClient, connection: Connection) -> ShardMap:
    """The shard map of an installation that a worker has set up. Creates nothing."""
    state = connection.topics.state
    if await partition_counts(brokers, [state]):
        brokers.follow([state])
        if shard_map := await read_shard_map(brokers, state):
            return shard_map
    raise SetupError(f"no worker has run with prefix {connection.prefix!r} on {connection.bootstrap_servers}")


async def load_cell(connection: Connection, cell: str) -> Engine:
    """An engine with the committed state of one cell, and the policy defaults of the worker that last took it."""
    async with connect(connection) as brokers:
        shard_map = await stored_shard_map(brokers, connection)
        source = Partition(connection.topics.state, shard_of(cell, shard_map.shards))
        return await _load(brokers, source, connection, cell)


async def load_shards(connection: Connection) -> AsyncIterator[Engine]:
    """The committed state of all cells, as one engine for each shard in turn."""
    async with connect(connection) as brokers:
        for shard in range((await stored_shard_map(brokers, connection)).shards):
            yield await _load(brokers, Partition(connection.topics.state, shard), connection, None)


async def _load(brokers: BrokerClient, source: Partition, connection: Connection, cell: str | None) -> Engine:
    replica, given = Replica(Config(), cell), {}
    if isinstance(connection, ConnectionWithPolicy):
        given = {name: getattr(connection.policy, name) for name in connection.policy_fields}
    reader = StateReader(source, replica)
    records, advanced = 0, time.monotonic()
    while True:
        try:
            await brokers.refresh()
            await reader.read_to_end(brokers)
            replica.set_defaults(Policy(**read_defaults(reader.own[MARKER_KEY]) | given))
            engine = (await reader.restore(brokers)).engine
            break
        except UnavailableError as error:
            if reader.records > records:
                records, advanced = reader.records, time.monotonic()
            if isinstance(error, StaleCopyError) or time.monotonic() - advanced > _PATIENCE_SECONDS:
                raise
            await asyncio.sleep(0.5)
    for fault in reader.strays.values():
        log.warning("Left out a record that no worker wrote to %s: %s", source, fault)
    return engine
