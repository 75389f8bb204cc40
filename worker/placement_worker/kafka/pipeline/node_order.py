"""Makes a record on the tasks topic wait for the node updates that were sent before it.

With equal partition counts, a cell's key puts both on the same partition number, and forwarding keeps their order.
Otherwise the update may lie on any partition, so a task first waits for the other shards to forward theirs. Nodes
never wait for tasks, so shards can't wait for each other in a circle.
"""

import asyncio

from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.pipeline.group_offsets import GroupOffsets
from placement_worker.kafka.pipeline.other_shards import OtherShards
from placement_worker.kafka.pipeline.partition_reader import PartitionReader, Prerequisite
from placement_worker.kafka.settings import Topics


class NodeOrder:
    """Says how far one shard's nodes readers must have got before the tasks of a fetch are applied."""

    def __init__(
        self,
        brokers: BrokerClient,
        group: GroupOffsets,
        others: OtherShards,
        topics: Topics,
        nodes: list[PartitionReader],
        wake: asyncio.Event,
    ) -> None:
        self._brokers, self._group, self._others, self._topics, self._wake = brokers, group, others, topics, wake
        self._nodes = {reader.source: reader for reader in nodes}
        self._known: set[Partition] = set()  # never shrinks: the group knows none while it reconnects
        self._unsettled: list[Prerequisite] = []
        self._asked = asyncio.Event()

    async def prerequisite(self, tasks: Partition) -> Prerequisite:
        """For the records that have just been fetched from `tasks`."""
        for reader in self._nodes.values():
            reader.set_pause(0)
        self._known.update(self._group.sources)
        twin = self._nodes.get(Partition(self._topics.nodes, tasks.partition))
        if twin and 2 * sum(source.topic == tasks.topic for source in self._known) == len(self._known):
            return Prerequisite([(twin, await self._brokers.end(twin.source))])
        self._unsettled.append(prerequisite := Prerequisite(None))
        self._asked.set()
        return prerequisite

    async def run(self) -> None:
        """Settles prerequisites beside the readers, which go on fetching meanwhile."""
        while await self._asked.wait():
            self._asked.clear()
            settling, self._unsettled = self._unsettled, []
            elsewhere = [source for source in self._known - self._nodes.keys() if source.topic == self._topics.nodes]
            await self._others.wait(elsewhere, self._brokers.ends)
            ends = await self._own_ends()
            for prerequisite in settling:
                prerequisite.offsets = [(self._nodes[source], end) for source, end in ends.items()]
            self._wake.set()

    async def _own_ends(self) -> dict[Partition, int]:
        while True:
            try:
                return await self._brokers.ends(list(self._nodes))
            except UnavailableError:  # the readers of these partitions report the outage
                await asyncio.sleep(0.2)
                await self._brokers.refresh()
