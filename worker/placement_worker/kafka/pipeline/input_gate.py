"""All the input of one shard, and how much the engine may decide while some of it is still to come."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress

from placement_worker.engine import Hold
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.io.transactional_producer import Outgoing
from placement_worker.kafka.pipeline.group_offsets import GroupOffsets
from placement_worker.kafka.pipeline.node_order import NodeOrder
from placement_worker.kafka.pipeline.other_shards import OtherShards
from placement_worker.kafka.pipeline.partition_reader import PartitionReader
from placement_worker.kafka.pipeline.resuming import resume
from placement_worker.kafka.progress import Progress, parse_progress, progress_record
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.observe.troubles import Troubles


async def open_input(
    settings: WorkerSettings,
    budgets: Budgets,
    brokers: BrokerClient,
    group: GroupOffsets,
    sources: list[Partition],
    shard: int,
    progress: bytes | None,
    troubles: Troubles,
) -> "InputGate":
    """A shard's input, from where its latest progress record says."""
    stored = parse_progress(Partition(settings.topics.state, shard), progress) if progress else None
    start = await resume(brokers, sources, stored, settings.skip_lost_input)
    group.report({source: start.offsets[source] for source in sources})
    return InputGate(settings, budgets, brokers, group, sources, start, shard, troubles)


class InputGate:
    """Holds back tasks, rounds and expiry until the input that they depend on has been applied."""

    def __init__(
        self,
        settings: WorkerSettings,
        budgets: Budgets,
        brokers: BrokerClient,
        group: GroupOffsets,
        sources: list[Partition],
        start: Progress,
        shard: int,
        troubles: Troubles,
    ) -> None:
        self._start = start
        self.wake = asyncio.Event()
        self._settings, self._brokers, self._group, self._shard = settings, brokers, group, shard
        self._forwarding_wait = budgets.forwarding_wait_seconds
        topics = settings.topics

        def readers(topic: str, order: NodeOrder | None) -> list[PartitionReader]:
            known_id, after = start.topic_ids.get(topic), order.prerequisite if order else None
            return [
                PartitionReader(brokers, source, start.offsets[source], known_id, self.wake, troubles, after)
                for source in sources
                if source.topic == topic
            ]

        self._nodes = readers(topics.nodes, None)
        self._order = NodeOrder(brokers, group, self._other_shards(), topics, self._nodes, self.wake)
        self._tasks = readers(topics.tasks, self._order)
        self.readers = self._nodes + self._tasks
        self._nodes_forwarded = self._tasks_forwarded = False
        self._admitted = set(self._nodes)

    @property
    def hold(self) -> Hold:
        if not (self._nodes_forwarded and all(reader.caught_up for reader in self._nodes)):
            return Hold.ROUNDS
        if not (self._tasks_forwarded and all(reader.caught_up for reader in self._tasks)):
            return Hold.EXPIRY
        return Hold.NONE

    @property
    def seconds_behind(self) -> float:
        """All input that is older than this has been applied."""
        return time.monotonic() - min(reader.read_until() for reader in self.readers)

    @property
    def positions(self) -> dict[Partition, int]:
        return {reader.source: reader.position for reader in self.readers}

    def progress_record(self, positions: dict[Partition, int]) -> Outgoing:
        return progress_record(self._start.offsets | positions, self._start.topic_ids)

    @property
    def lag(self) -> int:
        return sum(max(0, reader.end - reader.position) for reader in self.readers)

    @property
    def ready(self) -> bool:
        return any(reader.ready and self.may_apply(reader) for reader in self.readers)

    def pace_nodes(self, seconds: float) -> None:
        """Let node events gather for so long between fetches, unless tasks wait behind them."""
        for reader in self._nodes:
            reader.set_pause(0 if any(each.buffered for each in self._tasks) else seconds)

    def may_apply(self, reader: PartitionReader) -> bool:
        """Tasks stay in Kafka while no round can run, so that their time doesn't start."""
        return reader in self._admitted and (reader in self._nodes or self.hold is not Hold.ROUNDS)

    def routines(self) -> list[Coroutine[None, None, None]]:
        """What must run beside the rounds."""
        fetching = [reader.run(self._settings.skip_lost_input) for reader in self.readers]
        return [*fetching, self._order.run(), self._await_forwarding(), *map(self._admit, self._tasks)]

    async def _admit(self, reader: PartitionReader) -> None:
        """The first tasks may come long after the start, right behind the first nodes: wait for those once more."""
        await reader.started.wait()
        await self._await_others(self._nodes)
        self._admitted.add(reader)
        self.wake.set()

    async def _await_forwarding(self) -> None:
        await self._await_others(self._nodes)
        self._nodes_forwarded = True
        self.wake.set()
        await self._await_others(self._tasks)
        self._tasks_forwarded = True
        self.wake.set()

    async def _await_others(self, readers: list[PartitionReader]) -> None:
        """Part of this shard's backlog may lie on other partitions: let their owners forward it first."""
        own = next(reader for reader in readers if reader.source.partition == self._shard)
        mine = {reader.source for reader in self.readers}
        others = [source for source in self._group.sources if source.topic == own.source.topic and source not in mine]
        if not others:
            return
        await self._other_shards().wait(others, self._brokers.stable_ends)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._forwarding_wait):
                while True:
                    try:
                        return own.extend_backlog(await self._brokers.end(own.source))
                    except UnavailableError:
                        await asyncio.sleep(0.1)
                        await self._brokers.refresh()

    def _other_shards(self) -> OtherShards:
        return OtherShards(self._brokers, self._group, self._shard, self._forwarding_wait)
