"""Read-only access to the committed state, for clients and operators' commands. Running workers notice nothing."""

from collections.abc import AsyncIterator

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_fixed

from placement_worker.engine import Config, Engine, Replica
from placement_worker.events.model import Policy
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.ownership.shard_map import ShardMap, read_shard_map, shard_of
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.state_topic import replay
from placement_worker.kafka.topics import partition_counts

__all__ = ["load_cell", "load_shards", "stored_shard_map"]


async def stored_shard_map(brokers: BrokerClient, connection: Connection) -> ShardMap:
    """The shard map of an installation that a worker has set up. Creates nothing."""
    state = connection.topics.state
    if await partition_counts(brokers, [state]):
        brokers.follow([state])
        if shard_map := await read_shard_map(brokers, state):
            return shard_map
    raise SetupError(f"no worker has run with prefix {connection.prefix!r} on {connection.bootstrap_servers}")


async def load_cell(connection: Connection, cell: str, defaults: Policy | None = None) -> Engine:
    """An engine with the committed state of one cell."""
    async with connect(connection) as brokers:
        shard_map = await stored_shard_map(brokers, connection)
        source = Partition(connection.topics.state, shard_of(cell, shard_map.shards))
        return await _load(brokers, source, defaults, cell)


async def load_shards(connection: Connection, defaults: Policy | None = None) -> AsyncIterator[Engine]:
    """The committed state of all cells, as one engine for each shard in turn."""
    async with connect(connection) as brokers:
        for shard in range((await stored_shard_map(brokers, connection)).shards):
            yield await _load(brokers, Partition(connection.topics.state, shard), defaults, None)


async def _load(brokers: BrokerClient, source: Partition, defaults: Policy | None, cell: str | None) -> Engine:
    async def attempt() -> Engine:
        await brokers.refresh()
        return (await replay(brokers, source, Replica(Config(defaults or Policy()), cell))).engine

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(0.5), stop=stop_after_delay(10), reraise=True
    )
    return await retrying(attempt)
