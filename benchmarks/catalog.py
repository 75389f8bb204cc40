"""Every benchmark by name, in the order of the report."""

from collections.abc import Callable, Iterable
from functools import partial

from benchmarks import (
    backfill,
    churn,
    failover,
    gangs,
    kubernetes,
    labels,
    leases,
    memory,
    packing_margin,
    page,
    plans,
    plans_cost,
    queues,
    rule_costs,
    through_kafka,
    throughput,
    workloads,
)
from benchmarks.bench import Bench
from benchmarks.figures import Figure
from benchmarks.steady_traffic.comparison import cost_and_growth
from benchmarks.steady_traffic.workloads import WORKLOADS as STEADY
from placement_worker.events.model import Strategy

Benchmark = Callable[[Bench], Iterable[Figure]]

_PLAIN: list[Strategy] = ["fair", "binpack"]
_ALL: list[Strategy] = [*_PLAIN, "defrag"]
_SCALED: list[tuple[str, Strategy]] = [
    ("uniform", "fair"),
    ("rules", "fair"),
    ("unique", "fair"),
    ("unique", "binpack"),
]

BENCHMARKS: dict[str, Benchmark] = {
    **{f"simulate-{w}-{s}": partial(throughput.against_scan, w, s) for w in workloads.WORKLOADS for s in _PLAIN},
    **{name: partial(cost_and_growth, workload) for name, workload in STEADY.items()},
    "kafka-throughput": through_kafka.sustained,
    "kafka-latency": through_kafka.latency,
    "kafka-tracing": through_kafka.tracing,
    "kafka-openb": through_kafka.openb,
    "kafka-leases": leases.renewals,
    "kafka-failover": failover.resumption,
    "kafka-standby": failover.against_cold,
    "page": page.while_open,
    "kubernetes": kubernetes.bindings,
    **{f"scaling-{w}-{s}": partial(throughput.scaling, w, s) for w, s in _SCALED},
    **{f"waiting-{queue}": partial(churn.waiting, queue) for queue in churn.QUEUES},
    "churn": churn.churn,
    **{f"openb-{s}": partial(throughput.openb, s) for s in _ALL},
    "spread": rule_costs.spread,
    "gang": rule_costs.gang,
    "preemption": rule_costs.preemption,
    "labels": labels.among_apps,
    "gangs": gangs.placed,
    "backfill": backfill.against_easy,
    **{f"queues-{sizes}": partial(queues.steady, sizes) for sizes in queues.SIZES},
    "plan-consolidate": plans.consolidate,
    "plan-rebalance": plans.rebalance,
    "plan-make-room": plans.make_room,
    "plan-scale-up": plans.scale_up,
    "plan-scale-down": plans.scale_down,
    "plan-cost": plans_cost.cost,
    "memory-million": memory.million,
    "memory-flat": memory.flat,
    "packing": packing_margin.margins,
}


def select(wanted: Iterable[str]) -> list[str]:
    """For each of these, the benchmark of that name, or else those with it as a part. All if none is given."""
    chosen: set[str] = set()
    for part in (part for names in wanted for part in names.replace(",", " ").split()):
        matches = {part} if part in BENCHMARKS else {name for name in BENCHMARKS if f"-{part}-" in f"-{name}-"}
        if not matches:
            raise ValueError(f"no benchmark is called {part!r}. There are: {', '.join(BENCHMARKS)}")
        chosen |= matches
    return [name for name in BENCHMARKS if name in chosen or not chosen]
