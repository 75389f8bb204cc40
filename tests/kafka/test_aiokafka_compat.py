"""Each test shows a fault of plain aiokafka, and then that its workaround cures it.

A failure that says "no longer needed" is good news: remove that workaround, and its test.
"""

import asyncio
import inspect
import re
import runpy
import socket
from contextlib import closing, suppress

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection
from aiokafka.producer import sender
from aiokafka.protocol.group import LeaveGroupRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.structs import TopicPartition

from placement_worker.kafka.io import aiokafka_compat as compat
from placement_worker.kafka.io.links import Links
from placement_worker.kafka.io.request_limit import RequestLimit
from placement_worker.kafka.settings import Connection
from tests.kafka.secured import PASSWORD, SESSION_MS
from tests.support.topics import create_topic


def obsolete(workaround):
    return f"aiokafka_compat.{workaround.__qualname__} is no longer needed"


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.01)


def intercept(client, kind, fault):
    """Await `fault(n)` before the nth request of a kind goes to the broker. Returns the list of those requests."""
    send, seen = client.send, []

    async def faulty(broker, request, **options):
        if isinstance(request, kind):
            seen.append(request)
            await fault(len(seen))
        return await send(broker, request, **options)

    client.send = faulty
    return seen


@pytest.fixture
def topic(kafka, prefix):
    create_topic(kafka, prefix, partitions=2)
    return prefix


@pytest.fixture
async def start_producer(kafka):
    producers = []

    async def start(**options):
        producers.append(AIOKafkaProducer(bootstrap_servers=kafka, enable_idempotence=True, **options))
        await producers[-1].start()
        return producers[-1]

    yield start
    for producer in producers:
        await compat.stop_producer(producer)


@pytest.fixture
async def join(kafka, topic):
    consumers = []

    async def join(group):
        consumers.append(AIOKafkaConsumer(topic, bootstrap_servers=kafka, group_id=group, enable_auto_commit=False))
        await consumers[-1].start()
        return consumers[-1]

    yield join
    for consumer in consumers:
        await compat.stop_consumer(consumer)


def test_aiokafka_waits_long_between_transactions():
    plain = runpy.run_path(sender.__file__)["BACKOFF_OVERRIDE"]  # a fresh copy, as this process may have changed it
    compat.shorten_transaction_backoff()
    assert plain > sender.BACKOFF_OVERRIDE, obsolete(compat.shorten_transaction_backoff)


async def test_aiokafkas_sequence_numbers_go_negative(start_producer):
    producer = await start_producer()

    def after_the_highest(partition):
        producer._txn_manager.increment_sequence_number(TopicPartition("any", partition), 2**31)
        return producer._txn_manager.sequence_number(TopicPartition("any", partition))

    assert after_the_highest(0) < 0, obsolete(compat.wrap_sequence_numbers)
    compat.wrap_sequence_numbers(producer)
    assert after_the_highest(1) == 0


async def test_aiokafka_repeats_an_unanswered_commit(start_producer, topic):
    async def lose_the_first(n):
        if n == 1:
            raise errors.KafkaConnectionError

    async def commit_requests(guarded):
        producer = await start_producer(transactional_id=f"{topic}.{guarded}")
        requests = intercept(producer.client, EndTxnRequest, lose_the_first)
        if guarded:
            compat.RequestGuard(producer).allow_one_commit()
        await producer.begin_transaction()
        await producer.send_and_wait(topic, b"{}")
        with suppress(errors.KafkaError):
            await producer.commit_transaction()
        return len(requests)

    assert await commit_requests(guarded=False) > 1, obsolete(compat.RequestGuard.allow_one_commit)
    assert await commit_requests(guarded=True) == 1


async def test_a_stopped_aiokafka_producer_connects_again(start_producer):
    producer = await start_producer()
    guard, broker = compat.RequestGuard(producer), producer.client.get_random_node()
    await producer.stop()

    async def answered():
        [outcome] = await asyncio.gather(producer.client.send(broker, MetadataRequest([])), return_exceptions=True)
        return not isinstance(outcome, BaseException)

    assert await answered(), obsolete(compat.RequestGuard.close)
    guard.close()
    assert not await answered()


