"""Looking at committed state, from inside a worker and from outside."""

import asyncio
import threading

import pytest
from aiokafka import AIOKafkaProducer

from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.state_reader import load_cell, load_shards
from placement_worker.observe.observer import NotServingError
from tests.kafka.bed import cells_by_shard, node, request


@pytest.fixture
def held_commits(monkeypatch):
    """While `hold` is set, commits wait with their records written; `holding` says that one does."""
    hold, holding = threading.Event(), threading.Event()
    commit = AIOKafkaProducer.commit_transaction

    async def held(producer):
        while hold.is_set():
            holding.set()
            await asyncio.sleep(0.01)
        await commit(producer)

    monkeypatch.setattr(AIOKafkaProducer, "commit_transaction", held)
    return hold, holding


def test_readers_see_only_committed_state_and_disturb_nobody(bed, local_worker, held_commits):
    hold, holding = held_commits
    cell, other = cells_by_shard(2)

    async def waiting_by_shard():
        return [engine.waiting async for engine in load_shards(bed.settings())]

    worker = local_worker(partitions=2).wait_ready()
    bed.tasks(request("a", cell=cell), request("a", cell=other), request("b", cell=other))
    bed.decisions(3)
    assert asyncio.run(waiting_by_shard()) == [1, 2]

    hold.set()
    bed.tasks(request("uncommitted", cell=cell), partition=0)
    assert holding.wait(60)
    inside = worker.call(worker.worker.read(worker.worker.shard_of(cell), lambda engine: engine.waiting))
    assert asyncio.run(load_cell(bed.settings(), cell)).waiting == 1
    assert not inside.done()
    hold.clear()
    assert inside.result(60) == 2
    with pytest.raises(NotServingError):
        worker.call(worker.worker.read(5, id)).result(60)
    assert (sorted(worker.seen.restores), worker.seen.drops) == ([0, 1], [])

    worker.stop()
    assert asyncio.run(waiting_by_shard()) == [2, 2]
    assert asyncio.run(load_cell(bed.settings(), "no-such-cell")).waiting == 0


def test_loading_an_unknown_prefix_says_so_and_creates_nothing(bed):
    with pytest.raises(SetupError, match="no worker has run with prefix"):
        asyncio.run(load_cell(bed.settings(), "default"))
    assert bed.topics.state not in bed.admin.list_topics(timeout=60).topics


def test_the_observer_hears_of_every_committed_round(bed, local_worker):
    worker = local_worker(partitions=2)
    cell = cells_by_shard(2)[1]
    bed.nodes(node(cell=cell), partition=1)
    bed.tasks(b"junk", request("a", cell=cell), partition=0)
    bed.decisions(1)
    worker.stop()
    reports = worker.seen.rounds
    assert sum(report.records for report in reports) == 4
    assert sum(report.forwarded for report in reports) == 1
    assert [rejection.code for report in reports for rejection in report.rejections] == ["malformed"]
    assert [(report.partition, d.task) for report in reports for d in report.output.decisions] == [(1, "a")]
    for r in reports:
        assert r.started_ns <= r.applied_ns <= r.decided_ns <= r.commit_ns <= r.committed_ns
