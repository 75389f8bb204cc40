"""What preemption could free on each node at the very most. Rows are summed up only when someone asks."""

from collections.abc import Sequence

import numpy as np

from placement_worker.cluster.columns import FLOOR, Column, grown
from placement_worker.cluster.node import Node
from placement_worker.events.model import GPU, UNIT

NO_PRIORITY = 2**62
TOTAL, AT_LOWEST, LARGEST = range(3)


class PreemptibleIndex:
    def __init__(self, length: int) -> None:
        self.priorities: dict[int, int] = {}  # of the preemptible tasks, with their number
        self.lowest: Column = np.full(length, NO_PRIORITY, np.int64)
        self.second_lowest: Column = np.full(length, NO_PRIORITY, np.int64)
        self._amounts: dict[str, Column] = {}
        self._stale: set[int] = set()

    def grow(self, length: int) -> None:
        self.lowest = grown(self.lowest, length, NO_PRIORITY)
        self.second_lowest = grown(self.second_lowest, length, NO_PRIORITY)
        self.forget()

    def forget(self) -> None:
        self._amounts.clear()

    def book(self, row: int, priority: int, sign: int) -> None:
        if count := self.priorities.pop(priority, 0) + sign:
            self.priorities[priority] = count
        self._stale.add(row)

    def amounts(self, name: str) -> Column:
        """Three columns: all that preemptible tasks hold, what those of the lowest priority do, and the most by one."""
        return self._amounts[name]

    def refresh(self, nodes: Sequence[Node | None], names: Sequence[str]) -> None:
        for name in names:
            if name not in self._amounts:
                self._amounts[name] = np.zeros((3, len(self.lowest)), np.int64)
                self._stale.update(np.flatnonzero(self.lowest != NO_PRIORITY).tolist())
        for row in self._stale:  # rows don't affect each other, so their order doesn't matter
            self._sum_up(row, nodes[row])
        self._stale.clear()

    def _sum_up(self, row: int, node: Node | None) -> None:
        tasks = [task for task in node.tasks.values() if task.request.spec.preemptible] if node else []
        levels = [*sorted({task.request.spec.priority for task in tasks}), NO_PRIORITY, NO_PRIORITY]
        self.lowest[row], self.second_lowest[row] = levels[:2]
        sums = {name: [0, 0, 0] for name in self._amounts}
        for task in tasks:
            at_lowest = task.request.spec.priority == levels[0]
            for name, amount in task.request.resources:
                if (held := sums.get(name)) is not None:
                    # The last share to leave a device frees all of it.
                    freed = len(task.gpus) * UNIT if name == GPU else amount
                    held[TOTAL] += freed
                    if at_lowest:
                        held[AT_LOWEST] += freed
                    if freed > held[LARGEST]:
                        held[LARGEST] = freed
        for name, held in sums.items():
            self._amounts[name][:, row] = [min(amount, -FLOOR) for amount in held]
