"""One shard's transactional producer: aiokafka's, with deadlines, and never used again after a doubt."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import zip_longest
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.crash_points import CrashHook, CrashPoint, carry_on
from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.broker_client import REQUEST_TIMEOUT_MS, Partition
from placement_worker.kafka.io.dialer import dialer_for
from placement_worker.kafka.io.links import Links
from placement_worker.kafka.io.record_batches import Headers
from placement_worker.kafka.io.request_limit import RecordTooLargeError, RequestLimit
from placement_worker.kafka.settings import Connection

BATCH_BYTES = 1_000_000  # just under Kafka's default limit
PRODUCER_OPTIONS = {
    "acks": "all",
    "request_timeout_ms": REQUEST_TIMEOUT_MS,
    "retry_backoff_ms": 25,
    "transaction_timeout_ms": 30_000,
}

Outgoing = tuple[bytes | None, bytes | None, Headers]
"""A record's key, value and headers."""


class FencedError(UnavailableError):
    """Another producer has taken the partition, or the transaction timed out."""


class Transaction:
    """Records encoded in batches, to be committed together."""

    def __init__(self, producer: Any) -> None:
        self._new_batch = producer.create_batch
        self._timestamp = int(time.time() * 1000)  # not the engine's time: brokers refuse one far ahead
        self.batches: dict[Partition, list[Any]] = {}

    def add(self, target: Partition, records: Iterable[Outgoing]) -> None:
        batches = self.batches.get(target)
        append = batches[-1].append if batches else None
        timestamp = self._timestamp
        for key, value, headers in records:
            while append is None or append(timestamp=timestamp, key=key, value=value, headers=headers) is None:
                batch = self._new_batch()
                self.batches.setdefault(target, []).append(batch)
                append = batch.append


class TransactionalProducer:
    """Commits one shard's transactions. Use `fence` to get one.

    After any exception from `commit` the outcome is unknown, and the producer must not be used again.
    """

    def __init__(self, connection: Connection, shard: int, budgets: Budgets, crash_hook: CrashHook) -> None:
        self._seconds, self._crash_hook = budgets.producer_seconds, crash_hook
        self._id = f"{connection.prefix}.{shard}"
        limit = RequestLimit(connection)
        self._producer = AIOKafkaProducer(
            **dialer_for(connection).options(),
            **PRODUCER_OPTIONS,
            max_batch_size=min(BATCH_BYTES, limit.batch_bytes),
            transactional_id=self._id,
        )
        self._links = Links(self._producer.client, connection)
        limit.apply(self._producer)
        self._guard = aiokafka_compat.RequestGuard(self._producer)
        aiokafka_compat.wrap_sequence_numbers(self._producer)
        aiokafka_compat.shorten_transaction_backoff()

    @property
    def throttled_at(self) -> float:
        """The latest moment, by `time.monotonic`, at which a quota held this producer back; -inf if none has."""
        return self._links.throttled_at

    def begin(self) -> Transaction:
        return Transaction(self._producer)

    async def commit(self, transaction: Transaction) -> dict[Partition, int]:
        """Returns the offset of the last batch in each partition."""
        producer = self._producer
        sends: list[asyncio.Future[Any]] = []
        if (throttled := self._links.throttled_until - time.monotonic()) > 0:
            await asyncio.sleep(throttled)  # now, while no transaction is open that could time out
        self._guard.allow_one_commit()
        try:
            async with self._deadline("a commit"):
                await producer.begin_transaction()
                self._crash_hook(CrashPoint.BEGUN)
                # One batch of each partition at a time: they travel in one request.
                for layer in zip_longest(*transaction.batches.values()):
                    for (topic, partition), batch in zip(transaction.batches, layer, strict=True):
                        if batch is not None:
                            sends.append(await self._queue(batch, topic, partition))
                            self._crash_hook(CrashPoint.QUEUED)
                # aiokafka would commit without a batch that failed.
                written = [await send for send in sends]
                self._crash_hook(CrashPoint.WRITTEN)
                await producer.commit_transaction()
                self._crash_hook(CrashPoint.COMMITTED)
        finally:
            for send in sends:
                if not send.cancel() and not send.cancelled():
                    send.exception()  # only the first failure is worth a report
        return {Partition(batch.topic, batch.partition): batch.offset for batch in written}

    async def _queue(self, batch: Any, topic: str, partition: int) -> Any:
        while True:  # a quota may hold the queue up for longer than aiokafka waits, so only the deadline ends this
            with suppress(errors.KafkaTimeoutError):
                return await self._producer.send_batch(batch, topic, partition=partition)

    async def start(self, topics: Iterable[str]) -> None:
        async with self._deadline("fencing"):
            await self._producer.start()
            await self._producer.client.set_topics(list(topics))

    async def abandon(self) -> None:
        self._guard.close()
        await aiokafka_compat.stop_producer(self._producer)

    @asynccontextmanager
    async def _deadline(self, action: str) -> AsyncIterator[None]:
        began = time.monotonic()

        def extend(seconds: float) -> None:
            if not deadline.expired():
                deadline.reschedule((deadline.when() or 0) + seconds)

        try:
            async with asyncio.timeout(self._seconds) as deadline:
                self._links.on_throttle = extend  # a broker that throttles has answered
                try:
                    yield
                finally:
                    self._links.on_throttle = None
        except TimeoutError:
            cause = f" ({self._links.problem})" if self._links.problem else ""
            raise UnavailableError(f"{action} got no answer from Kafka in {self._seconds} s{cause}") from None
        except (errors.KafkaError, AssertionError) as error:  # aiokafka asserts when it is used after a fatal error
            problem = self._explain(error, action)
            if self.throttled_at > began and isinstance(problem, UnavailableError):
                problem = type(problem)(f"{problem}, while a quota throttled this producer")
            raise problem from None

    def _explain(self, error: Exception, action: str) -> Exception:
        if isinstance(error, errors.ProducerFenced):
            return FencedError("another worker took the partition, or a transaction timed out")
        if isinstance(error, errors.TransactionalIdAuthorizationFailed):
            return SetupError(f"not allowed to use transactional id {self._id}: grant this user Write on it")
        if isinstance(error, errors.TopicAuthorizationFailedError):
            return SetupError(f"not allowed to write to a topic: grant this user Write on it ({error})")
        if isinstance(error, RecordTooLargeError):
            return SetupError(error.args[0])
        if isinstance(error, errors.MessageSizeTooLargeError):
            return SetupError("a record is larger than its topic allows: raise max.message.bytes on the topics")
        return UnavailableError(f"{action} failed: {describe(error)}")


@asynccontextmanager
async def fence(
    connection: Connection, shard: int, budgets: Budgets = DEFAULT_BUDGETS, crash_hook: CrashHook = carry_on
) -> AsyncIterator[TransactionalProducer]:
    """Become the only producer of a shard. Its last owner's open transaction is over when this returns."""
    producer = TransactionalProducer(connection, shard, budgets, crash_hook)
    try:
        await producer.start(connection.topics)
        yield producer
    finally:
        await producer.abandon()
