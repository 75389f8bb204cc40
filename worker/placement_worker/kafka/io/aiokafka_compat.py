"""Every workaround that reaches into aiokafka's private parts. They are why its version is pinned.

`tests/kafka/test_aiokafka_compat.py` shows each fault on plain aiokafka. When an upgrade fails one of those tests,
remove that workaround.
"""

import asyncio
import copy
import math
import time
from collections.abc import Awaitable, Coroutine, Iterable
from functools import partial
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection
from aiokafka.producer import sender
from aiokafka.protocol.admin import SaslAuthenticateRequest
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.structs import TopicPartition

from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.racing import HEAD_START_SECONDS

TopicBatches = list[tuple[str, list[tuple[int, bytes]]]]
"""Encoded record batches, by topic and partition."""


class Transport(Protocol):
    """The part of an aiokafka client that chooses brokers and holds the connections to them."""

    async def bootstrap(self) -> None: ...
    async def update_metadata(self, cluster: Any, topics: Iterable[str] | None) -> bool: ...
    def any_broker(self) -> int | None: ...
    async def ready(self, broker: int, *, group: Any = ...) -> bool: ...
    async def send(self, broker: int, request: Any, *, group: Any = ...) -> Any: ...
    async def close(self) -> None: ...


def replace_transport(client: AIOKafkaClient, transport: Transport) -> None:
    """aiokafka keeps its first secrets for ever, and waits out a whole timeout at each silent address in turn."""
    close = client.close

    async def bootstrap() -> None:
        await transport.bootstrap()
        if client._sync_task is None:
            client._sync_task = asyncio.create_task(client._md_synchronizer())

    async def close_both() -> None:
        try:
            await close()
        finally:
            await transport.close()

    client.bootstrap, client.close, client._metadata_update = bootstrap, close_both, transport.update_metadata
    client.get_random_node, client.ready, client.send = transport.any_broker, transport.ready, transport.send


def client_of(consumer: AIOKafkaConsumer) -> AIOKafkaClient:
    """A producer's is public, but not a consumer's."""
    return consumer._client


def request_timeout_ms(client: AIOKafkaClient) -> int:
    return int(client._request_timeout_ms)


class _RacingLoop:
    """An event loop whose connections try a name's next address without waiting for a silent one."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.create_connection = partial(loop.create_connection, happy_eyeballs_delay=HEAD_START_SECONDS)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)


class SessionConnection(AIOKafkaConnection):  # type: ignore[misc]
    """aiokafka overlooks two things in a broker's SASL reply: when the session ends, and that a token was refused."""

    session_began, session_seconds = 0.0, math.inf

    async def connect(self) -> Any:
        """aiokafka also gives a name's first address all the time that there is."""
        self._loop: Any = _RacingLoop(loop := asyncio.get_running_loop())
        try:
            return await super().connect()
        finally:
            self._loop = loop

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        return self._read_sasl(reply) if isinstance(request, SaslAuthenticateRequest) else reply

    async def _read_sasl(self, reply: Awaitable[Any]) -> Any:
        self.session_began = time.monotonic()
        response = await reply
        if self._sasl_mechanism == "OAUTHBEARER" and response.sasl_auth_bytes:  # RFC 7628: success is empty
            raise errors.SaslAuthenticationFailed(response.sasl_auth_bytes.decode(errors="replace"))
        self.session_seconds = getattr(response, "session_lifetime_ms", 0) / 1000 or math.inf
        return response


def batches_of(produce_request: Any) -> TopicBatches:
    """aiokafka's `max_request_size` bounds a record, not a request, so requests have to be taken apart."""
    batches: TopicBatches = produce_request._topics
    return batches


def with_batches(produce_request: Any, batches: TopicBatches) -> Any:
    part = copy.copy(produce_request)
    part._topics = batches
    return part


def shorten_transaction_backoff() -> None:
    """A transaction can't begin until the broker has written the last one's markers.

    That takes a millisecond or two, and aiokafka would wait for twenty. This affects the whole process.
    """
    sender.BACKOFF_OVERRIDE = 0.001


