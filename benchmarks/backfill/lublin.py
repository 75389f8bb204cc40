"""Seeded job logs from the model of Lublin and Feitelson (JPDC, 2003), with its parameters for jobs of no type."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from statistics import fmean

from benchmarks.backfill.jobs import PROCESSORS, Job

_SERIAL, _POWER_OF_TWO, _SMALL = 0.244, 0.576, 0.86  # shares of all jobs; of all jobs; of the parallel ones
_LOW, _HIGH = 0.8, math.log2(PROCESSORS)  # of the size's logarithm
_MIDDLE = _HIGH - 2.5
# The shapes and scales of gamma distributions.
_SHORT, _LONG = (4.2, 0.94), (312, 0.03)  # of the run time's logarithm
_GAP = (10.2303 * 1.0225, 0.4871)  # of the logarithm of the time between arrivals, over the whole day
_DAY = (8.1737, 3.9631)  # of the half-hour in which a job arrives, counted from 11 to 58
_HALF_HOUR = 1800


def lublin(seed: int, count: int) -> list[Job]:
    rng, jobs = random.Random(seed), []
    for arrival in islice(_arrivals(rng), count):
        processors = _size(rng)
        runtime = _runtime(rng, processors)
        jobs.append(Job(arrival, processors, runtime, runtime))
    return jobs


def _size(rng: random.Random) -> int:
    if (kind := rng.random()) < _SERIAL:
        return 1
    exponent = rng.uniform(_LOW, _MIDDLE) if rng.random() < _SMALL else rng.uniform(_MIDDLE, _HIGH)
    return round(math.pow(2, round(exponent) if kind < _SERIAL + _POWER_OF_TWO else exponent))


def _runtime(rng: random.Random, processors: int) -> int:
    """The larger a job, the likelier it is to be long."""
    short = 0.78 - 0.0054 * processors
    return int(_exp_below(12, lambda: rng.gammavariate(*(_SHORT if rng.random() < short else _LONG))))


def _arrivals(rng: random.Random) -> Iterator[int]:
    """From midnight. Gaps are drawn on a clock that runs faster in the busy hours."""
    shape, scale = _DAY
    density = [slot ** (shape - 1) * math.exp(-slot / scale) for slot in [*range(49, 59), *range(11, 49)]]
    gap = 0.0
    for slot, speed in enumerate(cycle(value / fmean(density) for value in density)):
        while gap < speed * _HALF_HOUR:
            yield int(slot * _HALF_HOUR + gap / speed)
            gap += _exp_below(13, lambda: rng.gammavariate(*_GAP))
        gap -= speed * _HALF_HOUR


def _exp_below(limit: float, draw: Callable[[], float]) -> float:
    while (exponent := draw()) > limit:
        pass
    return math.exp(exponent)
