"""What it costs a worker on a real broker when every node keeps renewing its lease."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks import services, workloads
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, expect, number
from benchmarks.traffic import PATIENCE_SECONDS

NODES = 50_000
EVERY_SECONDS = 10
LEASE = "40s"


def renewals(bench: Bench) -> Iterator[Figure]:
    count = bench.size(NODES, least=10)
    ids = list(map(workloads.node_id, range(count)))
    nodes = [workloads.event("node.update", node=each, resources=workloads.cpus(64), lease=LEASE) for each in ids]
    renewing = [workloads.event("node.update", node=each) for each in ids]
    with services.watched_worker(bench, nodes) as worker:

        def share_of_a_core() -> float:
            cpu, start = _cpu_seconds(worker.pid), time.monotonic()
            worker.traffic.stream(renewing, NODES // EVERY_SECONDS)
            services.await_service(worker.traffic)  # it fails on any `node.status`
            return (_cpu_seconds(worker.pid) - cpu) / (time.monotonic() - start)

        share = bench.medians(share=share_of_a_core)["share"]
        expect("node records", _node_records(worker.address, worker.prefix), count)
    detail = f"{number(share * EVERY_SECONDS / NODES * 1e6)} µs a renewal, and no node record written"
    title = f"{count:,} nodes, each renewing its lease every {EVERY_SECONDS} s"
    yield Figure(title, 100 * share, "% of a worker", Target("at most", 20), detail)


def _cpu_seconds(pid: int) -> float:
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def _node_records(address: str, prefix: str) -> int:
    settings = {"bootstrap.servers": address, "group.id": f"{prefix}-count", "enable.partition.eof": True}
    count = 0
    with closing(Consumer(settings)) as reader:
        reader.assign([TopicPartition(f"{prefix}.state", 0, OFFSET_BEGINNING)])
        while (message := reader.poll(PATIENCE_SECONDS)) is not None and not message.error():
            count += (message.key() or b"").startswith(b'["node"')
    return count
