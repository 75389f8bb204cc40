"""Problems for the packing search, and plain ways to judge its answers."""

import random
from collections import Counter
from itertools import product

import numpy as np

from benchmarks.tight_fits import tight_fit
from placement_worker.selection.packing import Problem


def problem(needs, counts, room, allowed=None):
    dimensions = len(needs[0])
    allowed = np.ones((len(needs), len(room))) if allowed is None else allowed
    return Problem(
        np.array(needs, np.int64).reshape(len(needs), dimensions),
        np.array(counts, np.int64),
        np.array(room, np.int64).reshape(len(room), dimensions),
        np.array(allowed, bool).reshape(len(needs), len(room)),
    )


def planted(seed, family, spare, barred=0.0):
    rng = random.Random(f"{seed} {family} {spare}")
    fit = tight_fit(rng, family, spare)
    homes = {}
    for member, home in zip(fit.members, fit.homes, strict=True):
        homes.setdefault(tuple(member), []).append(home)
    allowed = [[at in own or rng.random() >= barred for at in range(len(fit.nodes))] for own in homes.values()]
    return problem(list(homes), [len(own) for own in homes.values()], fit.nodes, allowed)


def tiny(seed):
    """Few enough members for brute force. Some have amounts so large that their sums overflow."""
    rng = random.Random(seed)
    dimensions, kinds, bins = rng.choice([0, 1, 1, 2, 2, 3]), rng.randint(1, 4), rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 6])
    unit, jitter = rng.choice([(1, 0), (1, 0), (6, 1), (2**56, 0), (2**56, 1)])
    counts = [rng.choice([0, 1, 1, 2, 2, 3]) for _ in range(kinds)]
    while bins ** sum(counts) > 2_500:
        counts[counts.index(max(counts))] -= 1

    def vectors(count, low, high):
        return [
            [rng.randint(low, high) * unit + rng.randint(0, jitter) for _ in range(dimensions)] for _ in range(count)
        ]

    barred = rng.choice([0, 0, 0.3])
    room = vectors(bins, 4, 12) if rng.random() < 0.6 else vectors(1, 6, 12) * bins
    allowed = [[rng.random() >= barred for _ in range(bins)] for _ in range(kinds)]
    return problem(vectors(kinds, 0, 7), counts, room, allowed)


def is_fit(asked, seats):
    if Counter(kind for kind, _ in seats) != Counter(dict(enumerate(asked.counts.tolist()))):
        return False
    needs, room = asked.needs.tolist(), asked.room.tolist()
    for kind, at in seats:
        room[at] = [there - needed for there, needed in zip(room[at], needs[kind], strict=True)]
        if not asked.allowed[kind, at] or min(room[at], default=0) < 0:
            return False
    return True


def every_fit(asked):
    kinds = [kind for kind, count in enumerate(asked.counts) for _ in range(count)]
    seatings = (list(zip(kinds, bins, strict=True)) for bins in product(range(len(asked.room)), repeat=len(kinds)))
    return (seats for seats in seatings if is_fit(asked, seats))
