"""Seeded packing problems that are known to have a fit, with little room to spare."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

Vector = list[int]
Draw = Callable[[random.Random], int]

# For each of up to four dimensions, how a member's need is drawn.
AMOUNTS: dict[str, list[Draw]] = {
    "fine": [lambda rng: rng.randint(1, 1000)] * 4,
    "similar": [lambda rng: rng.randint(200, 400)] * 4,
    "small": [lambda rng: rng.randint(1, 16)] * 4,
    "machine": [
        lambda rng: rng.randint(1, 32),
        lambda rng: 2 ** rng.randint(0, 7),
        lambda rng: rng.randint(0, 8),
        lambda rng: 10 * rng.randint(0, 50),
    ],
}
# Or equal nodes of this size are cut into members.
NODES: dict[str, Vector] = {"cut fine": [1000] * 4, "cut machine": [64, 256, 8, 100]}
FAMILIES = [*AMOUNTS, *NODES]


@dataclass(frozen=True)
class TightFit:
    members: list[Vector]
    nodes: list[Vector]
    homes: list[int]  # a node for each member, which shows that they fit


def tight_fit(rng: random.Random, family: str, spare: int, dimensions: int = 0) -> TightFit:
    """5 to 24 members, on 2 to 12 nodes that are `spare` percent larger than they must be.

    There are 1 to 4 dimensions, unless their number is given.
    """
    size, dimensions = rng.randint(5, 24), dimensions or rng.randint(1, 4)
    count = rng.randint(2, min(12, size // 2))
    homes = [*range(count), *(rng.randrange(count) for _ in range(size - count))]
    rng.shuffle(homes)
    if family in AMOUNTS:
        members = [[draw(rng) for draw in AMOUNTS[family][:dimensions]] for _ in homes]
    else:
        pieces = [[_cut(rng, whole, homes.count(at)) for whole in NODES[family][:dimensions]] for at in range(count)]
        members = [[amounts.pop() for amounts in pieces[home]] for home in homes]
    loads = [[member for member, home in zip(members, homes, strict=True) if home == at] for at in range(count)]
    nodes = [[sum(amounts) * (100 + spare) // 100 for amounts in zip(*load, strict=True)] for load in loads]
    return TightFit(members, nodes, homes)


def _cut(rng: random.Random, whole: int, pieces: int) -> Vector:
    """No piece is empty, unless the whole is as small as a node's GPUs."""
    cuts = rng.sample(range(1, whole), pieces - 1) if whole > 24 else rng.choices(range(whole + 1), k=pieces - 1)
    return [end - start for start, end in pairwise([0, *sorted(cuts), whole])]