async def test_aiokafka_does_not_tell_the_group_generation(join, topic):
    consumer = await join(topic)
    assert not public_names(consumer, "generation|group_metadata"), obsolete(compat.generation)
    assert compat.generation(consumer) == 1


async def test_aiokafka_cannot_be_asked_for_a_heartbeat(join, topic):
    consumer = await join(topic)
    assert not public_names(consumer, "heartbeat"), obsolete(compat.heartbeat_accepted)
    assert await compat.heartbeat_accepted(consumer)
    coordinator = consumer._coordinator
    await coordinator._send_req(LeaveGroupRequest(topic, coordinator.member_id))  # as if its session had timed out
    assert not await compat.heartbeat_accepted(consumer)


def public_names(thing, pattern):
    return [name for name in dir(thing) if not name.startswith("_") and re.search(pattern, name)]


async def test_aiokafka_fetches_committed_offsets_one_at_a_time(join, topic):
    consumer = await join(topic)
    ways = {
        name: list(inspect.signature(getattr(consumer, name)).parameters)
        for name in public_names(consumer, "committed")
    }
    assert ways == {"committed": ["partition"], "seek_to_committed": ["partitions"]}, obsolete(compat.committed_offsets)
    offsets = {TopicPartition(topic, 0): 5, TopicPartition(topic, 1): 7}
    await consumer.commit(offsets)
    assert await compat.committed_offsets(consumer, list(offsets)) == offsets


async def test_stopping_an_aiokafka_producer_waits_for_an_undeliverable_batch(start_producer, topic):
    async def lose(_):
        raise errors.KafkaConnectionError

    producer = await start_producer(retry_backoff_ms=10)
    producer._message_accumulator._batch_ttl = 0  # so that the batch is long overdue
    attempts = intercept(producer.client, ProduceRequest, lose)
    await producer.send(topic, b"{}")
    stopping = asyncio.create_task(producer.stop())
    await until(lambda: stopping.done() or len(attempts) > 10)
    assert not stopping.done(), obsolete(compat.stop_producer)
    stopping.cancel()
    await compat.stop_producer(producer)
    await until(producer._sender.sender_task.done)


async def test_stopping_an_aiokafka_consumer_at_a_silent_coordinator_leaves_tasks_running(join, topic):
    async def silenced(group):
        consumer = await join(group)
        return consumer, intercept(consumer._client, LeaveGroupRequest, lambda _: asyncio.Future())

    plain, requests = await silenced(f"{topic}.plain")
    stopping = asyncio.create_task(plain.stop())
    await until(lambda: requests or stopping.done())
    stopping.cancel()
    await asyncio.wait([stopping])
    assert not plain._fetcher._fetch_task.done(), obsolete(compat.stop_consumer)
    await plain._fetcher.close()
    await plain._client.close()

    before = asyncio.all_tasks()
    consumer, _ = await silenced(f"{topic}.cured")
    await compat.stop_consumer(consumer)
    await until(lambda: asyncio.all_tasks() <= before)


async def test_closing_an_aiokafka_client_swallows_cancellation(start_producer):
    async def cancellable(close):
        closing = asyncio.create_task(close((await start_producer()).client))
        await asyncio.sleep(0)
        closing.cancel()
        await asyncio.wait([closing])
        return closing.cancelled()

    assert not await cancellable(lambda client: client.close()), obsolete(compat.close_client)
    assert await cancellable(compat.close_client)


async def test_aiokafka_waits_for_a_silent_address_before_it_tries_the_next(kafka, monkeypatch):
    monkeypatch.setattr("random.shuffle", lambda hosts: None)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]},{kafka}"
        plain, cured = (AIOKafkaClient(bootstrap_servers=servers, request_timeout_ms=600_000) for _ in range(2))
        waiting = asyncio.create_task(plain.bootstrap())
        Links(cured, Connection(bootstrap_servers=servers))
        await asyncio.wait_for(cured.bootstrap(), 60)
        assert await cured.force_metadata_update()
        await asyncio.wait([waiting], timeout=0.5)
        assert not waiting.done(), obsolete(compat.replace_transport)
        waiting.cancel()
        await compat.close_client(cured)


