"""Quotas, silent networks and limits on requests, on a real broker."""

import asyncio
import base64
import math
import os
import socket
import subprocess
from contextlib import ExitStack

import pytest

from placement_worker.client import Client
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.io import broker_client, input_producer, transactional_producer
from placement_worker.kafka.io.broker_client import Partition, connect
from placement_worker.kafka.io.transactional_producer import fence
from tests.kafka.bed import Bed, cells_by_shard, node, outline, request
from tests.kafka.secured import PASSWORD
from tests.support.brokers import Cluster
from tests.support.quotas import set_quota
from tests.support.relay import Relay
from tests.support.topics import read_records
from tests.support.workers import PLACEMENT_WORKER

EVENT_HUBS_LIMIT = 1_046_528


@pytest.fixture
def bed(listeners, prefix):
    return Bed(listeners["OPEN"], prefix)


@pytest.fixture
def relay(secured):
    relay = secured.relays["RELAYED"]
    relay.forgotten = relay.oversized = 0
    yield relay
    relay.idle_seconds = relay.largest_request = math.inf


@pytest.fixture
def endless_timeouts(monkeypatch):
    """Whoever waits for a silent address now waits for longer than the test does."""
    monkeypatch.setattr(broker_client, "REQUEST_TIMEOUT_MS", 600_000)
    monkeypatch.setattr(input_producer, "REQUEST_TIMEOUT_MS", 600_000)
    monkeypatch.setitem(transactional_producer.PRODUCER_OPTIONS, "request_timeout_ms", 600_000)


def noise(size):
    return base64.b64encode(os.urandom(size * 3 // 4)).decode()


def heavy(task, **fields):
    return request(task, metadata={"noise": noise(100_000)}, **fields)


def store(bed, local_worker, megabytes):
    """Leave this much state, as tasks that wait."""
    worker = local_worker(bed.settings()).wait_ready()
    bed.tasks(*(heavy(f"t{n}") for n in range(megabytes * 10)))
    bed.decisions(megabytes * 10)
    worker.stop()
    assert sum(len(record.value() or b"") for record in read_records(bed.address, bed.topics.state)) > megabytes * 1e6


def restores_and_shows_status(bed, local_worker, settings, flags, tasks):
    worker = local_worker(settings).wait_ready()
    assert (worker.seen.restores, worker.seen.drops) == ([0], [])
    worker.stop()
    command = [*PLACEMENT_WORKER, "status", "--bootstrap-servers", settings.bootstrap_servers, "--prefix", bed.prefix]
    secret = {"PLACEMENT_SASL_PASSWORD": settings.sasl_password or ""}
    status = subprocess.run([*command, *flags], env=os.environ | secret, capture_output=True, text=True, timeout=120)
    assert status.returncode == 0, status.stderr
    assert str(tasks) in status.stdout.split()


@pytest.mark.long
def test_a_restore_and_status_wait_out_a_read_quota(bed, listeners, local_worker):
    store(bed, local_worker, megabytes=4)
    set_quota(bed.address, "user", "throttled", consumer_byte_rate=1 << 20)
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_username": "throttled"}
    settings = bed.settings(bootstrap_servers=listeners["CLEAR"], sasl_password=PASSWORD, **login)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in login.items()]
    restores_and_shows_status(bed, local_worker, settings, flags, tasks=40)


@pytest.mark.long
def test_twenty_megabytes_restore_under_a_mebibyte_a_second(new_broker, prefix, local_worker):
    with new_broker() as broker:
        bed = Bed(broker.address, prefix)
        store(bed, local_worker, megabytes=20)
        set_quota(bed.address, "client-id", "placement-worker", consumer_byte_rate=1 << 20)
        restores_and_shows_status(bed, local_worker, bed.settings(), [], tasks=200)


async def test_quotas_go_by_the_client_id_and_show_as_throttling(bed):
    await asyncio.to_thread(bed.create)
    set_quota(bed.address, "client-id", bed.prefix, consumer_byte_rate=400_000, producer_byte_rate=400_000)
    target, value = Partition(bed.topics.rejected, 0), os.urandom(300_000)

    async def throttled(settings):
        async with fence(settings, 0) as producer, connect(settings) as brokers:
            brokers.follow([target.topic])
            for _ in range(3):
                transaction = producer.begin()
                transaction.add(target, [(b"", value, [])])
                offset = (await producer.commit(transaction))[target]
                fetched = await brokers.fetch(target, offset, wait_ms=10_000)
                assert next(iter(fetched.batches[0].records(offset))).value == value
            for _ in range(3):
                await brokers.fetch(target, offset)
            return producer.throttled_at > -math.inf, brokers.throttled_at > -math.inf

    assert await throttled(bed.settings()) == (False, False)
    assert await throttled(bed.settings(client_id=bed.prefix)) == (True, True)


@pytest.mark.long
async def test_a_commit_outlasts_its_timeouts_while_a_write_quota_holds_it_up(bed, monkeypatch):
    await asyncio.to_thread(bed.create)
    monkeypatch.setitem(transactional_producer.PRODUCER_OPTIONS, "request_timeout_ms", 1000)
    set_quota(bed.address, "client-id", bed.prefix, producer_byte_rate=30_000)
    target, values = Partition(bed.topics.rejected, 0), [bytes(90_000)] * 5
    async with fence(bed.settings(client_id=bed.prefix, max_request_bytes=100_000), 0) as producer:
        transaction = producer.begin()
        transaction.add(target, [(b"", value, []) for value in values])
        await producer.commit(transaction)
        assert producer.throttled_at > -math.inf
    assert [record.value() for record in read_records(bed.address, target.topic)] == values


async def test_connections_that_the_network_forgot_cost_no_timeout(bed, relay, local_worker, endless_timeouts):
    settings = bed.settings(bootstrap_servers=relay.address)
    worker = local_worker(settings).wait_ready()
    async with Client(settings) as client:
        await client.send(node())
        await client.place(request("before"))
        relay.idle_seconds = 2.5
        await asyncio.sleep(3)
        assert (await client.place(request("after"), timeout=30)).node == "n1"
    assert relay.forgotten >= 3  # the worker's and the client's
    assert (worker.seen.restores, worker.seen.drops) == ([0], [])


async def test_nobody_waits_for_a_silent_bootstrap_server(bed, local_worker, endless_timeouts):
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(5)]
        servers = [bed.address, *(f"127.0.0.1:{server.getsockname()[1]}" for server in silent)]
        settings = bed.settings(bootstrap_servers=",".join(servers), session_timeout=600)
        local_worker(settings).wait_ready()
        async with asyncio.timeout(60), Client(settings) as client:
            await client.send(node())
            assert (await client.place(request("a"))).node == "n1"


