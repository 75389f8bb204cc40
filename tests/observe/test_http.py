import base64
import socket
from datetime import datetime, timedelta

import pytest
from aiohttp import web

from placement_worker.observe.web import node_map, server
from placement_worker.observe.web.recent import Recent
from tests.kafka.bed import node, request
from tests.observe.rounds import Rounds
from tests.observe.site import Site
from tests.observe.texts import HOSTILE, HOSTILE_QUEUE
from tests.support.waiting import wait_until


def test_lists_are_paged(site):
    pages = [site.json("/api/nodes", offset=offset, limit=3) for offset in (0, 3, 6, 9)]
    assert [one["node"] for page in pages for one in page["items"]] == [f"n{number}" for number in range(7)]
    assert [(page["offset"], page["total"]) for page in pages] == [(0, 7), (3, 7), (6, 7), (9, 7)]
    assert site.json("/api/nodes", order="strategy")["items"][0]["node"] == "n2"
    assert site.json("/api/cells", offset=1, limit=1)["items"] == [
        {"cell": "default", "partition": 0, "nodes": 7, "placed": 2, "waiting": 4}
    ]

    def tasks(**query):
        return [task["task"] for task in site.json("/api/tasks", **query)["items"]]

    assert tasks() == ["full", "half"]
    assert tasks(node="n1") == ["half"]
    assert tasks(state="waiting", offset=2) == ["big-2", "picky"]


def test_tasks_are_filtered_and_a_page_may_span_their_states(site, teams):
    def tasks(**query):
        return [(each["task"], each["state"]) for each in site.json("/api/tasks", cell=teams, **query)["items"]]

    every = tasks(state="all")
    assert [state for _, state in every] == ["waiting", "stopping", "placed", "placed", "placed"]
    assert [each for offset in (0, 2, 4) for each in tasks(state="all", offset=offset, limit=2)] == every
    assert tasks(queue="research") == [("sweep-2", "stopping"), ("sweep-0", "placed"), ("sweep-1", "placed")]
    assert tasks(job="train") == tasks(label="app=db") == []
    (capped,) = site.json("/api/tasks", cell=teams, state="waiting")["items"]
    assert (capped["reason"], capped["title"]) == ("queue_limit", "its queue is at a limit")


def test_a_cell_that_has_had_only_a_release_is_in_no_list_or_metric(site):
    site.bed.tasks({"type": "task.release", "cell": "defualt", "task": "t"}, request("late", 9999, cell="zz-after-it"))
    wait_until(lambda: b"after-it" in site.request("/api/cells").body, "the later cell")
    assert b"defualt" not in site.request("/api/cells").body + site.request("/metrics").body
    site.json("/api/cell", 404, cell="defualt")


def test_the_policy_in_force_is_served(site, teams):
    found = site.json("/api/policy", cell=teams)
    assert (found["policy"]["strategy"], found["set_in_cell"]) == ("fair", ["queues", "reclaim_after", "timeout"])


def test_one_thing_is_found_by_any_id(site):
    assert site.json("/api/cell")["resources"] == {"cpu": {"used": 6, "capacity": 24}}
    assert site.json("/api/task", task="big-0")["why"]["explanation"]["closest"] == {"node": "n2", "short": {"cpu": 5}}
    assert site.json("/api/node", cell=HOSTILE, node=HOSTILE)["labels"] == {HOSTILE: HOSTILE}
    assert site.json("/api/task", cell=HOSTILE, task=HOSTILE)["attempts"][0]["node"] == HOSTILE


def test_queues_are_listed_in_pages_and_by_subtree(site, teams):
    listed = site.json("/api/queues", cell=teams, limit=3)
    assert ([each["queue"] for each in listed["items"]], listed["total"]) == (
        [HOSTILE_QUEUE, "product", "research"],
        1000,
    )
    capped, _, research = listed["items"]
    assert (capped["limit"], capped["waiting"], capped["longest_wait"] > 0) == ({"cpu": 0}, 1, True)
    assert [research[field]["cpu"] for field in ("guarantee", "used", "borrowed", "fair_share")] == [4, 6, 2, 5]
    below = site.json("/api/queues", cell=teams, queue="users", offset=996)
    assert ([each["queue"] for each in below["items"]], below["total"]) == (["users/u995"], 997)
    assert "no queue 'user'" in site.json("/api/queues", 404, cell=teams, queue="user")["error"]
    assert [each["queue"] for each in site.json("/api/queues")["items"]] == ["default"]


def test_every_eviction_reaches_the_page_and_reclaims_outlast_the_recent_decisions(monkeypatch):
    monkeypatch.setattr("placement_worker.observe.web.recent._RECLAIMS", 2)
    rounds, recent = Rounds(), Recent()
    policy = {"type": "policy.update", "reclaim_after": 0, "queues": {"a": {}, "b": {"guarantee": {"cpu": 3}}}}
    rounds.run(policy, node(cpu=3), *(request(f"a{n}", queue="a", preemptible=True) for n in range(3)))
    for number in range(3):
        recent.committed(rounds.run(request(f"b{number}", queue="b")))
    recent.committed(rounds.run(*(request(f"later{n}", 0) for n in range(50))))
    recent.committed(rounds.run({"type": "node.remove", "node": "n1"}))
    assert "node_removed" in {entry.reason for entry in recent.of("default")}
    assert [(found := recent.reclaim("default", f"a{n}")) and found.by.task for n in range(3)] == ["b2", "b1", None]
    recent.released(0)
    assert recent.reclaim("default", "a0") is None


