"""Drives the engine as a shell does: bytes in, bytes out, on a virtual clock."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from benchmarks.figures import expect
from placement_worker.engine import Engine, Output
from placement_worker.events.decisions import TaskAssigned
from placement_worker.events.decode import decode
from placement_worker.events.model import SECOND

START = 1_767_225_600 * SECOND
BATCH = 1000  # events between rounds, and units of work in a slice of a round


class Driver:
    """A rejected event raises, since no workload has one."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.now = START
        self._published: Counter[type] = Counter()
        self._encode = msgspec.json.Encoder().encode

    @property
    def assigned(self) -> int:
        return self._published[TaskAssigned]

    def feed(self, events: Sequence[bytes], batch: int = BATCH) -> None:
        engine, now = self.engine, self.now
        for start in range(0, len(events), batch):
            for raw in events[start : start + batch]:
                engine.apply(decode(raw), now, None)
                if engine.busy:
                    self._resume()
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

    def _resume(self) -> None:
        while self.engine.busy:
            self.publish(self.engine.take())
            self.engine.resume(self.now, BATCH)

    def _settle(self) -> None:
        engine = self.engine
        while engine.wake_at is not None and engine.wake_at <= self.now:
            engine.run(self.now, BATCH)
            self._resume()
        self.publish(engine.take())
