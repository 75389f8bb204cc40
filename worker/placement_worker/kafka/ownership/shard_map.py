"""Which shard a cell belongs to.

The number of shards is fixed by the first record ever written to partition 0 of the state topic. Each candidate has
a key of its own, so compaction keeps the first one first, and adding partitions can never move a cell.
"""

import secrets
from itertools import islice
from typing import NamedTuple

from aiokafka.partitioner import murmur2
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import REQUEST_TIMEOUT_MS, BrokerClient, Partition, check
from placement_worker.kafka.shell_records import pack, unpack

__all__ = ["ShardMap", "read_shard_map", "shard_of"]

_KEY_START = b'["home","layout",'


class ShardMap(NamedTuple):
    """What all workers of an installation must agree on to route a record."""

    shards: int
    signing_key: bytes  # signs the source of forwarded records


def shard_of(cell: str, shards: int) -> int:
    """Where Java's and aiokafka's default partitioners put a record whose key is the cell."""
    return int(murmur2(cell.encode()) & 0x7FFFFFFF) % shards


async def read_shard_map(brokers: BrokerClient, state_topic: str) -> ShardMap | None:
    """None until a worker has run."""
    source = Partition(state_topic, 0)
    fetched = await brokers.fetch(source, await brokers.start(source), size=1024)
    if not fetched.batches:
        return None
    records = list(islice(fetched.batches[0].records(0), 1))
    if not (records and (records[0].key or b"").startswith(_KEY_START)):
        raise SetupError(
            f"topic {state_topic} doesn't start with a worker's first record: it was truncated, or something else "
            "writes to it. Restore it from a backup, or use another prefix"
        )
    _, shards, signing_key = unpack(records[0].value, tuple[int, int, bytes])
    return ShardMap(shards, signing_key)


async def ensure_shard_map(brokers: BrokerClient, state_topic: str, shards: int) -> ShardMap:
    """The stored shard map. If there is none, propose one with this many shards; the first proposal wins."""
    if shard_map := await read_shard_map(brokers, state_topic):
        return shard_map
    batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1024)
    key = _KEY_START + b'"%s"]' % secrets.token_hex(8).encode()
    batch.append(0, None, key, pack(shards, secrets.token_bytes(32)), [])
    request = ProduceRequest(None, -1, REQUEST_TIMEOUT_MS // 2, [(state_topic, [(0, bytes(batch.build()))])])
    response = await brokers.ask(request, await brokers.leader(Partition(state_topic, 0)))
    check(response.topics[0][1][0][1], state_topic, "Write")
    if shard_map := await read_shard_map(brokers, state_topic):
        return shard_map
    raise UnavailableError(f"the first record of {state_topic} is not visible yet")
