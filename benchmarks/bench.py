"""The settings of one run, and how it takes times."""

import cProfile
import gc
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from benchmarks.figures import Skipped
from benchmarks.workloads import JOB_SIZE, NODES

Sample = TypeVar("Sample")

_MORE_IF_BRIEF = 5


@dataclass
class Elapsed:
    seconds: float = 0.0


@dataclass
class Bench:
    scratch: Path
    scale: float = 1.0
    repeats: int = 3
    openb: Path | None = None
    peers: Path | None = None
    clock: Callable[[], float] = time.perf_counter
    swf: Path | None = None
    profiler: cProfile.Profile | None = None
    # What the benchmarks of a run share: the broker starts when the first of them needs it.
    cleanup: ExitStack = field(default_factory=ExitStack)
    broker_address: str | None = None

    @property
    def nodes(self) -> int:
        return self.size(NODES, least=JOB_SIZE // 2)  # fewer racks could not take a job of `rules`

    @property
    def brief(self) -> "Bench":
        """For measurements of under a second: one stall of the machine can spoil several, so there are more."""
        return replace(self, repeats=1 + _MORE_IF_BRIEF * (self.repeats - 1))

    def size(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def openb_folder(self) -> Path:
        if self.openb is None:
            raise Skipped("it needs the openb trace: give OPENB, or --openb")
        return self.openb

    @contextmanager
    def timed(self, *, profile: bool = True) -> Iterator[Elapsed]:
        """Time a block. The collector stays on, but is not charged for the garbage of what came before."""
        gc.collect()
        elapsed = Elapsed()
        with self.profiler if self.profiler and profile else nullcontext():
            start = self.clock()
            yield elapsed
            elapsed.seconds = self.clock() - start

    def interleave(self, contenders: Mapping[str, Callable[[], Sample]]) -> dict[str, list[Sample]]:
        """Measure the contenders in turn, so that a change in the machine's speed falls on all alike."""
        samples: dict[str, list[Sample]] = {name: [] for name in contenders}
        for _ in range(self.repeats):
            for name, measure in contenders.items():
                samples[name].append(measure())
        return samples

    def medians(self, **contenders: Callable[[], float]) -> dict[str, float]:
        return {name: statistics.median(samples) for name, samples in self.interleave(contenders).items()}
