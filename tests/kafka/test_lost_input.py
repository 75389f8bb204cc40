"""Input that is gone or held back must show."""

import json

import msgspec
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from placement_worker.kafka.pipeline import partition_reader
from tests.kafka.bed import node, outline, request
from tests.support.topics import client_settings, create_topic, read_records
from tests.support.waiting import wait_until


def make_anew(bed, topic):
    bed.admin.delete_topics([topic])[topic].result(60)
    wait_until(lambda: topic not in bed.admin.list_topics(timeout=60).topics, "the topic to go")
    create_topic(bed.address, topic)


def halted(worker):
    def found():
        status = worker.statuses().get(0)
        return status if status and status.state == "halted" else None

    return wait_until(found, lambda: f"a halt, not {worker.statuses()}", timeout=20).problem


def test_a_topic_made_anew_halts_even_if_it_holds_more_than_before(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(request("old"))
    bed.decisions(1)
    worker.stop()
    make_anew(bed, bed.topics.tasks)
    bed.tasks(request("a"), request("b"))
    worker = local_worker()
    assert f"topic {bed.topics.tasks} was deleted and made anew" in halted(worker)
    worker.stop()
    worker = local_worker(skip_lost_input=True)
    assert [task for _, task in outline(bed.decisions(3))] == ["old", "a", "b"]
    worker.stop()
    local_worker()
    bed.tasks(request("c"))
    assert [task for _, task in outline(bed.decisions(4))] == ["old", "a", "b", "c"]
    assert bed.rejections() == []
    # Release 0.1 reads a progress record with exactly this type.
    stored = [each for each in read_records(bed.address, bed.topics.state) if each.key() == b'["home","progress"]']
    _, rows = msgspec.json.decode(stored[-1].value(), type=tuple[int, list[tuple[str, int, int]]])
    assert {("nodes", 0, 1), ("tasks", 0, 3)} <= set(rows)


@pytest.mark.long
def test_a_topic_made_anew_under_a_running_worker_halts(bed, local_worker):
    worker = local_worker().wait_ready()
    bed.tasks(request("a"))
    bed.decisions(1)
    make_anew(bed, bed.topics.nodes)
    assert f"topic {bed.topics.nodes} was deleted and made anew" in halted(worker)


def test_retention_on_a_partition_that_was_added_meanwhile_halts(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(request("old"))
    bed.decisions(1)
    worker.stop()
    topic = bed.topics.tasks
    bed.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(60)
    wait_until(lambda: len(bed.admin.list_topics(topic).topics[topic].partitions) == 2, "the partition")
    bed.tasks(request("lost"), request("kept"), partition=1)
    for deleted in bed.admin.delete_records([TopicPartition(topic, 1, 1)]).values():
        deleted.result(60)
    worker = local_worker()
    assert f"offsets 0 to 0 of {topic}[1] were deleted" in halted(worker)
    worker.stop()
    local_worker(skip_lost_input=True)
    assert outline(bed.decisions(2)) == [("assigned", "old"), ("assigned", "kept")]


def test_an_open_transaction_shows_as_trouble_and_as_lag(bed, local_worker, monkeypatch):
    monkeypatch.setattr(partition_reader, "_LONG_TRANSACTION_SECONDS", 0.5, raising=False)
    worker = local_worker().wait_ready()
    producer = Producer(client_settings(bed.address, {"transactional.id": f"{bed.prefix}-user"}))
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(bed.topics.tasks, json.dumps(request("open")))
    producer.flush(60)
    bed.tasks(request("a"), request("b"))
    wait_until(lambda: worker.statuses()[0].lag == 3, "lag", timeout=15)
    cause = wait_until(lambda: worker.statuses()[0].troubles.get("open_transaction"), "the trouble", timeout=15)
    assert f"offset 0 of {bed.topics.tasks}[0]" in cause
    producer.abort_transaction(60)
    assert [task for _, task in outline(bed.decisions(2))] == ["a", "b"]
    wait_until(lambda: (worker.statuses()[0].lag, worker.statuses()[0].troubles) == (0, {}), "the trouble to end")
