"""Workers come, go, die and freeze."""

import json
import time

from placement_worker.kafka.io.transactional_producer import fence
from placement_worker.kafka.ownership.membership import GroupMembership
from tests.kafka.bed import QUICK, cells_by_shard, node, outline, request
from tests.support.auditor import Auditor
from tests.support.waiting import wait_until

CELLS = cells_by_shard(4)


def ask_every_cell(bed, task):
    for shard, cell in enumerate(CELLS):
        bed.tasks(request(task, cell=cell), partition=shard)


def latest_assignment(worker):
    entries = [json.loads(line) for line in worker.log.splitlines() if "assigned partitions" in line]
    return entries[-1]["partitions"] if entries else None


def test_with_default_settings_a_killed_workers_cells_answer_within_15_seconds(bed, start_worker, local_worker):
    victim = start_worker("--partitions", 4)
    bed.nodes(*(node(cell=cell) for cell in CELLS))
    ask_every_cell(bed, "a")
    bed.decisions(4)
    local_worker(partitions=4).wait_ready(2)
    victim.kill()
    killed = time.monotonic()
    ask_every_cell(bed, "b")
    decisions = bed.decisions(8)
    assert time.monotonic() - killed < 15
    assert sorted((d["cell"], d["seq"]) for d in decisions) == sorted((cell, seq) for cell in CELLS for seq in (1, 2))


def test_partitions_that_stay_are_not_reloaded_and_a_clean_stop_hands_over_at_once(bed, local_worker):
    patient = {"partitions": 4, "session_timeout": 600}  # so that waiting for a timeout would fail the test
    first = local_worker(**patient).wait_ready(4)
    bed.nodes(*(node(cell=cell) for cell in CELLS))
    second = local_worker(**patient).wait_ready(2)
    first.wait_ready(2)
    moved = sorted(second.statuses())
    ask_every_cell(bed, "a")
    bed.decisions(4)
    second.stop()
    ask_every_cell(bed, "b")
    assert sorted(outline(bed.decisions(8))) == [("assigned", "a")] * 4 + [("assigned", "b")] * 4
    assert sorted(first.seen.restores) == sorted([0, 1, 2, 3, *moved])
    assert second.leftover_tasks == set()


def test_a_thawed_zombie_publishes_nothing(bed, start_worker, local_worker):
    zombie = start_worker("--partitions", 1, *QUICK)
    bed.nodes(node(cpu=1))
    bed.tasks(request("a"), request("expires", timeout="2s"))
    bed.decisions(2)
    zombie.freeze()
    heir = local_worker().wait_ready(1)
    bed.tasks(request("b", cpu=0))
    bed.decisions(4)
    zombie.thaw()  # with a timer due and a request to answer
    wait_until(lambda: latest_assignment(zombie) == [], "the zombie to learn its fate")
    bed.tasks(request("c", cpu=0))
    assert len(bed.decisions(5)) == 5
    with Auditor(bed.address, bed.prefix) as auditor:
        assert auditor.findings() == []
    assert (heir.seen.restores, heir.seen.drops) == ([0], [])


def test_a_fenced_owner_confirms_its_claim_and_takes_the_partition_back(bed, local_worker, monkeypatch):
    confirmations = []
    confirm = GroupMembership.confirm
    monkeypatch.setattr(GroupMembership, "confirm", lambda *args: confirmations.append(1) or confirm(*args))
    worker = local_worker()
    bed.nodes(node())
    bed.tasks(request("a"))
    bed.decisions(1)
    before = len(confirmations)

    async def intrude():
        async with fence(bed.settings(), 0):
            pass

    worker.call(intrude()).result(60)
    bed.tasks(request("b"))
    assert [(d["seq"], d["task"]) for d in bed.decisions(2)] == [(1, "a"), (2, "b")]
    assert worker.seen.drops == ["another worker took the partition, or a transaction timed out"]
    assert len(confirmations) > before
