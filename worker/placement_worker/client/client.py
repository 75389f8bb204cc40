"""The client: checks events, sends each to its cell's shard, and hands back what becomes of them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Literal, Self

from placement_worker.client.errors import RejectedError
from placement_worker.client.stream import DecisionStream, Selection, open_stream
from placement_worker.client.tickets import Answer, Ticket
from placement_worker.client.tracing import current_trace_headers
from placement_worker.client.tracker import Tracker
from placement_worker.embedded import EmbeddedEngine
from placement_worker.events.decisions import EventRejected, TaskAssigned, TaskFailed
from placement_worker.events.model import DEFAULT_CELL, InputEvent, MoveRequest, TaskRelease, TaskRequest, TaskUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.io.broker_client import BrokerClient, Partition, connect
from placement_worker.kafka.io.input_producer import InputProducer, InputRecord
from placement_worker.kafka.ownership.shard_map import shard_of
from placement_worker.kafka.settings import Connection
from placement_worker.kafka.state_reader import load_cell, stored_shard_map
from placement_worker.kafka.topics import partition_counts
from placement_worker.wire.decode import decode
from placement_worker.wire.given import GivenEvent, to_json

_Checked = list[tuple[InputEvent, bytes]]


class Client:
    """Use it as `async with Client(...) as client`. Any number of tasks of one event loop may share it."""

    def __init__(self, connection: Connection | None = None, *, patience: float = 30) -> None:
        """`patience` is how many seconds a send waits for Kafka before it raises UnavailableError."""
        self._connection, self._patience = connection or Connection(), patience
        self._sender = InputProducer(self._connection, patience)
        self._trackers: dict[int, Tracker] = {}
        self._exits = AsyncExitStack()
        self._brokers: BrokerClient | None = None
        self._partitions: dict[str, int] = {}
        self._shards: int | SetupError = 0  # the error if this user may not read the state topic

    async def __aenter__(self) -> Self:
        """Raises UnavailableError if Kafka doesn't answer, and SetupError if no worker has made the topics."""
        async with AsyncExitStack() as exits:
            brokers = await exits.enter_async_context(connect(self._connection))
            topics = self._connection.topics
            self._partitions = {}
            for topic in topics:
                try:
                    self._partitions |= await partition_counts(brokers, [topic])
                except SetupError:  # a producer or a consumer may have rights to its own topics only
                    continue
            try:
                self._shards = (await stored_shard_map(brokers, self._connection)).shards
            except SetupError as error:
                if not self._partitions:
                    raise
                self._shards = error
            brokers.follow(self._partitions)
            await brokers.refresh()
            self._brokers, self._exits = brokers, exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._brokers = None
        async with self._exits:
            while self._trackers:
                await self._trackers.popitem()[1].close()
            await self._sender.close()

    async def send(self, *events: GivenEvent) -> None:
        """Return once Kafka has the events. Those of one cell are applied in this order.

        Raises RejectedError, and sends none, if one is invalid. After UnavailableError, sending them again is safe.
        """
        await self._send(self._route(_check(events)))

    async def submit(self, *events: GivenEvent) -> "list[asyncio.Future[Answer]]":
        """Like `send`, with a future for each event. Cancel those that you stop waiting for.

        A future gives an EventRejected; else a request's or an adoption's answer; else None once it is applied.
        """
        return await self._submit(_check(events))

    async def place(self, request: GivenEvent, timeout: float | None = 60) -> TaskAssigned | TaskFailed:
        """Send a `task.request` and return its answer. A repeat of a placed or waiting one gets the same answer.

        Raises RejectedError if it is invalid, in `conflict` or a `duplicate`. TimeoutError ends only the wait:
        the request stands until it is answered or released, and it is safe to call again.
        """
        checked = _check([request])
        event = checked[0][0]
        if type(event) is not TaskRequest:
            raise TypeError("place takes a task.request; use send or submit for other events")
        try:
            async with asyncio.timeout(timeout):
                answer = await (await self._submit(checked))[0]
        except TimeoutError:
            raise TimeoutError(f"task {event.task!r} got no answer in {timeout} s; its request may stand") from None
        if isinstance(answer, EventRejected):
            raise RejectedError(answer)
        assert isinstance(answer, TaskAssigned | TaskFailed)
        return answer

    def decisions(
        self,
        cell: str | None = None,
        *,
        start: Literal["earliest", "latest"] = "earliest",
        bookmark: str | None = None,
        after_seq: int | None = None,
        follow: bool = True,
    ) -> AbstractAsyncContextManager[DecisionStream]:
        """The decisions of one cell or of all: `async with client.decisions() as stream`, then `async for`.

        It goes on from a stream's `bookmark`, or after a cell's `after_seq` as an export gives it, or else from
        `start`. Without `follow` it ends where the topic ends now.
        """
        if after_seq is not None and cell is None:
            raise ValueError("after_seq counts within one cell, so name the cell")
        if start not in ("earliest", "latest"):
            raise ValueError('start is "earliest" or "latest"')
        partitions = list(range(self._count(self._connection.topics.decisions)))
        if cell is not None and isinstance(self._shards, int):
            partitions = [shard_of(cell, self._shards)]
        return open_stream(self._connection, partitions, Selection(cell, start, bookmark, after_seq, follow))

    async def load(self, cell: str = DEFAULT_CELL) -> EmbeddedEngine:
        """A copy of the cell's committed state, to look at or to try events on. It takes time in proportion to it.

        Raises UnavailableError or SetupError.
        """
        return EmbeddedEngine._restored(await load_cell(self._connection, cell))

    def _count(self, topic: str) -> int:
        if self._brokers is None:
            raise RuntimeError("the client is not open: use it as `async with Client(...) as client`")
        if topic not in self._partitions:
            raise SetupError(f"topic {topic} is missing, or this user may not use it")
        return self._partitions[topic]

    def _route(self, checked: _Checked) -> list[InputRecord]:
        """Order holds within one topic only, so once a cell has a task event here, its node events follow that."""
        topics, inputs = self._connection.topics, []
        on_tasks: set[str] = set()
        for event, raw in checked:
            if isinstance(event, TaskRequest | TaskRelease | TaskUpdate | MoveRequest):
                on_tasks.add(event.cell)
            topic = topics.tasks if event.cell in on_tasks else topics.nodes
            count = self._count(topic)  # a worker forwards what this puts elsewhere than its shard
            partition = shard_of(event.cell, self._shards if isinstance(self._shards, int) else count)
            inputs.append(InputRecord(Partition(topic, partition), event.cell.encode(), raw))
        return inputs

    async def _send(self, inputs: list[InputRecord]) -> list[int]:
        """Nodes first: a worker applies what Kafka had of them before any task that came later."""
        topics, headers = self._connection.topics, current_trace_headers()
        offsets = {
            topic: iter(await self._sender.send([each for each in inputs if each.target.topic == topic], headers))
            for topic in (topics.nodes, topics.tasks)
        }
        return [next(offsets[each.target.topic]) for each in inputs]

    async def _submit(self, checked: _Checked) -> "list[asyncio.Future[Answer]]":
        inputs = self._route(checked)
        if isinstance(self._shards, SetupError):
            raise SetupError(f"can't follow what becomes of events: {self._shards}")
        loop = asyncio.get_running_loop()
        tickets: list[tuple[Tracker, Ticket]] = []
        by_tracker: dict[Tracker, list[Ticket]] = defaultdict(list)
        for (event, _), (target, _, _) in zip(checked, inputs, strict=True):
            attempt = (event.cell, event.task, event.attempt) if isinstance(event, TaskRequest) else None
            tracker, ticket = self._tracker(target.partition), Ticket(target, attempt, loop.create_future())
            tracker.add(ticket)
            tickets.append((tracker, ticket))
            by_tracker[tracker].append(ticket)
        try:
            await self._prepare(by_tracker)
            for (tracker, ticket), offset in zip(tickets, await self._send(inputs), strict=True):
                tracker.sent(ticket, offset)
        except BaseException:
            for _, ticket in tickets:
                ticket.future.cancel()
            raise
        return [ticket.future for _, ticket in tickets]

    async def _prepare(self, by_tracker: dict[Tracker, list[Ticket]]) -> None:
        try:
            async with asyncio.timeout(self._patience):
                for tracker, tickets in by_tracker.items():
                    await tracker.before_sending(tickets)
        except TimeoutError:
            raise UnavailableError(f"Kafka gave no answer in {self._patience} s; nothing was sent") from None

    def _tracker(self, shard: int) -> Tracker:
        assert self._brokers is not None
        if shard not in self._trackers or self._trackers[shard].failure:
            self._trackers[shard] = Tracker(self._connection, self._brokers, shard)
        return self._trackers[shard]


def _check(events: Sequence[GivenEvent]) -> _Checked:
    checked = []
    for number, raw in enumerate(map(to_json, events), 1):
        try:
            checked.append((decode(raw), raw))
        except Rejection as rejection:
            raise RejectedError(rejection.report({"file": "-", "line": number}, raw)) from None
    return checked
