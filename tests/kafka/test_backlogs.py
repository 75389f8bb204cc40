"""Input that piled up, or was deleted, while no worker read it."""

import time

from confluent_kafka import TopicPartition

from placement_worker.events.model import Policy
from placement_worker.kafka import inputs, rounds
from tests.kafka.bed import cells_by_home, node, outline, release, request

HEALTHY, SICK = cells_by_home(2)


def test_nodes_on_any_partition_are_read_before_tasks_are_placed(bed, local_worker):
    bed.create(3)
    sender = bed.sender()
    for n in range(6000):
        sender.send(bed.topics.nodes, node(f"n{n % 10}", state="down"), partition=n % 3)
    for partition in range(3):
        sender.send(bed.topics.nodes, node(f"last-{partition}", cpu=1), partition=partition)
    sender.flush()
    for partition in range(3):
        bed.tasks(request(f"t{partition}", max_rounds=1), partition=partition)
    local_worker(partitions=3)
    assert sorted(decision.get("node") for decision in bed.decisions(3)) == ["last-0", "last-1", "last-2"]


def test_a_running_worker_applies_a_node_before_a_task_that_was_sent_after_it(bed, local_worker):
    local_worker(partitions=2).wait_ready()
    sender = bed.sender({"linger.ms": 0})
    for n in range(60):
        sender.send(bed.topics.nodes, node(f"n{n}", cpu=1, cell=HEALTHY), partition=n % 2)
        sender.flush()
        sender.send(bed.topics.tasks, request(f"t{n}", max_rounds=1, cell=HEALTHY), partition=n % 2)
        sender.flush()
    assert {decision["type"] for decision in bed.decisions(60)} == {"task.assigned"}


def test_a_backlog_is_read_before_rounds_run_out_or_attempts_are_forgotten(bed, local_worker, monkeypatch):
    policy = Policy(retry_interval=1_000_000, dedupe_window=2_000_000)
    worker = local_worker(policy=policy)
    bed.nodes(node(cpu=1))
    bed.tasks(request("holder"), request("patient", max_rounds=3), request("ended", cpu=0), release("ended"))
    with bed.reader(bed.topics.decisions) as reader:
        reader.until(lambda events: ("waiting", "patient") in outline(events))
    worker.stop()
    monkeypatch.setattr(rounds, "MAX_RECORDS", 20)
    bed.tasks(*[request("holder")] * 200, request("ended", cpu=0), release("holder"))
    time.sleep(2)  # both limits run out
    local_worker(policy=policy)
    assert [rejection["code"] for rejection in bed.rejections(1)] == ["duplicate"]
    with bed.reader(bed.topics.decisions) as reader:
        decisions = reader.until(
            lambda events: outline(events[-1:]) in ([("assigned", "patient")], [("failed", "patient")])
        )
    assert outline(decisions[-2:]) == [("released", "holder"), ("assigned", "patient")]


def test_lost_input_halts_its_partition_alone_until_skipping_is_allowed(bed, local_worker, monkeypatch):
    monkeypatch.setattr(inputs, "_PATIENCE_SECONDS", 0.5)
    worker = local_worker(partitions=2)
    for home, cell in enumerate((HEALTHY, SICK)):
        bed.nodes(node(cell=cell), partition=home)
        bed.tasks(request("first", cell=cell), partition=home)
    bed.decisions(2)
    worker.stop()
    bed.tasks(request("lost", cell=SICK), request("kept", cell=SICK), partition=1)
    for deleted in bed.admin.delete_records([TopicPartition(bed.topics.tasks, 1, 2)]).values():
        deleted.result(60)
    bed.tasks(request("fine", cell=HEALTHY), partition=0)

    worker = local_worker(partitions=2)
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
    bed.nodes(node(cell=SICK), partition=0)
    bed.tasks(request("a", cell=SICK), partition=0)
    bed.decisions(1)
    worker.stop()
    everything = [TopicPartition(topic, home, -1) for topic in bed.topics[:2] for home in (0, 1)]
    for deleted in bed.admin.delete_records(everything).values():
        deleted.result(60)
    local_worker(partitions=2)
    bed.tasks(request("b", cell=SICK), partition=0)
    assert outline(bed.decisions(2)) == [("assigned", "a"), ("assigned", "b")]


def test_batches_grow_under_load_and_an_idle_worker_commits_nothing(bed, local_worker):
    bed.create()
    bed.nodes(node(cpu=10_000))
    bed.tasks(*(request(f"t{n}") for n in range(10_000)))
    worker = local_worker()
    bed.decisions(10_000)
    sizes = [report.records for report in worker.seen.rounds]
    assert 200 < max(sizes) <= 2 * rounds.MAX_RECORDS
    time.sleep(1.5)  # longer than a poll
    assert sum(report.records for report in worker.seen.rounds) == 10_001
    assert len(worker.seen.rounds) <= len(sizes) + 1
