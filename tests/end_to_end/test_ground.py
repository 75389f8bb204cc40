"""What exactly-once rests on: aiokafka's transactions, which upstream does not test on Kafka 4."""

from contextlib import asynccontextmanager

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import ProducerFenced

from tests.support.topics import create_topic, read_records


@pytest.fixture
def topic(kafka, prefix):
    create_topic(kafka, prefix)
    return prefix


@asynccontextmanager
async def owner(kafka, topic):
    async with AIOKafkaProducer(bootstrap_servers=kafka, transactional_id=topic, retry_backoff_ms=10) as producer:
        yield producer


async def commit(producer, topic, value):
    async with producer.transaction():
        await producer.send_and_wait(topic, value)


async def visible(kafka, topic, isolation="read_committed"):
    """The values that aiokafka reads up to b"end", which librdkafka must agree with."""
    values = []
    options = {"isolation_level": isolation, "auto_offset_reset": "earliest", "fetch_max_wait_ms": 50}
    async with AIOKafkaConsumer(topic, bootstrap_servers=kafka, **options) as consumer:
        while b"end" not in values:
            values.append((await consumer.getone()).value)
    assert values == [record.value() for record in read_records(kafka, topic, isolation=isolation)]
    return values


async def test_a_commit_is_read_and_an_abort_is_not(kafka, topic):
    async with owner(kafka, topic) as producer:
        await commit(producer, topic, b"kept")
        await producer.begin_transaction()
        await producer.send_and_wait(topic, b"dropped")
        await producer.abort_transaction()
        await commit(producer, topic, b"end")
    assert await visible(kafka, topic) == [b"kept", b"end"]
    assert await visible(kafka, topic, "read_uncommitted") == [b"kept", b"dropped", b"end"]


async def test_an_open_transaction_is_hidden_until_it_commits(kafka, topic):
    async with owner(kafka, topic) as producer, producer.transaction():
        await producer.send_and_wait(topic, b"end")
        assert read_records(kafka, topic) == []
    assert await visible(kafka, topic) == [b"end"]


async def test_a_successor_aborts_the_open_transaction_and_fences_its_commit(kafka, topic):
    async with owner(kafka, topic) as zombie:
        await zombie.begin_transaction()
        await zombie.send_and_wait(topic, b"stale")
        async with owner(kafka, topic) as successor:
            with pytest.raises(ProducerFenced):
                await zombie.commit_transaction()
            await commit(successor, topic, b"end")
    assert await visible(kafka, topic) == [b"end"]


async def test_a_successor_fences_an_idle_owner(kafka, topic):
    async with owner(kafka, topic) as zombie:
        await commit(zombie, topic, b"kept")
        async with owner(kafka, topic) as successor:
            await zombie.begin_transaction()
            with pytest.raises(ProducerFenced):
                await zombie.send_and_wait(topic, b"stale")
            await commit(successor, topic, b"end")
    assert await visible(kafka, topic, "read_uncommitted") == [b"kept", b"end"]


async def test_group_offsets_commit_and_abort_with_the_transaction(kafka, topic):
    partition = TopicPartition(topic, 0)
    async with owner(kafka, topic) as producer:
        async with producer.transaction():
            await producer.send_offsets_to_transaction({partition: 7}, topic)
        await producer.begin_transaction()
        await producer.send_offsets_to_transaction({partition: 9}, topic)
        await producer.abort_transaction()
    async with AIOKafkaConsumer(bootstrap_servers=kafka, group_id=topic, enable_auto_commit=False) as consumer:
        assert await consumer.committed(partition) == 7
