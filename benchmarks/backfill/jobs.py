"""The jobs of a log, and how long they waited. Times are in seconds."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

NODES = 32
NODE_PROCESSORS = 8
PROCESSORS = NODES * NODE_PROCESSORS
_SHORT = 10  # a shorter job counts as this long in its slowdown, as is usual


@dataclass(frozen=True)
class Job:
    arrival: int
    processors: int
    runtime: int
    declared: int  # all that a scheduler knows of the run time, and never less than it


def overstated(jobs: Sequence[Job], most: float, seed: int) -> list[Job]:
    """Each job declares from 1 to `most` times its run time, uniformly."""
    rng = random.Random(f"overstated {seed}")
    return [replace(job, declared=round(job.runtime * rng.uniform(1, most))) for job in jobs]


@dataclass(frozen=True)
class Waits:
    mean: float
    slowdown: float  # the mean bounded slowdown
    longest: float


def waits(jobs: Sequence[Job], starts: Sequence[float]) -> Waits:
    waited = [start - job.arrival for job, start in zip(jobs, starts, strict=True)]
    slowdowns = [(wait + job.runtime) / max(job.runtime, _SHORT) for job, wait in zip(jobs, waited, strict=True)]
    return Waits(fmean(waited), fmean(max(slowdown, 1) for slowdown in slowdowns), max(waited))
