"""SIGKILL at every step of a round, and in the middle of a drain."""

import itertools
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.crash_points import CrashPoint
from tests.kafka.bed import cells_by_shard, node, release, request
from tests.kafka.crashing import PROGRAM, crash_at
from tests.support.auditor import Auditor
from tests.support.waiting import wait_until

TAKEOVER = [CrashPoint.FENCED, CrashPoint.MARKED]
ROUND = [point for point in CrashPoint if point not in TAKEOVER]
HASTY = ("--session-timeout", "1s")


def test_a_takeover_and_a_round_pass_the_crash_points_in_order(bed, local_worker):
    passed = []
    worker = local_worker(crash_hook=passed.append).wait_ready()
    wait_until(lambda: CrashPoint.REPORTED in passed, "the round that stores the first offsets")
    worker.stop()
    marker = [CrashPoint.BEGUN, CrashPoint.QUEUED, CrashPoint.WRITTEN, CrashPoint.COMMITTED]
    assert passed == [CrashPoint.FENCED, *marker, CrashPoint.MARKED, *ROUND]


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

    # The takeovers come last, when there is state to restore.
    for point in [*ROUND, *TAKEOVER]:
        crash = crash_at(point, after_decisions=0 if point in TAKEOVER else 5)
        worker = start_worker("--partitions", 2, *HASTY, program=PROGRAM, env=crash)
        wait_until(lambda worker=worker: feed() or not worker.running, f"the crash at {point}", interval=0.05)
        assert worker.process.returncode == -signal.SIGKILL, worker.log
    sender.flush()
    start_worker(*HASTY)
    with Auditor(bed.address, bed.prefix) as auditor:
        assert auditor.settle() == []
        assert {"task.assigned", "task.released"} <= {decision["type"] for decision in auditor.decisions.events}


def _drain_with_a_kill(bed, start_worker, reader, before, size):
    """Start a worker that dies with the drain under way, and another that ends it."""
    about_half = max(1, size // 2 - DEFAULT_BUDGETS.transaction_weight)
    worker = start_worker(*HASTY, program=PROGRAM, env=crash_at(CrashPoint.REPORTED, after_decisions=about_half))
    wait_until(lambda: not worker.running, "the crash")
    assert before < len(reader.to_end()) < before + size
    start_worker(*HASTY)
    decisions = reader.until(lambda events: len(events) >= before + size, timeout=300)
    assert [decision["seq"] for decision in decisions] == list(range(1, before + size + 1))
    # A transaction's marker takes an offset, so each run of offsets without a gap is one transaction.
    transactions = Counter(record.offset() - n for n, record in enumerate(reader.records))
    assert max(transactions.values()) <= DEFAULT_BUDGETS.transaction_weight + 1000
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


def test_a_gang_larger_than_a_transactions_bound_stays_in_one(bed, local_worker):
    worker = local_worker(budgets=Budgets(transaction_weight=50))
    bed.nodes(node())
    bed.tasks(*(request(f"t{n}", job="j", gang={"name": "g", "size": 600}) for n in range(600)))

    def assigned():
        counts = (sum(hasattr(d, "node") for d in report.output.decisions) for report in worker.seen.rounds)
        return [count for count in counts if count]

    assert wait_until(assigned, "the gang") == [600]
