"""Follows what becomes of the events sent to one shard.

Three things are read, each from before the event was sent, so that no race can lose an answer: the decisions; the
worker's note in the state topic of how far it has applied the input; and, once that is past the event, the
rejections.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from functools import partial
from heapq import heappop, heappush

import msgspec

from placement_worker.client.look_back import look_back
from placement_worker.client.reading import decision_of, heading_of
from placement_worker.client.tickets import Attempt, Ticket
from placement_worker.events.decisions import EventRejected
from placement_worker.kafka.errors import OutOfRangeError, UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition
from placement_worker.kafka.io.tail import OffsetRange, retry_until_available, tail
from placement_worker.kafka.progress import latest_progress
from placement_worker.kafka.settings import Connection

_IDLE_SECONDS = 10  # with no ticket for this long, it stops reading
_LOOK_BACK_AFTER_SECONDS = 0.25  # a new request is heard of in the transaction that applies it, or soon after


class Tracker:
    """It runs from its first ticket until it is idle, fails or is closed. After that, make a new one."""

    def __init__(self, connection: Connection, brokers: BrokerClient, shard: int) -> None:
        self._connection, self._brokers = connection, brokers
        topics = connection.topics
        self._decisions, self._rejected, self._state = (
            Partition(topic, shard) for topic in (topics.decisions, topics.rejected, topics.state)
        )
        self._read: dict[Partition, int] = {}
        self._applied: dict[Partition, int] = {}
        self._tickets: dict[Attempt | None, set[Ticket]] = {}
        self._unconfirmed: dict[Partition, list[tuple[int, int, Ticket]]] = defaultdict(list)  # heaps, by offset
        self._unanswered: list[Ticket] = []
        self._ready, self._to_confirm, self._to_look_back = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._was_used = True
        self.failure: Exception | None = None
        self._task = asyncio.create_task(self._run())

    def add(self, ticket: Ticket) -> None:
        self._was_used = True
        self._tickets.setdefault(ticket.attempt, set()).add(ticket)
        ticket.future.add_done_callback(lambda _: self._remove(ticket))

    async def before_sending(self, tickets: Iterable[Ticket]) -> None:
        await self._ready.wait()
        if self.failure:
            raise self.failure
        for ticket in tickets:
            ticket.decisions_from, ticket.rejections_from = self._read[self._decisions], self._read[self._rejected]

    def sent(self, ticket: Ticket, offset: int) -> None:
        heappush(self._unconfirmed[ticket.target], (offset, id(ticket), ticket))
        self._to_confirm.set()

    async def close(self) -> None:
        self._end(UnavailableError("the client was closed"))
        self._task.cancel()
        await asyncio.wait([self._task])

    def _remove(self, ticket: Ticket) -> None:
        self._tickets[ticket.attempt].remove(ticket)
        if not self._tickets[ticket.attempt]:
            del self._tickets[ticket.attempt]

    def _end(self, failure: Exception) -> None:
        self.failure = self.failure or failure
        self._ready.set()
        for tickets in self._tickets.values():
            for ticket in tickets:
                if not ticket.future.done():
                    ticket.future.set_exception(self.failure)
                    ticket.future.exception()  # a caller who has walked away needs no warning

    async def _run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._stop_when_idle())
                for source in (self._decisions, self._rejected, self._state):
                    self._read[source] = await retry_until_available(self._brokers, partial(self._brokers.end, source))
                self._ready.set()
                for routine in (self._follow_decisions, self._follow_progress, self._confirm, self._look_back):
                    group.create_task(routine())
        except ExceptionGroup as errors:
            self._end(errors.exceptions[0])

    async def _stop_when_idle(self) -> None:
        while self._tickets or self._was_used:
            self._was_used = False
            await asyncio.sleep(_IDLE_SECONDS)
        self._end(UnavailableError("idle"))
        self._task.cancel()

    async def _stretches(self, source: Partition, offset: int, until: int | None = None) -> AsyncIterator[OffsetRange]:
        while True:
            try:
                async for stretch in tail(self._brokers, source, offset, until):
                    self._read[source] = max(self._read[source], stretch.end)
                    offset = stretch.end
                    yield stretch
                return
            except OutOfRangeError:
                start = await retry_until_available(self._brokers, partial(self._brokers.start, source))
                if start <= offset:
                    raise UnavailableError(f"{source} has lost its latest records, or was made anew") from None
                offset = start  # only what is past the topic's retention is skipped

    async def _follow_decisions(self) -> None:
        async for stretch in self._stretches(self._decisions, self._read[self._decisions]):
            for record in stretch.records() if self._tickets else ():
                heading = heading_of(record)
                tickets = heading and self._tickets.get((heading.cell, heading.task, heading.attempt))
                for ticket in tickets or ():
                    if heading and (decision := decision_of(record, heading)):
                        ticket.hear(decision)

    async def _follow_progress(self) -> None:
        async for stretch in self._stretches(self._state, self._read[self._state]):
            self._applied |= latest_progress(self._state, stretch.batches)
            self._to_confirm.set()

    async def _confirm(self) -> None:
        while await self._to_confirm.wait():
            self._to_confirm.clear()
            applied: dict[tuple[object, ...], Ticket] = {}
            for target, heap in self._unconfirmed.items():
                while heap and heap[0][0] < self._applied.get(target, 0):
                    offset, _, ticket = heappop(heap)
                    applied[*target, offset] = ticket
            if applied:
                await self._find_rejections(applied)
            for ticket in applied.values():
                ticket.accept()
                if ticket.in_the_dark:
                    self._unanswered.append(ticket)
                    self._to_look_back.set()

    async def _find_rejections(self, applied: dict[tuple[object, ...], Ticket]) -> None:
        """A transaction's records are all written before any of it is visible, so the log's end is past them."""
        start = min(ticket.rejections_from for ticket in applied.values())
        end = await retry_until_available(self._brokers, partial(self._brokers.end, self._rejected))
        async for stretch in self._stretches(self._rejected, start, end):
            for record in stretch.records():
                try:
                    rejection = msgspec.json.decode(record.value or b"", type=EventRejected)
                except (msgspec.DecodeError, ValueError):
                    continue
                source = tuple(map(rejection.source.get, ("topic", "partition", "offset")))
                if ticket := applied.get(source):
                    ticket.finish(rejection)

    async def _look_back(self) -> None:
        while await self._to_look_back.wait():
            self._to_look_back.clear()
            tickets, self._unanswered = self._unanswered, []
            await asyncio.sleep(_LOOK_BACK_AFTER_SECONDS)
            if tickets := [ticket for ticket in tickets if ticket.in_the_dark]:
                try:
                    await look_back(self._connection, self._decisions, tickets)
                except UnavailableError:
                    self._unanswered += tickets
                    self._to_look_back.set()
