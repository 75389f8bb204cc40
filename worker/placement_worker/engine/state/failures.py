"""Where each job's tasks have lately failed, so that its next ones can avoid those nodes."""

from collections import OrderedDict

from placement_worker.cluster.task import NEVER
from placement_worker.engine.state.changes import Changed
from placement_worker.events.model import SECOND

FAILURE_WINDOW = 300 * SECOND
FAILURES_TO_AVOID = 5


class FailureHistory:
    def __init__(self, changed: Changed) -> None:
        self.times: OrderedDict[tuple[str, str], tuple[int, ...]] = OrderedDict()  # the last few, by job and node
        self.suspects: dict[str, dict[str, int]] = {}  # by job and node: until when it is avoided
        self._changed = changed

    def add(self, job: str, node: str, now: int) -> None:
        self.set(job, node, (*self.times.get((job, node), ()), now)[-FAILURES_TO_AVOID:])

    def set(self, job: str, node: str, times: tuple[int, ...]) -> None:
        self.remove(job, node)
        self.times[job, node] = times
        if len(times) == FAILURES_TO_AVOID:
            self.suspects.setdefault(job, {})[node] = times[0] + FAILURE_WINDOW

    def remove(self, job: str, node: str) -> None:
        self._changed.failures[job, node] = None
        if len(self.times.pop((job, node), ())) == FAILURES_TO_AVOID:
            del self.suspects[job][node]
            if not self.suspects[job]:
                del self.suspects[job]

    def sort(self) -> None:
        self.times = OrderedDict(sorted(self.times.items(), key=lambda item: item[1][-1]))

    def avoided(self, job: str | None, now: int) -> dict[str, int]:
        return {node: until for node, until in self.suspects.get(job or "", {}).items() if now < until}

    @property
    def oldest(self) -> int:
        return next(iter(self.times.values()))[-1] if self.times else NEVER

    def sweep(self, horizon: int, most: int) -> int:
        count = 0
        while count < most and self.oldest <= horizon:
            self.remove(*next(iter(self.times)))
            count += 1
        return count
