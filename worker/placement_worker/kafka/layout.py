"""Which partition is a cell's home.

The number of homes is fixed by the first record ever written to partition 0 of the state topic. Each candidate has
a key of its own, so compaction keeps the first one first, and adding partitions can never move a cell.
"""

import secrets
from typing import NamedTuple, TypeVar

import msgspec
from aiokafka.partitioner import murmur2
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from placement_worker.engine import FORMAT_VERSION, StateError
from placement_worker.kafka.brokers import REQUEST_TIMEOUT_MS, Brokers, Partition, check
from placement_worker.kafka.errors import SetupError, UnavailableError

__all__ = ["Layout", "home_of", "read_layout"]

T = TypeVar("T")
_KEY_START = b'["home","layout",'


class Layout(NamedTuple):
    homes: int
    stamp_key: bytes  # signs the source of forwarded records


def home_of(cell: str, homes: int) -> int:
    """Where Java's and aiokafka's default partitioners put a record whose key is the cell."""
    return int(murmur2(cell.encode()) & 0x7FFFFFFF) % homes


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


async def read_layout(brokers: Brokers, state_topic: str) -> Layout | None:
    """None until a worker has run."""
    source = Partition(state_topic, 0)
    fetched = await brokers.fetch(source, await brokers.start(source), size=1024)
    if not fetched.batches:
        return None
    records = fetched.batches[0].records(0)
    if not (records and (records[0].key or b"").startswith(_KEY_START)):
        raise SetupError(
            f"topic {state_topic} doesn't start with a worker's first record: it was truncated, or something else "
            "writes to it. Restore it from a backup, or use another prefix"
        )
    _, homes, stamp_key = unpack(records[0].value, tuple[int, int, bytes])
    return Layout(homes, stamp_key)


async def settle_layout(brokers: Brokers, state_topic: str, homes: int) -> Layout:
    """The stored layout. If there is none, propose one with this many homes; the first proposal wins."""
    if layout := await read_layout(brokers, state_topic):
        return layout
    batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1024)
    key = _KEY_START + b'"%s"]' % secrets.token_hex(8).encode()
    batch.append(0, None, key, pack(homes, secrets.token_bytes(32)), [])
    request = ProduceRequest(None, -1, REQUEST_TIMEOUT_MS // 2, [(state_topic, [(0, bytes(batch.build()))])])
    response = await brokers.ask(request, await brokers.leader(Partition(state_topic, 0)))
    check(response.topics[0][1][0][1], state_topic, "Write")
    if layout := await read_layout(brokers, state_topic):
        return layout
    raise UnavailableError(f"the first record of {state_topic} is not visible yet")
