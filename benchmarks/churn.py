"""A nearly full cluster, with a long queue of tasks that can't fit."""

from collections.abc import Callable, Iterator

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target, expect, number
from placement_worker.engine import Engine
from placement_worker.events.model import SECOND, Policy

WAITING = 100_000
ROUNDS = 100
ROUND_SECONDS = 0.1
TURNOVER = 50  # releases in a round, and as many requests
NODE_UPDATES = 5  # in a round of `churn`

QUEUES = {
    "few": ("of 10 shapes", workloads.few_shapes_too_large),
    "different": ("all different", workloads.all_different_too_large),
}


def waiting(queue: str, bench: Bench) -> Iterator[Figure]:
    description, make = QUEUES[queue]
    count = bench.size(WAITING)
    cost = bench.brief.medians(queue=_busy_cluster(bench, make(count)), none=_busy_cluster(bench, []))
    yield Figure(
        f"{count:,} tasks waiting that can't fit, {description}",
        cost["queue"] / cost["none"],
        "× the cost of a placement or release",
        Target("at most", 1.25),
        f"{number(cost['queue'])} against {number(cost['none'])} µs",
    )


def churn(bench: Bench) -> Iterator[Figure]:
    count = bench.size(WAITING)
    cost = bench.medians(churn=_busy_cluster(bench, workloads.few_shapes_too_large(count), NODE_UPDATES))
    yield Figure("`churn`, engine", 1e6 / cost["churn"], "events/s", detail=f"{count:,} tasks waiting")


def _busy_cluster(bench: Bench, queue: list[bytes], node_updates: int = 0) -> Callable[[], float]:
    """Fill a cluster, and return a function that measures the µs an event of the next stretch of its life."""
    nodes, turnover = bench.nodes, bench.size(TURNOVER)
    life = workloads.Churn(nodes)
    feeder = Feeder(Engine())
    residents = life.fill()
    feeder.feed(workloads.nodes(nodes) + residents)
    feeder.feed(queue)
    feeder.advance(Policy().reserve_after / SECOND + 1)  # so that the queue holds its reservations
    feeder.expect(assigned=len(residents), waiting=len(queue))

    def micros_an_event() -> float:
        rounds = [life.turnover(turnover) + life.node_updates(node_updates) for _ in range(ROUNDS)]
        with bench.timed(profile=bool(queue)) as elapsed:
            for events in rounds:
                feeder.advance(ROUND_SECONDS)
                feeder.feed(events)
        feeder.expect(released=ROUNDS * turnover, assigned=ROUNDS * turnover)
        expect("waiting tasks", feeder.engine.waiting, len(queue))
        return elapsed.seconds / sum(map(len, rounds)) * 1e6

    return micros_an_event
