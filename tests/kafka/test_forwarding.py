"""A cell has one shard, whatever partition its records arrive on."""

from confluent_kafka.admin import NewPartitions

from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.ownership.shard_map import shard_of
from tests.kafka.bed import cells_by_shard, node, outline, release, request
from tests.support.topics import read_records
from tests.support.waiting import wait_until

HERE, THERE = cells_by_shard(2)


def test_a_shard_is_where_javas_partitioner_puts_the_cell(bed):
    bed.create(7)
    cells = ["default", "eu-1", "größe", "x" * 256, *map(str, range(20))]
    bed.tasks(*(request("a", cell=cell) for cell in cells), settings={"partitioner": "murmur2"})
    placed = {record.key().decode(): record.partition() for record in read_records(bed.address, bed.topics.tasks)}
    assert placed == {cell: shard_of(cell, 7) for cell in cells}


def test_strays_are_forwarded_once_and_in_order(bed, local_worker):
    local_worker(partitions=2)
    names = [f"t{n}" for n in range(3000)]
    bed.nodes(node(cpu=5000, cell=HERE), node(cpu=5000, cell=THERE), partition=0)
    bed.tasks(*(request(name, cell=cell) for name in names for cell in (HERE, THERE)), partition=0)
    decisions = bed.decisions(6000)
    for cell in (HERE, THERE):
        assert outline(d for d in decisions if d["cell"] == cell) == [("assigned", name) for name in names]
    assert len(read_records(bed.address, bed.topics.tasks)) == 9000
    shards = {(record.key().decode(), record.partition()) for record in read_records(bed.address, bed.topics.decisions)}
    assert shards == {(HERE, 0), (THERE, 1)}


def test_a_rejection_names_the_record_that_the_user_wrote(bed, local_worker):
    local_worker(partitions=2)
    bed.tasks(b"no cell", b'{"cell": 5}', request("bad", cpu=-1, cell=THERE), partition=0)
    bed.rejections(3)
    [forwarded] = [record for record in read_records(bed.address, bed.topics.tasks) if record.partition() == 1]
    bed.tasks(request("copied", cpu=-1, cell=THERE), partition=1, headers=forwarded.headers())
    bed.tasks(request("made-up", cpu=-1, cell=THERE), partition=1, headers=[("placement-source", b"0:9:00")])
    bed.tasks(forwarded.value(), partition=0, headers=forwarded.headers())
    with bed.reader(bed.topics.rejected) as reader:
        events = reader.until(lambda events: len(events) == 6)
        found = [
            (record.partition(), event["source"]["partition"], event["source"]["offset"], event.get("task"))
            for record, event in zip(reader.records, events, strict=True)
        ]
    assert sorted(found) == [
        (0, 0, 0, None),
        (0, 0, 1, None),
        (1, 0, 2, "bad"),
        (1, 0, 3, "bad"),
        (1, 1, 2, "copied"),
        (1, 1, 3, "made-up"),
    ]
    assert outline(bed.decisions(4))[0] == ("failed", "bad")


def test_a_record_too_large_to_forward_is_rejected_where_it_is(bed, local_worker):
    local_worker(partitions=2)
    huge = request("huge", cell=THERE, metadata={"x": "x" * 6_000_000})
    bed.tasks(huge, partition=0, settings={"compression.type": "zstd", "message.max.bytes": 10_000_000})
    [rejection] = bed.rejections(1)
    assert (rejection["code"], rejection["task"], rejection["source"]["offset"]) == ("too_large", "huge", 0)


def test_added_partitions_never_move_a_cell(bed, local_worker, caplog):
    watchful = Budgets(metadata_age_seconds=0.3)
    worker = local_worker(partitions=2, budgets=watchful)
    cells = [f"cell-{n}" for n in range(8)]
    bed.nodes(*(node(cell=cell) for cell in cells))
    bed.tasks(*(request("a", cell=cell) for cell in cells))
    bed.decisions(8)
    for done in bed.admin.create_partitions([NewPartitions(topic, 5) for topic in bed.topics]).values():
        done.result(60)
    wait_until(lambda: all(len(bed.admin.list_topics(t).topics[t].partitions) == 5 for t in bed.topics), "partitions")
    newcomer = local_worker(partitions=5, budgets=watchful)
    bed.tasks(*(release("a", cell=cell) for cell in cells), partition=4)
    assert sorted(outline(bed.decisions(16))) == [("assigned", "a")] * 8 + [("released", "a")] * 8
    for record in read_records(bed.address, bed.topics.decisions):
        assert record.partition() == shard_of(record.key().decode(), 2)
    assert {*worker.statuses(), *newcomer.statuses()} == {0, 1}
    assert "the partition count has changed" in caplog.text
