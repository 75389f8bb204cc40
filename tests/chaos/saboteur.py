"""`python -m tests.chaos.saboteur PATCH,PATCH run ...`: the worker less a safeguard, or with an accident built in."""

import os
import signal
import sys
import uuid
from functools import partial

from aiokafka import AIOKafkaProducer

from placement_worker.cli import main
from placement_worker.kafka import worker
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.io import transactional_producer as producer

ZOMBIE_DONE = "the zombie's commit is over"


def without_transaction():
    """Every record counts as soon as it is written."""

    async def nothing(_producer):
        pass

    producer.AIOKafkaProducer = lambda transactional_id, **options: AIOKafkaProducer(enable_idempotence=True, **options)
    AIOKafkaProducer.begin_transaction = AIOKafkaProducer.commit_transaction = nothing


def without_fence():
    """Transactions stay, but a partition's owners no longer share an id."""

    def unshared(transactional_id, **options):
        return AIOKafkaProducer(transactional_id=f"{transactional_id}.{uuid.uuid4()}", **options)

    producer.AIOKafkaProducer = unshared


def die_after_writing_decisions():
    send_batch = AIOKafkaProducer.send_batch

    async def fatal(self, batch, topic, **options):
        sent = await send_batch(self, batch, topic, **options)
        if topic.endswith(".decisions"):
            await sent
            os.kill(os.getpid(), signal.SIGKILL)
        return sent

    AIOKafkaProducer.send_batch = fatal


def freeze_before_writing_decisions():
    commit = producer.TransactionalProducer.commit
    patient = Budgets(last_commit_seconds=60)  # however slow the machine, the zombie gets its try
    worker.Worker = partial(worker.Worker, budgets=patient)

    async def frozen_once(self, transaction):
        if not any(target.topic.endswith(".decisions") for target in transaction.batches):
            return await commit(self, transaction)
        producer.TransactionalProducer.commit = commit
        os.kill(os.getpid(), signal.SIGSTOP)
        try:
            return await commit(self, transaction)
        finally:
            print(ZOMBIE_DONE, flush=True)

    producer.TransactionalProducer.commit = frozen_once


def program(*patches):
    """What to start in place of `placement-worker`."""
    return sys.executable, "-m", "tests.chaos.saboteur", ",".join(patch.__name__ for patch in patches)


if __name__ == "__main__":
    for name in filter(None, sys.argv.pop(1).split(",")):
        globals()[name]()
    main()
