"""Drives the engine through a timeline on a virtual clock.

At each instant: the events of that instant, then the releases that `runtime` makes due, then rounds and timers.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from msgspec import structs

from placement_worker.engine import Budget, Config, Driver, Engine, Output
from placement_worker.events.decisions import AnyDecision, EventRejected
from placement_worker.events.model import InputEvent, Policy, PolicyUpdate, Strategy, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.events.times import parse_time
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.runtimes import Runtimes
from placement_worker.simulate.timeline import Timeline

__all__ = ["START", "OutputEvent", "Simulation", "simulate"]

START = parse_time("2026-01-01T00:00:00Z")
OutputEvent: TypeAlias = AnyDecision | EventRejected
_Chunks: TypeAlias = Iterator[Sequence[OutputEvent]]

# The size of a chunk of output: enough to spread the cost of a write, and small enough to keep memory flat.
_CHUNK = Budget(work=2048, output=2048)
_LONG_BATCH, _LONGEST_RUN = 4, 256


class Observer(Protocol):
    def accepted(self, engine: Engine, event: InputEvent) -> None:
        """The event has just been applied. Decisions that came before it may be yet to come out."""

    def decided(self, engine: Engine, output: Output, now: int) -> None: ...

    def settled(self, engine: Engine, now: int, is_eventful: bool) -> None:
        """Nothing more will happen at `now`. It `is_eventful` if it had input or a decision."""

    def ended(self, engine: Engine, rejected: int) -> None: ...


def simulate(events: Iterable[bytes], strategy: Strategy | None = None) -> Iterator[OutputEvent]:
    """The output for raw input events, as `placement-worker simulate` would print it for a file of them."""
    for chunk in Simulation(Timeline([EventFile.of(events)]), strategy).run():
        yield from chunk


class Simulation:
    def __init__(
        self,
        timeline: Timeline,
        strategy: Strategy | None = None,
        observer: Observer | None = None,
        policy: Mapping[str, Any] | None = None,
        defaults: Policy | None = None,
    ) -> None:
        """The parsed fields in `policy` hold in every cell, whatever the events say: an export has its own policy."""
        self.engine = Engine(Config(structs.replace(defaults or Policy(), **policy or {}), strategy))
        self._events = _without_fields(timeline.events, policy) if policy else timeline.events
        self._driver = Driver(self.engine, _CHUNK)
        self._driver.set_input_time(START + timeline.span)  # a file's last line doesn't silence its nodes
        self.now = START
        self.progress = 0  # events that are through: a batch counts as its output comes
        self.rejected = 0
        self._timeline = timeline
        self._observer = observer
        self._runtimes = Runtimes()
        self._is_eventful = False
        self._applied = 0

    def run(self, to_the_end: bool = True) -> _Chunks:
        """All output in order, in chunks. Unless `to_the_end`, the clock stops at the last event."""
        engine, driver, ends = self.engine, self._driver, self._runtimes.ends
        batches = self._timeline.batches()
        batch = next(batches, None)
        while True:
            due = driver.wake_at
            if ends and (due is None or ends[0][0] < due):
                due = ends[0][0]
            if batch and (due is None or START + batch[0] < due):
                due = START + batch[0]
            if self._observer and (due is None or due > self.now):
                self._observer.settled(engine, self.now, self._is_eventful)
                self._is_eventful = False
            if due is None or not (to_the_end or batch):
                break
            self.now = now = max(due, self.now)
            if batch and START + batch[0] == now:
                self.progress, self._applied = self._applied, self._applied + len(batch[1])
                yield from self._apply(batch[1])
                batch = next(batches, None)
            while ends and (release := self._runtimes.pop_due(now)):
                driver.apply(release, now)
                if driver.full:
                    yield self._publish(driver.take())
            yield from map(self._publish, driver.run(now))
        if self._observer:
            self._observer.ended(engine, self.rejected)

    def _apply(self, indexes: Sequence[int]) -> _Chunks:
        driver, now, events, observer = self._driver, self.now, self._events, self._observer
        self._is_eventful = True
        done, count = 0, len(indexes)
        while done < count:
            event, done = events[index := indexes[done]], done + 1
            if rejection := driver.apply(event, now, None, index):
                self.rejected += 1
            elif isinstance(event, TaskRequest) and event.runtime is not None:
                self._runtimes.expect(event, event.runtime)
            elif type(event) is TaskRequest and count - done >= _LONG_BATCH and not observer:
                following = events[indexes[done]]
                if type(following) is TaskRequest and following.spec is event.spec:
                    done += driver.apply_like(event, map(events.__getitem__, indexes[done : done + _LONGEST_RUN]))
            if observer and not rejection and not isinstance(event, Rejection):
                observer.accepted(self.engine, event)
            if rejection or self.engine.unfinished:
                yield from map(self._publish, driver.finish(now))

    def _publish(self, output: Output) -> Sequence[OutputEvent]:
        self.progress = min(self.progress + len(output.decisions), self._applied)
        if self._runtimes.unplaced:
            self._runtimes.follow(output.decisions, self.now)
        if self._observer and output.decisions:
            self._is_eventful = True
            self._observer.decided(self.engine, output, self.now)
        return output.events(self._timeline.report) if output.rejections else output.decisions


def _without_fields(events: list[InputEvent | Rejection], policy: Mapping[str, Any]) -> list[InputEvent | Rejection]:
    return [
        structs.replace(each, changes={name: value for name, value in each.changes.items() if name not in policy})
        if isinstance(each, PolicyUpdate)
        else each
        for each in events
    ]
