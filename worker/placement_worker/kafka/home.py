"""Owning one home: take it, serve it, and take it again after every failure."""

import asyncio
import gc
import logging
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from placement_worker.engine import Engine, Hold, Restorer, StateError
from placement_worker.events.model import SECOND
from placement_worker.kafka.brokers import Brokers, Partition, connect
from placement_worker.kafka.changelog import MARKER, Restored, replay
from placement_worker.kafka.clock import Clock
from placement_worker.kafka.errors import HaltError, SetupError, UnavailableError, describe
from placement_worker.kafka.faults import EngineFaultError, Faults
from placement_worker.kafka.group import Group
from placement_worker.kafka.inputs import Inputs
from placement_worker.kafka.layout import Layout, read_layout
from placement_worker.kafka.producer import Producer, fence
from placement_worker.kafka.rounds import Rounds
from placement_worker.kafka.session import Session
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.topics import partition_counts
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import NotServingError, Observer, PartitionState, PartitionStatus

log = logging.getLogger(__name__)

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 10.0
_REMINDER_SECONDS = 60.0
_LARGE_STATE = 50_000  # records


class Home:
    def __init__(
        self,
        settings: WorkerSettings,
        layout: Layout,
        index: int,
        sources: list[Partition],
        group: Group,
        observer: Observer,
    ) -> None:
        self.sources = sources
        self._settings, self._layout, self._index = settings, layout, index
        self._group, self._observer = group, observer
        self._clock, self._faults = Clock(), Faults(index)
        self._session: Session | None = None
        self._halted = False
        self._problem: str | None = None
        self._futile_sessions = 0
        self._outage = Outage(log, "can't take the partition yet", None, partition=index)

    @property
    def status(self) -> PartitionStatus:
        suspended = sorted(self._faults.suspended)
        if self._session is None:
            return PartitionStatus(self._index, "halted" if self._halted else "restoring", 0, self._problem, suspended)
        inputs = self._session.inputs
        state: PartitionState = "serving" if inputs.hold is Hold.NONE else "catching_up"
        return PartitionStatus(self._index, state, inputs.lag, None, suspended)

    async def read(self, look: Callable[[Engine], T]) -> T:
        if self._session is None:
            raise NotServingError(f"partition {self._index} is {self.status.state}")
        return await self._session.read(look)

    async def run(self) -> None:
        while True:
            found = self._faults.found
            try:
                await self._own()
            except (HaltError, StateError) as error:
                self._halted, self._problem = True, str(error)
            except EngineFaultError:
                self._note_failure("the engine failed")
                if self._faults.found > found:
                    self._futile_sessions = 0
            except Exception as error:
                expected = isinstance(error, UnavailableError | SetupError)
                self._note_failure(describe(error))
                fields = {"partition": self._index, "cause": self._problem}
                log.warning("dropped the partition's memory; restoring it", extra=fields, exc_info=not expected)
            while self._halted:
                log.error("the partition is halted", extra={"partition": self._index, "cause": self._problem})
                await asyncio.sleep(_REMINDER_SECONDS)
            # The jitter keeps two workers that both believe in their claim from fencing each other in step.
            await asyncio.sleep(random.uniform(0.5, 1) * min(_LONGEST_PAUSE_SECONDS, 0.05 * 2**self._futile_sessions))

    def _note_failure(self, problem: str) -> None:
        self._problem = problem
        self._futile_sessions = min(self._futile_sessions + 1, 10)
        self._observer.dropped(self._index, problem)

    async def _own(self) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((UnavailableError, SetupError)), wait=wait_random_exponential(0.1, max=2)
        )
        taken: tuple[Session, AsyncExitStack] = await retrying(self._take)
        session, resources = taken
        self._session = session
        try:
            await session.run()
        finally:
            self._session = None
            await resources.aclose()
            if session.commits > 1:
                self._futile_sessions = 0
            if session.state_records > _LARGE_STATE:
                # An engine has reference cycles. Free it as soon as the exception on its way has let go of it.
                asyncio.get_running_loop().call_later(0.02, gc.collect)

    async def _take(self) -> tuple[Session, AsyncExitStack]:
        async with AsyncExitStack() as resources:
            try:
                brokers = await resources.enter_async_context(connect(self._settings))
                await self._check_layout(brokers)
                await self._group.confirm(self.sources[0])
                producer = await resources.enter_async_context(fence(self._settings, self._index))
                session = await self._restore(brokers, producer)
            except (UnavailableError, SetupError) as error:
                self._problem = str(error)
                self._outage.report(self._problem)
                raise
            self._outage.end()
            return session, resources.pop_all()

    async def _check_layout(self, brokers: Brokers) -> None:
        topics = self._settings.topics
        if topics.state not in await partition_counts(brokers, [topics.state]):
            raise UnavailableError(f"topic {topics.state} is gone")
        brokers.follow([topics.nodes, topics.tasks, topics.state])
        try:
            layout = await read_layout(brokers, topics.state)
        except UnavailableError:
            return  # partition 0 being away is no reason to stop this one
        if layout != self._layout:
            raise HaltError(f"topic {topics.state} was deleted and made anew while this worker ran: restart it")

    async def _restore(self, brokers: Brokers, producer: Producer) -> Session:
        began = time.monotonic()
        restored = await self._replay(brokers, producer)
        engine = restored.engine
        for cell in sorted(self._faults.suspended):
            engine.suspend(cell)
        if (ahead := self._clock.not_before(engine.latest_time or 0)) > SECOND:
            fields = {"partition": self._index, "seconds": ahead / SECOND}
            log.warning("the stored time is ahead of this machine's clock", extra=fields)
        offsets = {
            source: restored.offsets[source] if source in restored.offsets else await brokers.start(source)
            for source in self.sources
        }
        self._group.report(offsets)
        inputs = Inputs(self._settings, brokers, self._group, offsets, self._index)
        rounds = Rounds(engine, inputs, self._layout, self._settings.topics, self._index, self._clock, self._faults)
        seconds = time.monotonic() - began
        log.info(
            "took the partition",
            extra={"partition": self._index, "state_records": restored.records, "seconds": round(seconds, 3)},
        )
        self._observer.restored(self._index, restored.records, seconds)
        session = Session(engine, inputs, rounds, producer, self._group, self._observer)
        session.state_records = restored.records
        return session

    async def _replay(self, brokers: Brokers, producer: Producer) -> Restored:
        """Once our marker can be read, so can all that earlier owners committed."""
        state = Partition(self._settings.topics.state, self._index)
        marking = producer.begin()
        marking.add(state, [MARKER])
        marker = (await producer.commit(marking))[state]
        return await replay(brokers, state, Restorer(self._settings.policy), marker)
