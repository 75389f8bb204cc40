"""Trouble stays in its cell or its partition, and shows."""

import time

import pytest
from confluent_kafka import TopicPartition

from placement_worker.engine.scheduling.cycle import Scheduler
from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.state_reader import load_cell
from placement_worker.selection.search import Search
from tests.kafka.bed import cells_by_shard, node, outline, release, request
from tests.support.quotas import set_quota
from tests.support.topics import read_events
from tests.support.waiting import wait_until

HERE, THERE = cells_by_shard(2)
IMPATIENT = Budgets(forwarding_wait_seconds=0.3, topic_check_seconds=0.2, long_round_seconds=0.5, phase_seconds=0.2)


def trouble(worker, kind, partition=0):
    def found():
        return partition in worker.statuses() and worker.statuses()[partition].troubles.get(kind)

    return wait_until(found, lambda: f"{kind} in {worker.statuses()}", interval=0.02)


def test_a_cell_with_a_long_round_holds_up_no_other_and_still_hears_its_own_events(bed, local_worker, monkeypatch):
    schedule, choose, pace = Scheduler.schedule, Search.one_after_another, {"slow": 0.05}

    def slowly(scheduler, plan, task, *rest):
        time.sleep(pace.get(task.request.cell, 0))
        schedule(scheduler, plan, task, *rest)

    def slowly_in_a_run(search, tasks, cycle):
        for row in choose(search, tasks, cycle):
            time.sleep(pace.get(tasks[0].request.cell, 0))
            yield row

    monkeypatch.setattr(Scheduler, "schedule", slowly)
    monkeypatch.setattr(Search, "one_after_another", slowly_in_a_run)
    bed.create()
    bed.nodes(node(cpu=9000, cell="slow"), node(cell="quick"))
    bed.tasks(*(request(f"t{i}", cell="slow") for i in range(3000)))
    worker = local_worker(budgets=IMPATIENT)
    assert "'slow'" in trouble(worker, "long_round")
    bed.tasks(request("other", cell="quick"), release("t2999", cell="slow"), request("urgent", priority=1, cell="slow"))
    with bed.reader(bed.topics.decisions) as reader:
        wanted = {("assigned", "other"), ("failed", "t2999"), ("assigned", "urgent")}
        assert len(reader.until(lambda events: wanted <= set(outline(events)))) < 1000
    pace.clear()
    placed = [each["task"] for each in bed.decisions(3002) if each["task"].startswith("t") and "node" in each]
    assert placed == [f"t{i}" for i in range(2999)]
    wait_until(lambda: not worker.statuses()[0].troubles, "the trouble to end")
    assert worker.seen.drops == []


def test_a_halted_partition_forwards_for_the_others_once(bed, local_worker):
    worker = local_worker(partitions=2).wait_ready(2)
    bed.nodes(node(cell=HERE), partition=0)
    bed.nodes(node(cell=THERE), partition=1)
    bed.tasks(request("first", cell=THERE), partition=1)
    bed.decisions(1)
    worker.stop()
    bed.tasks(request("lost", cell=THERE), partition=1)
    for deleted in bed.admin.delete_records([TopicPartition(bed.topics.tasks, 1, 2)]).values():
        deleted.result(60)

    worker = local_worker(partitions=2, budgets=IMPATIENT)
    assert "--skip-lost-input" in trouble(worker, "halted", 1)
    bed.tasks(request("own", cell=THERE), request("via", cell=HERE), release("via", cell=HERE), partition=1)
    assert {task for _, task in outline(bed.decisions(2))} == {"first", "via"}
    worker.stop()

    local_worker(partitions=2, skip_lost_input=True)
    bed.tasks(request("last", cell=HERE), partition=1)
    with bed.reader(bed.topics.decisions) as reader:
        reader.until(lambda events: {("assigned", "own"), ("assigned", "last")} <= set(outline(events)))
    assert bed.rejections() == []  # a second copy of the request would be a duplicate


