"""The gauges of queues. Users name queues, so only so many of them become label values."""

import time
from collections.abc import Mapping
from heapq import nsmallest
from typing import NamedTuple

from placement_worker.engine.query.facts import QueueInfo
from placement_worker.observe.queues import resources_of
from placement_worker.observe.series import Gauge

MAX_QUEUES = 200  # of all cells together
MAX_QUEUE_RESOURCES = 8


class QueueFigures(NamedTuple):
    """What one cell may report."""

    total: int = 0
    queues: tuple[QueueInfo, ...] = ()  # the most wanted first
    resources: tuple[str, ...] = ()
    read_at: float = 0.0  # by `time.monotonic`


def reportable(queues: list[QueueInfo]) -> QueueFigures:
    """Parents first, as they sum up those that are left out. The order ignores load, so that series don't flicker."""
    kept = nsmallest(MAX_QUEUES, queues, key=lambda q: (q.queue.count("/"), not (q.guarantee or q.limit), q.queue))
    return QueueFigures(len(queues), tuple(kept), tuple(resources_of(queues)[:MAX_QUEUE_RESOURCES]), time.monotonic())


class QueueGauges:
    def __init__(self) -> None:
        by_queue, by_resource = ("cell", "queue"), ("cell", "queue", "resource")
        self._amounts = {
            field: Gauge(f"placement.queue.{field}", "", text, by_resource)
            for field, text in {
                "guarantee": "What a queue is guaranteed.",
                "limit": "The most that a queue may use.",
                "used": "What a queue's placed tasks hold.",
                "borrowed": "What a queue uses beyond its guarantee.",
                "fair_share": "What a queue would settle at if every active queue kept asking.",
            }.items()
        }
        self._tasks = {
            "placed": Gauge("placement.queue.tasks.placed", "{task}", "A queue's tasks that have a node.", by_queue),
            "waiting": Gauge("placement.queue.tasks.waiting", "{task}", "A queue's tasks that wait.", by_queue),
        }
        self._wait = Gauge("placement.queue.longest_wait", "s", "The age of its oldest waiting task.", by_queue)
        self._unreported = Gauge("placement.queues.unreported", "{queue}", "Queues that have no series of their own.")
        self.families = [*self._amounts.values(), *self._tasks.values(), self._wait, self._unreported]

    def set(self, cells: Mapping[str, QueueFigures], total: int) -> None:
        """Cells take turns, so that one with many queues doesn't crowd out the others."""
        turns = sorted((turn, cell) for cell, figures in cells.items() for turn in range(len(figures.queues)))
        shown = [(cell, cells[cell].queues[turn]) for turn, cell in turns[:MAX_QUEUES]]
        for field, gauge in self._tasks.items():
            gauge.points = {(cell, each.queue): getattr(each, field) for cell, each in shown}
        # The wait goes on while the cell can't be read.
        self._wait.points = {
            (cell, each.queue): each.longest_wait and each.longest_wait + time.monotonic() - cells[cell].read_at
            for cell, each in shown
        }
        for field, gauge in self._amounts.items():
            is_setting = field in ("guarantee", "limit")  # no limit is not a limit of 0
            gauge.points = {
                (cell, each.queue, name): getattr(each, field).get(name, 0)
                for cell, each in shown
                for name in cells[cell].resources
                if not is_setting or name in getattr(each, field)
            }
        self._unreported.points = {(): total - len(shown)}
