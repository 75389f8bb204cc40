"""Waiting for the owners of other shards to forward what their partitions hold."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.pipeline.group_offsets import GroupOffsets

log = logging.getLogger("placement_worker.kafka.inputs")  # a released value of the `logger` field

_POLL_SECONDS = 0.05

Ends = Callable[[list[Partition]], Awaitable[dict[Partition, int]]]


class OtherShards:
    """Follows their progress through the group's offsets. A partition that stalls is passed over until it moves."""

    def __init__(self, brokers: BrokerClient, group: GroupOffsets, shard: int, patience: float) -> None:
        self._brokers, self._group, self._shard, self._patience = brokers, group, shard, patience
        self._stalled: dict[Partition, int | None] = {}  # each with the offset at which it stands

    async def wait(self, sources: list[Partition], ends_of: Ends) -> None:
        """Until each of these partitions has been dealt with up to its present end, or makes no progress."""
        loop = asyncio.get_running_loop()
        ends: dict[Partition, int] | None = None
        behind: dict[Partition, int | None] = {}
        try:
            async with asyncio.timeout(self._patience) as timeout:
                while sources:
                    try:
                        done = await self._group.committed(sources)
                        if ends is None:  # not of stalled partitions, whose leaders may be away
                            sources = [source for source in sources if not self._still_stalled(source, done)]
                            behind = {source: done.get(source) for source in sources}
                            ends = await ends_of(sources)
                        sources = [source for source in sources if done.get(source, 0) < ends.get(source, 0)]
                        if (standing := {source: done.get(source) for source in sources}) != behind:
                            behind = standing
                            timeout.reschedule(loop.time() + self._patience)
                    except UnavailableError:
                        await self._brokers.refresh()
                    if sources:
                        await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            self._stalled |= behind
            log.warning(
                "going on without the backlog of partitions that make no progress",
                extra={"partition": self._shard, "topic": sources[0].topic},
            )

    def _still_stalled(self, source: Partition, done: dict[Partition, int]) -> bool:
        if source in self._stalled and self._stalled[source] != done.get(source):
            del self._stalled[source]
        return source in self._stalled
