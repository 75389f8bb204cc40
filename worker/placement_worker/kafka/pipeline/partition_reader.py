"""One input partition, read ahead of the rounds that apply it."""

import asyncio
import logging
import math
import time
from collections import deque

from placement_worker.kafka.errors import HaltError, OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_BYTES, FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch, Record
from placement_worker.observe.logs import Outage

log = logging.getLogger("placement_worker.kafka.feed")  # a released value of the `logger` field

_SILENCE_SECONDS = 3.0  # a longer gap between fetches is an outage, which may have left a backlog
_OPEN_TRANSACTION_SECONDS = 2.0  # how long input behind somebody's open transaction is waited for
_READ_AHEAD_BYTES = 2 * FETCH_BYTES


class PartitionReader:
    """Prefetches one input partition. `position` is the next offset to apply.

    A reader of tasks has a `nodes_reader`. It hands out a record only after everything that the nodes partition held
    when the record was fetched. So a task finds the nodes that were sent before it.
    """

    def __init__(
        self,
        brokers: BrokerClient,
        source: Partition,
        position: int,
        wake: asyncio.Event,
        nodes_reader: "PartitionReader | None" = None,
    ) -> None:
        self.source = source
        self.position = self.end = position
        self.buffered = 0  # records, roughly
        self.started = asyncio.Event()  # set once there has been something to apply
        self._brokers, self._wake, self._nodes_reader = brokers, wake, nodes_reader
        self._fetch_at = self._backlog_end = position
        self._queue: deque[tuple[Batch, int]] = deque()  # each with the end of the nodes partition
        self._queued_bytes = 0
        self._room = asyncio.Event()
        self._open: list[Record] = []  # the rest of the first batch, last record first
        self._heard_at = -math.inf
        self._blocked_since = math.inf

    @property
    def connected(self) -> bool:
        return time.monotonic() - self._heard_at < _SILENCE_SECONDS

    @property
    def caught_up(self) -> bool:
        """Whether all that piled up before the start, or in the latest outage, has been applied."""
        return self.connected and self._reached(self._backlog_end)

    @property
    def ready(self) -> bool:
        nodes = self._nodes_reader
        return bool(self._queue) and (nodes is None or nodes._reached(self._queue[0][1]))

    def extend_backlog(self, end: int) -> None:
        self._backlog_end = max(self._backlog_end, end)

    def peek(self, limit: int) -> list[Record]:
        """Up to `limit` of the next records, of a reader that is ready. Follow it with `advance`, even if empty."""
        if not self._open:
            self._open = self._queue[0][0].records(self.position)[::-1]
        return self._open[: -limit - 1 : -1]

    def advance(self, count: int) -> None:
        del self._open[len(self._open) - count :]
        if self._open:
            self.position = self._open[-1].offset
            return
        batch, _ = self._queue.popleft()
        self.position = max(self.position, batch.next_offset)
        self.buffered -= batch.size
        self._queued_bytes -= len(batch.data)
        self._room.set()

    async def run(self, skip_lost_input: bool) -> None:
        outage = Outage(log, "waiting for Kafka", "Kafka is back", source=str(self.source))
        while True:
            while self._queued_bytes >= _READ_AHEAD_BYTES:
                self._room.clear()
                await self._room.wait()
            try:
                try:
                    await self._fetch()
                except OutOfRangeError:
                    await self._handle_gap(skip_lost_input)
                outage.end()
            except UnavailableError as error:
                outage.report(str(error))
                await asyncio.sleep(0.2)
                await self._brokers.refresh()

    def _reached(self, offset: int) -> bool:
        if self.position >= offset:
            return True
        return not self._queue and time.monotonic() - self._blocked_since > _OPEN_TRANSACTION_SECONDS

    async def _fetch(self) -> None:
        asked = time.monotonic()
        wait_ms = FETCH_WAIT_MS if self.connected else 0
        fetched = await self._brokers.fetch(self.source, self._fetch_at, wait_ms=wait_ms)
        nodes = self._nodes_reader
        after = await self._brokers.end(nodes.source) if nodes and fetched.batches else 0
        if not (was_caught_up := self.caught_up) and not self.connected:
            self.extend_backlog(fetched.end)
        if fetched.batches or fetched.next_offset >= fetched.end:
            self._blocked_since = math.inf
        else:
            self._blocked_since = min(self._blocked_since, asked)
        self._heard_at, self._fetch_at, self.end = asked, fetched.next_offset, fetched.stable_end
        for batch in fetched.batches:
            self._queue.append((batch, after))
            self.buffered += batch.size
            self._queued_bytes += len(batch.data)
            self.started.set()
        if fetched.batches or not was_caught_up or self._blocked_since < math.inf:
            self._wake.set()

    async def _handle_gap(self, skip: bool) -> None:
        start, end = await self._brokers.start(self.source), await self._brokers.end(self.source)
        if start <= self._fetch_at <= end:
            raise UnavailableError(f"the leader of {self.source} was behind")
        if self._queue:
            raise UnavailableError(f"{self.source} has a gap after the records in hand")
        loss = (
            f"offsets {self._fetch_at} to {start - 1} of {self.source} were deleted before they were read"
            if self._fetch_at < start
            else f"{self.source} ends at offset {end}, but was read up to {self._fetch_at}: it was cut or made anew"
        )
        if not skip:
            raise HaltError(f"{loss}. To go on without what is lost, restart with --skip-lost-input")
        log.error("skipping lost input", extra={"cause": loss, "offset": start})
        self.position = self._fetch_at = self._backlog_end = start
        self._heard_at = -math.inf
