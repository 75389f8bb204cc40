"""Membership of the consumer group, which says who should own each shard.

The group is only advice: fencing is what keeps a second owner out. So work goes on through a rebalance, and the
group's consumer reads no records.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, errors
from aiokafka.structs import TopicPartition
from msgspec import structs

from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.links import link_consumer
from placement_worker.kafka.ownership.assignor import Briefing, Member, ShardAssignor
from placement_worker.kafka.ownership.contact import Contact
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.observe.logs import Outage

log = logging.getLogger("placement_worker.kafka.group")  # a released value of the `logger` field

_TICK_SECONDS = 0.25
_CHECK_SECONDS = 2.0
_GIVE_UP_SECONDS = 20.0  # beyond the session timeout; then start again from the bootstrap servers


class GroupMembership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Keeps this worker in the consumer group, and passes on each assignment."""

    def __init__(
        self,
        settings: WorkerSettings,
        budgets: Budgets,
        shards: int,
        describe: Callable[[], Member],
        assign: Callable[[list[Partition], Briefing], None],
        contact: Contact,
    ) -> None:
        self.joined = False
        self.failure: str | None = None  # why the last try to join or stay failed
        self._contact = contact
        self._settings, self._budgets, self._assign = settings, budgets, assign
        self._shards, self._assignor = shards, ShardAssignor(shards, self._introduction)
        self._describe, self._owned = describe, Member()
        self._wants_rebalance = False
        self._consumer: Any = None
        self._assigned: set[Partition] = set()
        self._stable = False  # no rebalance is under way
        self._ever_joined = False
        self._unreported: dict[Partition, int] = {}
        self._outage = Outage(log, "waiting for the consumer group", "the consumer group is back")

    @property
    def sources(self) -> list[Partition]:
        """Every input partition, whoever owns it."""
        topics = self._settings.topics
        known = self._consumer.partitions_for_topic
        return [Partition(topic, index) for topic in (topics.nodes, topics.tasks) for index in known(topic) or ()]

    @property
    def urls(self) -> dict[int, str]:
        """Empty during a rebalance: workers of two generations could redirect to each other for ever."""
        return self.briefing.urls if self._stable and self.joined else {}

    @property
    def briefing(self) -> Briefing:
        return self._assignor.briefing

    def rebalance(self) -> None:
        """Have the shards assigned again soon, as what this worker would say of itself has changed."""
        self._wants_rebalance = True
        if self._stable:
            aiokafka_compat.rejoin(self._consumer)

    def _introduction(self) -> Member:
        self._wants_rebalance = False
        return structs.replace(self._describe(), generation=self._owned.generation, shards=self._owned.shards)

    def report(self, offsets: dict[Partition, int]) -> None:
        """Publish these committed offsets soon. They show lag; no worker resumes from them."""
        self._unreported.update(offsets)

    async def committed(self, sources: list[Partition]) -> dict[Partition, int]:
        """The offsets that the owners of these partitions have reported."""
        try:
            found = await aiokafka_compat.committed_offsets(self._consumer, [TopicPartition(*s) for s in sources])
        except errors.KafkaError as error:
            raise UnavailableError(describe(error)) from None
        return {Partition(*source): offset for source, offset in found.items()}

    async def confirm(self, source: Partition) -> None:
        """Wait until the coordinator itself agrees that this worker holds `source`."""
        while not (await self._heartbeat_accepted() and source in self._assigned):
            await asyncio.sleep(_TICK_SECONDS)

    async def run(self) -> None:
        """Stay in the group until cancelled, then leave it."""
        while True:
            try:
                await self._join()
            except Exception as error:
                problem = self._explain(error)
                if isinstance(problem, SetupError) and not self._ever_joined:
                    raise problem from None
                self.failure = describe(problem)
                self._outage.report(self.failure)
            await asyncio.sleep(1)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self._stable = False

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        for source in assigned:
            self._consumer.seek(source, 0)  # or aiokafka would look for a position
            self._consumer.pause(source)
        self._assigned = {Partition(*source) for source in assigned}
        # A worker that was frozen comes back with an older generation, and so yields to the one that took over.
        shards = sorted({source.partition % self._shards for source in self._assigned})
        self._owned = Member(aiokafka_compat.generation(self._consumer), shards)
        self.joined = self._ever_joined = self._stable = True
        self._assign(sorted(self._assigned), self._assignor.briefing)

    async def _join(self) -> None:
        settings = self._settings
        session_ms = int(settings.session_timeout * 1000)
        consumer = AIOKafkaConsumer(
            **settings.client_options(),
            group_id=settings.prefix,
            enable_auto_commit=False,
            auto_offset_reset="none",
            partition_assignment_strategy=[self._assignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(500, session_ms // 4),
            request_timeout_ms=session_ms + 5000,  # joining waits for the other members
            metadata_max_age_ms=int(self._budgets.metadata_age_seconds * 1000),
            consumer_timeout_ms=60_000,
        )
        link_consumer(consumer, settings)
        try:
            async with asyncio.timeout(settings.session_timeout + _GIVE_UP_SECONDS) as watchdog:
                await consumer.start()
                self._consumer = consumer
                consumer.subscribe([settings.topics.nodes, settings.topics.tasks], listener=self)
                await self._poll(watchdog)
        finally:
            self.joined = self._stable = False
            await aiokafka_compat.stop_consumer(consumer)

    async def _poll(self, watchdog: asyncio.Timeout) -> None:
        loop = asyncio.get_running_loop()
        checked = heard = time.monotonic()
        while True:
            await self._consumer.getmany()  # raises the group's errors, and shows aiokafka that we are alive
            if self._wants_rebalance:
                self.rebalance()
            await self._publish_offsets()
            if time.monotonic() - checked > _CHECK_SECONDS:
                if await self._heartbeat_accepted():
                    watchdog.reschedule(loop.time() + self._settings.session_timeout + _GIVE_UP_SECONDS)
                    heard = time.monotonic()
                    self.failure = None
                    self._contact.heard()
                    self._outage.end()
                checked = time.monotonic()
                self.joined = checked - heard < self._settings.session_timeout + _CHECK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)

    async def _heartbeat_accepted(self) -> bool:
        # A rebalance may begin while the heartbeat is on its way.
        return self._stable and await aiokafka_compat.heartbeat_accepted(self._consumer) and self._stable

    async def _publish_offsets(self) -> None:
        self._unreported = {source: at for source, at in self._unreported.items() if source in self._assigned}
        if not (self._unreported and self._stable):
            return
        offsets = dict(self._unreported)
        with suppress(errors.CommitFailedError, errors.IllegalStateError):  # a rebalance began; try again after it
            await self._consumer.commit({TopicPartition(*source): at for source, at in offsets.items()})
            self._unreported = {source: at for source, at in self._unreported.items() if offsets.get(source) != at}

    def _explain(self, error: Exception) -> Exception:
        group = self._settings.prefix
        if isinstance(error, errors.GroupAuthorizationFailedError):
            return SetupError(f"not allowed to join consumer group {group}: grant this user Read on it")
        if isinstance(error, errors.InvalidSessionTimeoutError):
            return SetupError("session_timeout is outside the brokers' group.min.session.timeout.ms and its maximum")
        if isinstance(error, errors.InconsistentGroupProtocolError):
            return SetupError(f"another program uses consumer group {group}: give it another group id")
        return error
