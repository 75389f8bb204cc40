"""The client and the embedded engine on queues."""

import asyncio
from datetime import UTC, datetime, timedelta

from placement_worker import EmbeddedEngine, QueueAmounts, QueueInfo
from placement_worker.client import NodeUpdate, PolicyUpdate, Queue, TaskAdopt, TaskRequest

T0 = datetime(2027, 3, 1, tzinfo=UTC)


async def test_a_request_reclaims_from_an_adoption(client, cell):
    queues = {"lab": Queue(weight=2), "shop": Queue(guarantee={"cpu": 1}, limit={"cpu": 1}, max_priority=0)}
    await client.send(
        PolicyUpdate(cell=cell, queues=queues, reclaim="guarantee", reclaim_after=0),
        NodeUpdate(cell=cell, node="n1", resources={"cpu": 1}),
        TaskAdopt(cell=cell, task="old", node="n1", queue="lab", preemptible=True, resources={"cpu": 1}),
    )
    assert (await client.place(TaskRequest(cell=cell, task="new", queue="shop", resources={"cpu": 1}))).queue == "shop"
    async with asyncio.timeout(90), client.decisions(cell, after_seq=1) as stream:
        evicted = (await anext(stream)).decision
    assert (evicted.reason, evicted.queue, evicted.by.task) == ("reclaimed", "lab", "new")

    copy = await client.load(cell)
    assert [ref.task for ref in copy.snapshot(cell).stopping] == ["old"]
    assert copy.queues(cell)["shop"].used == {"cpu": 1}
    (released,) = copy.step([{"type": "task.release", "cell": cell, "task": "new"}])
    assert released.seq == evicted.seq + 2
    assert list((await client.load(cell)).snapshot(cell).placed) == ["new"]  # it was only a copy
    assert (await client.load("no such cell")).cells() == []


def test_the_embedded_engine_shows_its_queues_as_of_the_last_step():
    engine = EmbeddedEngine({"queues": {"ml": Queue(guarantee={"cpu": 1}, limit={"cpu": 3})}})
    requests = [TaskRequest(task=task, queue="ml", resources={"cpu": 2}) for task in "ab"]
    engine.step([NodeUpdate(node="n1", resources={"cpu": 8}), *requests], T0)
    engine.step(now=T0 + timedelta(seconds=7))
    amounts = ({"cpu": amount} for amount in (1, 3, 2, 1, 3))
    assert engine.queues() == {"ml": QueueInfo("ml", 1, None, *amounts, placed=1, waiting=1, longest_wait=7)}
    assert engine.explain("b").explanation.amounts == QueueAmounts(need=2, used=2, allowed=3)
    assert engine.snapshot().waiting["b"].reclaims_at == "2027-03-01T00:00:30.000000Z"
