"""The bridge when it loses its watches, its answers or its Lease."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from urllib.error import HTTPError, URLError

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.control_plane import control_plane
from placement_worker.devbroker import free_port
from tests.kubernetes.cluster import LEASE
from tests.kubernetes.conftest import install_chart
from tests.kubernetes.history import PODS
from tests.kubernetes.objects import foreign, next_to, node, pod
from tests.kubernetes.test_bridge import LONG_ENOUGH, snapshot
from tests.support.kubernetes import require_programs
from tests.support.waiting import wait_until

FOR_EVER = ("--lease-duration", "1h")  # no test outwaits it, and no load makes the bridge lose it
SHORT = ("--lease-duration", "2s")


class Probes:
    def __init__(self):
        self._address = f"127.0.0.1:{free_port()}"
        self.flags = ("--http", self._address)

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(URLError):
            try:
                response = opener.open(f"http://{self._address}{path}", timeout=60)
            except HTTPError as error:
                response = error
            with response:
                return response.status, response.read().decode().strip()
        return None

    def wait_for(self, status, text):
        wait_until(lambda: self.get("/readyz") == (status, text), lambda: f"{text}, not {self.get('/readyz')}")

    def metric(self, name, **labels):
        samples = [it for family in text_string_to_metric_families(self.get("/metrics")[1]) for it in family.samples]
        return sum(it.value for it in samples if (it.name, it.labels) == (f"placement_bridge_{name}", labels))


def logged(bridge, message):
    return [line for line in map(json.loads, bridge.log.splitlines()) if line["message"] == message]


def placed(installation, cell):
    return {each.metadata["name"]: each for each in snapshot(installation, cell).placed.values()}


class TestWithoutAWatchCache:
    """This server has no history but etcd's, which a test can compact."""

    @pytest.fixture
    def api_server(self, tmp_path):
        with control_plane(require_programs("kube-apiserver", "etcd"), tmp_path, "--watch-cache=false") as server:
            yield server

    @pytest.fixture
    def bridge_token(self, api_server, helm):
        return install_chart(api_server, helm)

    def test_after_an_expired_watch_only_the_difference_is_sent(self, cluster, relay, start_bridge, installation, cell):
        etcdctl = require_programs("etcdctl") / "etcdctl"
        cluster.create(node("n1", 2), node("n2", 8), foreign("ends", "n1", 2))
        cluster.create(*(pod(f"stays-{index}") for index in range(8)))
        bridge = start_bridge(*FOR_EVER, port=relay.port)
        cluster.wait_bound(*(f"stays-{index}" for index in range(8)))
        cluster.create(pod("waits", 2))
        cluster.wait_unschedulable("waits")
        before = placed(installation, cell)

        with relay.without_watches():
            cluster.finish("ends")
            cluster.create(foreign("theirs", "n1", 1))
            revision = cluster.create(pod("late", 1))["metadata"]["resourceVersion"]
            command = [etcdctl, "--endpoints", cluster.server.etcd_url, "compact", "--physical", revision]
            subprocess.run(command, env={}, check=True, capture_output=True, timeout=60)

        assert cluster.wait_bound("late") == ["n1"]
        assert cluster.node_of("waits") is None
        assert "has expired" in logged(bridge, "starting over")[0]["cause"]
        # One release, one adoption and one request.
        assert [line["events"] for line in logged(bridge, "compared the cluster with the cell")[1:]] == [3]
        after = placed(installation, cell)
        assert (before.keys() - after.keys(), after.keys() - before.keys()) == ({"ends"}, {"theirs", "late"})
        assert all(after[name].attempt == before[name].attempt for name in before.keys() & after.keys())


def test_a_watch_that_is_back_catches_up_before_a_binding(cluster, relay, start_bridge):
    cluster.create(node("n1", 2), pod("ours", 2))
    relay.stall()
    bridge = start_bridge(*FOR_EVER, port=relay.port)
    relay.wait_stalled()
    with relay.without_watches():
        bridge.wait_for_log("can't watch Kubernetes")
        relay.resume()
        bridge.wait_for_log("can't bind a pod")
        noise = {"annotations": {"noise": "x" * 50_000}, "schedulerName": "other"}
        cluster.server.create_all(PODS, [pod(f"noise-{index}", **noise) for index in range(100)])
        cluster.create(foreign("theirs", "n1", 1))
        time.sleep(LONG_ENOUGH)  # for the binding to be due again
    cluster.wait_unschedulable("ours")
    assert relay.sent == []


