"""A real etcd and kube-apiserver on loopback, for benchmarks and tests. No kubelet or controller runs.

It needs openssl.
"""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.processes import HOST, free_ports, running

_WRITERS = 8


class ApiError(RuntimeError):
    def __init__(self, request: str, status: int, body: bytes) -> None:
        super().__init__(f"{request}: {status} {body[:600]!r}")
        self.status = status


class ApiServer:
    """An administrator's access to it."""

    def __init__(self, port: int, token: str, certificate: Path, etcd_url: str) -> None:
        self.port, self.token, self.certificate, self.etcd_url = port, token, certificate, etcd_url
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def connect(self, timeout: float = 120) -> contextlib.closing[http.client.HTTPSConnection]:
        context = ssl.create_default_context(cafile=self.certificate)
        return contextlib.closing(http.client.HTTPSConnection(HOST, self.port, timeout=timeout, context=context))

    def call(self, connection: http.client.HTTPSConnection, method: str, path: str, body: object = None) -> bytes:
        """A PATCH is a JSON merge patch. Raises ApiError."""
        headers = self.headers | ({"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {})
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        data = response.read()
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response.status, data)
        return data

    def request(self, method: str, path: str, body: object = None) -> Any:
        with self.connect() as connection:
            return json.loads(self.call(connection, method, path, body))

    def create_all(self, path: str, objects: Sequence[dict[str, Any]]) -> None:
        def create(share: Sequence[dict[str, Any]]) -> None:
            with self.connect() as connection:
                for item in share:
                    self.call(connection, "POST", path, item)

        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(create, (objects[i::_WRITERS] for i in range(_WRITERS))))

    def write_kubeconfig(self, path: Path, token: str | None = None, port: int | None = None) -> Path:
        """For the administrator, unless `token` is given. `port` is that of a relay in front of the server."""
        cluster = {"server": f"https://{HOST}:{port or self.port}", "certificate-authority": str(self.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token or self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path.write_text(json.dumps(kubeconfig))
        return path

    def wait_ready(self) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, ApiError), self.connect(5) as connection:
                self.call(connection, "GET", "/readyz")
                self.call(connection, "GET", "/api/v1/namespaces/default")
                return
            time.sleep(0.25)
        raise TimeoutError("kube-apiserver did not become ready")


@contextlib.contextmanager
def control_plane(programs: Path, folder: Path, *flags: str) -> Iterator[ApiServer]:
    """`programs` holds etcd and kube-apiserver. `flags` are further ones for kube-apiserver."""
    client_port, peer_port, api_port = free_ports(3)
    client_url, peer_url = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True, capture_output=True)
    etcd: list[str | Path] = [
        programs / "etcd",
        "--data-dir=etcd",
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    ]
    server: list[str | Path] = [
        programs / "kube-apiserver",
        f"--etcd-servers={client_url}",
        f"--bind-address={HOST}",
        f"--advertise-address={HOST}",
        f"--secure-port={api_port}",
        "--endpoint-reconciler-type=none",
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=local",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
        # No controller runs here to create service accounts or lift the not-ready taint.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        *flags,
    ]
    with running(etcd, folder / "etcd.log", env={}), running(server, folder / "kube-apiserver.log", env={}):
        api = ApiServer(api_port, token, folder / "certs" / "apiserver.crt", client_url)
        api.wait_ready()
        yield api
