"""The packing experiment of Weng et al. (USENIX ATC 2023) on Alibaba's openb trace, through the engine.

Run `python -m benchmarks.packing DIR`, where DIR holds the trace's CSV files. docs/defrag.md has the method.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.feeder import Feeder
from placement_worker.engine import Config, Engine
from placement_worker.events.model import DEFAULT_CELL, GPU, UNIT, Policy, Strategy
from placement_worker.simulate.openb import Node, Task, read_nodes, read_tasks

Figures = dict[str, dict[str, float]]
"""By task list and then by method, the percentage of GPU capacity that was allocated."""
Packer = Callable[[Sequence[Node], Sequence[Task], int], float]
"""From the nodes, a task list and a seed to that percentage."""

PUBLISHED: Figures = {
    "default": {"best fit": 92.86, "FGD": 95.23},
    "gpushare100": {"best fit": 84.62, "FGD": 86.64},
    "gpuspec33": {"best fit": 80.39, "FGD": 87.84},
    "cpu250": {"best fit": 91.21, "FGD": 93.20},
    "multigpu50": {"best fit": 95.62, "FGD": 97.09},
}
SEEDS = 10
_DEMAND = 1.3  # times the cluster's GPUs


def gpu_nodes(openb: Path) -> list[Node]:
    return read_nodes(openb / "openb_node_list_gpu_node.csv")


def task_list(openb: Path, name: str) -> list[Task]:
    return read_tasks(openb / f"openb_pod_list_{name}.csv")


def capacity(nodes: Iterable[Node]) -> int:
    return sum(node.gpus for node in nodes) * UNIT


def offered(nodes: Sequence[Node], tasks: Sequence[Task], seed: int) -> list[Task]:
    """The tasks in the order of one run, up to the one that brings GPU demand to 100% of capacity."""
    rng, room = random.Random(seed), capacity(nodes)
    order = rng.sample(tasks, len(tasks))
    demand = sum(task.gpu_milli for task in order)
    while demand > _DEMAND * room:
        demand -= order.pop(rng.randrange(len(order))).gpu_milli
    while demand + (extra := rng.choice(tasks)).gpu_milli <= _DEMAND * room:
        order.append(extra)
        demand += extra.gpu_milli
    while demand - order[-1].gpu_milli >= room:
        demand -= order.pop().gpu_milli
    return order


def pack(strategy: Strategy, nodes: Sequence[Node], tasks: Sequence[Task], seed: int) -> float:
    feeder, requests = _prepare(strategy, nodes, offered(nodes, tasks, seed))
    feeder.feed(requests, batch=1)
    used, total = feeder.engine.usage()[DEFAULT_CELL][GPU]
    return 100 * used / total


def _prepare(strategy: Strategy, nodes: Sequence[Node], tasks: Sequence[Task]) -> tuple[Feeder, list[bytes]]:
    """With `max_rounds` 1, a task that doesn't fit is dropped."""
    feeder = Feeder(Engine(Config(Policy(strategy=strategy, max_rounds=1))))
    feeder.feed([json.dumps(node.event()).encode() for node in nodes])
    return feeder, [json.dumps(task.event() | {"task": f"t{index}"}).encode() for index, task in enumerate(tasks)]


def compare(
    nodes: Sequence[Node], lists: Mapping[str, Sequence[Task]], packers: Mapping[str, Packer], seeds: int
) -> Figures:
    with ProcessPoolExecutor(2) as pool:
        runs = {
            name: {method: pool.map(partial(packer, nodes, tasks), range(seeds)) for method, packer in packers.items()}
            for name, tasks in lists.items()
        }
        return {name: {method: fmean(found) for method, found in row.items()} for name, row in runs.items()}


def measure(openb: Path, seeds: int = SEEDS) -> Figures:
    lists = {name: task_list(openb, name) for name in PUBLISHED}
    packers = {"binpack": partial(pack, "binpack"), "defrag": partial(pack, "defrag")}
    return compare(gpu_nodes(openb), lists, packers, seeds)


def rate(openb: Path, name: str = "default") -> float:
    """Tasks a second of CPU time under `defrag`: decoded, given a round each, and their decisions encoded."""
    nodes = gpu_nodes(openb)
    feeder, requests = _prepare("defrag", nodes, offered(nodes, task_list(openb, name), 0))
    start = time.process_time()
    feeder.feed(requests, batch=1)
    return len(requests) / (time.process_time() - start)


def table(figures: Figures) -> str:
    """In Markdown, with the published figures beside them where there are any."""
    rows = {
        f"`{name}`": {f"{method} (published)": value for method, value in PUBLISHED.get(name, {}).items()} | row
        for name, row in figures.items()
    }
    methods = list(next(iter(rows.values())))
    rows["mean"] = {method: fmean(row[method] for row in rows.values()) for method in methods}
    lines = [["Tasks", *methods], ["---", *["---:"] * len(methods)]]
    lines += [[name, *(f"{row[method]:.2f}" for method in methods)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("openb", type=Path, help="the directory with the trace's CSV files")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    return parser.parse_args()


if __name__ == "__main__":
    options = arguments(__doc__)
    print(table(measure(options.openb, options.seeds)))
    for list_name in PUBLISHED:
        print(f"defrag on {list_name}: {rate(options.openb, list_name):,.0f} tasks a second")