async def test_aiokafka_waits_for_the_first_address_of_a_name(kafka, monkeypatch):
    host, port = kafka.split(":")
    # With its backlog full, a server leaves further attempts to connect unanswered.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as silent, socket.create_connection(silent.getsockname()):

        async def resolve(*_, **__):
            addresses = silent.getsockname(), (host, int(port))
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", address) for address in addresses]

        monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", resolve)
        plain, cured = (
            kind("localhost", int(port), request_timeout_ms=600_000)
            for kind in (AIOKafkaConnection, compat.SessionConnection)
        )
        waiting = asyncio.create_task(plain.connect())
        with closing(cured):
            await asyncio.wait_for(cured.connect(), 60)
        await asyncio.wait([waiting], timeout=0.3)
        assert not waiting.done(), obsolete(compat.SessionConnection.connect)
        waiting.cancel()


async def test_aiokafka_hides_a_consumers_client_and_its_timeout(kafka):
    consumer = AIOKafkaConsumer(bootstrap_servers=kafka, request_timeout_ms=12_345)
    assert not public_names(consumer, "client"), obsolete(compat.client_of)
    assert not public_names(compat.client_of(consumer), "timeout"), obsolete(compat.request_timeout_ms)
    assert compat.request_timeout_ms(compat.client_of(consumer)) == 12_345
    await consumer.stop()


async def test_aiokafka_overlooks_the_end_of_a_session(listeners):
    login = {"sasl_mechanism": "SCRAM-SHA-256", "sasl_plain_username": "root", "sasl_plain_password": PASSWORD}
    host, port = listeners["EXPIRING"].split(":")
    source = inspect.getsource(inspect.getmodule(AIOKafkaConnection))
    assert "session_lifetime" not in source, obsolete(compat.SessionConnection)
    with closing(compat.SessionConnection(host, int(port), security_protocol="SASL_PLAINTEXT", **login)) as link:
        await link.connect()
        assert link.session_seconds == SESSION_MS / 1000


async def test_aiokafka_takes_a_refused_token_for_accepted(listeners, pki):
    class Junk(AbstractTokenProvider):
        async def token(self):
            return "junk"

    async def refused(kind):
        host, port = listeners["OAUTH"].split(":")
        context = Connection(security_protocol="SSL", tls_ca_file=pki / "broker.pem").client_options()["ssl_context"]
        login = {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": Junk()}
        with closing(kind(host, int(port), security_protocol="SASL_SSL", ssl_context=context, **login)) as link:
            [outcome] = await asyncio.gather(link.connect(), return_exceptions=True)
        return isinstance(outcome, errors.SaslAuthenticationFailed)

    assert not await refused(AIOKafkaConnection), obsolete(compat.SessionConnection)
    assert await refused(compat.SessionConnection)


async def test_aiokafka_sends_requests_over_its_own_limit(start_producer, topic):
    async def largest_request(limited):
        producer = await start_producer(max_request_size=100_000)
        requests = intercept(producer.client, ProduceRequest, lambda _: asyncio.sleep(0))
        if limited:
            RequestLimit(Connection(max_request_bytes=100_000)).apply(producer)
        await asyncio.gather(*[await producer.send(topic, bytes(60_000), partition=n) for n in (0, 1)])
        return max(sum(len(batch) for _, part in compat.batches_of(sent) for _, batch in part) for sent in requests)

    assert await largest_request(limited=False) > 100_000, obsolete(compat.batches_of)
    assert await largest_request(limited=True) < 100_000


async def test_a_commit_that_found_no_connection_is_tried_again(start_producer, topic):
    async def unconnected_at_first(n):
        if n == 1:
            raise errors.NodeNotReadyError

    producer = await start_producer(transactional_id=topic, retry_backoff_ms=10)
    requests = intercept(producer.client, EndTxnRequest, unconnected_at_first)
    compat.RequestGuard(producer).allow_one_commit()
    async with producer.transaction():
        await producer.send_and_wait(topic, b"{}")
    assert len(requests) == 2
