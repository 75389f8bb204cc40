"""SIGKILL at every step of a round, and in the middle of a drain."""

import itertools
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from placement_worker.kafka.pipeline import transaction_builder
from tests.kafka.bed import cells_by_shard, node, release, request
from tests.kafka.crashing import PROGRAM
from tests.support.auditor import Auditor
from tests.support.waiting import wait_until

# Late enough to pass the commits that taking two partitions needs.
CRASHES = ["committed:8", "applied:30", "decided:2", "sealed:14", "begun:7", "sending:12", "sent:7"]
CRASHES += ["fenced:1", "restoring:5"]
HASTY = ("--session-timeout", "1s")


def test_a_crash_at_each_step_leaves_the_ledger_exact(bed, start_worker):
    bed.create(2)
    cells = cells_by_shard(2)
    bed.nodes(*(node(f"n{n}", cpu=4, cell=cell) for cell in cells for n in range(3)), partition=0)
    sender, numbers = bed.sender(), itertools.count()

    def feed():
        """One cell's records are all forwarded, each request comes twice, and some room is always short."""
        n = next(numbers)
        for cell in cells:
            for event in (*[request(f"t{n}", cell=cell, timeout="1s")] * 2, b"junk", release(f"t{n - 14}", cell=cell)):
                if n >= 14 or "release" not in str(event):
                    sender.send(bed.topics.tasks, event, partition=0)

    for crash in CRASHES:
        worker = start_worker("--partitions", 2, *HASTY, program=PROGRAM, env={"CRASH": crash})
        wait_until(lambda worker=worker: feed() or not worker.running, f"the crash at {crash}", interval=0.05)
        assert worker.process.returncode == -signal.SIGKILL, worker.log
    sender.flush()
    start_worker(*HASTY)
    with Auditor(bed.address, bed.prefix) as auditor:
        assert auditor.settle() == []
        assert {"task.assigned", "task.released"} <= {decision["type"] for decision in auditor.decisions.events}


def _drain_with_a_kill(bed, start_worker, reader, before, size):
    """Start a worker that dies with the drain under way, and another that ends it."""
    worker = start_worker(
        *HASTY, program=PROGRAM, env={"CRASH": f"published:{max(1, size // 2 // transaction_builder.MAX_WEIGHT)}"}
    )
    wait_until(lambda: not worker.running, "the crash")
    assert before < len(reader.to_end()) < before + size
    start_worker(*HASTY)
    decisions = reader.until(lambda events: len(events) >= before + size, timeout=300)
    assert [decision["seq"] for decision in decisions] == list(range(1, before + size + 1))
    # A transaction's marker takes an offset, so each run of offsets without a gap is one transaction.
    transactions = Counter(record.offset() - n for n, record in enumerate(reader.records))
    assert max(transactions.values()) <= transaction_builder.MAX_WEIGHT + 1000
    assert len({decision["task"] for decision in decisions[before:]}) == size
    return decisions[before:]


SIZES = [20_000, pytest.param(200_000, marks=pytest.mark.long)]


@pytest.mark.parametrize("size", SIZES)
def test_removing_a_crowded_node_drains_over_many_transactions_and_a_kill(bed, start_worker, local_worker, size):
    worker = local_worker()
    bed.nodes(node(cpu=size))
    bed.tasks(*(request(f"t{n}") for n in range(size)))
    with bed.reader(bed.topics.decisions) as reader:
        reader.until(lambda events: len(events) == size, timeout=300)
        worker.stop()
        bed.nodes({"type": "node.remove", "node": "n1"})
        drained = _drain_with_a_kill(bed, start_worker, reader, size, size)
    assert {(decision["type"], decision["reason"]) for decision in drained} == {("task.evicted", "node_removed")}


@pytest.mark.parametrize("size", SIZES)
def test_deadlines_at_one_instant_drain_over_many_transactions_and_a_kill(bed, start_worker, local_worker, size):
    worker = local_worker()
    deadline = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    bed.tasks(*(request(f"t{n}", deadline=deadline) for n in range(size)))
    with bed.reader(bed.topics.decisions) as reader:
        reader.until(lambda events: len(events) == size, timeout=300)
        worker.stop()

        def start_later(*flags, env=None, program=None):
            return start_worker(*flags, program=PROGRAM, env={"HOURS_AHEAD": "2", **(env or {})})

        drained = _drain_with_a_kill(bed, start_later, reader, size, size)
    assert {(decision["type"], decision["reason"]) for decision in drained} == {("task.failed", "deadline_exceeded")}


def test_a_gang_larger_than_a_transactions_bound_stays_in_one(bed, local_worker, monkeypatch):
    monkeypatch.setattr(transaction_builder, "MAX_WEIGHT", 50)
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(*(request(f"t{n}", job="j", gang={"name": "g", "size": 600}) for n in range(600)))

    def assigned():
        counts = (sum(hasattr(d, "node") for d in report.output.decisions) for report in worker.seen.rounds)
        return [count for count in counts if count]

    assert wait_until(assigned, "the gang") == [600]
