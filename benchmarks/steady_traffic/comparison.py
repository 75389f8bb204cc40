"""A workload's cost beside the scan, and beside itself in a larger cell."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, number
from benchmarks.steady_traffic.measure import Cost, encoded, steady_cost
from benchmarks.steady_traffic.size import Size
from benchmarks.steady_traffic.workloads import Workload

GROWTH = 10


def cost_and_growth(workload: Workload, bench: Bench) -> Iterator[Figure]:
    usual, large = (steady_cost(encoded(workload.events(Size(bench.scale, growth))), bench) for growth in (1, GROWTH))
    yield Figure(
        workload.description,
        usual.scans,
        "scans an event",
        Target("at most", 20 if "defrag" in workload.name else 10),
        _detail(usual),
        {workload.name: 1 / usual.seconds},
    )
    yield Figure(
        f"The same at {GROWTH} × the size",
        large.scans / usual.scans,
        "× the cost an event",
        Target("at most", 3),
        _detail(large),
    )


def _detail(cost: Cost) -> str:
    return f"{number(cost.seconds * 1e6)} against {number(cost.scan_seconds * 1e6)} µs"
