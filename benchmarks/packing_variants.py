"""The packing experiment on other task lists, resampled from the trace's, with FGD worked out here as the yardstick.

Run `python -m benchmarks.packing_variants DIR`. On the trace's own lists it shows how near this FGD is to the paper's.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import packing
from placement_worker.events.model import UNIT
from placement_worker.simulate.openb import Node, Task

_POPULAR = 0.95  # FGD is given the most common kinds of task, up to this share of all
_SCORE_STEP = 40  # thousandths of a GPU: Kubernetes scores are whole numbers up to 100

State = tuple[int, int, tuple[int, ...], str]
"""A node's free CPU, memory and room on each GPU (sorted), and its GPU model."""


def variants(openb: Path) -> dict[str, list[Task]]:
    """Each name ends in a percentage: of GPU demand for `gpushare`, and of tasks for the others."""
    rng = random.Random(2023)
    default, constrained = packing.task_list(openb, "default"), packing.task_list(openb, "gpuspec33")
    cpu = [task for task in default if not task.gpu_milli]
    shares = [task for task in default if 0 < task.gpu_milli < UNIT]
    single = [task for task in default if task.gpu_milli == UNIT]
    multi = [task for task in default if task.gpu_milli > UNIT]
    gpu = shares + single + multi

    def adding(tasks: list[Task], pool: list[Task], percent: int) -> list[Task]:
        return tasks + rng.choices(pool, k=len(tasks) * percent // (100 - percent))

    def drawing(pool: list[Task], percent: int) -> list[Task]:
        demand = sum(task.gpu_milli for task in gpu) * percent / 100
        return rng.choices(pool, k=round(demand / fmean(task.gpu_milli for task in pool)))

    def freeing(percent: int) -> list[Task]:
        return [task if rng.random() < percent / 33 else replace(task, models=()) for task in constrained]

    return {
        **{f"cpu-only {percent}": adding(gpu, cpu, percent) for percent in (5, 20, 30)},
        **{f"gpushare {p}": cpu + drawing(shares, p) + drawing(single + multi, 100 - p) for p in (40, 60, 80)},
        **{f"multi-GPU {percent}": adding(cpu + shares + single, multi, percent) for percent in (3, 5, 8)},
        **{f"constrained {percent}": freeing(percent) for percent in (10, 20, 25)},
    }


class Fgd:
    """Fragmentation gradient descent, from the paper's description: it knows the mix, and looks at CPU and GPUs."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._kinds: list[tuple[tuple[int, int, tuple[str, ...]], int]] = []
        for kind in Counter((task.cpu_milli, task.gpu_milli, task.models) for task in tasks).most_common():
            if sum(count for _, count in self._kinds) < _POPULAR * len(tasks):
                self._kinds.append(kind)
        self._total = sum(count for _, count in self._kinds)
        self._fragments: dict[State, float] = {}

    def best_move(self, state: State, task: Task) -> tuple[float, State]:
        """How much fragmentation grows on this node, in steps of the score, and the node's state afterwards."""
        cpu, memory, gpus, model = state
        need = task.gpu_milli
        if cpu < task.cpu_milli or memory < task.memory_mib or model not in (task.models or (model,)):
            return np.inf, state
        if 0 < need < UNIT:
            options = [(*gpus[:i], room - need, *gpus[i + 1 :]) for i, room in enumerate(gpus) if room >= need]
        else:
            count = need // UNIT
            options = [(0,) * count + gpus[: len(gpus) - count]] if gpus.count(UNIT) >= count else []
        afters = [(cpu - task.cpu_milli, memory - task.memory_mib, tuple(sorted(each)), model) for each in options]
        moves = [(-((self._lost(state) - self._lost(after)) // _SCORE_STEP), after) for after in afters]
        return min(moves, key=lambda move: move[0], default=(np.inf, state))

    def _lost(self, state: State) -> float:
        """The GPU room that the next task could not use."""
        if state not in self._fragments:
            cpu, _, gpus, model = state
            lost = 0
            for (cpu_need, need, models), count in self._kinds:
                usable = sum(room for room in gpus if room >= min(need, UNIT))
                fits = 0 < need <= usable and cpu_need <= cpu and model in (models or (model,))
                lost += count * (sum(gpus) - usable * fits)
            self._fragments[state] = lost / self._total
        return self._fragments[state]


def pack_by_fgd(nodes: Sequence[Node], tasks: Sequence[Task], seed: int) -> float:
    fgd = Fgd(tasks)
    shuffled = random.Random(seed).sample(nodes, len(nodes))  # ties go to a random node, which FGD does better with
    states: list[State] = [(node.cpu_milli, node.memory_mib, (UNIT,) * node.gpus, node.model) for node in shuffled]
    changed = list(range(len(states)))
    scores: dict[Task, tuple[np.ndarray, int]] = {}
    for task in packing.offered(nodes, tasks, seed):
        kind = replace(task, name="", created=None, runtime=None)
        growth, seen = scores.get(kind) or (np.empty(len(states)), 0)
        rows = set(changed[seen:])
        by_state = {state: fgd.best_move(state, task)[0] for state in {states[row] for row in rows}}
        growth[list(rows)] = [by_state[states[row]] for row in rows]
        scores[kind] = growth, len(changed)
        row = int(growth.argmin())
        states[row] = fgd.best_move(states[row], task)[1]
        changed.append(row)
    return 100 - 100 * sum(sum(state[2]) for state in states) / packing.capacity(nodes)


if __name__ == "__main__":
    options = packing.arguments(__doc__)
    cluster = packing.gpu_nodes(options.openb)
    own = {name: packing.task_list(options.openb, name) for name in packing.PUBLISHED}
    print(packing.table(packing.compare(cluster, own, {"FGD": pack_by_fgd}, options.seeds)), end="\n\n", flush=True)
    packers: dict[str, packing.Packer] = {"FGD": pack_by_fgd, "defrag": partial(packing.pack, "defrag")}
    print(packing.table(packing.compare(cluster, variants(options.openb), packers, options.seeds)))
