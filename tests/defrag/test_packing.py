"""The packing experiment: on a made-up workload, and on one seed of the openb trace if OPENB names its directory."""

import os
import random
from pathlib import Path

import pytest

from benchmarks import packing
from benchmarks.packing_variants import pack_by_fgd
from placement_worker.simulate.openb import Node, Task

NODES = [Node(f"n{i}", 96_000, 400_000, *[(8, "big"), (2, "small"), (4, "big")][i % 3]) for i in range(60)]


def made_up_tasks():
    rng = random.Random(0)
    kinds = [
        (4, 250, ()),
        (6, 400, ()),
        (3, 700, ()),
        (12, 1000, ()),
        (40, 4000, ()),
        (24, 0, ()),
        (8, 500, ("small",)),
    ]
    drawn = rng.choices(kinds, weights=[2, 3, 3, 6, 0.5, 2, 2], k=300)
    return [
        Task(f"t{i}", cpu * 1000, cpu * 3000, gpu, models, None, None) for i, (cpu, gpu, models) in enumerate(drawn)
    ]


@pytest.mark.parametrize("copies", [1, 5])
def test_a_run_ends_with_the_task_that_brings_demand_to_capacity(copies):
    *before, last = (task.gpu_milli for task in packing.offered(NODES, made_up_tasks() * copies, 0))
    assert sum(before) < packing.capacity(NODES) <= sum(before) + last


def test_defrag_allocates_more_than_binpack_and_fgd_on_another_workload():
    tasks, seeds = made_up_tasks(), range(3)
    defrag = sum(packing.pack("defrag", NODES, tasks, seed) for seed in seeds)
    assert defrag > sum(packing.pack("binpack", NODES, tasks, seed) for seed in seeds)
    assert defrag > sum(pack_by_fgd(NODES, tasks, seed) for seed in seeds)


@pytest.mark.skipif("OPENB" not in os.environ, reason="set OPENB to the directory of the openb trace")
def test_defrag_allocates_more_than_the_published_fgd_on_the_trace():
    openb = Path(os.environ["OPENB"])
    allocated = packing.pack("defrag", packing.gpu_nodes(openb), packing.task_list(openb, "default"), 0)
    assert allocated > packing.PUBLISHED["default"]["FGD"]
