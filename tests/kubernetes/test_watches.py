"""A watch, on a real API server."""

import asyncio

import pytest

from placement_worker.bridge import api, watches
from tests.kubernetes.objects import node, pod


async def test_a_list_is_read_in_pages_and_a_watch_outlasts_its_bookmarks_and_its_end(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(watches, "_PAGE_SIZE", "2")
    monkeypatch.setattr(api, "WATCH_SECONDS", 4)  # the server sends a bookmark shortly before the end
    cluster.create(*(pod(name) for name in "abc"))
    seen = []
    async with api.connect(cluster.server.write_kubeconfig(tmp_path / "kubeconfig")) as server:
        followed = [watches.Watch(server, kind) for kind in watches.KINDS]
        assert [[each.metadata.name for each in await watch.list()] for watch in followed][-1] == ["a", "b", "c"]
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(60) as limit, asyncio.TaskGroup() as group:
                for watch in followed:
                    group.create_task(watch.follow(seen.extend))
                while not all(watch.is_current for watch in followed):
                    await asyncio.sleep(0.05)
                cluster.finish("a")  # no bookmark comes until something has changed
                await asyncio.sleep(4.2)
                cluster.create(node("n1"))
                while len(seen) < 2:
                    await asyncio.sleep(0.05)
                limit.reschedule(0)
    assert sorted((each.metadata.name, is_gone) for each, is_gone in seen) == [("a", True), ("n1", False)]
