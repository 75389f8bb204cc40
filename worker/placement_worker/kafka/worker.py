"""The worker: sets up the topics, joins the group, and runs the shards that it is given."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from placement_worker.engine import Engine, StateError
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.concurrency import cancel
from placement_worker.kafka.crash_points import CrashHook, carry_on
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.ownership.assignor import Briefing, Member
from placement_worker.kafka.ownership.contact import Contact
from placement_worker.kafka.ownership.membership import GroupMembership
from placement_worker.kafka.ownership.shard_map import ShardMap, ensure_shard_map, shard_of
from placement_worker.kafka.ownership.shard_owner import ShardOwner
from placement_worker.kafka.ownership.standby import Standby
from placement_worker.kafka.ownership.topic_watch import watch_topics
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import check_partitions, ensure_topics
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import NotServingError, Observer, PartitionStatus, StandbyStatus

__all__ = ["Worker"]

log = logging.getLogger(__name__)

T = TypeVar("T")


class Worker:
    """Runs a `ShardOwner` for each shard that the group assigns to it, and a `Standby` for each that it is to follow.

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
        self._contact = Contact(settings.bootstrap_servers)
        self._shard_map: ShardMap | None = None
        self._group: GroupMembership | None = None
        self._owners: dict[int, ShardOwner] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._standbys: dict[int, Standby] = {}
        self._leaving: set[asyncio.Task[Any]] = set()
        self._assigned = asyncio.Event()
        self._handing_over = self._has_caught_up = False
        self._stopping = False
        self._url: str | None = None

    @property
    def ready(self) -> bool:
        return self.problem is None

    @property
    def problem(self) -> str | None:
        if self._handing_over:
            return "the worker is stopping"
        if problem := self._contact.problem:
            return problem
        if self._group is None or not self._group.joined:
            cause = self._group and self._group.failure
            return f"waiting for consumer group {self._settings.prefix}" + (f": {cause}" if cause else "")
        # A new worker also waits for its first copies, so that a rolling restart never outruns them.
        behind = [each.partition for each in self.standbys() if not (each.caught_up or each.problem)]
        self._has_caught_up = self._has_caught_up or not behind
        problems = [_in_words(status) for status in self.partitions() if status.state != "serving"]
        if not self._has_caught_up:
            problems += [f"the first copy of partition {partition} is catching up" for partition in behind]
        return "; ".join(problems) or None

    @property
    def kafka_reachable(self) -> bool:
        return self._contact.problem is None

    def partitions(self) -> list[PartitionStatus]:
        held = [owner.status for _, owner in sorted(self._owners.items())]
        if outage := self._contact.problem:
            return [status._replace(problem=status.problem or outage) for status in held]
        return held

    def standbys(self) -> list[StandbyStatus]:
        return [standby.status for _, standby in sorted(self._standbys.items())]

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
        settings, budgets, contact = self._settings, self._budgets, self._contact
        self._group = GroupMembership(settings, budgets, shard_map.shards, self._describe, self._assign, contact)
        watch = watch_topics(settings, shard_map.shards, budgets.topic_check_seconds, contact, self._note_missing)
        watching = asyncio.create_task(watch)
        membership = asyncio.create_task(self._group.run())
        try:
            await asyncio.shield(membership)
        finally:
            try:
                await self._hand_over(self._group)
            finally:
                # The shards stop first: leaving the group is what makes the others take over what is left.
                self._stopping = True
                await cancel(watching, *self._tasks.values())
                stopping = [standby.stop() for standby in self._standbys.values()]
                await asyncio.gather(*self._leaving, *stopping, return_exceptions=True)
                await cancel(membership)

    async def _hand_over(self, group: GroupMembership) -> None:
        """Go on serving until the other workers have caught up on this one's shards, and have taken them."""
        self._handing_over = True
        if not (group.joined and group.briefing.heirs and self._owners):
            return
        group.rebalance()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._budgets.handover_seconds):
                while self._owners and group.briefing.heirs:
                    self._assigned.clear()
                    await self._assigned.wait()

    def _describe(self) -> Member:
        return Member(
            url=self._url,
            standbys=self._settings.standbys,
            following=sorted(self._standbys),
            caught_up=sorted(shard for shard, standby in self._standbys.items() if standby.caught_up),
            leaving=self._handing_over,
        )

    def _claim_inheritance(self) -> None:
        """Ask for the shards that were waiting for this worker to catch up."""
        if self._group is not None:
            inherited = (self._standbys.get(shard) for shard in self._group.briefing.inherit)
            if any(standby is not None and standby.caught_up for standby in inherited):
                self._group.rebalance()

    def _note_missing(self, missing: dict[str, str]) -> None:
        for owner in self._owners.values():
            for topic in self._settings.topics:
                if topic in missing:
                    owner.troubles.report("missing_topic", missing[topic], topic)
                else:
                    owner.troubles.clear("missing_topic", topic)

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
                self._contact.failed(str(error))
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
        self._contact.heard()
        outage.end()
        return shard_map

    def _assign(self, sources: list[Partition], briefing: Briefing) -> None:
        if self._stopping or self._shard_map is None or self._group is None:
            return
        wanted = defaultdict(list)
        for source in sources:
            wanted[source.partition % self._shard_map.shards].append(source)
        log.info("assigned partitions", extra={"partitions": sorted(wanted), "standbys": sorted(briefing.follow)})
        for shard in [shard for shard, owner in self._owners.items() if owner.sources != wanted.get(shard)]:
            if shard in wanted:
                _explain_partitions(self._shard_map.shards)
            del self._owners[shard]
            task = self._tasks.pop(shard)
            task.cancel()
            self._await_later(task)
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
            if shard in self._standbys:
                self._await_later(owner.inherit(self._standbys.pop(shard)))
            self._owners[shard], self._tasks[shard] = owner, asyncio.create_task(owner.run())
        for shard in self._standbys.keys() - briefing.follow:
            self._await_later(asyncio.create_task(self._standbys.pop(shard).stop()))
        for shard in sorted(briefing.follow - self._standbys.keys()):
            self._standbys[shard] = Standby(self._settings, self._budgets, shard, self._claim_inheritance)
        self._claim_inheritance()
        self._assigned.set()

    def _await_later(self, task: asyncio.Task[Any]) -> None:
        self._leaving.add(task)
        task.add_done_callback(self._leaving.discard)


def _in_words(status: PartitionStatus) -> str:
    cause = status.problem or "; ".join(status.troubles.values())
    return f"partition {status.partition} is {status.state.replace('_', ' ')}" + (f": {cause}" if cause else "")


def _explain_partitions(shards: int) -> None:
    log.warning(
        "the partition count has changed",
        extra={
            "homes": shards,
            "cause": f"cells stay on the first {shards} partition(s), and input on later ones is forwarded there. "
            "To spread cells over another number, move them to a new prefix",
        },
    )
