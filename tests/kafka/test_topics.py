"""Topics that the worker makes, finds, or can't accept."""

import json
import time

import pytest

from placement_worker.engine import FORMAT_VERSION
from placement_worker.kafka.budgets import Budgets
from tests.kafka.bed import Bed, cells_by_shard, node, outline, refusal, request
from tests.support.brokers import Cluster
from tests.support.topics import create_topic, read_records

NEWER = json.dumps([FORMAT_VERSION + 1, "something new"]).encode()


@pytest.mark.parametrize(
    ("topic", "config", "advice"),
    [
        ("state", {"cleanup.policy": "delete"}, "--add-config cleanup.policy=compact"),
        ("state", {"cleanup.policy": "compact,delete"}, "--add-config cleanup.policy=compact"),
        ("tasks", {"cleanup.policy": "compact"}, "--add-config cleanup.policy=delete"),
        ("decisions", {"max.message.bytes": "1000"}, "--add-config max.message.bytes="),
    ],
)
def test_a_topic_that_would_lose_data_is_refused(bed, topic, config, advice):
    create_topic(bed.address, f"{bed.prefix}.{topic}", config=config)
    assert f"--topic {bed.prefix}.{topic} {advice}" in refusal(bed.settings())


def test_too_few_partitions_are_refused_and_missing_topics_follow_the_existing_ones(bed, local_worker):
    create_topic(bed.address, bed.topics.tasks, partitions=2)
    assert f"--topic {bed.topics.tasks} --partitions 3" in refusal(bed.settings(partitions=3))
    local_worker(partitions=None).wait_ready(2)


def risks(caplog):
    return [(each.topic, each.cause) for each in caplog.records if each.message == "a topic could lose records"]


def test_a_producers_timestamp_in_seconds_does_not_age_its_input(bed, caplog):
    bed.create()
    for topic in bed.topics[:2]:
        bed.send(topic, node(), timestamp=int(time.time()))
        [stored] = read_records(bed.address, topic)
        assert stored.timestamp()[1] / 1000 == pytest.approx(time.time(), abs=3600)
    assert risks(caplog) == []


def test_existing_topics_that_could_lose_records_are_warned_about(bed, caplog):
    create_topic(bed.address, bed.topics.tasks)
    create_topic(bed.address, bed.topics.decisions, config={"unclean.leader.election.enable": "true"})
    bed.create()
    assert {(topic, cause.rpartition(" ")[2]) for topic, cause in risks(caplog)} == {
        (bed.topics.tasks, "message.timestamp.type=LogAppendTime"),
        (bed.topics.decisions, "unclean.leader.election.enable=false"),
    }


def test_the_command_exits_with_2_and_says_why(start_worker):
    worker = start_worker("--replication-factor", 3)
    assert worker.process.wait(60) == 2
    assert "replication_factor 3" in json.loads(worker.log.splitlines()[-1])["cause"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [(b'["home","layout","1"]', NEWER, f"format version {FORMAT_VERSION + 1}"), (b"other", b"{}", "something else")],
)
def test_a_state_topic_of_a_newer_release_or_another_program_is_refused(bed, key, value, message):
    create_topic(bed.address, bed.topics.state, config={"cleanup.policy": "compact"})
    bed.send(bed.topics.state, value, key=key)
    assert message in refusal(bed.settings())


@pytest.mark.parametrize("key", [b'["home","progress"]', b'["something","default"]'])
def test_a_newer_record_halts_its_partition_alone(bed, local_worker, key):
    bed.create(2)
    bed.send(bed.topics.state, NEWER, key=key, partition=0)
    worker = local_worker(partitions=2)
    assert worker.wait_for_problem(0, f"version {FORMAT_VERSION + 1}").state == "halted"
    cell = cells_by_shard(2)[1]
    bed.nodes(node(cell=cell), partition=1)
    bed.tasks(request("a", cell=cell), partition=1)
    assert outline(bed.decisions(1)) == [("assigned", "a")]


def test_the_shells_records_of_format_version_1_are_read(bed, local_worker):
    create_topic(bed.address, bed.topics.state, partitions=3, config={"cleanup.policy": "compact"})
    create_topic(bed.address, bed.topics.tasks, partitions=3)
    bed.send(bed.topics.state, b'[1,1,"c2VjcmV0"]', key=b'["home","layout","00"]', partition=0)
    bed.send(bed.topics.state, b"[1]", key=b'["home","taken"]', partition=0)
    bed.send(bed.topics.state, b'[1,[["nodes",0,0],["tasks",0,1]]]', key=b'["home","progress"]', partition=0)
    bed.tasks(request("read before"), request("new"), partition=0)
    local_worker().wait_ready(1)
    assert outline(bed.decisions(1)) == [("waiting", "new")]


def test_a_restore_that_outlasts_half_of_delete_retention_starts_again(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(request("a"))
    bed.decisions(1)
    worker.stop()
    bed.configure(bed.topics.state, "delete.retention.ms", 0)
    worker = local_worker(budgets=Budgets(replay_fetch_bytes=1))
    worker.wait_for_problem(0, "outlasted half of delete.retention.ms")
    bed.configure(bed.topics.state, "delete.retention.ms", 600_000)
    bed.tasks(request("b"))
    assert [decision["seq"] for decision in bed.decisions(2)] == [1, 2]


def test_on_three_brokers_topics_keep_three_copies(kafka_installation, tmp_path, prefix, local_worker, caplog):
    with Cluster(kafka_installation, tmp_path) as cluster:
        bed = Bed(cluster.address, prefix)
        worker = local_worker(bed.settings()).wait_ready()
        for topic in bed.topics:
            assert len(bed.admin.list_topics(topic).topics[topic].partitions[0].replicas) == 3
            assert bed.config(topic)["min.insync.replicas"] == "2"
        bed.nodes(node())
        bed.tasks(request("a"))
        assert outline(bed.decisions(1)) == [("assigned", "a")]
        worker.stop()
        assert risks(caplog) == []

        frail = Bed(cluster.address, f"{prefix}-frail")
        create_topic(frail.address, frail.topics.decisions, replicas=2)
        create_topic(frail.address, frail.topics.rejected, replicas=3, config={"min.insync.replicas": "1"})
        frail.create()
        found = dict(risks(caplog))
        assert "has 2 replica(s): raise that to 3" in found.pop(frail.topics.decisions)
        assert "min.insync.replicas=2" in found.pop(frail.topics.rejected)
        assert found == {}
