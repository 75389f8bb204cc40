"""Reading one partition of the state topic into a replica: to restore it, or to follow it."""

import asyncio
import time
from collections.abc import Iterator
from typing import NamedTuple

from placement_worker.engine import Engine, NewerFormatError, Replica, StateError
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.errors import OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch
from placement_worker.kafka.progress import PROGRESS_KEY, read_progress
from placement_worker.kafka.shell_records import FORWARDED_KEY, MARKER_KEY, SHELL_KEYS, read_stretches
from placement_worker.kafka.topics import checked_config

_STALL_SECONDS = 45  # a dead owner's transaction has timed out by then
_TURN_SECONDS = 0.002
_MOST_STRAYS = 1000  # that are put right at one takeover


class StaleCopyError(UnavailableError):
    """What has been read so far can't be continued. Start again with a new reader."""


class Restored(NamedTuple):
    engine: Engine
    repairs: list[tuple[bytes, bytes | None]]  # records that put stray and damaged ones right
    faults: list[str]  # what was wrong with those
    progress: bytes | None  # the value of the latest progress record
    records: int


class StateReader:
    """Feeds a replica. Any call may fail or be cancelled, and the next one goes on from where it got to."""

    def __init__(self, source: Partition, replica: Replica | None, budgets: Budgets = DEFAULT_BUDGETS) -> None:
        """With no replica, it reads only the worker's own records."""
        self.source = source
        self.records = 0
        self.own: dict[bytes, bytes | None] = {PROGRESS_KEY: None, FORWARDED_KEY: None, MARKER_KEY: None}
        self.strays: dict[bytes, str] = {}  # the keys of records that no worker wrote, each with what is wrong
        self._replica, self._fetch_bytes = replica, budgets.replay_fetch_bytes
        self._offset: int | None = None
        self._allowed = 0.0  # how long it may stay behind without missing a deletion
        self._behind_since: float | None = None
        self._work: Iterator[None] = iter(())

    async def read_to_end(self, brokers: BrokerClient, marker: int = -1) -> None:
        """Read past the offset `marker`, and on to the committed end.

        The end is the one that the last fetch reports. An end taken earlier would not do: compaction may since have
        removed a record in favour of one beyond it.
        """
        await self._finish_work()
        if self._offset is None:
            config = await checked_config(brokers, self.source.topic, compacted=True)
            self._allowed = int(config["delete.retention.ms"]) / 2000
            self._offset = await brokers.start(self.source)
        advanced = time.monotonic()
        while True:
            asked, offset = time.monotonic(), self._offset
            try:
                fetched = await brokers.fetch(
                    self.source, offset, self._fetch_bytes, FETCH_WAIT_MS if offset <= marker else 0
                )
            except OutOfRangeError:
                raise StaleCopyError(f"{self.source} no longer has offset {offset}") from None
            if self._behind_since is not None and time.monotonic() - self._behind_since > self._allowed:
                raise StaleCopyError(
                    f"reading {self.source} outlasted half of delete.retention.ms, so deletions may have been missed: "
                    "raise that setting if this repeats"
                )
            for batch in fetched.batches:
                self._take(batch, offset)
                self._offset = max(offset, batch.next_offset)
                self._behind_since = self._behind_since or asked
                if batch.size > 100:
                    await asyncio.sleep(0)
            if self._offset > marker and self._offset >= fetched.stable_end:
                self._behind_since = asked
                return
            if self._offset > offset:
                advanced = time.monotonic()
            elif time.monotonic() - advanced > _STALL_SECONDS:
                raise UnavailableError(f"an open transaction holds up {self.source} at offset {offset}")

    async def follow(self, brokers: BrokerClient) -> None:
        """Bring the replica's cells up to the committed end."""
        await self.read_to_end(brokers)
        assert self._replica is not None
        self._work = self._replica.catch_up()
        await self._finish_work()

    async def restore(self, brokers: BrokerClient, marker: int = -1) -> Restored:
        """Read to the end and promote the replica. Once the end is reached, the reader is used up."""
        await self.read_to_end(brokers, marker)
        replica, self._replica = self._replica, None
        assert replica is not None
        self._work = replica.promote()
        await self._finish_work()
        wrong = self.strays | replica.damaged
        repairs = [(key, self.own[key] if key in self.own else replica.record(key)) for key in wrong]
        return Restored(replica.engine, repairs, list(wrong.values()), self.own[PROGRESS_KEY], self.records)

    @property
    def used_up(self) -> bool:
        return self._replica is None

    async def _finish_work(self) -> None:
        turn_ends = time.monotonic() + _TURN_SECONDS
        for _ in self._work:
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + _TURN_SECONDS

    def _take(self, batch: Batch, start: int) -> None:
        replica, trusted = self._replica, batch.transactional  # workers write only in transactions
        for record in batch.records(start):
            key, value = record.key or b"", record.value
            if not trusted and self._is_stray(key, value):
                continue
            if self.strays:
                self.strays.pop(key, None)
            if key.startswith(SHELL_KEYS):
                if key in self.own:
                    self.own[key] = value
            elif replica is not None:
                try:
                    replica.apply(key, value)
                except NewerFormatError:
                    raise
                except StateError as error:
                    self._note_stray(key, value, error)
        self.records += batch.size

    def _is_stray(self, key: bytes, value: bytes | None) -> bool:
        """A copy of the topic may have been written without transactions, so a record counts if it can be read."""
        try:
            if key == PROGRESS_KEY:
                read_progress(self.source, value)
            elif key == FORWARDED_KEY:
                read_stretches(self.source, value)
            elif self._replica is not None and not key.startswith(SHELL_KEYS):
                self._replica.check(key, value)
        except NewerFormatError:
            raise
        except StateError as error:
            self._note_stray(key, value, error)
            return True
        return False

    def _note_stray(self, key: bytes, value: bytes | None, error: StateError) -> None:
        if value is None:  # a stray record has been deleted
            self.strays.pop(key, None)
        elif len(self.strays) < _MOST_STRAYS:
            self.strays[key] = str(error)
