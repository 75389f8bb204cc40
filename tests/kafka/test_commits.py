"""A commit that fails, stalls or stays in doubt costs the worker its memory, and nothing else."""

import asyncio

import pytest
from aiokafka import errors
from aiokafka.protocol.transaction import EndTxnRequest

from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.io import transactional_producer as producer
from placement_worker.kafka.io.broker_client import Partition
from placement_worker.kafka.io.links import Links
from tests.kafka.bed import node, outline, request
from tests.support.waiting import wait_until


def test_a_batch_that_the_broker_refuses_fails_the_whole_round(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    worker.wait_ready()
    bed.configure(bed.topics.decisions, "max.message.bytes", 1000)
    bed.tasks(request("a", metadata={"x": "x" * 2000}))
    wait_until(lambda: worker.seen.drops, "a failed commit")
    assert "raise max.message.bytes" in worker.seen.drops[0]
    bed.configure(bed.topics.decisions, "max.message.bytes", 2_000_000)
    assert [(d["seq"], d["task"]) for d in bed.decisions(1)] == [(1, "a")]


@pytest.mark.parametrize("fault", ["reply lost", "request lost", "silence"])
def test_a_commit_in_doubt_is_not_retried_and_the_log_decides(bed, local_worker, monkeypatch, fault):
    armed, spoiled, commits_by_client = [], [], []
    send = Links.send

    async def unreliable(client, broker, message, **options):
        if isinstance(message, EndTxnRequest):
            commits_by_client.append(client)
            if armed:
                armed.clear()
                commits_by_client.clear()
                spoiled.append(client)
                if fault == "reply lost":
                    await send(client, broker, message, **options)
                if fault == "silence":
                    await asyncio.Future()
                raise errors.KafkaConnectionError
        return await send(client, broker, message, **options)

    monkeypatch.setattr(Links, "send", unreliable)
    worker = local_worker(budgets=Budgets(producer_seconds=3) if fault == "silence" else Budgets())
    bed.nodes(node(cpu=2))
    bed.tasks(request("a"))
    bed.decisions(1)
    armed.append(True)
    bed.tasks(request("b"))
    wait_until(lambda: spoiled and worker.seen.drops, "the worker to give up on the commit")
    bed.tasks(request("c"))
    decisions = bed.decisions(3)
    assert outline(decisions) == [("assigned", "a"), ("assigned", "b"), ("waiting", "c")]
    assert [decision["seq"] for decision in decisions] == [1, 2, 3]
    assert spoiled[0] not in commits_by_client
    worker.stop()
    assert worker.leftover_tasks == set()


async def test_sequence_numbers_wrap_as_the_broker_expects(bed):
    await asyncio.to_thread(bed.create)
    target = Partition(bed.topics.rejected, 0)
    async with producer.fence(bed.settings(), 0) as writer:
        writer._producer._txn_manager.increment_sequence_number(target, 2**31 - 3)
        for _ in range(3):
            transaction = writer.begin()
            transaction.add(target, [(None, b"{}", [])] * 2)
            await writer.commit(transaction)
    with bed.reader(target.topic) as reader:
        assert len(reader.until(lambda events: len(events) >= 6)) == 6
