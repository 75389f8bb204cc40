"""Input topics whose partition counts differ, so that one key leads to two partition numbers."""

import pytest

from placement_worker.kafka.budgets import Budgets
from placement_worker.kafka.ownership.shard_map import shard_of
from tests.kafka.bed import cells_by_shard, node, outline, request
from tests.support.topics import create_topic


@pytest.mark.parametrize(
    ("nodes", "tasks", "shards"),
    [(11, 7, 7), *(pytest.param(*counts, marks=pytest.mark.long) for counts in [(3, 5, 3), (5, 4, 3), (5, 5, 3)])],
)
def test_a_request_sees_the_node_update_sent_before_it(bed, local_worker, nodes, tasks, shards):
    create_topic(bed.address, bed.topics.nodes, nodes)
    create_topic(bed.address, bed.topics.tasks, tasks)
    local_worker(partitions=shards).wait_ready(shards)
    cells = [f"cell-{n}" for n in range(40)]
    sender = bed.sender({"partitioner": "murmur2", "linger.ms": 0})
    for wave in range(2):  # the first tasks after a start wait for all nodes anyway
        for cell in cells:
            sender.send(bed.topics.nodes, node(f"n{wave}", cpu=1, cell=cell))
        sender.flush()
        for cell in cells:
            sender.send(bed.topics.tasks, request(f"t{wave}", max_rounds=1, cell=cell))
        sender.flush()
        decisions = bed.decisions(len(cells) * (wave + 1))
        assert [each for each in decisions if each["type"] != "task.assigned"] == []


def test_a_stalled_shard_is_waited_for_only_once(bed, local_worker, caplog):
    create_topic(bed.address, bed.topics.nodes, 3)
    bed.create(2)
    cell = cells_by_shard(2)[0]
    bed.send(bed.topics.state, b"[999]", key=b'["home","progress"]', partition=1)
    bed.nodes(node(cell=cell), partition=2)
    bed.nodes(b"never read", partition=1)
    local_worker(partitions=2, budgets=Budgets(forwarding_wait_seconds=0.5))
    waits = []
    for n in range(3):
        bed.tasks(request(f"t{n}", cell=cell), partition=shard_of(cell, 2))
        assert outline(bed.decisions(n + 1))[-1] == ("assigned", f"t{n}")
        waits.append(caplog.text.count("partitions that make no progress"))
    assert waits[0] == waits[-1] > 0
