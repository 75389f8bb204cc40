"""Feeds the engine as a shell does: bytes in, bytes out, on a virtual clock."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from benchmarks.figures import expect
from placement_worker.engine import Budget, Driver, Engine, Output
from placement_worker.events.decisions import TaskAssigned
from placement_worker.events.model import SECOND
from placement_worker.wire.decode import decode

START = 1_767_225_600 * SECOND
BATCH = 1000  # events between rounds, and units of work in a slice of a round


class Feeder:
    """A rejected event raises, since no workload has one."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.now = START
        self._driver = Driver(engine, Budget(work=BATCH))
        self._published: Counter[type] = Counter()
        self._encode = msgspec.json.Encoder().encode

    @property
    def assigned(self) -> int:
        return self._published[TaskAssigned]

    def feed(self, events: Sequence[bytes], batch: int = BATCH) -> None:
        driver, now = self._driver, self.now
        for start in range(0, len(events), batch):
            for raw in events[start : start + batch]:
                if rejection := driver.apply(decode(raw), now):
                    raise rejection
                if self.engine.unfinished:
                    for output in driver.finish(now):
                        self.publish(output)
            self._settle()

    def advance(self, seconds: float) -> None:
        self.now += round(seconds * SECOND)
        self._settle()

    def expect(self, **counts: int) -> None:
        """Check the decisions since the last call, by type: `expect(assigned=3, waiting=1)`."""
        found = {kind.__name__.removeprefix("Task").lower(): count for kind, count in self._published.items()}
        self._published.clear()
        expect("decisions", found, {kind: count for kind, count in counts.items() if count})

    def publish(self, output: Output) -> None:
        self._published.update(map(type, output.decisions))
        for decision in output.decisions:
            self._encode(decision)

    def _settle(self) -> None:
        for output in self._driver.run(self.now):
            self.publish(output)