def wrap_sequence_numbers(producer: AIOKafkaProducer) -> None:
    """Brokers expect 0 after the highest sequence number; aiokafka goes negative."""
    manager = producer._txn_manager

    def increment(target: TopicPartition, count: int) -> None:
        manager._sequence_numbers[target] = (manager._sequence_numbers[target] + count) % 2**31

    manager.increment_sequence_number = increment


class RequestGuard:
    """Stops the requests that a producer must not send: a repeated commit, and any once it is given up."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._closed = self._may_commit = False
        self._send = producer.client.send
        producer.client.send = self._guarded_send

    def allow_one_commit(self) -> None:
        """aiokafka repeats an unanswered commit. The first may yet arrive, and commit half of the next transaction."""
        self._may_commit = True

    def close(self) -> None:
        """A closed aiokafka client would connect again for a task that is still running."""
        self._closed = True

    async def _guarded_send(self, broker: int, request: Any, **options: Any) -> Any:
        if self._closed:
            raise asyncio.CancelledError
        if not isinstance(request, EndTxnRequest):
            return await self._send(broker, request, **options)
        if not self._may_commit:
            raise UnavailableError("the broker did not confirm a commit")
        self._may_commit = False
        try:
            return await self._send(broker, request, **options)
        except errors.NodeNotReadyError:  # there was no connection, so nothing is on its way
            self._may_commit = True
            raise


def generation(consumer: AIOKafkaConsumer) -> int:
    """The group generation that the consumer last joined, which aiokafka doesn't make public."""
    return int(consumer._coordinator.generation)


def rejoin(consumer: AIOKafkaConsumer) -> None:
    """Start a rebalance. aiokafka has no public call for it."""
    consumer._coordinator.request_rejoin()


async def heartbeat_accepted(consumer: AIOKafkaConsumer) -> bool:
    """Ask the coordinator whether the consumer is still a member. aiokafka keeps its own heartbeats to itself."""
    coordinator, asked_in = consumer._coordinator, generation(consumer)
    try:
        reply = await coordinator._send_req(HeartbeatRequest(coordinator.group_id, asked_in, coordinator.member_id))
    except errors.KafkaError:
        return False
    return not reply.error_code and asked_in == generation(consumer) > 0


async def committed_offsets(consumer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """The group's offsets in one request. aiokafka's own `committed` makes one for each partition."""
    found = await consumer._coordinator.fetch_committed_offsets(partitions)
    return {partition: committed.offset for partition, committed in found.items()}


async def stop_producer(producer: AIOKafkaProducer) -> None:
    """aiokafka's own `stop` waits for undeliverable batches, and retries them for ever."""
    producer._closed = True
    try:
        await _finish(producer._sender.close(), 0.2)
    finally:
        await close_client(producer.client)


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    """aiokafka's own `stop` gets stuck at a silent coordinator, and leaves the rest running when it is cancelled."""
    if await _finish(consumer.stop(), 2):
        return
    if consumer._fetcher:
        for task in (consumer._coordinator._heartbeat_task, consumer._coordinator._commit_refresh_task):
            if task:
                task.cancel()
        await _finish(consumer._fetcher.close(), 1)
    await close_client(consumer._client)


async def close_client(client: AIOKafkaClient) -> None:
    """aiokafka's own `close` would swallow the caller's cancellation."""
    await _finish(client.close(), 1)


async def _finish(call: Coroutine[None, None, None], seconds: float) -> bool:
    """Give one of aiokafka's closing calls this long, and say whether it succeeded.

    They wait for ever on a frozen broker, and they swallow cancellation: hence a task of its own.
    """
    task = asyncio.create_task(call)
    timer = asyncio.get_running_loop().call_later(seconds, task.cancel)
    await asyncio.wait([task], timeout=seconds)
    timer.cancel()
    return not task.cancel() and not task.cancelled() and task.exception() is None
