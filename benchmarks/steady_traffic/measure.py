"""Times the steady part of one simulation, in turn with the scan."""

import gc
import statistics
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import msgspec

from benchmarks.bench import Bench
from benchmarks.figures import WorkNotDone, expect
from benchmarks.steady import SCAN_TASKS, scan_seconds
from benchmarks.steady_traffic.events import STEADY_FROM, Event
from placement_worker.cli.simulate import seldom_collecting
from placement_worker.events.decisions import Decision
from placement_worker.events.model import SECOND
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.simulation import START, Simulation
from placement_worker.simulate.timeline import Timeline

SAMPLE_SECONDS = 1.5


@dataclass(frozen=True)
class Cost:
    events: int  # that were timed
    seconds: float  # for each of them
    scan_seconds: float

    @property
    def scans(self) -> float:
        return self.seconds / self.scan_seconds


@dataclass
class _Instant:
    """The work at one virtual time: a batch of events, or only timers."""

    at: int
    seconds: float = 0.0
    decisions: int = 0


def encoded(events: list[Event]) -> EventFile:
    return EventFile.of(map(msgspec.json.encode, events))


def steady_cost(file: EventFile, bench: Bench) -> Cost:
    """The repeats are consecutive slices of one run, because a large cell is slow to set up."""
    gc.collect()  # only here: a collection between slices would spare the engine its own
    with seldom_collecting():
        timeline = Timeline([file])
        batch_sizes = {at: len(indexes) for at, indexes in timeline.batches()}
        simulation = Simulation(timeline)
        instants = _instants(simulation, bench.clock)
        for instant in instants:
            if instant.at >= STEADY_FROM * SECOND:
                break  # the first steady batch warms up

        scan_tasks = bench.size(SCAN_TASKS)
        scans = [scan_seconds(bench.clock, scan_tasks)]
        events, decisions, seconds = 0, 0, 0.0
        for repeat in range(1, bench.repeats + 1):
            until = SAMPLE_SECONDS * repeat / bench.repeats
            if seconds >= until:
                continue  # one slow batch took this slice's time too
            with bench.profiler or nullcontext():
                for instant in instants:
                    events += batch_sizes.get(instant.at, 0)
                    decisions += instant.decisions
                    seconds += instant.seconds
                    if seconds >= until and instant.at in batch_sizes:
                        break
            scans.append(scan_seconds(bench.clock, scan_tasks))
    expect("rejected events", simulation.rejected, 0)
    if not decisions:
        raise WorkNotDone("the steady events gave no decision")
    return Cost(events, seconds / events, statistics.median(scans))


def _instants(simulation: Simulation, clock: Callable[[], float]) -> Iterator[_Instant]:
    """An instant is known to be over only at the next one's first output, so each chunk is timed by itself."""
    encode = msgspec.json.Encoder().encode_lines
    instant = _Instant(0)
    start = clock()
    for chunk in simulation.run(to_the_end=False):
        encode(chunk)
        seconds = clock() - start
        if (at := simulation.now - START) != instant.at:
            yield instant
            instant = _Instant(at)
        instant.seconds += seconds
        instant.decisions += sum(isinstance(output, Decision) for output in chunk)
        start = clock()
    yield instant
