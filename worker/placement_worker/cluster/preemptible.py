"""What preemption could free on each node at the very most. Rows are summed up only when someone asks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from placement_worker.cluster.columns import FLOOR, Column, Rows, grown
from placement_worker.cluster.gangs import PlacedGangs
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import NO_PRIORITY, Task
from placement_worker.events.model import GPU, UNIT

TOTAL, AT_LOWEST, BELOW_HIGHEST, LARGEST = range(4)


class PreemptibleIndex:
    def __init__(self, length: int, gangs: PlacedGangs) -> None:
        self.priorities: dict[int, int] = {}  # of the preemptible tasks, with their number
        self.by_job: dict[str | None, dict[int, int]] = {}  # the same for each job
        self.lowest: Column = np.full(length, NO_PRIORITY, np.int64)
        self.second_lowest: Column = np.full(length, NO_PRIORITY, np.int64)
        self.highest: Column = np.full(length, NO_PRIORITY, np.int64)
        self.fewest: Column = np.ones(length, np.int64)  # tasks that must leave if any one does
        self.stale: set[int] = set()
        self._amounts: dict[str, Column] = {}
        self._gangs = gangs

    def grow(self, length: int) -> None:
        self.lowest = grown(self.lowest, length, NO_PRIORITY)
        self.second_lowest = grown(self.second_lowest, length, NO_PRIORITY)
        self.highest = grown(self.highest, length, NO_PRIORITY)
        self.fewest = grown(self.fewest, length, 1)
        self.forget()

    def forget(self) -> None:
        self._amounts.clear()

    def book(self, row: int, job: str | None, priority: int, sign: int) -> None:
        of_job = self.by_job.setdefault(job, {})
        for counts in (self.priorities, of_job):
            if count := counts.pop(priority, 0) + sign:
                counts[priority] = count
        if not of_job:
            del self.by_job[job]
        self.stale.add(row)

    def has_any_below(self, reach: int) -> bool:
        return bool(self.priorities) and min(self.priorities) < reach

    def has_any_of(self, job: str | None, reach: int) -> bool:
        """Whether the job has a preemptible task below this priority."""
        return job in self.by_job and min(self.by_job[job]) < reach

    def amounts(self, name: str) -> Column:
        """What preemptible tasks hold: all, those of the lowest priority, all but the highest, and the most by one."""
        return self._amounts[name]

    def freeable(self, name: str, reach: int, rows: Rows) -> Any:
        """What the tasks below this priority hold. With over three priorities on a node it may be too much."""
        levels = self.lowest[rows], self.second_lowest[rows], self.highest[rows]
        amounts = self._amounts[name]
        many = np.where(levels[2] < reach, amounts[TOTAL][rows], amounts[BELOW_HIGHEST][rows])
        return np.where(levels[1] < reach, many, amounts[AT_LOWEST][rows] * (levels[0] < reach))

    def freeable_on(self, name: str, reach: int, row: int) -> int:
        """`freeable`, quicker for one row."""
        if self.lowest[row] >= reach:
            return 0
        part = AT_LOWEST if self.second_lowest[row] >= reach else BELOW_HIGHEST if self.highest[row] >= reach else TOTAL
        return int(self._amounts[name][part, row])

    def refresh(self, nodes: Sequence[Node | None], names: Sequence[str]) -> None:
        for name in names:
            if name not in self._amounts:
                self._amounts[name] = np.zeros((4, len(self.lowest)), np.int64)
                self.stale.update(np.flatnonzero(self.lowest != NO_PRIORITY).tolist())
        for row in self.stale:  # rows don't affect each other, so their order doesn't matter
            self._sum_up(row, nodes[row])
        self.stale.clear()

    def _sum_up(self, row: int, node: Node | None) -> None:
        tasks = [task for task in node.tasks.values() if task.request.spec.preemptible] if node else []
        levels = sorted({task.request.spec.priority for task in tasks}) or [NO_PRIORITY]
        lowest, highest = self.lowest[row], self.highest[row] = levels[0], levels[-1]
        self.second_lowest[row] = levels[1] if len(levels) > 1 else NO_PRIORITY
        self.fewest[row] = min(map(self._leaving_with, tasks), default=1) if self._gangs.by_id else 1
        sums = {name: [0, 0, 0, 0] for name in self._amounts}
        for task in tasks:
            priority = task.request.spec.priority
            for name, amount in task.request.resources:
                if (held := sums.get(name)) is not None:
                    # The last share to leave a device frees all of it.
                    freed = len(task.gpus) * UNIT if name == GPU else amount
                    held[TOTAL] += freed
                    if priority == lowest:
                        held[AT_LOWEST] += freed
                    if priority < highest:
                        held[BELOW_HIGHEST] += freed
                    if freed > held[LARGEST]:
                        held[LARGEST] = freed
        for name, held in sums.items():
            self._amounts[name][:, row] = [min(amount, -FLOOR) for amount in held]

    def _leaving_with(self, task: Task) -> int:
        gang = self._gangs.of(task.request)
        return 1 if gang is None or not task.order or gang.spare else len(gang.members)