@pytest.mark.long
async def test_nobody_waits_for_a_silent_broker_that_the_cluster_still_lists(
    kafka_installation, tmp_path, prefix, endless_timeouts
):
    cluster = Cluster(kafka_installation, tmp_path)
    with Relay(cluster.brokers) as relay, cluster:
        bed = Bed(cluster.address, prefix)
        await asyncio.to_thread(bed.create)
        for port in [*relay.ports] * 2:  # each time, the one that answered last may be the next to fall silent
            with relay.black_hole(port):
                async with asyncio.timeout(60), connect(bed.settings(bootstrap_servers=relay.address)) as brokers:
                    brokers.follow([bed.topics.state])
                    await brokers.refresh()
                    assert await brokers.leader(Partition(bed.topics.state, 0)) in (1, 2, 3)
                    assert (await brokers.ask(broker_client.OffsetRequest(-1, 0, []))).topics == []


def test_rounds_larger_than_the_largest_request_are_placed(bed, relay, local_worker):
    relay.largest_request = EVENT_HUBS_LIMIT
    bed.create()
    bed.nodes(node())
    bed.tasks(*(heavy(f"t{n}") for n in range(30)))
    worker = local_worker(bootstrap_servers=relay.address, max_request_bytes=EVENT_HUBS_LIMIT)
    assert outline(bed.decisions(30)) == [("assigned", f"t{n}") for n in range(30)]
    assert (relay.oversized, worker.seen.drops) == (0, [])


async def test_a_record_over_the_largest_request_is_compressed_or_refused(bed, relay):
    relay.largest_request = EVENT_HUBS_LIMIT
    await asyncio.to_thread(bed.create)
    target, values = Partition(bed.topics.rejected, 0), [b"small", b"repeats " * 400_000, b"small again"]
    async with fence(bed.settings(bootstrap_servers=relay.address, max_request_bytes=EVENT_HUBS_LIMIT), 0) as producer:
        fitting, random = producer.begin(), producer.begin()
        fitting.add(target, [(b"key", value, []) for value in values])
        await producer.commit(fitting)
        assert [record.value() for record in read_records(bed.address, target.topic)] == values
        random.add(target, [(b"key", os.urandom(EVENT_HUBS_LIMIT), [])])
        with pytest.raises(SetupError, match=r"over max_request_bytes \(1046528\)"):
            await producer.commit(random)
    assert relay.oversized == 0


async def test_the_client_keeps_under_the_largest_request(bed, relay):
    relay.largest_request = limit = 150_000
    await asyncio.to_thread(bed.create, 3)
    events = [heavy(f"t{n}", cell=cell) for n in range(3) for cell in cells_by_shard(3)]
    async with Client(bed.settings(bootstrap_servers=relay.address, max_request_bytes=limit)) as client:
        await client.send(*events, request("repeats", metadata={"text": "a" * 240_000}))
        with pytest.raises(SetupError, match="max_request_bytes"):
            await client.send(request("unsent"), request("random", metadata={"noise": noise(240_000)}))
    assert len(read_records(bed.address, bed.topics.tasks)) == len(events) + 1
    assert relay.oversized == 0
