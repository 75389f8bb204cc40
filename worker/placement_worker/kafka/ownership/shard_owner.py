"""Owning one shard: take it, serve it, and take it again after every failure."""

import asyncio
import gc
import logging
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from placement_worker.engine import Budget, Config, Driver, Engine, Hold, NewerFormatError, Replica, StateError
from placement_worker.events.model import SECOND
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.concurrency import cancel, run_together
from placement_worker.kafka.crash_points import CrashHook, CrashPoint
from placement_worker.kafka.errors import HaltError, SetupError, UnavailableError, describe
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.io.transactional_producer import TransactionalProducer, fence
from placement_worker.kafka.ownership.membership import GroupMembership
from placement_worker.kafka.ownership.shard_map import ShardMap, read_shard_map, shard_of
from placement_worker.kafka.ownership.standby import Standby
from placement_worker.kafka.pipeline.clock import Clock
from placement_worker.kafka.pipeline.forwarding import Forwarder, forward_only, still_true
from placement_worker.kafka.pipeline.headers import SourceSigner
from placement_worker.kafka.pipeline.input_gate import open_input
from placement_worker.kafka.pipeline.processor import ShardProcessor
from placement_worker.kafka.pipeline.quarantine import EngineFaultError, Quarantine
from placement_worker.kafka.pipeline.router import Router
from placement_worker.kafka.pipeline.time_slice import TimeSlice
from placement_worker.kafka.pipeline.transaction_builder import TransactionBuilder
from placement_worker.kafka.progress import PROGRESS_KEY, Progress, parse_progress
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.shell_records import FORWARDED_KEY, marker_record, read_stretches
from placement_worker.kafka.state_topic import Restored, StaleCopyError, StateReader
from placement_worker.kafka.topics import partition_counts
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import NotServingError, Observer, PartitionState, PartitionStatus
from placement_worker.observe.troubles import Troubles

log = logging.getLogger("placement_worker.kafka.home")  # a released value of the `logger` field

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 10.0
_REMINDER_SECONDS = 60.0
_STRAY_NOTICE_SECONDS = 600.0
_THROTTLE_NOTICE_SECONDS = 30.0
_LARGE_STATE = 50_000  # records


