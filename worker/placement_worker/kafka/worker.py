"""The worker: sets up the topics, joins the group, and runs the shards that it is given."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from placement_worker.engine import Engine, StateError
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.concurrency import cancel
from placement_worker.kafka.crash_points import CrashHook, carry_on
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.ownership.membership import GroupMembership
from placement_worker.kafka.ownership.shard_map import ShardMap, ensure_shard_map, shard_of
from placement_worker.kafka.ownership.shard_owner import ShardOwner
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import check_partitions, ensure_topics
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import NotServingError, Observer, PartitionStatus

__all__ = ["Worker"]

log = logging.getLogger(__name__)

T = TypeVar("T")


class Worker:
    """Runs a `ShardOwner` for each shard that the group assigns to it.

    Await `run`, and cancel it to stop. It is also the `WorkerView` that HTTP handlers read.
    """

    def __init__(
        self,
        settings: WorkerSettings,
        observer: Observer | None = None,
        *,
        budgets: Budgets = DEFAULT_BUDGETS,
        crash_hook: CrashHook = carry_on,
    ) -> None:
        self._settings, self._budgets, self._crash_hook = settings, budgets, crash_hook
        self._observer = observer or Observer()
        self._shard_map: ShardMap | None = None
        self._group: GroupMembership | None = None
        self._owners: dict[int, ShardOwner] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._leaving: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._url: str | None = None

    @property
    def ready(self) -> bool:
        joined = self._group is not None and self._group.joined and not self._stopping
        return joined and all(status.state == "serving" for status in self.partitions())

    def partitions(self) -> list[PartitionStatus]:
        return [owner.status for _, owner in sorted(self._owners.items())]

    def shard_of(self, cell: str) -> int | None:
        return shard_of(cell, self._shard_map.shards) if self._shard_map else None

    def advertise(self, url: str) -> None:
        self._url = url

    def owners(self) -> Mapping[int, str]:
        return {} if self._group is None else self._group.urls

    async def read(self, partition: int, look: Callable[[Engine], T]) -> T:
        if partition not in self._owners:
            raise NotServingError(f"partition {partition} belongs to another worker")
        return await self._owners[partition].read(look)

    async def run(self) -> None:
        """Raises SetupError if it can't start as configured. Any later trouble is logged and outlived."""
        self._shard_map = shard_map = await self._prepare()
        self._group = GroupMembership(self._settings, self._budgets, shard_map.shards, self._url, self._assign)
        membership = asyncio.create_task(self._group.run())
        try:
            await asyncio.shield(membership)
        finally:
            # The shards stop first: leaving the group is what makes the others take over.
            self._stopping = True
            await cancel(*self._tasks.values())
            await asyncio.gather(*self._leaving, return_exceptions=True)
            await cancel(membership)

    async def _prepare(self) -> ShardMap:
        settings = self._settings
        outage = Outage(log, "waiting for Kafka", "Kafka is back", servers=settings.bootstrap_servers)

        async def attempt() -> ShardMap:
            try:
                async with connect(settings) as brokers:
                    counts = await ensure_topics(brokers, settings)
                    brokers.follow([settings.topics.state])
                    shard_map = await ensure_shard_map(brokers, settings.topics.state, counts[settings.topics.state])
            except UnavailableError as error:
                outage.report(str(error))
                raise
            except StateError as error:
                raise SetupError(f"can't use topic {settings.topics.state}: {error}") from None
            check_partitions(counts, shard_map.shards)
            if {settings.partitions or shard_map.shards, *counts.values()} != {shard_map.shards}:
                _explain_partitions(shard_map.shards)
            return shard_map

        retrying = AsyncRetrying(retry=retry_if_exception_type(UnavailableError), wait=wait_exponential(0.05, max=2))
        shard_map: ShardMap = await retrying(attempt)
        outage.end()
        return shard_map

    def _assign(self, sources: list[Partition]) -> None:
        if self._stopping or self._shard_map is None or self._group is None:
            return
        wanted = defaultdict(list)
        for source in sources:
            wanted[source.partition % self._shard_map.shards].append(source)
        log.info("assigned partitions", extra={"partitions": sorted(wanted)})
        for shard in [shard for shard, owner in self._owners.items() if owner.sources != wanted.get(shard)]:
            if shard in wanted:
                _explain_partitions(self._shard_map.shards)
            del self._owners[shard]
            task = self._tasks.pop(shard)
            task.cancel()
            self._leaving.add(task)
            task.add_done_callback(self._leaving.discard)
            self._observer.released(shard)
        for shard in sorted(wanted.keys() - self._owners.keys()):
            owner = ShardOwner(
                self._settings,
                self._shard_map,
                shard,
                wanted[shard],
                self._group,
                self._observer,
                self._budgets,
                self._crash_hook,
            )
            self._owners[shard], self._tasks[shard] = owner, asyncio.create_task(owner.run())


def _explain_partitions(shards: int) -> None:
    log.warning(
        "the partition count has changed",
        extra={
            "homes": shards,
            "cause": f"cells stay on the first {shards} partition(s), and input on later ones is forwarded there. "
            "To spread cells over another number, move them to a new prefix",
        },
    )
