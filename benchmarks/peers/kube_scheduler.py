"""How fast the real kube-scheduler drains a backlog of pods.

Starts etcd and kube-apiserver, creates the nodes and every pod, and only then starts kube-scheduler (default
profile, client rate limit lifted). The time runs from the first binding seen to the last. Needs openssl.
"""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.figures import expect
from benchmarks.processes import HOST, free_ports, running
from benchmarks.workloads import JOB_SIZE, NODE_CPUS, cpus, node_id

PODS = "/api/v1/namespaces/default/pods"
WRITERS = 8
CLIENT_QPS = 10_000  # the stock limit is 50


def version(programs: Path) -> str:
    return subprocess.check_output([programs / "kube-scheduler", "--version"], text=True).split()[-1].removeprefix("v")


def rate(programs: Path, folder: Path, node_count: int, task_count: int) -> float:
    with contextlib.ExitStack() as stack:
        api = _start_control_plane(stack, programs, folder)
        api.create_all("/api/v1/nodes", [_node(index) for index in range(node_count)])
        api.create_all(PODS, [_pod(index) for index in range(task_count)])
        _start_scheduler(stack, programs, folder, api)
        seconds = _follow(api, task_count)
        with api.connect() as connection:
            unbound = json.loads(api.call(connection, "GET", f"{PODS}?fieldSelector=spec.nodeName%3D"))
        expect("pods without a node", len(unbound["items"]), 0)
    return task_count / seconds


class Api:
    """The few kube-apiserver calls that the measurement needs."""

    def __init__(self, port: int, token: str, certificate: Path) -> None:
        self.port, self.token, self.certificate = port, token, certificate
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def connect(self, timeout: float = 120) -> contextlib.closing[http.client.HTTPSConnection]:
        context = ssl.create_default_context(cafile=self.certificate)
        return contextlib.closing(http.client.HTTPSConnection(HOST, self.port, timeout=timeout, context=context))

    def call(self, connection: http.client.HTTPSConnection, method: str, path: str, body: object = None) -> bytes:
        connection.request(method, path, json.dumps(body).encode() if body else None, self.headers)
        response = connection.getresponse()
        data = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {data[:300]!r}")
        return data

    def wait_ready(self) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, RuntimeError), self.connect(5) as connection:
                self.call(connection, "GET", "/readyz")
                self.call(connection, "GET", "/api/v1/namespaces/default")
                return
            time.sleep(0.25)
        raise TimeoutError("kube-apiserver did not become ready")

    def create_all(self, path: str, objects: list[dict[str, Any]]) -> None:
        def create(share: list[dict[str, Any]]) -> None:
            with self.connect() as connection:
                for item in share:
                    self.call(connection, "POST", path, item)

        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(create, (objects[i::WRITERS] for i in range(WRITERS))))

    def watch_bound_pods(self, connection: http.client.HTTPSConnection) -> http.client.HTTPResponse:
        """Open a stream with one line for each pod that gains a node (metadata only, which is cheaper)."""
        accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        path = f"{PODS}?watch=1&resourceVersion=0&fieldSelector=spec.nodeName!%3D"
        connection.request("GET", path, headers={**self.headers, "Accept": accept})
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"watch: {response.status} {response.read()[:300]!r}")
        return response


def _node(index: int) -> dict[str, Any]:
    capacity = {**cpus(NODE_CPUS), "pods": 110}
    ready = [{"type": "Ready", "status": "True"}]
    return {
        "metadata": {"name": node_id(index)},
        "status": {"capacity": capacity, "allocatable": capacity, "conditions": ready},
    }


def _pod(index: int) -> dict[str, Any]:
    container = {"name": "task", "image": "none", "resources": {"requests": cpus(1), "limits": cpus(1)}}
    return {
        "metadata": {"name": f"task-{index:07d}", "labels": {"job": f"job-{index // JOB_SIZE}"}},
        "spec": {"containers": [container]},
    }


def _start(stack: contextlib.ExitStack, program: Path, folder: Path, *flags: str) -> None:
    stack.enter_context(running([program, *flags], folder / f"{program.name}.log", env={}))


def _start_control_plane(stack: contextlib.ExitStack, programs: Path, folder: Path) -> Api:
    client_port, peer_port, api_port = free_ports(3)
    client_url, peer_url = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},bench,bench,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True, capture_output=True)
    _start(
        stack,
        programs / "etcd",
        folder,
        "--data-dir=etcd",
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    )
    _start(
        stack,
        programs / "kube-apiserver",
        folder,
        f"--etcd-servers={client_url}",
        f"--bind-address={HOST}",
        f"--advertise-address={HOST}",
        f"--secure-port={api_port}",
        "--endpoint-reconciler-type=none",
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--service-account-issuer=bench",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
        # No controller runs here to create service accounts or lift the not-ready taint.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    )
    api = Api(api_port, token, folder / "certs" / "apiserver.crt")
    api.wait_ready()
    return api


def _start_scheduler(stack: contextlib.ExitStack, programs: Path, folder: Path, api: Api) -> None:
    cluster = {"server": f"https://{HOST}:{api.port}", "certificate-authority": str(api.certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "users": [{"name": "bench", "user": {"token": api.token}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
        "current-context": "bench",
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": "kubeconfig.json", "qps": CLIENT_QPS, "burst": 2 * CLIENT_QPS},
        "leaderElection": {"leaderElect": False},
    }
    (folder / "kubeconfig.json").write_text(json.dumps(kubeconfig))
    (folder / "scheduler.json").write_text(json.dumps(config))
    flags = ["--config=scheduler.json", f"--bind-address={HOST}", "--secure-port=0"]
    _start(stack, programs / "kube-scheduler", folder, *flags)


def _follow(api: Api, total: int) -> float:
    seen: dict[str, float] = {}
    while len(seen) < total:
        # The server drops a watcher that falls behind. A new watch starts with the pods that are bound already.
        with api.connect() as connection:
            for line in api.watch_bound_pods(connection):
                change = json.loads(line)
                if change["type"] == "ADDED":
                    seen.setdefault(change["object"]["metadata"]["name"], time.monotonic())
                if len(seen) == total:
                    break
    return max(seen.values()) - min(seen.values())
