"""Single requests to a Kafka cluster, typed, with its error codes turned into ours."""

from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.structs import TopicPartition

from placement_worker.kafka.errors import OutOfRangeError, SetupError, UnavailableError
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.dialer import dialer_for
from placement_worker.kafka.io.links import Links
from placement_worker.kafka.io.record_batches import Batch, committed_batches
from placement_worker.kafka.settings import Connection

REQUEST_TIMEOUT_MS = 10_000
FETCH_BYTES = 1 << 20
FETCH_WAIT_MS = 1000
_THROTTLED_FETCH_BYTES = 64 << 10
_EARLIEST, _LATEST = -2, -1


class Partition(NamedTuple):
    """One partition of one topic."""

    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]"


class Fetched(NamedTuple):
    """The committed records that one fetch returned, and where the log ends."""

    batches: list[Batch]
    next_offset: int
    stable_end: int  # where the first open transaction starts, else the end
    end: int


class BrokerClient:
    """Sends single requests to the right broker."""

    def __init__(self, client: Any, links: Links) -> None:
        self._client, self._links = client, links

    @property
    def throttled_at(self) -> float:
        """The latest moment, by `time.monotonic`, at which a quota held this client back; -inf if none has."""
        return self._links.throttled_at

    @property
    def count(self) -> int:
        return len(self._client.cluster.brokers())

    def follow(self, topics: Iterable[str]) -> None:
        """Track these topics' leaders. They must exist: asking for a missing one can make Kafka create it."""
        self._client.set_topics(list(topics))

    async def ask(self, request: Any, broker: int | None = None, lane: Hashable = ConnectionGroup.DEFAULT) -> Any:
        """Each `lane` is a connection of its own, so that a long poll holds up nothing else."""
        try:
            broker = self._client.get_random_node() if broker is None else broker
            return await self._client.send(broker, request, group=lane)
        except errors.NodeNotReadyError as error:
            raise UnavailableError(f"broker {broker} doesn't answer ({error.args[0]})") from None
        except errors.KafkaError as error:
            raise UnavailableError(f"broker {broker} doesn't answer ({type(error).__name__})") from None

    async def refresh(self) -> None:
        """Look for the leaders again, from the bootstrap servers if no known broker answers."""
        if not await self._client.force_metadata_update():
            with suppress(UnavailableError, SetupError):
                await self._client.bootstrap()

    async def fetch(self, source: Partition, offset: int, size: int = FETCH_BYTES, wait_ms: int = 0) -> Fetched:
        """Read committed records, waiting up to `wait_ms` for some, and for as long as a quota demands."""
        while True:
            request = FetchRequest(wait_ms, 1, size, 1, [(source.topic, [(source.partition, offset, size)])])
            response = await self.ask(request, await self.leader(source), lane=source)
            if response.topics or not response.throttle_time_ms:
                break
            # A broker withholds all of a reply that would pass the quota, so a smaller one gets through sooner.
            size = min(size, max(size // 2, _THROTTLED_FETCH_BYTES))
        if not response.topics:
            raise UnavailableError(f"the broker put off a fetch of {source}")
        _, code, end, stable_end, _, aborted, *_, data = response.topics[0][1][0]
        check(code, source.topic, "Read")
        batches = committed_batches(data or b"", aborted or [])
        return Fetched(batches, max(offset, batches[-1].next_offset) if batches else offset, stable_end, end)

    async def start(self, source: Partition) -> int:
        return (await self._offsets([source], _EARLIEST, False))[source]

    async def end(self, source: Partition) -> int:
        """The end of the log, open transactions included."""
        return (await self._offsets([source], _LATEST, False))[source]

    async def ends(self, sources: list[Partition]) -> dict[Partition, int]:
        """The same for several partitions."""
        return await self._offsets(sources, _LATEST, False)

    async def stable_ends(self, sources: list[Partition]) -> dict[Partition, int]:
        """Where committed input ends, for those of the partitions that hold any."""
        starts = await self._offsets(sources, _EARLIEST, True)
        ends = await self._offsets(sources, _LATEST, True)
        return {source: end for source, end in ends.items() if end > starts[source]}

    async def _offsets(self, sources: list[Partition], which: int, committed: bool) -> dict[Partition, int]:
        wanted: dict[int, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        for source in sources:
            wanted[await self.leader(source)][source.topic].append((source.partition, which))
        offsets = {}
        for leader, topics in wanted.items():
            response = await self.ask(OffsetRequest(-1, int(committed), list(topics.items())), leader)
            for topic, partitions in response.topics:
                for partition, code, _, offset in partitions:
                    check(code, topic, "Describe")
                    offsets[Partition(topic, partition)] = offset
        return offsets

    async def leader(self, source: Partition) -> int:
        key = TopicPartition(*source)
        leader: int | None = self._client.cluster.leader_for_partition(key)
        if leader is None or leader < 0:
            await self.refresh()
            leader = self._client.cluster.leader_for_partition(key)
        if leader is None or leader < 0:
            raise UnavailableError(f"{source} has no leader")
        return leader


def check(code: int, topic: str, right: str) -> None:
    """Raise for the error code of a request that needs `right` on `topic`."""
    if not code:
        return
    kind = errors.for_code(code)
    if kind is errors.OffsetOutOfRangeError:
        raise OutOfRangeError(f"topic {topic} does not hold the offset asked for")
    if kind in (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError):
        raise SetupError(f"not allowed to use topic {topic}: grant this user {right} on it")
    raise UnavailableError(f"topic {topic} is not available: {kind.__name__} (error {code})")


@asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator[BrokerClient]:
    """Raises SetupError if the cluster refuses these settings, and UnavailableError if it doesn't answer."""
    client = AIOKafkaClient(**dialer_for(connection).options(), request_timeout_ms=REQUEST_TIMEOUT_MS)
    links = Links(client, connection)
    try:
        await client.bootstrap()
        yield BrokerClient(client, links)
    finally:
        await aiokafka_compat.close_client(client)
