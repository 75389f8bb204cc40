"""The committed decisions, in order within each cell, from a place that the reader can store."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal, Self

from opentelemetry.context import Context

from placement_worker.client.errors import DecisionsLostError
from placement_worker.client.reading import decision_of, heading_of
from placement_worker.client.tracing import context_of
from placement_worker.events.decisions import Decision
from placement_worker.kafka.errors import OutOfRangeError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.io.record_batches import Record
from placement_worker.kafka.io.tail import OffsetRange, tail
from placement_worker.kafka.settings import Connection

_BOOKMARK = re.compile(r"([\w.-]+):(\d+=\d+(?:,\d+=\d+)*)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Delivery:
    """A decision, and the headers of its record."""

    decision: Decision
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

    def __init__(self, topic: str, offsets: dict[int, int], selection: Selection) -> None:
        self._topic, self._offsets = topic, offsets
        self._cell, self._seq = selection.cell, selection.after_seq
        self._arrivals: asyncio.Queue[tuple[int, OffsetRange] | Exception | None] = asyncio.Queue(1)
        self._readers = len(offsets)
        self._failure: Exception | None = None
        self._records: deque[Record] = deque()
        self._partition = self._stretch_end = -1

    @property
    def bookmark(self) -> str:
        """The place just after the last delivery. Store it with what you made of that, and resume from it."""
        return f"{self._topic}:{','.join(f'{index}={offset}' for index, offset in sorted(self._offsets.items()))}"

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        while self._failure is None:
            while self._records:
                delivery = self._deliver(self._records[0])
                self._offsets[self._partition] = self._records.popleft().offset + 1
                if delivery is not None:
                    return delivery
            if self._partition >= 0:
                self._offsets[self._partition] = self._stretch_end
            if not self._readers:
                raise StopAsyncIteration
            match await self._arrivals.get():
                case None:
                    self._readers -= 1
                case Exception() as error:
                    self._failure = error
                case partition, stretch:
                    self._records.extend(stretch.records())
                    self._partition, self._stretch_end = partition, stretch.end
        raise self._failure

    def _deliver(self, record: Record) -> Delivery | None:
        heading = heading_of(record)
        if heading is None or self._cell not in (None, heading.cell):
            return None
        if self._seq is not None and heading.seq > self._seq + 1:
            raise DecisionsLostError(
                f"{self._topic} no longer holds decisions {self._seq + 1} to {heading.seq - 1} of cell {self._cell!r}"
            )
        if self._seq is not None and heading.seq <= self._seq:
            return None
        decision = decision_of(record, heading)
        if self._seq is not None:
            self._seq = heading.seq
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        return None if decision is None else Delivery(decision, headers)

    async def _read(self, brokers: BrokerClient, source: Partition, until: int | None) -> None:
        outcome: Exception | None = None
        try:
            async for stretch in tail(brokers, source, self._offsets[source.partition], until):
                await self._arrivals.put((source.partition, stretch))
        except OutOfRangeError:
            outcome = DecisionsLostError(f"{source} no longer holds offset {self._offsets[source.partition]}")
        except Exception as error:
            outcome = error
        await self._arrivals.put(outcome)


@asynccontextmanager
async def open_stream(
    connection: Connection, partitions: list[int], selection: Selection
) -> AsyncIterator[DecisionStream]:
    topic = connection.topics.decisions
    marked = {} if selection.bookmark is None else _read_bookmark(selection.bookmark, topic)
    latest = selection.start == "latest" and not marked and selection.after_seq is None
    async with connect(connection) as brokers:  # its own, as a long poll holds a connection
        brokers.follow([topic])
        sources = [Partition(topic, index) for index in partitions]
        ends = {index: await brokers.end(source) for index, source in zip(partitions, sources, strict=True)}
        offsets = {}
        for source in sources:
            index = source.partition
            offsets[index] = marked.get(index, ends[index] if latest else await brokers.start(source))
            if offsets[index] > ends[index]:
                raise DecisionsLostError(f"the bookmark is past the end of {source}: was the topic made anew?")
        stream = DecisionStream(topic, offsets, selection)
        readers = [
            asyncio.create_task(stream._read(brokers, source, None if selection.follow else ends[source.partition]))
            for source in sources
        ]
        try:
            yield stream
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.wait(readers)


def _read_bookmark(bookmark: str, topic: str) -> dict[int, int]:
    match = _BOOKMARK.fullmatch(bookmark.strip())
    if match is None or match[1] != topic:
        raise ValueError(f"{bookmark!r:.200} is not a bookmark of {topic}")
    return {int(index): int(offset) for index, offset in (pair.split("=") for pair in match[2].split(","))}
