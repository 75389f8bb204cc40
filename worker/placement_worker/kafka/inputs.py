"""All the input of one home, and how much the engine may decide while some of it is still to come."""

import asyncio
import logging
from collections.abc import Coroutine

from placement_worker.engine import Hold
from placement_worker.kafka.brokers import Brokers, Partition
from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.feed import Feed
from placement_worker.kafka.group import Group
from placement_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5.0  # with other partitions that make no progress


class Inputs:
    def __init__(
        self, settings: WorkerSettings, brokers: Brokers, group: Group, offsets: dict[Partition, int], home: int
    ) -> None:
        self.wake = asyncio.Event()
        self._settings, self._brokers, self._group, self._home = settings, brokers, group, home
        topics = settings.topics
        nodes = {
            source.partition: Feed(brokers, source, offset, self.wake)
            for source, offset in offsets.items()
            if source.topic == topics.nodes
        }
        self._nodes = list(nodes.values())
        self._tasks = [
            Feed(brokers, source, offset, self.wake, precursor=nodes.get(source.partition))
            for source, offset in offsets.items()
            if source.topic == topics.tasks
        ]
        self.feeds = self._nodes + self._tasks
        self._nodes_forwarded = self._tasks_forwarded = False
        self._admitted = set(self._nodes)

    @property
    def hold(self) -> Hold:
        if not (self._nodes_forwarded and all(feed.caught_up for feed in self._nodes)):
            return Hold.ROUNDS
        if not (self._tasks_forwarded and all(feed.caught_up for feed in self._tasks)):
            return Hold.EXPIRY
        return Hold.NONE

    @property
    def positions(self) -> dict[Partition, int]:
        return {feed.source: feed.position for feed in self.feeds}

    @property
    def lag(self) -> int:
        return sum(max(0, feed.end - feed.position) for feed in self.feeds)

    @property
    def ready(self) -> bool:
        return any(feed.ready and self.may_apply(feed) for feed in self.feeds)

    def may_apply(self, feed: Feed) -> bool:
        """Tasks stay in Kafka while no round can run, so that their time doesn't start."""
        return feed in self._admitted and (feed in self._nodes or self.hold is not Hold.ROUNDS)

    def routines(self) -> list[Coroutine[None, None, None]]:
        """What must run beside the rounds."""
        fetching = [feed.run(self._settings.skip_lost_input) for feed in self.feeds]
        return [*fetching, self._await_forwarding(), *map(self._admit, self._tasks)]

    async def _admit(self, feed: Feed) -> None:
        """The first tasks may come long after the start, right behind the first nodes: wait for those once more."""
        await feed.started.wait()
        await self._await_others(self._nodes)
        self._admitted.add(feed)
        self.wake.set()

    async def _await_forwarding(self) -> None:
        await self._await_others(self._nodes)
        self._nodes_forwarded = True
        self.wake.set()
        await self._await_others(self._tasks)
        self._tasks_forwarded = True
        self.wake.set()

    async def _await_others(self, feeds: list[Feed]) -> None:
        """Part of this home's backlog may lie on other partitions: let their owners forward it first."""
        own = next(feed for feed in feeds if feed.source.partition == self._home)
        mine = {feed.source for feed in self.feeds}
        others = [source for source in self._group.sources if source.topic == own.source.topic and source not in mine]
        if not others:
            return
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS) as patience:
                await self._follow(others, own, patience)
        except TimeoutError:
            log.warning(
                "going on without the backlog of partitions that make no progress",
                extra={"partition": self._home, "topic": own.source.topic},
            )

    async def _follow(self, others: list[Partition], own: Feed, patience: asyncio.Timeout) -> None:
        ends, seen = None, None
        while True:
            try:
                if ends is None:
                    ends = await self._brokers.stable_ends(others)
                done = await self._group.committed(list(ends))
                ends = {source: end for source, end in ends.items() if done.get(source, 0) < end}
                if not ends:
                    own.extend_backlog(await self._brokers.end(own.source))
                    return
                if done != seen:
                    seen = done
                    patience.reschedule(asyncio.get_running_loop().time() + _PATIENCE_SECONDS)
            except UnavailableError:
                await self._brokers.refresh()
            await asyncio.sleep(0.1)
