"""How fast a real Nomad server drains a backlog of batch jobs.

Starts one server and no client, registers ready nodes over its RPC port, submits every job with the evaluation
broker paused, then resumes the broker. The time runs from then to the last allocation. A CPU counts as 1,000 MHz.
"""

import contextlib
import http.client
import json
import socket
import subprocess
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgpack

from benchmarks.figures import expect
from benchmarks.processes import HOST, free_ports, running
from benchmarks.workloads import JOB_SIZE, NODE_CPUS, node_id

POLL_SECONDS = 0.1
PATIENCE_SECONDS = 900
MHZ_PER_CPU = 1000
MIB_PER_CPU = 4096

CONFIG = """
data_dir = "{folder}/data"
bind_addr = "{host}"
log_level = "WARN"
disable_update_check = true
disable_anonymous_signature = true
ports {{
  http = {http}
  rpc = {rpc}
  serf = {serf}
}}
advertise {{
  http = "{host}:{http}"
  rpc = "{host}:{rpc}"
  serf = "{host}:{serf}"
}}
client {{
  enabled = false
}}
server {{
  enabled = true
  bootstrap_expect = 1
  heartbeat_grace = "24h" # the fake nodes never send one
}}
consul {{
  address = "unix://{folder}/absent.sock" # never reach a Consul agent on this host
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}}
"""


def version(programs: Path) -> str:
    return subprocess.check_output([programs / "nomad", "version"], text=True).split()[1].removeprefix("v")


def rate(programs: Path, folder: Path, node_count: int, task_count: int) -> float:
    port, rpc_port, serf_port = free_ports(3)
    (folder / "server.hcl").write_text(CONFIG.format(folder=folder, host=HOST, http=port, rpc=rpc_port, serf=serf_port))
    release = version(programs)
    with running([programs / "nomad", "agent", "-config=server.hcl"], folder / "nomad.log", env={}):
        _wait_ready(port)
        _register_nodes(rpc_port, (_node(index, release) for index in range(node_count)))
        _pause_broker(port, paused=True)
        for start in range(0, task_count, JOB_SIZE):
            _call(port, "PUT", "/v1/jobs", {"Job": _job(start // JOB_SIZE, min(JOB_SIZE, task_count - start))})
        seconds = _drain(port, task_count)
        allocations = _call(port, "GET", "/v1/allocations?task_states=false")
        expect("allocations", sum(allocation["DesiredStatus"] == "run" for allocation in allocations), task_count)
    return task_count / seconds


def _node(index: int, release: str) -> dict[str, Any]:
    return {
        "ID": str(uuid.uuid4()),
        "SecretID": str(uuid.uuid4()),
        "Name": node_id(index),
        "Datacenter": "dc1",
        "NodePool": "default",
        "Status": "ready",
        "SchedulingEligibility": "eligible",
        "Attributes": {"kernel.name": "linux", "nomad.version": release},
        "Drivers": {"exec": {"Detected": True, "Healthy": True}},
        "NodeResources": {
            "Cpu": {"CpuShares": NODE_CPUS * MHZ_PER_CPU, "TotalCpuCores": NODE_CPUS},
            "Memory": {"MemoryMB": NODE_CPUS * MIB_PER_CPU},
            "Disk": {"DiskMB": 1 << 20},
            "Networks": [{"Mode": "host", "Device": "lo", "CIDR": f"{HOST}/32", "IP": HOST}],
        },
    }


def _job(index: int, count: int) -> dict[str, Any]:
    task = {
        "Name": "task",
        "Driver": "exec",
        "Config": {"command": "true"},
        "Resources": {"CPU": MHZ_PER_CPU, "MemoryMB": MIB_PER_CPU},
    }
    group = {"Name": "group", "Count": count, "Tasks": [task]}
    return {"ID": f"job-{index}", "Type": "batch", "Datacenters": ["dc1"], "TaskGroups": [group]}


def _call(port: int, method: str, path: str, body: object = None) -> Any:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
        connection.request(method, path, json.dumps(body).encode() if body else None)
        response = connection.getresponse()
        data = response.read()
    if response.status != 200:
        raise RuntimeError(f"{method} {path}: {response.status} {data[:300]!r}")
    return json.loads(data)


def _wait_ready(port: int) -> None:
    """Wait for a leader, and for the key that signs node and workload identities."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, RuntimeError):
            if _call(port, "GET", "/v1/operator/keyring/keys"):
                return
        time.sleep(0.25)
    raise TimeoutError("the Nomad server did not become ready")


def _register_nodes(port: int, nodes: Iterable[dict[str, Any]]) -> None:
    with socket.create_connection((HOST, port), timeout=60) as connection:
        connection.sendall(b"\x01")  # selects plain msgpack RPC
        with connection.makefile("rb", buffering=0) as stream:
            replies = msgpack.Unpacker(stream, raw=True, strict_map_key=False)
            for sequence, node in enumerate(nodes):
                header = msgpack.packb({"ServiceMethod": "Node.Register", "Seq": sequence})
                connection.sendall(header + msgpack.packb({"Node": node, "Region": "global"}))
                error, _body = replies.unpack()[b"Error"], replies.unpack()
                if error:
                    raise RuntimeError(f"Node.Register: {error.decode()}")


def _pause_broker(port: int, *, paused: bool) -> None:
    path = "/v1/operator/scheduler/configuration"
    _call(port, "PUT", path, {**_call(port, "GET", path)["SchedulerConfig"], "PauseEvalBroker": paused})


def _allocation_count(port: int) -> int:
    summaries = (job["JobSummary"]["Summary"] for job in _call(port, "GET", "/v1/jobs"))
    return sum(group["Starting"] for summary in summaries for group in summary.values())


def _drain(port: int, total: int) -> float:
    start = time.monotonic()
    _pause_broker(port, paused=False)
    while (placed := _allocation_count(port)) < total:
        if time.monotonic() - start > PATIENCE_SECONDS:
            raise TimeoutError(f"Nomad had placed {placed} of {total} tasks after {PATIENCE_SECONDS} s")
        time.sleep(POLL_SECONDS)
    return time.monotonic() - start
