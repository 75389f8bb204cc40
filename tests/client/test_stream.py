"""The decision stream, on a topic that the test writes itself."""

import asyncio
import json

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from placement_worker.client import Client, Connection, DecisionsLostError
from tests.support.topics import client_settings, create_topic, send


def released(seq, cell="a", **fields):
    common = {"cell": cell, "seq": seq, "round": 1, "snapshot": 1, "time": "2026-01-01T00:00:00Z", "attempt": 0}
    return {"type": "task.released", "task": f"t{seq}", "node": "n", "outcome": "finished"} | common | fields


@pytest.fixture
def topic(kafka, prefix):
    create_topic(kafka, f"{prefix}.decisions", partitions=2)
    return f"{prefix}.decisions"


@pytest.fixture
async def client(kafka, prefix, topic):
    async with Client(Connection(bootstrap_servers=kafka, prefix=prefix)) as client:
        yield client


async def read(client, *cell, **options):
    async with client.decisions(*cell, follow=False, **options) as stream:
        return [(each.decision.cell, each.decision.seq) async for each in stream]


async def test_it_resumes_after_every_delivery(client, kafka, topic):
    send(kafka, topic, [released(seq) for seq in (1, 2, 3)], partition=0)
    send(kafka, topic, [released(seq, "b") for seq in (1, 2)], partition=1)
    seen, bookmark = [], None
    for _ in range(5):
        async with client.decisions(bookmark=bookmark, follow=False) as stream:
            decision = (await anext(stream)).decision
            seen.append((decision.cell, decision.seq))
            bookmark = stream.bookmark
    assert sorted(seen, key=lambda each: each[0]) == [("a", 1), ("a", 2), ("a", 3), ("b", 1), ("b", 2)]
    assert await read(client, bookmark=bookmark) == []
    assert await read(client, "a", after_seq=1) == [("a", 2), ("a", 3)]


async def test_it_passes_over_what_it_does_not_know(client, kafka, topic):
    unknown = {"type": "cell.split", "cell": "a", "seq": 1}
    send(kafka, topic, [unknown, b"\xff", None, released(2, outcome="migrated", colour="red")], partition=0)
    assert await read(client, "a", after_seq=0) == [("a", 2)]
    send(kafka, topic, [released(3, node=7)], partition=0)
    with pytest.raises(ValueError, match=r"decision 3 of cell 'a' is damaged.*node"):
        await read(client)


async def test_aborted_decisions_stay_hidden(client, kafka, topic):
    producer = Producer(client_settings(kafka, {"transactional.id": topic}))
    producer.init_transactions()
    for seq, end in ((9, producer.abort_transaction), (1, producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(topic, json.dumps(released(seq)), partition=0)
        producer.flush()
        end()
    assert await read(client) == [("a", 1)]


async def test_latest_starts_when_it_is_opened_and_a_cancelled_wait_loses_nothing(client, kafka, topic):
    send(kafka, topic, [released(1)], partition=0)
    async with client.decisions(start="latest") as stream:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
        send(kafka, topic, [released(2)], partition=0)
        assert (await anext(stream)).decision.seq == 2


async def test_a_gap_is_an_error(client, kafka, topic):
    send(kafka, topic, [released(seq) for seq in (1, 2, 3)], partition=0)
    admin = AdminClient(client_settings(kafka))
    for deletion in admin.delete_records([TopicPartition(topic, 0, 2)]).values():
        deletion.result(60)
    assert await read(client) == [("a", 3)]
    with pytest.raises(DecisionsLostError, match="no longer holds offset 1"):
        await read(client, bookmark=f"{topic}:0=1,1=0")
    with pytest.raises(DecisionsLostError, match="decisions 1 to 2 of cell 'a'"):
        await read(client, "a", after_seq=0)
    with pytest.raises(DecisionsLostError, match="past the end"):
        await read(client, bookmark=f"{topic}:0=99")
    with pytest.raises(ValueError, match="is not a bookmark of"):
        await read(client, bookmark="other.decisions:0=1")
