"""Sends input events for a client: idempotent, with a deadline, and with a new producer after any failure."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer, errors

from placement_worker.kafka.errors import SetupError, UnavailableError, describe
from placement_worker.kafka.io import aiokafka_compat
from placement_worker.kafka.io.broker_client import REQUEST_TIMEOUT_MS, Partition
from placement_worker.kafka.io.dialer import dialer_for
from placement_worker.kafka.io.links import Links
from placement_worker.kafka.io.record_batches import Headers
from placement_worker.kafka.io.request_limit import RecordTooLargeError, RequestLimit
from placement_worker.kafka.settings import Connection

_RECORDS_AT_ONCE = 2000  # each such part has its own deadline, so a long file never runs out of time
_BATCH_BYTES = 512 << 10


class InputRecord(NamedTuple):
    """An encoded event, and the partition that it goes to."""

    target: Partition
    key: bytes
    value: bytes


class InputProducer:
    """Writes a client's events to the input topics."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._limit = RequestLimit(connection)
        self._producer: Any = None
        self._links: Links | None = None
        self._starting = asyncio.Lock()

    async def send(self, inputs: Sequence[InputRecord], headers: Headers) -> list[int]:
        """The offset of each, once Kafka has them all. After an exception some may have been written."""
        for target, key, value in inputs:
            self._limit.check(target.topic, key, value, headers)
        offsets: list[int] = []
        for start in range(0, len(inputs), _RECORDS_AT_ONCE):
            offsets += await self._send(inputs[start : start + _RECORDS_AT_ONCE], headers)
        return offsets

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await aiokafka_compat.stop_producer(producer)

    async def _send(self, inputs: Sequence[InputRecord], headers: Headers) -> list[int]:
        producer = None
        acks: list[asyncio.Future[Any]] = []
        try:
            async with asyncio.timeout(self._timeout):
                producer = self._producer or await self._start()
                for (topic, partition), key, value in inputs:
                    acks.append(await producer.send(topic, value, key, partition, headers=headers))
                return [(await ack).offset for ack in acks]
        except (errors.KafkaError, TimeoutError) as error:
            if producer is self._producer:  # a failed batch leaves a hole in its sequence numbers
                await self.close()
            if isinstance(error, errors.TopicAuthorizationFailedError):
                raise SetupError(f"not allowed to send: grant this user Write on {inputs[0].target.topic}") from None
            if isinstance(error, RecordTooLargeError):
                raise SetupError(error.args[0]) from None
            cause = (self._links and self._links.problem) or describe(error)
            raise UnavailableError(f"Kafka did not confirm the events: {cause}") from None
        finally:
            for ack in acks:
                if not ack.cancel() and not ack.cancelled():
                    ack.exception()  # only the first failure is worth a report

    async def _start(self) -> Any:
        async with self._starting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **dialer_for(self._connection).options(),
                    enable_idempotence=True,
                    max_batch_size=min(_BATCH_BYTES, self._limit.batch_bytes),
                    request_timeout_ms=REQUEST_TIMEOUT_MS,
                )
                self._links = Links(producer.client, self._connection)
                self._limit.apply(producer)
                try:
                    await producer.start()
                except BaseException:
                    await aiokafka_compat.stop_producer(producer)
                    raise
                self._producer = producer
            return self._producer
