"""Tasks a second with no broker: `simulate` beside the scan, a larger cluster, and a real trace."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import typer

from benchmarks import peers, workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target, expect, number
from benchmarks.scan import scan
from placement_worker.cli.simulate import simulate
from placement_worker.engine import Config, Engine
from placement_worker.events.model import Strategy

SIMULATED_TASKS = 50_000
SCALING_TASKS = 10_000
DEFRAG_TARGET = Target("at least", 3000)


def against_scan(workload: str, strategy: Strategy, bench: Bench) -> Iterator[Figure]:
    nodes, tasks = bench.nodes, bench.size(SIMULATED_TASKS)
    events = bench.scratch / "events.jsonl"
    events.write_bytes(b"\n".join([*workloads.nodes(nodes), *workloads.WORKLOADS[workload](0, tasks), b""]))

    def rate(place: Callable[[io.BytesIO], None], *, profile: bool) -> float:
        out = io.BytesIO()
        with bench.timed(profile=profile) as elapsed:
            place(out)
        expect("assignments", out.getvalue().count(b'"task.assigned"'), tasks)
        return tasks / elapsed.seconds

    rates = bench.brief.medians(
        simulate=partial(rate, partial(_simulate, events, strategy), profile=True),
        scan=partial(rate, partial(scan, events, nodes, strategy), profile=False),
    )
    yield Figure(
        f"`simulate`, `{workload}`, `{strategy}`",
        rates["simulate"] / rates["scan"],
        "× the scan",
        Target("at least", 1.5 if workload == "uniform" else 0.8),
        f"{number(rates['simulate'])} against {number(rates['scan'])} tasks/s",
        {
            "placement-worker simulate": rates["simulate"],
            "the scan (no rules or records)": rates["scan"],
            peers.SWARMKIT.label: peers.SWARMKIT.per_second,
        },
    )


def _simulate(events: Path, strategy: Strategy, out: io.BytesIO) -> None:
    """The command itself, as if its output were piped."""
    stdout = io.TextIOWrapper(out)
    try:
        with redirect_stdout(stdout), redirect_stderr(io.StringIO()):
            simulate([str(events)], strategy)
    except typer.Exit as end:
        expect("exit status", end.exit_code, 0)
    finally:
        stdout.detach()


def scaling(workload: str, strategy: Strategy, bench: Bench) -> Iterator[Figure]:
    nodes, tasks = bench.nodes, bench.size(SCALING_TASKS, least=workloads.JOB_SIZE)

    def cluster(node_count: int) -> Callable[[], float]:
        feeder = Feeder(Engine(Config(strategy=strategy)))
        feeder.feed(workloads.nodes(node_count))
        batches = (workloads.WORKLOADS[workload](n * tasks, (n + 1) * tasks) for n in range(bench.repeats))

        def micros_a_task() -> float:
            requests = next(batches)
            with bench.timed(profile=node_count > nodes) as elapsed:
                feeder.feed(requests)
            feeder.expect(assigned=tasks)
            return elapsed.seconds / tasks * 1e6

        return micros_a_task

    cost = bench.medians(large=cluster(10 * nodes), small=cluster(nodes))
    yield Figure(
        f"{10 * nodes:,} nodes instead of {nodes:,}, `{workload}`, `{strategy}`",
        cost["large"] / cost["small"],
        "× the cost a task",
        Target("at most", 2),
        f"{number(cost['large'])} against {number(cost['small'])} µs",
    )


def openb(strategy: Strategy, bench: Bench) -> Iterator[Figure]:
    nodes, requests = workloads.openb(bench.openb_folder())
    assigned = 0

    def rate() -> float:
        nonlocal assigned
        feeder = Feeder(Engine(Config(strategy=strategy)))
        feeder.feed(nodes)
        with bench.timed() as elapsed:
            feeder.feed(requests)
        assigned = feeder.assigned
        feeder.expect(assigned=assigned, failed=len(requests) - assigned)
        return assigned / elapsed.seconds

    yield Figure(
        f"The openb trace, engine, `{strategy}`",
        bench.medians(engine=rate)["engine"],
        "placed/s",
        DEFRAG_TARGET if strategy == "defrag" else None,
        f"{assigned:,} of {len(requests):,} tasks fit on {len(nodes):,} nodes",
    )
