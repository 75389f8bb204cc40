"""Streams that resume after Kafka has deleted a real worker's decisions."""

import asyncio
import json

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.client import Client, Connection, DecisionsLostError
from tests.client.test_stream import read, released
from tests.kafka.bed import node, request
from tests.support.brokers import unique_prefix
from tests.support.topics import client_settings, create_topic
from tests.support.workers import Worker


@pytest.fixture(scope="module")
def installation(kafka, tmp_path_factory):
    """Not the shared one, whose decisions other tests read."""
    prefix = unique_prefix()
    with Worker(kafka, prefix, tmp_path_factory.mktemp("worker") / "log", "--partitions", 1) as worker:
        worker.wait_until_serving()
        yield Connection(bootstrap_servers=kafka, prefix=prefix)


def expire(connection):
    admin = AdminClient(client_settings(connection.bootstrap_servers))
    for deletion in admin.delete_records([TopicPartition(connection.topics.decisions, 0, -1)]).values():
        deletion.result(60)


async def decide(client, cell, *tasks):
    await client.send(node(cell=cell))
    for task in tasks:
        await client.place(request(task, cell=cell))


async def bookmark_after(client, last, *cell):
    """As a launcher stores it: right after a delivery."""
    async with client.decisions(*cell) as stream:
        async for delivery in stream:
            if (delivery.decision.cell, delivery.decision.seq) == last:
                return stream.bookmark


async def test_after_seq_raises_when_all_later_decisions_have_expired(client, installation, cell):
    await decide(client, cell, "a", "b", "c")
    expire(installation)
    await decide(client, f"{cell}-neighbour", "a")
    for follow in (False, True):
        with pytest.raises(DecisionsLostError, match="decisions 2 to 3 of cell"):
            async with client.decisions(cell, after_seq=1, follow=follow) as stream:
                await asyncio.wait_for(anext(stream, None), 60)
    flags = ["--bootstrap-servers", installation.bootstrap_servers, "--prefix", installation.prefix, "--cell", cell]
    watched = await asyncio.to_thread(CliRunner().invoke, app, ["watch", *flags, "--after-seq", "2", "--no-follow"])
    assert watched.exit_code == 2 and "decisions 3 to 3 of cell" in watched.stderr

    assert await read(client, cell, after_seq=3) == await read(client, "unheard-of", after_seq=0) == []
    async with client.decisions(cell, after_seq=3) as stream:
        await decide(client, cell, "d")
        assert (await anext(stream)).decision.seq == 4


async def test_a_bookmark_that_is_caught_up_outlives_the_records(client, installation, cell):
    await decide(client, cell, "a", "b")
    behind, caught_up = [await bookmark_after(client, (cell, seq)) for seq in (1, 2)]
    expire(installation)
    start, _, offset = caught_up.rpartition("=")
    on_the_marker = f"{start}={int(offset) - 1}"  # as the first release stored it
    assert await read(client, bookmark=caught_up) == await read(client, bookmark=on_the_marker) == []
    await decide(client, cell, "c")
    assert await read(client, bookmark=caught_up) == [(cell, 3)]
    with pytest.raises(DecisionsLostError):
        await read(client, bookmark=behind)


async def test_a_bookmark_of_one_cell_minds_only_that_cells_losses(client, installation, cell):
    await decide(client, cell, "a", "b")
    behind, caught_up = [await bookmark_after(client, (cell, seq), cell) for seq in (1, 2)]
    await decide(client, f"{cell}-neighbour", "a")
    expire(installation)
    assert await read(client, cell, bookmark=caught_up) == []
    with pytest.raises(DecisionsLostError, match="decisions 2 to 2 of cell"):
        await read(client, cell, bookmark=behind)
    with pytest.raises(DecisionsLostError, match="no longer holds offset"):
        await read(client, f"{cell}-neighbour", bookmark=caught_up)
    await decide(client, cell, "c")
    assert await read(client, cell, bookmark=caught_up) == [(cell, 3)]


async def test_with_only_the_decisions_topic_a_doubt_is_never_silent(kafka, prefix, caplog):
    connection = Connection(bootstrap_servers=kafka, prefix=prefix)
    topic = connection.topics.decisions
    create_topic(kafka, topic, config={"max.message.bytes": 4 << 20})
    producer = Producer(client_settings(kafka, {"transactional.id": topic, "message.max.bytes": 4 << 20}))
    producer.init_transactions()

    def commit(decision):
        producer.begin_transaction()
        producer.produce(topic, json.dumps(decision), partition=0)
        producer.commit_transaction()

    async with Client(connection) as client:
        commit(released(1, padding="x" * (2 << 20)))  # a fetch ends between this and its marker
        assert await read(client, "quiet", after_seq=0) == []
        caught_up = await bookmark_after(client, ("a", 1))
        expire(connection)
        with pytest.raises(DecisionsLostError, match=f"Only {prefix}.state can tell"):
            await read(client, "a", after_seq=0)
        async with client.decisions("a", after_seq=0) as stream:
            async with asyncio.timeout(60):
                while "next decision will show it" not in caplog.text:
                    await asyncio.sleep(0.02)
            commit(released(2))
            with pytest.raises(DecisionsLostError, match="decisions 1 to 1"):
                await anext(stream)
        assert await read(client, bookmark=caught_up) == await read(client, "a", after_seq=1) == [("a", 2)]
