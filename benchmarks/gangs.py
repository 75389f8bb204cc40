"""How many gangs of unlike members are placed, on nodes that were cut to fit them."""

import random
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.feeder import Feeder
from benchmarks.figures import Figure, Target
from benchmarks.tight_fits import TightFit, Vector, tight_fit
from benchmarks.workloads import event, node_id, request
from placement_worker.engine import Engine
from placement_worker.events.limits import MAX_GPUS

GANGS = 300
MOST_SPARE = 10  # percent
# A family of sizes, and how many of CPU, memory and GPUs it uses.
MIX = [("machine", 2), ("machine", 3), ("cut machine", 3), ("fine", 2), ("similar", 2), ("small", 2)]


def placed(bench: Bench) -> Iterator[Figure]:
    count = bench.size(GANGS, least=5 * len(MIX))
    found = sum(is_placed(seeded(seed)) for seed in range(count))
    title = f"Gangs of 5 to 24 unlike members, on nodes with 0 to {MOST_SPARE}% to spare"
    yield Figure(title, 100 * found / count, "% placed", Target("at least", 95), f"{found} of {count}")


def seeded(seed: int) -> TightFit:
    rng = random.Random(seed)
    family, dimensions = MIX[seed % len(MIX)]
    while True:
        fit = tight_fit(rng, family, rng.randint(0, MOST_SPARE), dimensions)
        if all(sum(room[2:]) <= MAX_GPUS for room in fit.nodes):
            return fit


def is_placed(fit: TightFit) -> bool:
    """In its first round, on an empty cell with the default policy."""
    size, feeder = len(fit.members), Feeder(Engine())
    feeder.feed([event("node.update", node=node_id(i), resources=_resources(room)) for i, room in enumerate(fit.nodes)])
    gang = {"name": "all", "size": size}
    feeder.feed(
        [
            request(f"member-{i}", job="train", gang=gang, resources=_resources(need))
            for i, need in enumerate(fit.members)
        ]
    )
    if feeder.assigned:
        feeder.expect(assigned=size)
        return True
    feeder.expect(waiting=size)
    return False


def _resources(amounts: Vector) -> dict[str, int | str]:
    cpu, memory, *gpus = amounts
    return {"cpu": cpu, "memory": f"{memory}Gi", "gpu": sum(gpus)}
