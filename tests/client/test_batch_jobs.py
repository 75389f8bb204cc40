"""The client and the embedded engine on gangs and time limits."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from placement_worker import EmbeddedEngine
from placement_worker.client import Gang, NodeUpdate, RejectedError, TaskAdopt, TaskRelease, TaskRequest

T0 = datetime(2027, 3, 1, tzinfo=UTC)


async def test_each_extra_of_an_elastic_gang_gets_its_own_answer(client, cell):
    gang = Gang(name="g", size=4, min=2, compact="rack")
    await client.send(
        NodeUpdate(cell=cell, node="a1", resources={"cpu": 1}, labels={"rack": "a"}),
        NodeUpdate(cell=cell, node="b1", resources={"cpu": 1}, labels={"rack": "b"}),
    )
    members = [TaskRequest(cell=cell, task=f"w{n}", resources={"cpu": 1}, gang=gang) for n in range(4)]
    async with asyncio.timeout(90):
        first, second, grows, cancelled = await client.submit(*members)
        assert {(await first).node, (await second).node} == {"a1", "b1"}
        await client.send(TaskRelease(cell=cell, task="w3"))
        assert ((await cancelled).reason, grows.done()) == ("cancelled", False)
        await client.send(NodeUpdate(cell=cell, node="b2", resources={"cpu": 1}))
        assert (await grows).node == "b2"


async def test_a_task_that_runs_too_long_is_answered_then_evicted_and_needs_a_new_attempt(client, cell):
    await client.send(NodeUpdate(cell=cell, node="n1", resources={}))
    late = TaskRequest(cell=cell, task="late", max_runtime="1ms")
    assert (await client.place(late)).node == "n1"
    async with asyncio.timeout(90), client.decisions(cell, after_seq=1) as stream:
        evicted = (await anext(stream)).decision
    assert (evicted.task, evicted.reason, evicted.by) == ("late", "runtime_exceeded", None)
    with pytest.raises(RejectedError) as caught:
        await client.place(late)
    assert caught.value.code == "duplicate"
    again = await client.place(TaskRequest(cell=cell, task="late", attempt=1))
    assert [(ref.task, ref.attempt) for ref in again.after] == [("late", 0)]


def test_a_snapshot_has_the_ends_and_the_expected_starts():
    engine = EmbeddedEngine({"timeout": 0})
    events = [
        NodeUpdate(node="n1", resources={"cpu": 4}),
        TaskAdopt(task="running", node="n1", resources={"cpu": 2}, preemptible=True, max_runtime="1h"),
        TaskRequest(task="patient", resources={"cpu": 4}, priority=9, preempts=False),
    ]
    engine.step(events, T0)
    engine.step(now=T0 + timedelta(minutes=1))
    snapshot, end = engine.snapshot(), "2027-03-01T01:00:00.000000Z"
    assert (snapshot.placed["running"].ends_by, snapshot.waiting["patient"].expected_start) == (end, end)
    evicted, assigned = engine.step(now=T0 + timedelta(hours=1))
    assert (evicted.reason, assigned.task) == ("runtime_exceeded", "patient")
