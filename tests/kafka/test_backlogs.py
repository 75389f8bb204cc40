"""Input that piled up, or was deleted, while no worker read it."""

import asyncio
import time

import pytest
from confluent_kafka import TopicPartition

from placement_worker.events.model import SECOND, Policy
from placement_worker.kafka.budgets import DEFAULT_BUDGETS, Budgets
from placement_worker.kafka.io.broker_client import BrokerClient
from tests.kafka.bed import cells_by_shard, node, outline, release, request

HERE, THERE = cells_by_shard(2)
PATIENT = Policy(retry_interval=600 * SECOND, dedupe_window=600 * SECOND, timeout=0)


@pytest.fixture
def an_hour_passes(monkeypatch):
    real = time.time_ns
    return lambda: monkeypatch.setattr(time, "time_ns", lambda: real() + 3600 * 10**9)


@pytest.fixture
def slow_nodes(monkeypatch):
    """Whatever is fetched from a nodes topic arrives late, so that tasks would overtake it."""
    fetch = BrokerClient.fetch

    async def delayed(brokers, source, *args, **options):
        fetched = await fetch(brokers, source, *args, **options)
        if fetched.batches and source.topic.endswith(".nodes"):
            await asyncio.sleep(0.2)
        return fetched

    monkeypatch.setattr(BrokerClient, "fetch", delayed)


@pytest.mark.parametrize("worker_first", [False, True])
def test_at_the_start_nodes_on_any_partition_come_before_tasks(bed, local_worker, slow_nodes, worker_first):
    bed.create(2)
    if worker_first:
        local_worker(partitions=2).wait_ready()
    bed.nodes(node(cell=HERE), partition=1)
    bed.tasks(request("a", max_rounds=1, cell=HERE), partition=0)
    if not worker_first:
        local_worker(partitions=2)
    assert outline(bed.decisions(1)) == [("assigned", "a")]


def test_after_a_restart_nodes_on_any_partition_come_before_timers(bed, local_worker, slow_nodes, an_hour_passes):
    worker = local_worker(partitions=2, policy=PATIENT)
    bed.tasks(request("a", cell=HERE, max_rounds=2), partition=0)
    bed.decisions(1)
    worker.stop()
    bed.nodes(node(cell=HERE), partition=1)
    an_hour_passes()
    local_worker(partitions=2, policy=PATIENT)
    assert outline(bed.decisions(2)) == [("waiting", "a"), ("assigned", "a")]


def test_later_too_a_node_comes_before_a_task_sent_after_it_to_the_same_partition(bed, local_worker, slow_nodes):
    local_worker(partitions=2).wait_ready()
    for n in range(4):
        bed.nodes(node(f"n{n}", cpu=1, cell=HERE), partition=n % 2)
        bed.tasks(request(f"t{n}", max_rounds=1, cell=HERE), partition=n % 2)
        assert bed.decisions(n + 1)[-1]["type"] == "task.assigned"


def test_a_backlog_is_read_before_rounds_run_out_or_attempts_are_forgotten(bed, local_worker, an_hour_passes):
    worker = local_worker(policy=PATIENT)
    bed.nodes(node(cpu=1))
    bed.tasks(request("holder"), request("patient", max_rounds=3), request("ended", cpu=0), release("ended"))
    with bed.reader(bed.topics.decisions) as reader:
        reader.until(lambda events: ("waiting", "patient") in outline(events))
    worker.stop()
    bed.tasks(*[request("holder")] * 200, request("ended", cpu=0), release("holder"))
    an_hour_passes()
    local_worker(policy=PATIENT, budgets=Budgets(transaction_records=20))
    assert [rejection["code"] for rejection in bed.rejections(1)] == ["duplicate"]
    with bed.reader(bed.topics.decisions) as reader:
        decisions = reader.until(
            lambda events: outline(events[-1:]) in ([("assigned", "patient")], [("failed", "patient")])
        )
    assert outline(decisions[-2:]) == [("released", "holder"), ("assigned", "patient")]