def test_a_binding_that_is_tried_again_is_judged_again(cluster, relay, start_bridge, installation, cell):
    cluster.create(node("n1"), foreign("db", "n1", 1, {"app": "db"}), pod("cache", affinity=next_to("db")))
    relay.stall()
    start_bridge(*FOR_EVER, port=relay.port)
    relay.wait_stalled()
    cluster.finish("db")
    wait_until(lambda: "db" not in placed(installation, cell), "the release")
    relay.resume()
    cluster.wait_unschedulable("cache")
    assert relay.sent == []


def test_a_binding_whose_answer_is_lost_is_settled_by_reading_the_pod(cluster, relay, start_bridge, installation, cell):
    cluster.create(node("n1", 2), pod("one"), pod("other"))
    relay.stall(unanswered=1)
    probes = Probes()
    start_bridge(*FOR_EVER, *probes.flags, port=relay.port)
    relay.wait_stalled()
    (landed,) = relay.sent
    (lost,) = {"one", "other"} - {landed}
    before = placed(installation, cell)
    relay.resume()

    assert cluster.wait_bound(landed, lost) == ["n1", "n1"]
    cluster.wait_event(landed, "Scheduled")
    cluster.create(pod("third"))
    cluster.wait_unschedulable("third")
    assert relay.sent == [landed, lost]
    assert probes.metric("writes_total", action="bind", code="0") >= 1
    assert placed(installation, cell)[landed].attempt == before[landed].attempt


def test_a_standby_takes_over_after_a_kill(cluster, start_bridge):
    cluster.create(node("n1", 3), pod("first"))
    active = start_bridge(*SHORT)
    cluster.wait_bound("first")
    start_bridge().wait_for_log("standing by")
    active.kill()
    cluster.create(foreign("theirs", "n1"), pod("large", 2), pod("small"))
    assert cluster.wait_bound("small") == ["n1"]
    cluster.wait_unschedulable("large")
    lease = cluster.request("GET", LEASE)["spec"]
    assert lease["leaseTransitions"] == 1
    assert lease["leaseDurationSeconds"] <= 15  # the default


def test_a_standby_takes_over_at_once_after_sigterm_and_the_probes_tell_which_is_active(cluster, start_bridge):
    cluster.create(node("n1"), pod("first"))
    first, second = Probes(), Probes()
    active = start_bridge(*FOR_EVER, *first.flags)
    cluster.wait_event("first", "Scheduled")
    standby = start_bridge("--lease-duration", "6s", *second.flags)
    second.wait_for(200, "standby")
    assert first.get("/readyz") == (200, "active")
    assert first.get("/healthz") == second.get("/healthz") == (200, "ok")
    assert [each.metric("active") for each in (first, second)] == [1, 0]
    assert [each.metric("resyncs_total") for each in (first, second)] == [1, 0]
    assert [each.metric("writes_total", action="bind", code="200") for each in (first, second)] == [1, 0]

    assert active.stop() == 0
    cluster.create(pod("second"))
    assert cluster.wait_bound("second") == ["n1"]  # not an hour later
    second.wait_for(200, "active")
    assert logged(standby, "compared the cluster with the cell")[0]["events"] <= 1


def test_a_bridge_that_was_frozen_past_its_lease_stands_by(cluster, relay, start_bridge):
    cluster.create(node("n1", 2), pod("ours", 2))
    relay.stall()
    probes = Probes()
    frozen = start_bridge(*SHORT, *probes.flags, port=relay.port)
    relay.wait_stalled()
    frozen.freeze()  # with an assignment in hand
    cluster.create(foreign("theirs", "n1", 1), pod("small", 1))
    start_bridge()
    cluster.wait_bound("small")
    holder = cluster.request("GET", LEASE)["spec"]["holderIdentity"]

    relay.resume()
    frozen.thaw()
    wait_until(lambda: "standing by" in frozen.log.rpartition("took the Lease")[2], lambda: frozen.log)
    probes.wait_for(200, "standby")
    cluster.wait_unschedulable("ours")
    assert (relay.sent, probes.metric("active")) == ([], 0)
    assert cluster.request("GET", LEASE)["spec"]["holderIdentity"] == holder


def test_a_bridge_that_cannot_reach_kubernetes_is_alive_but_not_ready(start_bridge):
    probes = Probes()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        start_bridge(*probes.flags, port=closed.getsockname()[1]).wait_for_log("can't reach the Lease")
        assert probes.get("/readyz") == (503, "can't reach the Lease")
        assert probes.get("/healthz") == (200, "ok")
