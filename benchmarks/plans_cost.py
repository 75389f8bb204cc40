"""What each plan costs on a large cell that gives it much to do, against the cost of placing that cell's tasks."""

import random
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target, expect
from benchmarks.workloads import JOB_SIZE, SEED, cpus, event, request
from placement_worker import PlanResult
from placement_worker.engine import Engine
from placement_worker.events.model import DEFAULT_CELL
from placement_worker.planning.question import Question, read_requests, read_templates

TASKS_A_NODE = 10
NODES_A_WAITING_TASK = 25
RULES: list[dict[str, Any]] = [
    {},
    {"spread": ["zone"]},
    {},
    {"constraints": [{"attribute": "disk", "op": "==", "value": "ssd"}], "distinct": [{"by": "node"}]},
]


def cost(bench: Bench) -> Iterator[Figure]:
    rng, nodes = random.Random(SEED), workloads.nodes(bench.nodes)
    count, many = bench.nodes * TASKS_A_NODE, max(1, bench.nodes // NODES_A_WAITING_TASK)
    size = min(JOB_SIZE, bench.nodes // 2)
    needs = [cpus(rng.choice([1, 2, 2, 4, 6])) for _ in range(count // size + 1)]
    tasks = [
        request(f"task-{at}", job=f"job-{at // size}", resources=needs[at // size], **RULES[at // size % len(RULES)])
        for at in range(count)
    ]
    late = [each for each in nodes if b'"zone-0"' in each]
    large = [request(f"large-{at}", resources=cpus(workloads.NODE_CPUS)) for at in range(many)]
    template = event("node.update", node="new", resources=cpus(workloads.NODE_CPUS))
    questions = [
        Question("fit", requests=read_requests("-", enumerate(workloads.uniform(count, count + JOB_SIZE)))),
        Question("make-room"),
        Question("scale-up", templates=read_templates("-", [(1, template)])),
        Question("scale-down", job="job-1", count=size // 2),
        Question("consolidate"),
        Question("rebalance"),
    ]

    def placed(on: list[bytes]) -> tuple[Feeder, float]:
        feeder = Feeder(Engine())
        feeder.feed(on)
        with bench.timed(profile=False) as elapsed:
            feeder.feed(tasks)
        feeder.expect(assigned=count)
        return feeder, elapsed.seconds

    full, returned = placed(nodes)[0], placed([each for each in nodes if b'"zone-0"' not in each])[0]
    returned.feed(late)
    full.feed(large)
    full.expect(waiting=many)
    results: list[PlanResult] = []

    def planning(question: Question) -> Callable[[], float]:
        def measure() -> float:
            feeder = returned if question.goal == "rebalance" else full
            with bench.timed() as elapsed:
                results.append(question.answer(feeder.engine.cells[DEFAULT_CELL].state, feeder.now))
            return elapsed.seconds

        return measure

    for question in questions:
        times = bench.medians(placing=lambda: placed(nodes)[1], planning=planning(question))
        result = results[-1]
        expect(f"{question.goal} has an answer", any((result.moves, result.add, result.stop, result.assigned)), True)
        title = f"`plan {question.goal}` for {bench.nodes:,} nodes and {count:,} tasks"
        detail = f"{times['planning']:.1f} s against {times['placing']:.2f} s. {result.summary}"
        yield Figure(title, times["planning"] / times["placing"], "× placing them", Target("at most", 20), detail)
