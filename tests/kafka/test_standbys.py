"""Workers keep copies of each other's state, and take a shard over from the copy."""

import asyncio
import logging
import threading

import pytest

from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.state_topic import StateReader
from tests.kafka.bed import QUICK, cells_by_shard, node, outline, release, request
from tests.support.auditor import Auditor
from tests.support.waiting import wait_until

CELLS = cells_by_shard(2)


def following(worker):
    return {status.partition: status.caught_up for status in worker.worker.standbys()}


def takeovers(caplog):
    return [record for record in caplog.records if record.message == "took the partition"]


@pytest.fixture
def slow_copies(monkeypatch):
    """No standby catches up until the event is set."""
    follow, go_on = StateReader.follow, threading.Event()

    async def held(reader, brokers):
        while not go_on.is_set():
            await asyncio.sleep(0.02)
        await follow(reader, brokers)

    monkeypatch.setattr(StateReader, "follow", held)
    return go_on


def test_after_a_kill_the_standby_reads_only_the_tail(bed, start_worker, local_worker, caplog):
    caplog.set_level(logging.INFO, "placement_worker")
    victim = start_worker("--partitions", 1, *QUICK)
    bed.nodes(node(cpu=300))
    bed.tasks(*(request(f"t{i}") for i in range(301)))
    bed.decisions(301)
    heir = local_worker().wait_ready(0)
    assert following(heir) == {0: True}
    bed.tasks(release("t0"), request("late"))
    bed.decisions(304)
    victim.kill()
    bed.tasks(release("t1"))
    assert outline(bed.decisions(306))[-2:] == [("released", "t1"), ("assigned", "late")]
    (took,) = takeovers(caplog)
    assert took.read_before > 300 > 20 > took.state_records - took.read_before
    with Auditor(bed.address, bed.prefix) as auditor:
        assert auditor.findings() == []


def test_a_new_worker_gets_a_shard_only_once_it_has_caught_up(bed, local_worker, slow_copies):
    first = local_worker(partitions=2).wait_ready(2)
    second = local_worker(partitions=2)
    wait_until(lambda: following(second) == {0: False, 1: False}, "the new worker to follow")
    bed.nodes(*(node(cell=cell) for cell in CELLS))
    bed.tasks(*(request("a", cell=cell) for cell in CELLS))
    bed.decisions(2)
    assert (len(first.statuses()), second.statuses(), second.worker.ready) == (2, {}, False)
    slow_copies.set()
    second.wait_ready(1)
    wait_until(lambda: following(first) == dict.fromkeys(second.statuses(), True), "the first to follow in turn")


@pytest.mark.parametrize("standbys", [0, 1])
def test_a_stopping_worker_serves_until_its_heir_has_caught_up(bed, local_worker, slow_copies, standbys):
    first = local_worker(standbys=standbys, budgets=Budgets(handover_seconds=25)).wait_ready(1)
    heir = local_worker(standbys=standbys)
    wait_until(lambda: first.worker._group.briefing.heirs, "the two to meet")
    stopping = threading.Thread(target=first.stop)
    stopping.start()
    wait_until(lambda: following(heir) == {0: False} and not first.worker.ready, "the handover to begin")
    bed.nodes(node())
    bed.tasks(request("a"))
    bed.decisions(1)
    assert (heir.statuses(), stopping.is_alive()) == ({}, True)
    slow_copies.set()
    stopping.join()
    bed.tasks(request("b"))
    assert [(each["seq"], each["task"]) for each in bed.decisions(2)] == [(1, "a"), (2, "b")]
    assert first.leftover_tasks == set()


def test_a_stopping_worker_does_not_wait_for_ever(bed, local_worker, slow_copies):
    first = local_worker(budgets=Budgets(handover_seconds=0.5)).wait_ready(1)
    heir = local_worker()
    wait_until(lambda: following(heir), "the heir to follow")
    first.stop()
    bed.nodes(node())
    bed.tasks(request("a"))
    assert outline(bed.decisions(1)) == [("assigned", "a")]
