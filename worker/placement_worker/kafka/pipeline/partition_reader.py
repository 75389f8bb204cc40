"""One input partition, read ahead of the rounds that apply it."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from placement_worker.kafka.errors import OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_BYTES, FETCH_WAIT_MS, BrokerClient, Partition
from placement_worker.kafka.io.record_batches import Batch, Record, UnreadableError
from placement_worker.kafka.io.topic_ids import topic_id
from placement_worker.kafka.pipeline.headers import shed_headers
from placement_worker.kafka.pipeline.resuming import accept_loss
from placement_worker.observe.logs import Outage
from placement_worker.observe.troubles import Troubles

log = logging.getLogger("placement_worker.kafka.feed")  # a released value of the `logger` field

_SILENCE_SECONDS = 3.0  # a longer gap between fetches is an outage, which may have left a backlog
_OPEN_TRANSACTION_SECONDS = 2.0  # how long input behind somebody's open transaction is waited for
_LONG_TRANSACTION_SECONDS = 5.0  # and when that transaction is trouble
_MOST_ENDS = 1000
_READ_AHEAD_BYTES = 2 * FETCH_BYTES  # as fetched: only one piece of the first batch is held unpacked


@dataclass(slots=True)
class Prerequisite:
    """How far other readers must have got before a batch is handed out. None until that is known."""

    offsets: "list[tuple[PartitionReader, int]] | None"


class PartitionReader:
    """Prefetches one input partition. `position` is the next offset to apply.

    A reader of tasks asks `prerequisite` after each fetch, so that a task finds the nodes that were sent before it.
    """

    def __init__(
        self,
        brokers: BrokerClient,
        source: Partition,
        position: int,
        known_id: str | None,
        wake: asyncio.Event,
        troubles: Troubles,
        prerequisite: Callable[[Partition], Awaitable[Prerequisite]] | None = None,
    ) -> None:
        self.source = source
        self.position = self.end = position
        self.buffered = 0  # records, roughly
        self.started = asyncio.Event()  # set once there has been something to apply
        self._brokers, self._wake, self._prerequisite = brokers, wake, prerequisite
        self._topic_id, self._troubles = known_id, troubles
        self._fetch_at = self._backlog_end = position
        self._queue: deque[tuple[Batch, Prerequisite]] = deque()
        self._queued_bytes = 0
        self._room, self._hurried = asyncio.Event(), asyncio.Event()
        self._pause = 0.0
        self._pieces: Iterator[list[Record]] | None = None  # of the first batch, once it is opened
        self._open: list[Record] = []  # the rest of its current piece, last record first
        self._heard_at = -math.inf
        self._ends: deque[tuple[int, float]] = deque()  # where the partition ended, and when that was asked
        self._read_until = -math.inf
        self._blocked_since = math.inf
        self._transaction: tuple[int, float] | None = None  # where the first open one starts, and when it was seen
        self._interrupted = self._replaced = False

    @property
    def connected(self) -> bool:
        return time.monotonic() - self._heard_at < _SILENCE_SECONDS

    @property
    def caught_up(self) -> bool:
        """Whether all that piled up before the start, or in the latest outage, has been applied."""
        return self.connected and self._reached(self._backlog_end)

    def read_until(self) -> float:
        """All that was written before this moment, on the monotonic clock, has been applied."""
        while self._ends and self._ends[0][0] <= self.position:
            self._read_until = self._ends.popleft()[1]
        return self._read_until

    @property
    def ready(self) -> bool:
        if not self._queue or (offsets := self._queue[0][1].offsets) is None:
            return False
        return all(reader._reached(offset) for reader, offset in offsets)

    def extend_backlog(self, end: int) -> None:
        self._backlog_end = max(self._backlog_end, end)

    def set_pause(self, seconds: float) -> None:
        """Between fetches, once it has fetched all that there was. 0 also ends a pause that has begun."""
        self._pause = seconds
        if not seconds:
            self._hurried.set()

    def peek(self, limit: int) -> list[Record]:
        """Up to `limit` of the next records, of a reader that is ready. Follow it with `advance`, even if empty."""
        if self._pieces is None:
            self._pieces = self._queue[0][0].pieces(self.position)
            self._next_piece()
        return self._open[: -limit - 1 : -1]

    def advance(self, count: int) -> None:
        if count:
            self.position = self._open[-count].offset + 1
            del self._open[-count:]
        if self._open or self._next_piece():
            return
        self._pieces = None
        batch, _ = self._queue.popleft()
        self.position = max(self.position, batch.next_offset)
        self.buffered -= batch.size
        self._queued_bytes -= len(batch.data)
        self._room.set()

    async def run(self, skip_lost_input: bool) -> None:
        try:
            await self._read(skip_lost_input)
        finally:
            self._troubles.clear("open_transaction", str(self.source))
            self._troubles.clear("unreachable_input", str(self.source))
        # Taking the shard again compares the stored id, and then halts or skips.
        raise UnavailableError(f"topic {self.source.topic} was deleted and made anew")

    async def _read(self, skip_lost_input: bool) -> None:
        """Until the topic is another one, and all that was fetched from the old one has been handed out."""
        outage = Outage(log, "waiting for Kafka", "Kafka is back", source=str(self.source))
        while self._queue or not self._replaced:
            if self._queued_bytes >= _READ_AHEAD_BYTES:
                self._room.clear()
                await self._room.wait()
                continue
            if self._pause and self._fetch_at >= self.end:
                self._hurried.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurried.wait(), self._pause)
            try:
                try:
                    await self._fetch()
                except OutOfRangeError:
                    await self._handle_gap(skip_lost_input)
                outage.end()
                self._troubles.clear("unreachable_input", str(self.source))
            except UnavailableError as error:
                self._interrupted = True
                outage.report(str(error))
                if outage.lasts:  # other brokers may still answer, and the lag stands still
                    self._troubles.report("unreachable_input", f"{self.source}: {error}", str(self.source))
                await asyncio.sleep(0.2)
                await self._brokers.refresh()

    def _next_piece(self) -> bool:
        """Open the first batch's next piece, if it has one."""
        assert self._pieces is not None
        try:
            piece = next(self._pieces, None)
        except UnreadableError as error:
            log.error("rejecting input that can't be unpacked", extra={"source": str(self.source), "cause": str(error)})
            piece = [error.stand_in]
        except UnavailableError as error:  # damaged on a disk or on its way, so another fetch may bring it whole
            self._troubles.report("unreadable_input", f"{self.source}: {error}", str(self.source))
            raise
        if piece is None:
            self._troubles.clear("unreadable_input", str(self.source))
            return False
        shed_headers(piece)
        self._open = piece[::-1]
        return True

    def _reached(self, offset: int) -> bool:
        if self.position >= offset:
            return True
        return not self._queue and time.monotonic() - self._blocked_since > _OPEN_TRANSACTION_SECONDS

    async def _fetch(self) -> None:
        asked = time.monotonic()
        wait_ms = FETCH_WAIT_MS if self.connected else 0
        fetched = await self._brokers.fetch(self.source, self._fetch_at, wait_ms=wait_ms)
        if self._interrupted or not self.connected:
            await self._check_topic()
        after = await self._prerequisite(self.source) if self._prerequisite and fetched.batches else Prerequisite([])
        self._watch_transaction(fetched.stable_end, fetched.end)
        if not (was_caught_up := self.caught_up) and not self.connected:
            self.extend_backlog(fetched.end)
        if fetched.batches or fetched.next_offset >= fetched.end:
            self._blocked_since = math.inf
        else:
            self._blocked_since = min(self._blocked_since, asked)
        self._heard_at, self._fetch_at, self.end = asked, fetched.next_offset, fetched.end
        self.read_until()
        if self._ends and (self._ends[-1][0] == fetched.end or len(self._ends) > _MOST_ENDS):
            self._ends.pop()
        self._ends.append((fetched.end, asked))
        for batch in fetched.batches:
            self._queue.append((batch, after))
            self.buffered += batch.size
            self._queued_bytes += len(batch.data)
            self.started.set()
        if fetched.batches or not was_caught_up or self._blocked_since < math.inf:
            self._wake.set()

    async def _check_topic(self) -> None:
        """A fetch names its topic, so after a break it may have read a new one of that name."""
        if self._topic_id and await topic_id(self._brokers, self.source) not in (self._topic_id, None):
            self._replaced = True
            raise UnavailableError(f"topic {self.source.topic} was deleted and made anew")
        self._interrupted = False

    def _watch_transaction(self, stable_end: int, end: int) -> None:
        now = time.monotonic()
        if self._transaction is None or self._transaction[0] != stable_end:
            self._transaction = (stable_end, now) if stable_end < end else None
            self._troubles.clear("open_transaction", str(self.source))
        elif (seconds := now - self._transaction[1]) > _LONG_TRANSACTION_SECONDS:
            cause = (
                f"a producer's transaction at offset {stable_end} of {self.source} has been open for {seconds:.0f} s "
                f"or more, and holds back {end - stable_end} record(s)"
            )
            self._troubles.report("open_transaction", cause, str(self.source))

    async def _handle_gap(self, skip: bool) -> None:
        await self._check_topic()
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
        accept_loss(loss, start, skip)
        self.position = self._fetch_at = self._backlog_end = start
        self._heard_at = -math.inf
