"""Every workaround that reaches into aiokafka's private parts. They are why its version is pinned.

`tests/kafka/test_aiokafka_compat.py` shows each fault on plain aiokafka. When an upgrade fails one of those tests,
remove that workaround.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.client import AIOKafkaClient
from aiokafka.producer import sender
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.structs import TopicPartition

from placement_worker.kafka.errors import UnavailableError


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
        if isinstance(request, EndTxnRequest):
            if not self._may_commit:
                raise UnavailableError("the broker did not confirm a commit")
            self._may_commit = False
        return await self._send(broker, request, **options)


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