class ShardOwner:
    """Keeps one shard running: fences the previous owner, restores the state, and starts a `ShardProcessor`."""

    def __init__(
        self,
        settings: WorkerSettings,
        shard_map: ShardMap,
        shard: int,
        sources: list[Partition],
        group: GroupMembership,
        observer: Observer,
        budgets: Budgets,
        crash_hook: CrashHook,
    ) -> None:
        self.sources = sources
        self._settings, self._shard_map, self._shard = settings, shard_map, shard
        self._group, self._observer = group, observer
        self._budgets, self._crash_hook = budgets, crash_hook
        self._clock, self._quarantine = Clock(), Quarantine(shard)
        self._processor: ShardProcessor | None = None
        self._state = Partition(settings.topics.state, shard)
        self._reader: StateReader | None = None  # what has been read of the state, by a standby or an earlier try
        self._inherited: asyncio.Task[StateReader] | None = None
        self._halted = False
        self.troubles = Troubles(shard)
        self._problem: str | None = None
        self._failures_in_a_row = 0
        self._outage = Outage(log, "can't take the partition yet", None, partition=shard)

    @property
    def status(self) -> PartitionStatus:
        suspended = sorted(self._quarantine.suspended)
        if self._processor is None:
            return PartitionStatus(
                self._shard,
                "halted" if self._halted else "restoring",
                0,
                self._problem,
                suspended,
                self.troubles.current,
            )
        inputs = self._processor.inputs
        state: PartitionState = "serving" if inputs.hold is Hold.NONE else "catching_up"
        return PartitionStatus(self._shard, state, inputs.lag, None, suspended, self.troubles.current)

    async def read(self, look: Callable[[Engine], T]) -> T:
        if self._processor is None:
            raise NotServingError(f"partition {self._shard} is {self.status.state}")
        return await self._processor.read(look)

    def inherit(self, standby: Standby) -> asyncio.Task[StateReader]:
        """Before `run`: stop the standby, so as to restore from what it has read."""
        self._inherited = asyncio.create_task(standby.stop())
        return self._inherited

    async def run(self) -> None:
        if self._inherited is not None:
            self._reader, self._inherited = await asyncio.shield(self._inherited), None
        while True:
            found = self._quarantine.found
            try:
                await self._own()
            except (HaltError, StateError) as error:
                self._halted, self._problem, self._reader = True, str(error), None
                if isinstance(error, StateError) and not isinstance(error, NewerFormatError):
                    self._problem += ". To go on without what can't be read, restart with --skip-damaged-state"
                self.troubles.report("halted", self._problem)
            except EngineFaultError:
                self._note_failure("the engine failed")
                if self._quarantine.found > found:
                    self._failures_in_a_row = 0
            except Exception as error:
                expected = isinstance(error, UnavailableError | SetupError)
                self._note_failure(describe(error))
                fields = {"partition": self._shard, "cause": self._problem}
                log.warning("dropped the partition's memory; restoring it", extra=fields, exc_info=not expected)
            if self._halted:
                await run_together(self._remind(), self._forward_for_others())
            # The jitter keeps two workers that both believe they own the shard from fencing each other in step.
            await asyncio.sleep(random.uniform(0.5, 1) * min(_LONGEST_PAUSE_SECONDS, 0.05 * 2**self._failures_in_a_row))

    async def _remind(self) -> None:
        while True:
            log.error("the partition is halted", extra={"partition": self._shard, "cause": self._problem})
            await asyncio.sleep(_REMINDER_SECONDS)

    async def _forward_for_others(self) -> None:
        """Input for other shards' cells may arrive on this one's partitions, and must not wait for an operator."""
        outage = Outage(log, "the halted partition can't forward", "forwarding again", partition=self._shard)
        while True:
            try:
                async with AsyncExitStack() as resources:
                    brokers, producer = await self._fence(resources)
                    reader = StateReader(self._state, None, self._budgets)
                    await reader.read_to_end(brokers, await self._mark(producer))
                    stored = reader.own[PROGRESS_KEY]
                    progress = parse_progress(self._state, stored) if stored else Progress({}, {})
                    forwarder = await self._forwarder(reader, brokers)
                    outage.end()
                    await forward_only(forwarder, brokers, producer, self._state, self.sources, progress)
            except Exception as error:
                outage.report(describe(error))
            await asyncio.sleep(random.uniform(1, 2))

    def _note_failure(self, problem: str) -> None:
        self._problem = problem
        self._failures_in_a_row = min(self._failures_in_a_row + 1, 10)
        self._observer.dropped(self._shard, problem)

    async def _own(self) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((UnavailableError, SetupError)), wait=wait_random_exponential(0.1, max=2)
        )
        taken: tuple[ShardProcessor, AsyncExitStack] = await retrying(self._take)
        processor, resources = taken
        self._processor = processor
        try:
            await processor.run()
        finally:
            self._processor = None
            await resources.aclose()
            if processor.commits > 1:
                self._failures_in_a_row = 0
            if processor.state_records > _LARGE_STATE:
                # An engine has reference cycles. Free it as soon as the exception on its way has let go of it.
                asyncio.get_running_loop().call_later(0.02, gc.collect)

    async def _take(self) -> tuple[ShardProcessor, AsyncExitStack]:
        async with AsyncExitStack() as resources:
            try:
                processor = await self._restore(*await self._fence(resources))
            except (UnavailableError, SetupError) as error:
                self._problem = str(error)
                self._outage.report(self._problem)
                raise
            self._outage.end()
            return processor, resources.pop_all()

    async def _fence(self, resources: AsyncExitStack) -> tuple[BrokerClient, TransactionalProducer]:
        brokers = await resources.enter_async_context(connect(self._settings))
        await self._check_shard_map(brokers)
        await self._group.confirm(self.sources[0])
        producer = await resources.enter_async_context(
            fence(self._settings, self._shard, self._budgets, self._crash_hook)
        )
        self._crash_hook(CrashPoint.FENCED)
        resources.push_async_callback(cancel, asyncio.create_task(self._watch_quotas(brokers, producer)))
        return brokers, producer

    async def _watch_quotas(self, brokers: BrokerClient, producer: TransactionalProducer) -> None:
        cause = f"the brokers hold back client {self._settings.client_id!r}: raise its quota"
        while True:
            for subject, client in (("reading", brokers), ("writing", producer)):
                if time.monotonic() - client.throttled_at < _THROTTLE_NOTICE_SECONDS:
                    self.troubles.report("throttled", f"{cause} for {subject}", subject)
                else:
                    self.troubles.clear("throttled", subject)
            await asyncio.sleep(0.5)

    async def _check_shard_map(self, brokers: BrokerClient) -> None:
        topics = self._settings.topics
        if topics.state not in await partition_counts(brokers, [topics.state]):
            raise UnavailableError(f"topic {topics.state} is gone")
        brokers.follow([topics.nodes, topics.tasks, topics.state])
        try:
            shard_map = await read_shard_map(brokers, topics.state)
        except UnavailableError:
            return  # partition 0 being away is no reason to stop this one
        if shard_map != self._shard_map:
            raise HaltError(f"topic {topics.state} was deleted and made anew while this worker ran: restart it")

    async def _restore(self, brokers: BrokerClient, producer: TransactionalProducer) -> ShardProcessor:
        began = time.monotonic()
        reader, read_before = self._take_reader()
        restored = await self._replay(reader, brokers, producer)
        engine = restored.engine
        for cell in sorted(self._quarantine.suspended):
            engine.suspend(cell)
        if (ahead := self._clock.not_before(engine.latest_time or 0)) > SECOND:
            fields = {"partition": self._shard, "seconds": ahead / SECOND}
            log.warning("the stored time is ahead of this machine's clock", extra=fields)
        inputs = await open_input(
            self._settings,
            self._budgets,
            brokers,
            self._group,
            self.sources,
            self._shard,
            restored.progress,
            self.troubles,
        )
        topics, budgets, time_slice = self._settings.topics, self._budgets, TimeSlice()
        driver = Driver(
            engine, Budget(budgets.slice_size, budgets.transaction_weight, time_slice.is_overdue), in_turn=True
        )
        forwarder = await self._forwarder(reader, brokers)
        router = Router(driver, self._shard, forwarder, topics.rejected, self._quarantine, time_slice)
        builder = TransactionBuilder(
            *(driver, inputs, router, topics, self._shard, self._clock, self._quarantine),
            *(time_slice, self.troubles, budgets, self._crash_hook),
        )
        seconds = time.monotonic() - began
        log.info(
            "took the partition",
            extra={
                "partition": self._shard,
                "state_records": restored.records,
                "read_before": read_before,
                "seconds": round(seconds, 3),
            },
        )
        self._observer.restored(self._shard, restored.records, seconds)
        processor = ShardProcessor(
            driver, inputs, builder, producer, self._group, self._observer, self._budgets, self._crash_hook
        )
        processor.state_records = restored.records
        return processor

    def _take_reader(self) -> tuple[StateReader, int]:
        """The reader to restore with, and how many records it has read already."""
        skip = self._settings.skip_damaged_state
        if self._reader is None or self._reader.used_up or skip:
            self._reader = StateReader(self._state, Replica(Config(self._settings.policy), None, skip), self._budgets)
        return self._reader, self._reader.records

    async def _replay(self, reader: StateReader, brokers: BrokerClient, producer: TransactionalProducer) -> Restored:
        try:
            restored = await reader.restore(brokers, await self._mark(producer))
        except StaleCopyError:
            self._reader = None
            raise
        self._reader = None
        self.troubles.clear_all("long_round")
        for fault in restored.faults:
            log.error("left out a state record", extra={"partition": self._shard, "cause": fault})
        if restored.repairs:
            repair = producer.begin()
            repair.add(self._state, [(key, value, []) for key, value in restored.repairs])
            await producer.commit(repair)
            cause = f"{len(restored.faults)} record(s) were left out, and overwritten. The first: {restored.faults[0]}"
            self.troubles.report("stray_state", cause)
            asyncio.get_running_loop().call_later(_STRAY_NOTICE_SECONDS, self.troubles.clear, "stray_state")
        return restored

    async def _mark(self, producer: TransactionalProducer) -> int:
        """Once our marker can be read, so can all that earlier owners committed. Returns its offset."""
        marking = producer.begin()
        marking.add(self._state, [marker_record(self._settings.policy)])
        offset = (await producer.commit(marking))[self._state]
        self._crash_hook(CrashPoint.MARKED)
        return offset

    async def _forwarder(self, reader: StateReader, brokers: BrokerClient) -> Forwarder:
        shards, signer = self._shard_map.shards, SourceSigner(self._shard_map.signing_key)
        done = await still_true(brokers, read_stretches(self._state, reader.own[FORWARDED_KEY]))
        return Forwarder(self._shard, partial(shard_of, shards=shards), signer, done)
