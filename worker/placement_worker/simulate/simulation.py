"""Drives the engine through a timeline on a virtual clock.

At each instant: the events of that instant, then the releases that `runtime` makes due, then rounds and timers.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias

from placement_worker.engine import Engine, Output
from placement_worker.events.decisions import Decision, EventRejected
from placement_worker.events.model import Policy, Strategy, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_time
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.runtimes import Runtimes
from placement_worker.simulate.timeline import Timeline

__all__ = ["START", "OutputEvent", "Simulation", "simulate"]

START = parse_time("2026-01-01T00:00:00Z")
OutputEvent: TypeAlias = Decision | EventRejected
_Chunks: TypeAlias = Iterator[Sequence[OutputEvent]]

# Units of work between chunks of output: enough to spread the cost of a write, few enough to keep memory flat.
_CHUNK = 2048


class Observer(Protocol):
    def decided(self, output: Output) -> None: ...

    def settled(self, engine: Engine, now: int, until: int | None) -> None:
        """Something happened at `now`, and nothing more will before `until`."""

    def ended(self, engine: Engine, rejected: int) -> None: ...


def simulate(events: Iterable[bytes], strategy: Strategy | None = None) -> Iterator[OutputEvent]:
    """The output for raw input events, as `placement-worker simulate` would print it for a file of them."""
    for chunk in Simulation(Timeline([EventFile.of(events)]), strategy).run():
        yield from chunk


class Simulation:
    def __init__(self, timeline: Timeline, strategy: Strategy | None = None, observer: Observer | None = None) -> None:
        self.engine = Engine(defaults=Policy(), strategy=strategy)
        self.now = START
        self.progress = 0  # events that are through: a batch counts as its output comes
        self.rejected = 0
        self._timeline = timeline
        self._observer = observer
        self._runtimes = Runtimes()
        self._is_eventful = False
        self._applied = 0

    def run(self) -> _Chunks:
        """All output in order, in chunks."""
        engine, ends = self.engine, self._runtimes.ends
        batches = self._timeline.batches()
        batch = next(batches, None)
        while True:
            due = engine.wake_at
            if ends and (due is None or ends[0][0] < due):
                due = ends[0][0]
            if batch and (due is None or START + batch[0] < due):
                due = START + batch[0]
            if self._observer and self._is_eventful and (due is None or due > self.now):
                self._observer.settled(engine, self.now, due)
                self._is_eventful = False
            if due is None:
                break
            self.now = now = max(due, self.now)
            if batch and START + batch[0] == now:
                self.progress, self._applied = self._applied, self._applied + len(batch[1])
                yield from self._apply(batch[1])
                batch = next(batches, None)
            while ends and (release := self._runtimes.pop_due(now)):
                engine.apply(release, now, None)
                if engine.busy or engine.weight >= _CHUNK:
                    yield from self._finish_work()
            while (wake_at := engine.wake_at) is not None and wake_at <= now:
                engine.run(now, _CHUNK)
                if engine.busy or engine.weight >= _CHUNK:
                    yield from self._finish_work()
            yield self._take()
        if self._observer:
            self._observer.ended(engine, self.rejected)

    def _apply(self, indexes: Sequence[int]) -> _Chunks:
        engine, now, events = self.engine, self.now, self._timeline.events
        self._is_eventful = True
        for index in indexes:
            event = events[index]
            if isinstance(event, Rejection):
                yield from self._reject(index, event)
                continue
            try:
                engine.apply(event, now, None)
            except Rejection as rejection:
                yield from self._reject(index, rejection)
                continue
            if isinstance(event, TaskRequest) and event.runtime is not None:
                self._runtimes.expect(event, event.runtime)
            if engine.busy:
                yield from self._finish_work()

    def _reject(self, index: int, rejection: Rejection) -> _Chunks:
        self.rejected += 1
        yield [*self._take(), self._timeline.report(index, rejection)]
        self.engine.refuse(rejection, self.now, None)

    def _finish_work(self) -> _Chunks:
        yield self._take()
        while self.engine.busy:
            self.engine.resume(self.now, _CHUNK)
            yield self._take()

    def _take(self) -> list[Decision]:
        output = self.engine.take()
        self.progress = min(self.progress + len(output.decisions), self._applied)
        if self._runtimes.unplaced:
            self._runtimes.follow(output.decisions, self.now)
        if self._observer and output.decisions:
            self._is_eventful = True
            self._observer.decided(output)
        return output.decisions
