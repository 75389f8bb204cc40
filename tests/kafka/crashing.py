"""`placement-worker`, killed by SIGKILL just after the nth call of one step.

CRASH holds `step:n`. HOURS_AHEAD sets the wall clock forward.
"""

import inspect
import itertools
import os
import signal
import sys
import time

from aiokafka import AIOKafkaProducer

from placement_worker.cli import main
from placement_worker.engine import Engine, Restorer
from placement_worker.kafka.io.transactional_producer import Transaction
from placement_worker.kafka.pipeline.processor import ShardProcessor

PROGRAM = (sys.executable, "-m", "tests.kafka.crashing")
STEPS = {
    "fenced": (AIOKafkaProducer, "start"),
    "restoring": (Restorer, "add"),
    "applied": (Engine, "apply"),
    "decided": (Engine, "run"),
    "sealed": (Transaction, "add"),
    "begun": (AIOKafkaProducer, "begin_transaction"),
    "sending": (AIOKafkaProducer, "send_batch"),
    "sent": (AIOKafkaProducer, "commit_transaction"),  # this one dies before the call
    "committed": (AIOKafkaProducer, "commit_transaction"),
    "published": (ShardProcessor, "_commit"),  # only rounds with decisions count
}


def arm(step, calls):
    owner, name = STEPS[step]
    original, counter = getattr(owner, name), itertools.count(1)

    def count(result=None):
        if next(counter) == calls:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    async def awaited(*args, **options):
        if step == "sent":
            count()
            return await original(*args, **options)
        result = await original(*args, **options)
        return result if step == "published" and not args[1].report.output.decisions else count(result)

    def called(*args, **options):
        return count(original(*args, **options))

    setattr(owner, name, awaited if inspect.iscoroutinefunction(original) else called)


if __name__ == "__main__":
    if crash := os.environ.get("CRASH"):
        step, calls = crash.split(":")
        arm(step, int(calls))
    real_time, ahead = time.time_ns, int(os.environ.get("HOURS_AHEAD", 0)) * 3600 * 10**9
    time.time_ns = lambda: real_time() + ahead
    main()
