"""Follows each queue's use and waits through a simulation. Queues of one name in several cells count as one."""

from collections import defaultdict
from collections.abc import Sequence

from placement_worker.engine import Engine
from placement_worker.events.model import DEFAULT_QUEUE, InputEvent, TaskRequest, TaskUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.simulate.series import Series
from placement_worker.simulate.usage import Usage
from placement_worker.simulate.waits import AgedWaits


class QueueHistory:
    """Of a queue's own tasks."""

    def __init__(self) -> None:
        self.waits = AgedWaits()
        self.use: dict[str, Series] = {}
        self.reclaimed = 0

    def note(self, at: int, use: dict[str, int]) -> None:
        self.waits.note(at)
        for resource, amount in use.items():
            if amount and resource not in self.use:
                self.use[resource] = Series()
        for resource, series in self.use.items():
            series.note(at, use.get(resource, 0))


class QueueSummary:
    def __init__(self) -> None:
        self.by_name: defaultdict[str, QueueHistory] = defaultdict(QueueHistory)
        self._changed: set[str] = set()

    @classmethod
    def if_named(cls, events: Sequence[InputEvent | Rejection]) -> "QueueSummary | None":
        """None unless a task or an update names a queue."""
        return cls() if any(isinstance(event, TaskRequest | TaskUpdate) and event.queue for event in events) else None

    def change(self, name: str | None) -> QueueHistory:
        """The queue's history, which the next `note` brings up to date."""
        self._changed.add(name := name or DEFAULT_QUEUE)
        return self.by_name[name]

    def note(self, engine: Engine, usage: Usage, at: int) -> None:
        if DEFAULT_QUEUE in self.by_name:  # in a cell that isn't shared, its use changes with the nodes too
            self._changed.add(DEFAULT_QUEUE)
        for name in self._changed:
            self.by_name[name].note(at, _use(engine, usage, name))
        self._changed.clear()

    def busiest(self, usage: Usage, end: int) -> list[str]:
        """By mean use of the resource that each has the largest part of, and then by the most tasks that waited."""
        capacity = {resource: series.peak for resource, series in usage.capacity.items()}

        def load(name: str) -> tuple[float, float, str]:
            history = self.by_name[name]
            parts = (use.mean(end) / whole for each, use in history.use.items() if (whole := capacity.get(each)))
            return -max(parts, default=0), -history.waits.length.peak, name

        return sorted(self.by_name, key=load)


def _use(engine: Engine, usage: Usage, name: str) -> dict[str, int]:
    """Not through the cell's view, which would pass over every waiting task."""
    total: dict[str, int] = {}
    for cell_name, cell in engine.cells.items():
        if (tree := cell.state.tree) is None:
            use = usage.meters[cell_name].used if name == DEFAULT_QUEUE else {}
        else:
            use = queue.line.use if (queue := tree.by_name.get(name)) else {}
        for resource, amount in use.items():
            total[resource] = total.get(resource, 0) + amount
    return total
