"""What producers may send, and what comes of it."""

import json
import struct

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from confluent_kafka import ConsumerGroupTopicPartitions, Producer

from placement_worker.kafka.errors import UnavailableError
from placement_worker.kafka.io.record_batches import committed_batches
from placement_worker.kafka.ownership.shard_map import shard_of
from tests.kafka.bed import TRACEPARENT, node, outline, release, request
from tests.support.topics import client_settings, read_records
from tests.support.waiting import wait_until


def test_a_worker_places_logs_json_and_goes_on_after_a_restart(bed, start_worker):
    worker = start_worker("--partitions", 2, "--policy", "strategy=binpack")
    bed.nodes(node("n1", 2), node("n2", 2))
    bed.tasks(request("a"), request("b"), request("c", 2), request("d"))
    first = bed.decisions(4)
    assert [decision.get("node") for decision in first] == ["n1", "n1", "n2", None]
    assert worker.stop() == 0
    bed.tasks(request("a"), release("b"))
    worker.start()
    decisions = bed.decisions(6)
    assert outline(decisions[3:]) == [("waiting", "d"), ("released", "b"), ("assigned", "d")]
    assert [decision["seq"] for decision in decisions] == [1, 2, 3, 4, 5, 6]
    assert worker.stop() == 0
    assert {json.loads(line)["level"] for line in worker.log.splitlines()} == {"info"}


def test_every_codec_is_read_even_with_a_header_name_that_is_not_utf8(bed, local_worker):
    local_worker()
    bed.nodes(node())
    expected = []
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        sender = bed.sender({"compression.type": codec, "linger.ms": 50})
        for name, headers in (("plain", []), ("odd", [(b"\xff\xfe", b"x"), ("traceparent", TRACEPARENT)])):
            for n in range(3):
                expected.append(("assigned", f"{codec}-{name}-{n}"))
                event = request(expected[-1][1], metadata={"padding": "x" * 500})
                sender.send(bed.topics.tasks, event, headers=headers if n == 1 else [])
            sender.flush()
    assert outline(bed.decisions(len(expected))) == expected
    assert sum(bool(record.headers()) for record in read_records(bed.address, bed.topics.decisions)) == 5


def test_bad_records_are_rejected_and_their_neighbours_are_untouched(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    bad = [None, b"", b"\xff\xfe{", b"[1]", b"[" * 100_000, request("huge", metadata={"x": "x" * 300_000}), {"type": 1}]
    bed.tasks(*(event for n, junk in enumerate(bad) for event in (junk, request(f"t{n}"))))
    rejections = bed.rejections(len(bad))
    sources = [{"topic": bed.topics.tasks, "partition": 0, "offset": 2 * n} for n in range(len(bad))]
    assert [rejection["source"] for rejection in rejections] == sources
    assert [rejection["code"] for rejection in rejections] == ["malformed"] * 4 + ["too_large"] * 2 + ["invalid"]
    expected = [("assigned", f"t{n}") for n in range(len(bad))] + [("failed", "huge")]
    assert sorted(outline(bed.decisions(len(expected)))) == expected
    assert worker.seen.drops == []


@pytest.mark.parametrize(
    ("headers", "continued"),
    [
        ([("traceparent", TRACEPARENT), ("tracestate", b"a=1, b=2"), ("other", None)], 2),
        ([("traceparent", TRACEPARENT), ("tracestate", b"\xff\r\n")], 1),
        ([("traceparent", None), ("traceparent", b"\xff" * 55), ("tracestate", b"a=1")], 0),
    ],
)
def test_a_valid_trace_continues_across_forwarding_and_a_restart(bed, local_worker, headers, continued):
    worker = local_worker(partitions=2)
    bed.tasks(request("a", cell="cell-0"), headers=headers, partition=1 - shard_of("cell-0", 2))
    bed.decisions(1)
    worker.stop()
    bed.nodes(node(cell="cell-0"))
    local_worker(partitions=2)
    assert outline(bed.decisions(2)) == [("waiting", "a"), ("assigned", "a")]
    for record in read_records(bed.address, bed.topics.decisions):
        assert (record.key(), record.headers() or []) == (b"cell-0", headers[:continued])


def test_only_committed_input_is_read_and_an_open_transaction_does_not_stop_tasks(bed, local_worker):
    bed.create()
    bed.nodes(node())
    producer = Producer(client_settings(bed.address, {"transactional.id": f"{bed.prefix}-user"}))
    producer.init_transactions(60)
    for task, end in (("aborted", producer.abort_transaction), ("committed", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(bed.topics.tasks, json.dumps(request(task)))
        producer.flush(60)
        end(60)
    producer.begin_transaction()
    producer.produce(bed.topics.nodes, json.dumps(node(state="down")))
    producer.flush(60)
    local_worker()
    assert outline(bed.decisions(1)) == [("assigned", "committed")]
    producer.commit_transaction(60)
    assert outline(bed.decisions(2)) == [("assigned", "committed"), ("evicted", "committed")]


def test_the_groups_offsets_show_progress_but_are_not_resumed_from(bed, local_worker):
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(request("a"), b"junk")

    def offsets():
        answer = bed.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(bed.prefix)])
        return {source.topic: source.offset for source in answer[bed.prefix].result(60).topic_partitions}

    wait_until(lambda: offsets() == {bed.topics.nodes: 1, bed.topics.tasks: 2}, "the group's offsets")
    worker.stop()
    bed.admin.delete_consumer_groups([bed.prefix])[bed.prefix].result(60)
    local_worker()
    bed.tasks(request("b"))
    assert outline(bed.decisions(2)) == [("assigned", "a"), ("assigned", "b")]
    assert len(bed.rejections()) == 1


def _batch(offset, *values):
    builder = DefaultRecordBatchBuilder(2, 0, True, 7, 0, 0, 1024)
    for n, value in enumerate(values):
        builder.append(n, 0, None, value, [])
    data = builder.build()
    struct.pack_into(">q", data, 0, offset)
    return data


def test_an_empty_control_batch_and_a_cut_batch_are_passed_over():
    control = _batch(1)
    control[22] |= 0x20
    batches = committed_batches(bytes(_batch(0, b"a") + control + _batch(2, b"b", b"c") + _batch(4, b"d")[:-1]), [])
    assert [record.value for batch in batches for record in batch.records(0)] == [b"a", b"b", b"c"]
    assert batches[-1].next_offset == 4


def test_a_damaged_batch_is_never_read():
    data = _batch(0, b"value")
    data[-3] ^= 1
    with pytest.raises(UnavailableError, match="checksum"):
        list(committed_batches(bytes(data), [])[0].records(0))
