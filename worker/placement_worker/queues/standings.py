"""Each queue's worst borrowed task, as columns, so that finding who could be a victim takes no loop over queues."""

import numpy as np

from placement_worker.cluster.columns import Column, grown
from placement_worker.cluster.task import NO_PRIORITY
from placement_worker.queues.levels import BORROWED
from placement_worker.queues.queue import Queue


class Standings:
    def __init__(self) -> None:
        self.queues: list[Queue | None] = []
        self.lowest: Column = np.full(8, NO_PRIORITY, np.int64)  # the priority of that task, if it is preemptible
        self.top: Column = np.zeros(8)  # its level
        self.stale: dict[Queue, None] = {}

        # Since `take_openings`: how placed tasks have become easier to evict.
        self.demoted = False
        self._shifted: tuple[int, float] | None = None  # the lowest priority and the highest level that have risen

        self._unused: list[int] = []
        self._worst: dict[Queue | None, tuple[int, float]] = {}

    def add(self, queue: Queue) -> None:
        if not self._unused:
            self._unused.append(len(self.queues))
            self.queues.append(None)
            if len(self.queues) > (length := len(self.top)):
                self.lowest, self.top = grown(self.lowest, 2 * length, NO_PRIORITY), grown(self.top, 2 * length)
        queue.slot = self._unused.pop()
        self.queues[queue.slot] = queue

    def remove(self, queue: Queue) -> None:
        self.queues[queue.slot], self.lowest[queue.slot] = None, NO_PRIORITY
        self.stale.pop(queue, None)
        self._unused.append(queue.slot)
        self._worst.clear()

    def refresh(self) -> None:
        if not self.stale:
            return
        for queue in self.stale:
            line, lowest = queue.line, NO_PRIORITY
            has_preemptible = line.tasks and line.tasks[-1].request.spec.preemptible
            if has_preemptible and (last := line.last_borrowed()) and last[0].request.spec.preemptible:
                lowest, top = last[0].request.spec.priority, queue.scale.level(last[1], BORROWED)
                self.top[queue.slot] = top
                if line.shifted:
                    before = self._shifted or (lowest, top)
                    self._shifted = min(before[0], lowest), max(before[1], top)
            self.lowest[queue.slot] = lowest
            self.demoted |= line.demoted
            line.shifted = line.demoted = False
        self.stale.clear()
        self._worst.clear()

    def worst(self, under: Queue | None = None) -> tuple[int, float]:
        """The lowest priority of any borrowed, preemptible task, and the highest level at that priority."""
        self.refresh()
        if under not in self._worst:
            slots = slice(None) if under is None else [queue.slot for queue in under.subtree()]
            priorities = self.lowest[slots]
            lowest = int(priorities.min())
            self._worst[under] = lowest, float(self.top[slots].max(where=priorities == lowest, initial=0))
        return self._worst[under]

    def furthest_over(self, slots: Column, count: int) -> tuple[Column, tuple[int, float] | None]:
        """So many by lowest priority and then highest level, with ties. And the next one's, its level negated."""
        lowest, top = self.lowest[slots], self.top[slots]
        least = lowest == lowest.min()
        tops = top[least]
        chosen = least & (top >= np.partition(tops, -count)[-count]) if len(tops) > count else least
        if chosen.all():
            return slots, None
        lowest, top = lowest[~chosen], top[~chosen]
        following = int(lowest.min())
        return slots[chosen], (following, -float(top[lowest == following].max()))

    def take_openings(self) -> tuple[bool, tuple[int, float] | None]:
        self.refresh()
        openings = self.demoted, self._shifted
        self.demoted, self._shifted = False, None
        return openings
