"""How long tasks waited, by what became of them."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from placement_worker.events.model import TaskRequest
from placement_worker.simulate.series import Series


@dataclass(slots=True, eq=False)
class Wait:
    """One attempt, from its arrival until it is placed or fails."""

    request: TaskRequest
    serial: int  # in its cell
    since: int  # from the start of the run; before it, for a task that had waited before an export
    queue: str


class Waits:
    """Of all tasks, or of one queue's."""

    def __init__(self) -> None:
        self.placed = array("q")
        self.failed = array("q")
        self.waiting: set[Wait] = set()
        self.length = Series()

    def add(self, wait: Wait) -> None:
        self.waiting.add(wait)

    def note(self, at: int) -> None:
        self.length.note(at, len(self.waiting))

    def by_outcome(self, end: int) -> dict[str, Sequence[int]]:
        """Sorted, and only the outcomes that some task had."""
        waits = {
            "placed": sorted(self.placed),
            "failed": sorted(self.failed),
            "still waiting": sorted(end - wait.since for wait in self.waiting),
        }
        return {outcome: each for outcome, each in waits.items() if each}


class AgedWaits(Waits):
    """It also follows the task that has waited longest."""

    def __init__(self) -> None:
        super().__init__()
        self._oldest = Series()  # its arrival
        self._arrivals: list[tuple[int, int, Wait]] = []  # a heap; some have stopped waiting
        self._added = 0

    def add(self, wait: Wait) -> None:
        super().add(wait)
        self._added += 1
        heappush(self._arrivals, (wait.since, self._added, wait))

    def note(self, at: int) -> None:
        super().note(at)
        while self._arrivals and self._arrivals[0][2] not in self.waiting:
            heappop(self._arrivals)
        if self._arrivals:
            self._oldest.note(at, self._arrivals[0][0])

    def longest_at(self, time: int) -> float:
        return time - self._oldest.at(time) if self.length.at(time) else 0

    def longest(self, end: int) -> list[tuple[int, float]]:
        """The corners of a line: the longest wait grows until its task leaves the queue."""
        times = sorted({*self.length.times, *self._oldest.times})
        points: list[tuple[int, float]] = []
        for since, until in zip(times, [*times[1:], end], strict=True):
            age = self.longest_at(since)
            points += (since, age), (until, age + until - since if self.length.at(since) else 0)
        return points