def test_what_a_halted_partition_forwarded_from_an_old_topic_says_nothing_of_a_new_one(bed, local_worker):
    def make_anew():
        bed.admin.delete_topics([bed.topics.tasks])[bed.topics.tasks].result(60)
        wait_until(lambda: bed.topics.tasks not in bed.admin.list_topics(timeout=60).topics, "the topic to go")
        bed.create(2)

    worker = local_worker(partitions=2).wait_ready(2)
    bed.nodes(node(cell=HERE), partition=0)
    bed.tasks(request("a", cell=HERE), partition=1)
    bed.decisions(1)
    worker.stop()
    make_anew()
    bed.tasks(request("b", cell=HERE), partition=1)
    worker = local_worker(partitions=2, budgets=IMPATIENT)
    assert len(read_events(bed.address, bed.topics.tasks, 2)) == 2  # it and its forwarded copy
    worker.stop()
    make_anew()
    bed.tasks(request("c", cell=HERE), partition=1)
    local_worker(partitions=2, skip_lost_input=True)
    assert outline(bed.decisions(2)) == [("assigned", "a"), ("assigned", "c")]


@pytest.mark.parametrize(
    "key", [b"junk", b'["task","default","a"]', b'["cell","default"]', b'["home","progress"]', b'["node","default"]']
)
def test_a_stray_state_record_is_left_out_and_overwritten(bed, local_worker, key):
    worker = local_worker()
    bed.nodes(node(cpu=1))
    bed.tasks(request("a"))
    bed.decisions(1)
    worker.stop()
    bed.send(bed.topics.state, b'[1,"junk"]', key=key, partition=0)

    worker = local_worker()
    assert "1 record(s)" in trouble(worker, "stray_state")
    assert list(worker.call(load_cell(bed.settings(), "default")).result(60).cells["default"].state.cluster.placed) == [
        "a"
    ]
    bed.tasks(request("b"))
    assert [(each["seq"], each["type"]) for each in bed.decisions(2)] == [(1, "task.assigned"), (2, "task.waiting")]
    with bed.reader(bed.topics.state) as reader:
        assert [record.value() for record in reader.to_end() if record.key() == key][-1] != b'[1,"junk"]'


def test_state_that_lacks_a_record_halts_until_skipping_is_allowed(bed, local_worker):
    worker = local_worker()
    bed.nodes(node("n1", cpu=1), node("n2", cpu=1))
    bed.tasks(request("a"), request("b"))
    bed.decisions(2)
    worker.stop()
    bed.send(bed.topics.state, None, key=b'["node","default","n1"]', partition=0)

    worker = local_worker()
    assert "--skip-damaged-state" in trouble(worker, "halted")
    worker.stop()
    worker = local_worker(skip_damaged_state=True)
    assert '"task","default","a"' in trouble(worker, "stray_state")
    worker.stop()
    local_worker()
    bed.tasks(release("b"))
    assert outline(bed.decisions(3))[-1] == ("released", "b")


def test_a_deleted_rejected_topic_is_made_again(bed, local_worker, caplog):
    local_worker(budgets=IMPATIENT).wait_ready()
    bed.tasks(b"junk")
    bed.rejections(1)
    bed.admin.delete_topics([bed.topics.rejected])[bed.topics.rejected].result(60)
    bed.nodes(node())
    bed.tasks(b"more junk", request("a"))
    assert outline(bed.decisions(1)) == [("assigned", "a")]
    assert "a topic was deleted; making it again" in caplog.messages


def test_a_deleted_decisions_topic_is_named(bed, local_worker):
    worker = local_worker(budgets=IMPATIENT).wait_ready()
    bed.admin.delete_topics([bed.topics.decisions])[bed.topics.decisions].result(60)
    assert bed.topics.decisions in trouble(worker, "missing_topic")


def test_a_quota_is_named(bed, local_worker):
    worker = local_worker(client_id=bed.prefix).wait_ready()
    set_quota(bed.address, "client-id", bed.prefix, producer_byte_rate=100_000)
    bed.tasks(*(request(f"t{i}", metadata={"text": "x" * 100_000}) for i in range(8)))
    assert trouble(worker, "throttled") == f"the brokers hold back client {bed.prefix!r}: raise its quota for writing"
