"""The committed decisions, in order within each cell, from a place that the reader can store."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal, Self, TypeAlias

from opentelemetry.context import Context

from placement_worker.client.bookmark import Bookmark
from placement_worker.client.errors import DecisionsLostError
from placement_worker.client.expiry import check_nothing_expired, lost
from placement_worker.client.reading import decision_of, heading_of
from placement_worker.client.tracing import context_of
from placement_worker.events.decisions import AnyDecision
from placement_worker.kafka.errors import OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.io.record_batches import Record
from placement_worker.kafka.io.tail import OffsetRange, tail, with_commit_markers
from placement_worker.kafka.settings import Connection

_Check: TypeAlias = Callable[[], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Delivery:
    """A decision, and the headers of its record."""

    decision: AnyDecision
    headers: dict[str, str]

    @property
    def trace_context(self) -> Context:
        """The trace of the task's request: `tracer.start_as_current_span("launch", delivery.trace_context)`."""
        return context_of(self.headers)


@dataclass(frozen=True, slots=True)
class Selection:
    """The arguments of `Client.decisions`."""

    cell: str | None
    start: Literal["earliest", "latest"]
    bookmark: str | None
    after_seq: int | None
    follow: bool


class DecisionStream:
    """An asynchronous iterator of `Delivery`. It waits out outages. Cancelling a wait for the next loses nothing."""

    def __init__(self, topic: str, cell: str | None, place: Bookmark, after_seq: int | None) -> None:
        self._topic, self._cell, self._offsets, self._after_seq = topic, cell, dict(place.offsets), after_seq
        self._seq = place.seq if after_seq is None else after_seq  # the cell's latest that the reader has
        self._cell_is_in_log = False
        self._arrivals: asyncio.Queue[tuple[int, OffsetRange] | Exception | None] = asyncio.Queue(1)
        self._ended = False
        self._failure: Exception | None = None
        self._records: deque[Record] = deque()
        self._unread: Iterator[Record] = iter(())
        self._partition = self._stretch_end = -1

    @property
    def bookmark(self) -> str:
        """The place just after the last delivery. Store it with what you made of that, and resume from it."""
        return Bookmark(self._offsets, self._seq).text(self._topic, self._cell)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        while self._failure is None:
            while self._records:
                delivery = self._deliver(self._records[0])
                self._records.popleft()
                self._move_on()
                if delivery is not None:
                    return delivery
            if self._ended:
                raise StopAsyncIteration
            match await self._arrivals.get():
                case None:
                    self._ended = True
                case Exception() as error:
                    self._failure = error
                case partition, stretch:
                    self._unread = stretch.records()
                    self._partition, self._stretch_end = partition, stretch.end
                    self._move_on()
        raise self._failure

    def _move_on(self) -> None:
        """Past commit markers and aborted records too, or their expiry would look like a loss."""
        try:
            if not self._records:
                self._records.extend(islice(self._unread, 1))  # a batch may unpack to more than fits in memory
        except UnavailableError as error:
            self._failure = error
            return
        self._offsets[self._partition] = self._records[0].offset if self._records else self._stretch_end

    def _deliver(self, record: Record) -> Delivery | None:
        heading = heading_of(record)
        if heading is None or self._cell not in (None, heading.cell):
            return None
        if self._seq is not None and heading.seq > self._seq + 1:
            raise lost(self._topic, heading.cell, self._seq + 1, heading.seq - 1)
        if self._after_seq is not None and heading.seq <= self._after_seq:
            return None
        decision = decision_of(record, heading)
        if self._cell is not None:
            self._seq = heading.seq
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        return None if decision is None else Delivery(decision, headers)

    async def _feed(
        self, brokers: BrokerClient, ends: dict[Partition, int], follow: bool, check: _Check | None
    ) -> None:
        """`check` is called if the cell has no decision before `ends`."""
        offsets = {source: self._offsets[source.partition] for source in ends}

        async def read(source: Partition, until: int | None, searching: bool) -> None:
            try:
                async for stretch in with_commit_markers(tail(brokers, source, offsets[source], until)):
                    if searching and not self._cell_is_in_log:
                        headings = map(heading_of, stretch.records())
                        self._cell_is_in_log = any(heading and heading.cell == self._cell for heading in headings)
                    await self._arrivals.put((source.partition, stretch))
                    offsets[source] = stretch.end
            except OutOfRangeError:
                raise _gone(source, offsets[source]) from None

        async def read_all(to_ends: bool, searching: bool = False) -> None:
            async with asyncio.TaskGroup() as group:
                for source, end in ends.items():
                    group.create_task(read(source, end if to_ends else None, searching))

        outcome: Exception | None = None
        try:
            if check is not None:
                await read_all(to_ends=True, searching=True)
                if not self._cell_is_in_log:
                    await check()
            await read_all(to_ends=not follow)
        except ExceptionGroup as errors:
            outcome = errors.exceptions[0]
        except Exception as error:
            outcome = error
        await self._arrivals.put(outcome)


@asynccontextmanager
async def open_stream(
    connection: Connection, partitions: list[int], selection: Selection
) -> AsyncIterator[DecisionStream]:
    topic, cell, after_seq = connection.topics.decisions, selection.cell, selection.after_seq
    marked = Bookmark({}) if selection.bookmark is None else Bookmark.read(selection.bookmark, topic, cell)
    latest = selection.start == "latest" and not marked.offsets and after_seq is None
    async with connect(connection) as brokers:  # its own, as a long poll holds a connection
        brokers.follow([topic])
        offsets, ends, expired = {}, {}, False
        for index in partitions:
            source = Partition(topic, index)
            start, end = await brokers.start(source), await brokers.end(source)
            offset = marked.offsets.get(index, end if latest else start)
            if offset > end:
                raise DecisionsLostError(f"the bookmark is past the end of {source}: was the topic made anew?")
            # Workers write in transactions, so the last offset of a log is a commit marker.
            if offset < start and not offset + 1 == start == end:
                if marked.seq is None:
                    raise _gone(source, offset)
                expired, after_seq = True, max(marked.seq, after_seq or 0)
            offsets[index], ends[source] = max(offset, start), end

        check = None
        if cell is not None and after_seq is not None and (expired or not marked.offsets):
            must_know = expired or not selection.follow
            check = partial(
                check_nothing_expired, brokers, connection.topics, ends, cell, after_seq, must_know=must_know
            )
        stream = DecisionStream(topic, cell, Bookmark(offsets, marked.seq), after_seq)
        feeder = asyncio.create_task(stream._feed(brokers, ends, selection.follow, check))
        try:
            yield stream
        finally:
            feeder.cancel()
            await asyncio.wait([feeder])


def _gone(source: Partition, offset: int) -> DecisionsLostError:
    return DecisionsLostError(f"{source} no longer holds offset {offset}")