def test_tasks_say_when_they_end_and_start_and_how_near_a_gang_came(batch_site):
    (running,) = batch_site.json("/api/tasks")["items"]
    assigned = datetime.fromisoformat(batch_site.bed.decisions()[0]["time"])
    assert datetime.fromisoformat(running["ends_by"]) == assigned + timedelta(days=3)
    waiting = batch_site.json("/api/tasks", state="waiting")["items"]
    assert [task.get("expected_start") for task in waiting] == [running["ends_by"], None, None]
    explanation = batch_site.json("/api/task", task="w0")["why"]["explanation"]
    assert [explanation[field] for field in ("members", "fit", "value")] == [2, 1, "b"]


@pytest.mark.parametrize(
    ("path", "query", "status", "words"),
    [
        ("/api/nodes", {"limit": 1001}, 400, "limit: expected a whole number from 0 to 1000"),
        ("/api/nodes", {"offset": -1}, 400, "offset: expected"),
        ("/api/cells", {"offset": "9" * 5000}, 400, "offset: expected"),
        ("/api/tasks", {"state": "running"}, 400, "state: expected placed, waiting, stopping or all"),
        ("/api/tasks", {"jbo": "train"}, 400, "did you mean job?"),
        ("/api/nodes", {"job": "train"}, 400, "no parameter of /api/nodes"),
        ("/api/tasks", {"label": "app"}, 400, "label: expected KEY=VALUE"),
        ("/api/job", {"job": "nope"}, 404, "job 'nope'"),
        ("/api/tasks", {"state": "waiting", "node": "n1"}, 400, "node:"),
        ("/api/task", {}, 400, "task: required"),
        ("/api/task", {"task": "nope"}, 404, "neither placed nor waiting"),
        ("/api/node", {"node": "nope"}, 404, "no node 'nope'"),
        ("/api/cell", {"cell": b"\xff"}, 404, "no cell"),
        ("/page/node", {"position": 7}, 404, "has left"),
    ],
)
def test_a_bad_query_is_explained(site, path, query, status, words):
    assert words in site.json(path, status, **query)["error"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80")),
        *((host, 403) for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example:80", "")),
    ],
)
def test_a_loopback_server_answers_only_to_loopback_names(site, host, status):
    assert site.request("/api/cells", headers={"Host": host}).status == status


def test_it_is_read_only_and_every_answer_has_the_policy(site):
    answers = [site.request("/"), site.request("/api/nodes", "POST"), site.request("/page/../server.py")]
    assert [answer.status for answer in answers] == [200, 405, 404]
    assert all(answer.headers["Content-Security-Policy"].startswith("default-src 'none'") for answer in answers)


def test_without_kafka_it_is_alive_and_not_ready_and_its_port_is_refused_to_another(start_worker):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        site = Site(start_worker("--http", "127.0.0.1:0", address=address))
        second = start_worker("--http", f"127.0.0.1:{site.port}", address=address)
        assert site.request("/healthz").status == site.request("/metrics").status == 200
        assert site.json("/readyz", 503)["ready"] is False
        assert "waiting for Kafka" in site.json("/readyz", 503)["problem"]
        assert address in site.json("/api/worker")["problem"]
        assert b"\nplacement_kafka_reachable 0.0" in site.request("/metrics").body
        assert "waiting for Kafka" in site.json("/api/nodes", 503)["error"]
        assert second.process.wait(60) == 2
    assert f"can't serve HTTP on 127.0.0.1:{site.port}" in second.log


async def test_a_second_worker_with_default_settings_takes_a_free_port(monkeypatch, caplog, unused_tcp_port):
    caplog.set_level("INFO")
    monkeypatch.setattr(server, "USUAL_PORT", unused_tcp_port)
    async with server.serving(web.Application(), "auto"), server.serving(web.Application(), "auto"):
        first, second = (record.url for record in caplog.records if record.name.startswith("placement_worker"))
    assert first == f"http://127.0.0.1:{unused_tcp_port}/" != second


def test_the_map_goes_by_zone_and_then_by_id(site):
    found = site.json("/page/overview")["map"]
    assert [(zone["name"], zone["nodes"]) for zone in found["zones"]] == [("a", 3), ("b", 4)]
    assert list(base64.b64decode(found["levels"])) == [100, 0, 0, 50, 0, 0, node_map.DOWN]
    assert site.json("/page/node", position=3)["node"] == "n1"


def test_the_map_shows_one_resource_and_merges_the_smallest_zones():
    rounds = Rounds()
    rounds.run(
        *(node(f"n{number:02}", zone=f"z{number:02}") for number in range(node_map.MAX_ZONES + 5)),
        node("g1", resources={"gpu": 2}),
        node("g2", resources={"gpu": 2}, state="cordoned"),
        request("t", resources={"gpu": 0.5}),
    )
    found = node_map.node_map(rounds.engine.cells["default"].state.cluster, "gpu")
    assert found.zones[-2:] == [node_map.Zone(None, 2), node_map.Zone(None, 6, merged=6)]
    lacking = [node_map.LACKS]
    assert list(found.levels) == [*lacking * (node_map.MAX_ZONES - 1), 25, node_map.CLOSED, *lacking * 6]
