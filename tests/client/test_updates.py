"""`task.update` and `node.status` through the client, against a real worker."""

import ast
import asyncio
import re

from placement_worker import NodeStatus, TaskAssigned, TaskUpdated
from placement_worker.client import (
    Client,
    Constraint,
    Neighbors,
    NodeUpdate,
    Shares,
    Skew,
    TaintPattern,
    TaskRequest,
    TaskUpdate,
)
from placement_worker.client.look_back import recent_attempts
from tests.support.workers import ROOT


async def test_an_update_follows_its_request_and_is_no_answer(client, cell):
    await client.send(NodeUpdate(cell=cell, node="n", resources={"cpu": 2}))
    answer, updated, refused = await client.submit(
        TaskRequest(cell=cell, task="t", resources={"cpu": 9}),
        TaskUpdate(cell=cell, task="t", priority=5),
        TaskUpdate(cell=cell, task="t", attempt=3, priority=6),
    )
    async with asyncio.timeout(60):
        assert (await updated, (await refused).code, answer.done()) == (None, "unknown_task", False)
        await client.send(TaskUpdate(cell=cell, task="t", resources={"cpu": 1}))
        assert (await answer).resources == {"cpu": 1}


async def test_a_rejected_update_of_the_same_attempt_does_not_fail_place(client, installation, cell):
    await client.send(NodeUpdate(cell=cell, node="n", resources={"cpu": 1}))
    placing = asyncio.create_task(client.place(TaskRequest(cell=cell, task="t", attempt=1, resources={"cpu": 2})))
    async with asyncio.timeout(60), client.decisions(cell) as stream:
        await anext(stream)
        (refused,) = await client.submit(TaskUpdate(cell=cell, task="t", priority=1))
        assert ((await refused).code, (await refused).source["topic"]) == ("conflict", installation.topics.tasks)
        await client.send(NodeUpdate(cell=cell, node="n", resources={"cpu": 2}))
        assert isinstance(await placing, TaskAssigned)


async def test_a_repeated_request_finds_its_answer_behind_an_update(client, installation, cell):
    request = TaskRequest(cell=cell, task="t")
    await client.send(NodeUpdate(cell=cell, node="n", resources={}))
    assigned = await client.place(request)
    await (await client.submit(TaskUpdate(cell=cell, task="t", labels={"app": "db"})))[0]
    async with Client(installation) as later:
        assert await later.place(request, timeout=20) == assigned
    assert await recent_attempts(installation, cell, "t", 100_000, 1) == [assigned]


async def test_a_stream_resumes_after_a_node_status_without_a_gap(client, cell):
    await client.send(NodeUpdate(cell=cell, node="n", resources={}))
    await client.place(TaskRequest(cell=cell, task="t"))
    await client.send(NodeUpdate(cell=cell, node="n", lease=1))
    async with asyncio.timeout(60):
        async with client.decisions(cell, after_seq=1) as stream:
            silent, bookmark = (await anext(stream)).decision, stream.bookmark
        await client.send(TaskUpdate(cell=cell, task="t", priority=1), NodeUpdate(cell=cell, node="n", lease=0))
        async with client.decisions(cell, bookmark=bookmark) as stream:
            updated, alive = (await anext(stream)).decision, (await anext(stream)).decision
    assert [(type(each), each.seq, each.task) for each in (silent, updated, alive)] == [
        (NodeStatus, 2, None),
        (TaskUpdated, 3, "t"),
        (NodeStatus, 4, None),
    ]
    assert (silent.status, updated.fields, alive.status) == ("silent", ("priority",), "alive")


async def test_the_classes_of_the_rules_make_a_request(client, cell):
    await client.send(NodeUpdate(cell=cell, node="n", zone="a", resources={}, taints=["spot-1"]))
    request = TaskRequest(
        cell=cell,
        task="t",
        job="web",
        labels={"app": "web"},
        tolerations=[TaintPattern(matches="spot-.*")],
        neighbors=[Neighbors(match=[Constraint(attribute="app", op="==", value="noisy")], max=0, mutual=True)],
        skew=[Skew(by="zone")],
        spread=[Shares(by="zone", shares={"a": 2, "*": 1})],
    )
    assert (await client.place(request)).node == "n"


async def test_the_manuals_example_resizes_its_task(client, cell):
    section = (ROOT / "docs/client.md").read_text().split("### Labels, updates and leases")[1]
    code = compile(
        re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], "client.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    )
    names = globals() | {"client": client, "cell": cell}
    await eval(code, names)
    async with client.decisions(cell, after_seq=1) as stream:
        assert (names["rejection"], (await anext(stream)).decision.resources) == (None, {"cpu": 2})