@pytest.mark.parametrize("partition", [0, 1])
def test_a_backlog_is_judged_by_when_it_was_sent(bed, local_worker, an_hour_passes, partition):
    bed.create(2)
    for topic in bed.topics[:2]:  # the broker's clock can't be put forward
        bed.configure(topic, "message.timestamp.type", "CreateTime")
    worker = local_worker(partitions=2, policy=PATIENT)
    bed.nodes(
        node("x", version=1, cell=HERE), {"type": "node.remove", "node": "x", "version": 5, "cell": HERE}, partition=0
    )
    bed.tasks(release("soon", cell=HERE), release("late", cell=HERE), request("mark", cell=HERE), partition=0)
    bed.decisions(1)
    worker.stop()
    after_the_window = {"partition": partition, "timestamp": int(time.time() + 1800) * 1000}
    bed.tasks(request("soon", cell=HERE), partition=partition)
    bed.tasks(request("late", cell=HERE), **after_the_window)
    bed.nodes(node("x", version=1, cell=HERE), **after_the_window)
    an_hour_passes()
    local_worker(partitions=2, policy=PATIENT)
    assert [(each["task"], each["code"]) for each in bed.rejections(1)] == [("soon", "duplicate")]
    assert outline(bed.decisions(3))[1:] == [("assigned", "mark"), ("assigned", "late")]


def test_lost_input_halts_its_partition_alone_until_skipping_is_allowed(bed, local_worker):
    worker = local_worker(partitions=2)
    for shard, cell in enumerate((HERE, THERE)):
        bed.nodes(node(cell=cell), partition=shard)
        bed.tasks(request("first", cell=cell), partition=shard)
    bed.decisions(2)
    worker.stop()
    bed.tasks(request("lost", cell=THERE), request("kept", cell=THERE), partition=1)
    for deleted in bed.admin.delete_records([TopicPartition(bed.topics.tasks, 1, 2)]).values():
        deleted.result(60)
    bed.tasks(request("fine", cell=HERE), partition=0)

    worker = local_worker(partitions=2, budgets=Budgets(forwarding_wait_seconds=0.5))
    status = worker.wait_for_problem(1, "--skip-lost-input")
    assert status.state == "halted"
    assert f"offsets 1 to 1 of {bed.topics.tasks}[1]" in status.problem
    assert sorted(decision["task"] for decision in bed.decisions(3)) == ["fine", "first", "first"]
    assert not worker.worker.ready
    worker.stop()

    local_worker(partitions=2, skip_lost_input=True)
    assert sorted(decision["task"] for decision in bed.decisions(4)) == ["fine", "first", "first", "kept"]


def test_retention_of_input_that_was_read_is_no_loss(bed, local_worker):
    worker = local_worker(partitions=2)
    bed.nodes(node(cell=THERE), partition=0)
    bed.tasks(request("a", cell=THERE), partition=0)
    bed.decisions(1)
    worker.stop()
    everything = [TopicPartition(topic, shard, -1) for topic in bed.topics[:2] for shard in (0, 1)]
    for deleted in bed.admin.delete_records(everything).values():
        deleted.result(60)
    local_worker(partitions=2)
    bed.tasks(request("b", cell=THERE), partition=0)
    assert outline(bed.decisions(2)) == [("assigned", "a"), ("assigned", "b")]


def test_batches_grow_under_load_and_an_idle_worker_commits_nothing(bed, local_worker):
    bed.create()
    bed.nodes(node(cpu=10_000))
    bed.tasks(*(request(f"t{n}") for n in range(10_000)))
    worker = local_worker()
    bed.decisions(10_000)
    sizes = [report.records for report in worker.seen.rounds]
    assert 200 < max(sizes) <= 2 * DEFAULT_BUDGETS.transaction_records
    time.sleep(1.5)  # longer than a poll
    assert sum(report.records for report in worker.seen.rounds) == 10_001
    assert len(worker.seen.rounds) <= len(sizes) + 1
