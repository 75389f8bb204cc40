"""The broker, the worker, the bridge and the relay, each as a process of its own."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.figures import Skipped, expect
from benchmarks.processes import HOST, running
from benchmarks.traffic import PATIENCE_SECONDS, Traffic, connect
from placement_worker.devbroker import Broker, KafkaUnavailable, find_kafka, free_port
from placement_worker.devbroker.tether import TetheredProcess

TOPICS = ("nodes", "tasks", "decisions", "rejected", "state")
WARM_UP_TASKS = 200_000
_PROGRAM = str(Path(sys.executable).with_name("placement-worker"))
_RUN = [_PROGRAM, "run", "--partitions", "1"]


@dataclass(frozen=True)
class Service:
    traffic: Traffic
    pid: int
    address: str
    prefix: str


@contextmanager
def worker(bench: Bench, nodes: Sequence[bytes], env: Mapping[str, str] | None = None) -> Iterator[Traffic]:
    with watched_worker(bench, nodes, env) as service:
        yield service.traffic


@contextmanager
def watched_worker(
    bench: Bench, nodes: Sequence[bytes], env: Mapping[str, str] | None = None, http: str = "off"
) -> Iterator[Service]:
    """A new worker with default settings, on new topics, that has taken in these nodes."""
    profile = ["-m", "cProfile", "-o", f"{uuid.uuid4().hex}.prof"] if bench.profiler else []
    with _serving(bench, [*profile, *_RUN, "--http", http], env or {}) as service:
        # Either topic takes any event. On one topic they keep their order, so an answer shows that all were applied.
        service.traffic.send(nodes)
        service.traffic.drain([workloads.event("task.release", task=await_service(service.traffic))])
        yield service


@contextmanager
def relay(bench: Bench) -> Iterator[Traffic]:
    with _serving(bench, ["-m", "benchmarks.relay"], {"PYTHONPATH": str(Path(__file__).parent.parent)}) as service:
        await_service(service.traffic)
        yield service.traffic


class Collector(ThreadingHTTPServer):
    """Accepts OTLP over HTTP, and counts the bytes of spans."""

    span_bytes = 0

    @property
    def env(self) -> dict[str, str]:
        endpoint = f"http://{HOST}:{self.server_port}"
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}


@contextmanager
def collector() -> Iterator[Collector]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                server.span_bytes += len(body)
            self.send_response_only(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with Collector((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _broker(bench: Bench) -> str:
    if bench.broker_address is None:
        try:
            kafka = find_kafka()
        except KafkaUnavailable as reason:
            raise Skipped(str(reason)) from reason
        bench.broker_address = bench.cleanup.enter_context(Broker(kafka, free_port(), bench.scratch / "kafka")).address
        with relay(bench) as traffic:  # so that the first contender doesn't pay for the JVM's compiling
            traffic.drain(workloads.uniform(0, bench.size(WARM_UP_TASKS)))
            traffic.latencies(workloads.uniform(0, bench.size(10_000)), 2000)
    return bench.broker_address


@contextmanager
def installation(bench: Bench) -> Iterator[str]:
    """A new prefix, whose topics are deleted afterwards."""
    admin, prefix = AdminClient({"bootstrap.servers": _broker(bench)}), f"bench-{uuid.uuid4().hex[:8]}"
    yield prefix
    for deletion in admin.delete_topics([f"{prefix}.{topic}" for topic in TOPICS]).values():
        deletion.result()


def worker_process(bench: Bench, prefix: str, log: Path) -> AbstractContextManager[TetheredProcess]:
    return _process(bench, prefix, [*_RUN, "--http", "off"], {}, log)


@contextmanager
def idle_worker(bench: Bench) -> Iterator[str]:
    """A new worker that is ready, and has no reader of the benchmark's beside it. Gives its prefix."""
    log = bench.scratch / "service.log"
    with installation(bench) as prefix, worker_process(bench, prefix, log) as process:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "took the partition" not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the worker did not take its partition")
            time.sleep(0.1)
        yield prefix


def bridge(bench: Bench, prefix: str, name: str, kubeconfig: Path) -> AbstractContextManager[TetheredProcess]:
    arguments = [_PROGRAM, "kube", "--scheduler-name", name, "--kubeconfig", str(kubeconfig)]
    return _process(bench, prefix, arguments, {}, bench.scratch / "bridge.log")


def traffic_of(bench: Bench, prefix: str) -> AbstractContextManager[Traffic]:
    return connect(_broker(bench), prefix)


def _process(
    bench: Bench, prefix: str, arguments: list[str], env: Mapping[str, str], log: Path
) -> AbstractContextManager[TetheredProcess]:
    command = [sys.executable, *arguments, "--bootstrap-servers", _broker(bench), "--prefix", prefix]
    # The caller's own settings must neither change what is measured nor receive its telemetry.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PLACEMENT_", "OTEL_"))}
    return running(command, log, {**inherited, **env}, grace_seconds=20)


@contextmanager
def _serving(bench: Bench, arguments: list[str], env: Mapping[str, str]) -> Iterator[Service]:
    admin = AdminClient({"bootstrap.servers": _broker(bench)})
    with (
        installation(bench) as prefix,
        _process(bench, prefix, arguments, env, bench.scratch / "service.log") as process,
    ):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not admin.list_topics(timeout=PATIENCE_SECONDS).topics.keys() >= {f"{prefix}.{name}" for name in TOPICS}:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the service did not create its topics")
            time.sleep(0.1)
        with traffic_of(bench, prefix) as traffic:
            yield Service(traffic, process.pid, _broker(bench), prefix)


def await_service(traffic: Traffic) -> str:
    """Returns the id of the task that it has had placed."""
    task = uuid.uuid4().hex
    _, assigned = traffic.drain([workloads.request(task, job="first", resources={})])
    expect("assignments of the first request", assigned, 1)
    return task
