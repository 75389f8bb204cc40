"""Times a scheduler that finds a backlog of pods on a new API server."""

import json
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.control_plane import ApiServer, control_plane
from benchmarks.figures import expect
from benchmarks.workloads import JOB_SIZE, NODE_CPUS, cpus, node_id

SCHEDULER_NAME = "default-scheduler"

_PODS = "/api/v1/namespaces/default/pods"
_EVENTS = "/api/v1/namespaces/default/events"
_SILENCE_SECONDS = 5
_SCHEDULED = f"{_EVENTS}?fieldSelector=reason%3DScheduled"
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"  # cheaper for the server

Scheduler = Callable[[Path], AbstractContextManager[object]]  # runs one, given a kubeconfig


@dataclass(frozen=True)
class Drain:
    per_second: float  # from the first binding seen to the last
    seconds_from_start: float  # of the scheduler's process, to the last binding
    events: int  # `Scheduled` ones that were stored before the last binding
    per_second_with_events: float  # from the first binding to the last event, or to the last binding if that is later
    all_events: int


def drain(programs: Path, folder: Path, scheduler: Scheduler, node_count: int, pod_count: int) -> Drain:
    with control_plane(programs, folder) as api:
        api.create_all("/api/v1/nodes", [_node(index) for index in range(node_count)])
        api.create_all(_PODS, [_pod(index) for index in range(pod_count)])
        kubeconfig = api.write_kubeconfig(folder / "kubeconfig.json")
        start = time.monotonic()
        with scheduler(kubeconfig):
            times, last_version = _follow(api, pod_count)
            end = max(*times, _last_event_time(api, pod_count))
        expect("pods without a node", len(api.request("GET", f"{_PODS}?fieldSelector=spec.nodeName%3D")["items"]), 0)
        # Pods and events share one etcd, so their versions are in one order.
        in_time = [_version(event) < last_version for event in api.request("GET", _SCHEDULED)["items"]]
    first, last = min(times), max(times)
    return Drain(pod_count / (last - first), last - start, sum(in_time), pod_count / (end - first), len(in_time))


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
        "spec": {"schedulerName": SCHEDULER_NAME, "containers": [container]},
    }


def _follow(api: ApiServer, total: int) -> tuple[list[float], int]:
    """When each binding was seen, and the `resourceVersion` of the last."""
    seen: dict[str, float] = {}
    last_version = 0
    while len(seen) < total:
        # The server drops a watcher that falls behind. A new watch starts with the pods that are bound already.
        with api.connect() as connection:
            path = f"{_PODS}?watch=1&resourceVersion=0&fieldSelector=spec.nodeName!%3D"
            connection.request("GET", path, headers={**api.headers, "Accept": _METADATA_ONLY})
            response = connection.getresponse()
            if response.status != 200:
                raise RuntimeError(f"watch: {response.status} {response.read()[:300]!r}")
            for change in map(json.loads, response):
                if change["type"] == "ADDED":
                    seen.setdefault(change["object"]["metadata"]["name"], time.monotonic())
                    last_version = max(last_version, _version(change["object"]))
                if len(seen) == total:
                    break
    return list(seen.values()), last_version


def _last_event_time(api: ApiServer, total: int) -> float:
    """Waits for the events that are still to come. A scheduler may drop some, so a silence ends the wait too."""
    with api.connect(_SILENCE_SECONDS) as connection:
        heard_at = time.monotonic()
        # With no selector, a page of one says how many there are.
        page = json.loads(api.call(connection, "GET", f"{_EVENTS}?limit=1"))
        count = len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
        path = f"{_EVENTS}?watch=1&resourceVersion={page['metadata']['resourceVersion']}"
        with suppress(TimeoutError):
            connection.request("GET", path, headers={**api.headers, "Accept": _METADATA_ONLY})
            for _ in islice(connection.getresponse(), max(0, total - count)):
                heard_at = time.monotonic()
    return heard_at


def _version(item: dict[str, Any]) -> int:
    return int(item["metadata"]["resourceVersion"])
