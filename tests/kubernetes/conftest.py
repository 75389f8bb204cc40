"""Fixtures for tests on a real Kubernetes API server."""

import json
import subprocess

import pytest

from benchmarks.control_plane import control_plane
from tests.kubernetes.cluster import Bridge, Cluster
from tests.kubernetes.relay import Relay
from tests.support.kubernetes import require_programs
from tests.support.waiting import wait_until
from tests.support.workers import ROOT

CHART = ROOT / "deploy" / "helm" / "placement-worker"


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """An administrator's access to a server that all tests share. RBAC is on, and no kubelet or controller runs."""
    with control_plane(require_programs("kube-apiserver", "etcd"), tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    """Runs a helm command on the chart, and returns its output. It knows of no cluster but `server`."""
    program = require_programs("helm") / "helm"
    home = tmp_path_factory.mktemp("helm")

    def run(*arguments, values=None, server=None):
        kubeconfig = home / "kubeconfig"
        kubeconfig.write_text("")
        kubeconfig.chmod(0o600)
        if server:
            server.write_kubeconfig(kubeconfig)
        result = subprocess.run(
            [program, *arguments, CHART, "--values=-", f"--kubeconfig={kubeconfig}"],
            input=json.dumps(values or {}),
            env={"HOME": str(home)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        if result.returncode:
            raise RuntimeError(result.stderr + result.stdout)
        return result.stdout

    return run


@pytest.fixture(scope="session")
def bridge_token(api_server, helm):
    return install_chart(api_server, helm)


def install_chart(api_server, helm):
    """A token of the bridge's account, from the chart with its default values in the namespace `placement`."""
    helm("install", "--namespace=placement", "--create-namespace", "placement-worker", server=api_server)

    def allowed(**attributes):
        spec = {"user": "system:serviceaccount:placement:placement-worker-bridge", "resourceAttributes": attributes}
        review = api_server.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    # The authorizer learns of new roles through a watch.
    lease = {"group": "coordination.k8s.io", "resource": "leases", "namespace": "kube-system"}
    wait_until(lambda: allowed(verb="list", resource="pods") and allowed(verb="create", **lease), "the roles", 20)
    path = "/api/v1/namespaces/placement/serviceaccounts/placement-worker-bridge/token"
    return api_server.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]


@pytest.fixture
def cluster(api_server):
    """The shared server, which is emptied of nodes and pods afterwards."""
    yield (cluster := Cluster(api_server))
    cluster.clear()


@pytest.fixture
def relay(api_server):
    with Relay(api_server) as relay:
        yield relay


@pytest.fixture
def start_bridge(cluster, bridge_token, installation, cell, tmp_path):
    """Starts bridges on the test's cell, with only the chart's rights. `port` is that of a relay to the server."""
    bridges = []

    def start(*flags, port=None):
        kubeconfig = cluster.server.write_kubeconfig(tmp_path / f"kubeconfig-{len(bridges)}", bridge_token, port)
        log_path = tmp_path / f"bridge-{len(bridges)}.log"
        bridges.append(Bridge(installation, log_path, "--kubeconfig", kubeconfig, "--cell", cell, *flags))
        return bridges[-1]

    yield start
    for bridge in bridges:
        bridge.kill()
        print(f"--- {bridge.log_path}\n{bridge.log[-5000:]}")  # pytest shows it for a failed test
    assert not any("Traceback" in bridge.log or "cannot " in bridge.log for bridge in bridges)  # or a missing right
