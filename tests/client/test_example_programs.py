"""The example resource manager and launcher, as processes."""

import asyncio
import sys
from contextlib import contextmanager

from placement_worker.client import Gang, TaskRequest
from placement_worker.devbroker.tether import TetheredProcess
from tests.support.waiting import wait_until
from tests.support.workers import ROOT


@contextmanager
def running(name, installation, cell, *arguments):
    flags = ["--bootstrap-servers", installation.bootstrap_servers, "--prefix", installation.prefix, "--cell", cell]
    process = TetheredProcess([sys.executable, str(ROOT / "examples" / name), *flags, *map(str, arguments)])
    try:
        yield
    finally:
        process.kill()
        process.wait()


async def until(condition, what):
    await asyncio.to_thread(wait_until, condition, what)


async def test_the_manager_asks_again_for_a_replica_whose_node_is_lost(client, installation, cell):
    with running("resource_manager.py", installation, cell, "--nodes", 2, "--replicas", 1):
        async with asyncio.timeout(90), client.decisions(cell) as stream:
            first = (await anext(stream)).decision
            await client.send({"type": "node.remove", "cell": cell, "node": first.node})
            evicted, second = (await anext(stream)).decision, (await anext(stream)).decision
    assert (first.node, evicted.reason, second.attempt, second.node) == ("n0", "node_removed", 1, "n1")


async def test_the_launcher_waits_for_the_old_task_even_across_its_own_crash(client, installation, cell, tmp_path):
    def tasks():
        return sorted(path.name for path in tmp_path.glob("running/*"))

    await client.send({"type": "node.update", "cell": cell, "node": "n", "resources": {}})
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 600):
        await client.place(TaskRequest(cell=cell, task="web"))
        await until(lambda: tasks() == ["web.0"], "the first attempt")
        assert (await client.place(TaskRequest(cell=cell, task="web", attempt=1))).after
        books = tmp_path / "books.json"
        await until(lambda: books.exists() and '"after"' in books.read_text(), "the launcher to read the assignment")
        assert tasks() == ["web.0"]
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0):
        await until(lambda: tasks() == ["web.1"], "the second attempt alone")
        await until(lambda: '"to_stop":[]' in books.read_text(), "the release")
    assert (await client.place(TaskRequest(cell=cell, task="other"))).after == ()


async def test_the_launcher_stops_a_member_that_ran_too_long_and_starts_an_extra(client, installation, cell, tmp_path):
    def tasks():
        return sorted(path.name for path in tmp_path.glob("running/*"))

    def member(task, **fields):
        return TaskRequest(cell=cell, task=task, resources={"cpu": 1}, gang=Gang(name="g", size=3, min=1), **fields)

    await client.send({"type": "node.update", "cell": cell, "node": "n", "resources": {"cpu": 2}})
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0):
        await client.place(member("stays"))
        await client.place(member("late", max_runtime="100ms"))
        await client.place(member("extra"))
        await until(lambda: tasks() == ["extra.0", "stays.0"], "the extra in place of the late member")
        await until(lambda: '"to_stop":[]' in (tmp_path / "books.json").read_text(), "the release")
    assert (await client.place(TaskRequest(cell=cell, task="other"))).after == ()


async def test_the_launcher_resizes_a_task_and_stops_it_when_its_node_is_lost(client, installation, cell, tmp_path):
    marker = tmp_path / "running/web.0"
    await client.send({"type": "node.update", "cell": cell, "node": "n", "resources": {"cpu": 2}})
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0):
        await client.place(TaskRequest(cell=cell, task="web", resources={"cpu": 1}))
        await client.send({"type": "task.update", "cell": cell, "task": "web", "resources": {"cpu": 2}})
        await until(lambda: marker.exists() and marker.read_text() == '{"cpu":2}', "the new size")
        await client.send(
            {"type": "policy.update", "cell": cell, "lease_grace": "1ms"},
            {"type": "node.update", "cell": cell, "node": "n", "lease": 1},
        )
        await until(lambda: not marker.exists(), "the task to stop")


async def test_the_launcher_keeps_the_old_task_until_a_new_one_is_healthy(client, installation, cell, tmp_path):
    def tasks():
        return sorted(path.name for path in tmp_path.glob("running/*"))

    await client.send({"type": "node.update", "cell": cell, "node": "n", "resources": {}})
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0, "--health-seconds", 600):
        await client.place(TaskRequest(cell=cell, task="web"))
        await client.place(TaskRequest(cell=cell, task="web", attempt=1, handover="start_first"))
        await until(lambda: tasks() == ["web.0", "web.1"], "both attempts")
        await client.place(TaskRequest(cell=cell, task="fixed", replaces={"task": "web", "attempt": 1}))
        await until(lambda: tasks() == ["fixed.0", "web.0"], "the first attempt to outlast its unhealthy successor")
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0, "--health-seconds", 0):
        await until(lambda: tasks() == ["fixed.0"], "the handover")


async def test_the_launcher_moves_a_task_with_its_rules_and_passes_over_bad_ones(client, installation, cell, tmp_path):
    nodes = [
        {"type": "node.update", "cell": cell, "node": name, "resources": {"cpu": 8}, "ports": [80]} for name in "ab"
    ]
    await client.send(nodes[0])
    with running("launcher.py", installation, cell, tmp_path, "--stop-seconds", 0):
        for task, rules in {"text": "x", "wrong": {"ports": "x"}, "web": {"ports": 1}}.items():
            await client.place(TaskRequest(cell=cell, task=task, resources={"cpu": 1}, metadata={"request": rules}))
        await client.send(nodes[1], nodes[0] | {"state": "draining"})
        async with asyncio.timeout(60), client.decisions(cell) as stream:
            async for delivery in stream:
                if (moved := delivery.decision).attempt:
                    break
    assert (moved.task, moved.node, moved.ports, moved.resources) == ("web", "b", (80,), {"cpu": 1})
