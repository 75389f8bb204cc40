"""The yardstick for the worker: for each request, decode it and write one decision and one state record.

It places nothing. It uses the worker's own aiokafka fetcher, producer, settings and topics, and like the worker
reads ahead, keeps its offset in the state topic, and prepares a transaction while the one before it commits.
"""

import argparse
import asyncio
import gc

import msgspec

from benchmarks.scan import TIME, Request
from placement_worker.events.decisions import TaskAssigned
from placement_worker.kafka.budgets import DEFAULT_BUDGETS
from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.broker_client import FETCH_WAIT_MS, BrokerClient, Partition, connect
from placement_worker.kafka.io.record_batches import Batch, Record
from placement_worker.kafka.io.transactional_producer import Outgoing, Transaction, TransactionalProducer, fence
from placement_worker.kafka.settings import Topics, WorkerSettings
from placement_worker.kafka.topics import ensure_topics

NODE = "node-000000"
SLICE = 500  # records between turns of the event loop, which carries the commit in flight

_decode = msgspec.json.Decoder(Request).decode
_encode = msgspec.json.Encoder().encode


async def relay(settings: WorkerSettings) -> None:
    async with connect(settings) as brokers:
        while True:
            try:
                await ensure_topics(brokers, settings)
                break
            except UnavailableError:  # new topics take a moment to show
                await asyncio.sleep(0.1)
        brokers.follow(settings.topics)
        batches: asyncio.Queue[Batch] = asyncio.Queue()
        async with fence(settings, 0) as producer, asyncio.TaskGroup() as tasks:
            tasks.create_task(_read(brokers, Partition(settings.topics.tasks, 0), batches))
            tasks.create_task(_write(producer, settings.topics, batches))


async def _read(brokers: BrokerClient, source: Partition, batches: asyncio.Queue[Batch]) -> None:
    offset = 0
    while True:
        try:
            fetched = await brokers.fetch(source, offset, wait_ms=FETCH_WAIT_MS)
        except UnavailableError:  # a new partition has no leader at first
            await asyncio.sleep(0.1)
            continue
        offset = fetched.next_offset
        for batch in fetched.batches:
            batches.put_nowait(batch)


async def _write(producer: TransactionalProducer, topics: Topics, batches: asyncio.Queue[Batch]) -> None:
    committing: asyncio.Task[object] | None = None
    backlogged = False
    while True:
        if committing and not backlogged:
            await committing  # what arrives meanwhile joins this transaction, and doesn't wait for two
        records = list((await batches.get()).records(0))
        while len(records) < DEFAULT_BUDGETS.transaction_records and not batches.empty():
            records += batches.get_nowait().records(0)
        backlogged = not batches.empty()
        if records:
            transaction = await _answer(producer, topics, records)
            if committing:
                await committing
            committing = asyncio.create_task(producer.commit(transaction))


async def _answer(producer: TransactionalProducer, topics: Topics, records: list[Record]) -> Transaction:
    transaction = producer.begin()
    decisions_topic, state_topic = Partition(topics.decisions, 0), Partition(topics.state, 0)
    for start in range(0, len(records), SLICE):
        decisions: list[Outgoing] = []
        state: list[Outgoing] = []
        for record in records[start : start + SLICE]:
            request = _decode(record.value or b"")
            task, job, resources = request.task, request.job, request.resources
            decision = TaskAssigned("default", record.offset, 1, 1, TIME, task, 0, NODE, NODE, resources, 1, job=job)
            decisions.append((b"default", _encode(decision), []))
            state.append((_encode(("task", "default", task, 0)), _encode((1, NODE, job, resources)), []))
        transaction.add(decisions_topic, decisions)
        transaction.add(state_topic, state)
        await asyncio.sleep(0)
    transaction.add(state_topic, [(b'["offset"]', _encode(records[-1].offset + 1), [])])
    return transaction


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap-servers", required=True)
    parser.add_argument("--prefix", required=True)
    gc.disable()  # it makes no cycles worth collecting in the seconds that it lives
    asyncio.run(relay(WorkerSettings(**vars(parser.parse_args()), partitions=1)))
