"""Queues that have just lost a task to another. Each keeps its weight while that task is being asked for again."""

from placement_worker.cluster.task import NEVER
from placement_worker.engine.state.changes import Changed
from placement_worker.events.model import SECOND

LINGER = 300 * SECOND


class LingeringQueues:
    def __init__(self, changed: Changed) -> None:
        self.since: dict[str, int] = {}  # oldest first
        self._changed = changed

    def add(self, name: str, time: int) -> None:
        self.since.pop(name, None)
        self.since[name] = time
        self._changed.queues[name] = None

    def sort(self) -> None:
        self.since = dict(sorted(self.since.items(), key=lambda item: item[1]))

    @property
    def earliest_end(self) -> int:
        return next(iter(self.since.values())) + LINGER if self.since else NEVER

    def pop(self) -> str:
        name = next(iter(self.since))
        del self.since[name]
        self._changed.queues[name] = None
        return name
