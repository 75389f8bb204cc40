"""The worker on a real broker, beside the relay and the peers."""

import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager

from benchmarks import peers, services, workloads
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, WorkNotDone, expect, number
from benchmarks.traffic import Traffic, trace_headers

BACKLOG = 200_000
TRACED_BACKLOG = 60_000
REQUESTS_PER_SECOND = 2000
PACED_REQUESTS = 5 * REQUESTS_PER_SECOND
SAMPLED_SHARE = 0.01

Service = AbstractContextManager[Traffic]


def sustained(bench: Bench) -> Iterator[Figure]:
    nodes, requests = _uniform(bench, BACKLOG)
    rates = bench.medians(
        worker=lambda: _rate(services.worker(bench, nodes), requests),
        relay=lambda: _rate(services.relay(bench), requests),
    )
    ours, (kube_scheduler, nomad) = rates["worker"], peers.kube_scheduler_and_nomad(bench)
    charted = {"placement-worker run": ours, "the relay (places nothing)": rates["relay"]}
    charted |= {peer.label: peer.per_second for peer in (kube_scheduler, nomad)}
    for name, theirs, least in [
        ("the relay", rates["relay"], 0.4),
        (kube_scheduler.label, kube_scheduler.per_second, 50),
        (nomad.label, nomad.per_second, 30),
    ]:
        detail = f"{number(ours)} against {number(theirs)} tasks/s"
        yield Figure("Through Kafka, `uniform`", ours / theirs, f"× {name}", Target("at least", least), detail, charted)


def latency(bench: Bench) -> Iterator[Figure]:
    nodes, requests = _uniform(bench, PACED_REQUESTS)

    def percentiles(service: Service) -> list[float]:
        with service as traffic:
            seconds = traffic.latencies(requests, REQUESTS_PER_SECOND)
        return statistics.quantiles(seconds[len(seconds) // 5 :], n=100)  # the first fifth warms up

    samples = bench.interleave(
        {
            "worker": lambda: percentiles(services.worker(bench, nodes)),
            "relay": lambda: percentiles(services.relay(bench)),
        }
    )
    for percentile in (50, 99):
        ours, theirs = (statistics.median(run[percentile - 1] for run in samples[name]) for name in ("worker", "relay"))
        yield Figure(
            f"Request to decision at {REQUESTS_PER_SECOND:,} a second, p{percentile}",
            ours / theirs,
            "× the relay's",
            Target("at most", 1.5),
            f"{number(ours * 1000)} against {number(theirs * 1000)} ms",
        )


def tracing(bench: Bench) -> Iterator[Figure]:
    nodes, requests = _uniform(bench, TRACED_BACKLOG)

    def traced() -> float:
        with services.collector() as collector:
            rate = _rate(services.worker(bench, nodes, collector.env), requests, with_headers=True)
        if not collector.span_bytes:
            raise WorkNotDone("the worker exported no spans")
        return rate

    rates = bench.medians(
        traced=traced,
        passed_on=lambda: _rate(services.worker(bench, nodes), requests, with_headers=True),
        bare=lambda: _rate(services.worker(bench, nodes), requests),
    )
    for baseline, title, target in [
        ("passed_on", f"Tracing on, {SAMPLED_SHARE:.0%} of requests sampled", Target("at most", 1.1)),
        ("bare", "The same, against requests with no `traceparent` at all", None),
    ]:
        detail = f"{number(rates['traced'])} against {number(rates[baseline])} tasks/s"
        yield Figure(title, rates[baseline] / rates["traced"], "× as long", target, detail)


def openb(bench: Bench) -> Iterator[Figure]:
    nodes, requests = workloads.openb(bench.openb_folder())

    def drain() -> tuple[float, int]:
        with services.worker(bench, nodes) as traffic:
            return traffic.drain(requests)

    samples = bench.interleave({"worker": drain})["worker"]
    yield Figure(
        "The openb trace, through Kafka, `fair`",
        statistics.median(assigned / seconds for seconds, assigned in samples),
        "placed/s",
        detail=f"{samples[0][1]:,} of {len(requests):,} tasks fit on {len(nodes):,} nodes",
    )


def _uniform(bench: Bench, tasks: int) -> tuple[list[bytes], list[bytes]]:
    return workloads.nodes(bench.nodes), workloads.uniform(0, bench.size(tasks, least=10))


def _rate(service: Service, requests: list[bytes], *, with_headers: bool = False) -> float:
    with service as traffic:
        seconds, assigned = traffic.drain(requests, trace_headers(SAMPLED_SHARE) if with_headers else None)
    expect("assignments", assigned, len(requests))
    return len(requests) / seconds
