"""Keeping a copy of a shard's state, so that taking the shard over needs only the last few records."""

import asyncio
import logging
import time
from collections.abc import Callable

from placement_worker.engine import Config, Replica, StateError
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.concurrency import cancel
from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.settings import WorkerSettings
from placement_worker.kafka.state_topic import StaleCopyError, StateReader
from placement_worker.observe.logs import Outage
from placement_worker.observe.observer import StandbyStatus

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.25  # between two reads; a record that is written twice within it is decoded once
_FRESH_SECONDS = 10.0  # the copy counts as caught up for this long after it last was
_DAMAGE_SECONDS = 60.0


class Standby:
    """Follows one shard from the moment that it is made. It writes nothing, and fences nobody."""

    def __init__(
        self, settings: WorkerSettings, budgets: Budgets, shard: int, on_caught_up: Callable[[], None]
    ) -> None:
        self._settings, self._budgets, self._shard, self._on_caught_up = settings, budgets, shard, on_caught_up
        self._reader = self._new_reader()
        self._caught_up_at: float | None = None
        self._problem: str | None = None
        self._task = asyncio.create_task(self._run())

    @property
    def caught_up(self) -> bool:
        return self._caught_up_at is not None and time.monotonic() - self._caught_up_at < _FRESH_SECONDS

    @property
    def status(self) -> StandbyStatus:
        return StandbyStatus(self._shard, self.caught_up, self._problem)

    async def stop(self) -> StateReader:
        """Stop following, and hand over what has been read."""
        await cancel(self._task)
        return self._reader

    def _new_reader(self) -> StateReader:
        source = Partition(self._settings.topics.state, self._shard)
        return StateReader(source, Replica(Config(self._settings.policy)), self._budgets)

    async def _run(self) -> None:
        outage = Outage(log, "can't follow the partition", "following the partition again", partition=self._shard)
        while True:
            try:
                await self._follow(outage)
            except Exception as error:
                self._problem = describe(error)
                outage.report(self._problem)
                if isinstance(error, StaleCopyError) or not isinstance(error, UnavailableError | SetupError):
                    self._reader, self._caught_up_at = self._new_reader(), None
                await asyncio.sleep(_DAMAGE_SECONDS if isinstance(error, StateError) else 1)

    async def _follow(self, outage: Outage) -> None:
        async with connect(self._settings) as brokers:
            brokers.follow([self._settings.topics.state])
            while True:
                await self._reader.follow(brokers)
                was_caught_up, self._caught_up_at, self._problem = self.caught_up, time.monotonic(), None
                outage.end()
                if not was_caught_up:
                    log.info("standing by", extra={"partition": self._shard, "state_records": self._reader.records})
                    self._on_caught_up()
                await asyncio.sleep(_PAUSE_SECONDS)
