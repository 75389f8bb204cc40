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
