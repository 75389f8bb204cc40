"""`move.request`, advice and budgets through the client, against a real worker."""

import ast
import asyncio
import re

from placement_worker import Blocker, EmbeddedEngine, NodeStatus, TaskAssigned, TaskMove
from placement_worker.client import Client, MoveRequest, NodeUpdate, PolicyUpdate, TaskRelease, TaskRequest
from placement_worker.client.look_back import recent_attempts
from tests.kafka.bed import node, request
from tests.support.topics import read_events
from tests.support.workers import ROOT


async def first(client, cell, kind):
    async with asyncio.timeout(60), client.decisions(cell) as stream:
        async for delivery in stream:
            if isinstance(delivery.decision, kind):
                return delivery.decision


async def test_advice_is_neither_an_answer_nor_an_end(client, installation, cell):
    await client.send(node("n1", cell=cell), node("n2", cell=cell))
    assigned = await client.place(request("t", cell=cell))
    (applied,) = await client.submit(MoveRequest(cell=cell, task="t", reason="noisy"))
    assert await applied is None
    move = await first(client, cell, TaskMove)
    assert (move.from_node, move.to, move.reason) == ("n1", "n2", "noisy")
    async with Client(installation) as later:
        assert await later.place(request("t", cell=cell), timeout=20) == assigned
    assert await recent_attempts(installation, cell, "t", 100_000, 1) == [assigned]
    tasks_topic = read_events(installation.bootstrap_servers, installation.topics.tasks)
    assert [each["type"] for each in tasks_topic if each.get("cell") == cell].count("move.request") == 1


async def test_place_waits_for_the_budget_past_the_policys_timeout(client, cell):
    await client.send(node(cell=cell))
    for task in "ab":
        await client.place(request(task, cell=cell, job="web"))
    await client.send(PolicyUpdate(cell=cell, timeout="100ms"))
    await client.place(request("a", cell=cell, job="web", attempt=1, max_disrupted=1))
    (held,) = await client.submit(request("b", cell=cell, job="web", attempt=1, max_disrupted=1))
    assert (await client.place(request("later", 9999, cell=cell))).reason == "deadline_exceeded"
    assert not held.done()
    await client.send(TaskRelease(cell=cell, task="a", attempt=0))
    assert isinstance(await asyncio.wait_for(held, 60), TaskAssigned)


async def test_advice_lapses_in_an_idle_worker_and_a_drain_ends(client, cell):
    await client.send(node("n1", cell=cell), node("n2", cell=cell), PolicyUpdate(cell=cell, move_timeout="300ms"))
    await client.place(request("t", cell=cell))
    await client.send(NodeUpdate(cell=cell, node="n1", state="draining"))
    async with asyncio.timeout(60), client.decisions(cell) as stream:
        assert [type((await anext(stream)).decision) for _ in range(3)] == [TaskAssigned, TaskMove, TaskMove]
    await client.send(TaskRelease(cell=cell, task="t"))
    assert (await first(client, cell, NodeStatus)).status == "drained"


async def test_the_manuals_example_follows_advice(client, cell):
    section = (ROOT / "docs/client.md").read_text().split("### Moves")[1]
    code = compile(
        re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], "client.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    )
    await client.send(node("n1", cell=cell), node("n2", cell=cell))
    names = {"client": client, "cell": cell} | {kind.__name__: kind for kind in (TaskRequest, MoveRequest, TaskMove)}
    await asyncio.wait_for(eval(code, names), 60)
    assert (names["moved"].attempt, names["moved"].node) == (1, "n2")


def test_the_embedded_engine_gives_advice_and_blockers():
    engine = EmbeddedEngine()
    engine.step([node("n1"), request("t")])
    (move,) = engine.step([node("n2"), node("n1", state="draining")])
    assert (move.from_node, move.to, engine.snapshot().placed["t"].moving_to) == ("n1", "n2", "n2")
    (blocker,) = engine.blockers("n1")
    assert isinstance(blocker, Blocker) and blocker.reason == "advised"
    assert engine.blockers("n2") == engine.blockers("unknown") == []
