"""Plays the launcher's part: releases each task that has a `runtime`, that long after it is placed."""

from heapq import heappop, heappush

from placement_worker.events.decisions import (
    AnyDecision,
    NodeStatus,
    TaskAdopted,
    TaskAssigned,
    TaskFailed,
    TaskMove,
    TaskUpdated,
    TaskWaiting,
)
from placement_worker.events.model import TaskRelease, TaskRequest


class Runtimes:
    def __init__(self) -> None:
        self.unplaced: dict[tuple[str, str, int], int] = {}
        self.ends: list[tuple[int, int, TaskRelease]] = []  # a heap: by time, then by order of placement
        self._placed = 0

    def expect(self, request: TaskRequest, runtime: int) -> None:
        self.unplaced.setdefault((request.cell, request.task, request.attempt), runtime)

    def follow(self, decisions: list[AnyDecision], now: int) -> None:
        for decision in decisions:
            # An invalid request was never accepted, and a corrected one with the same attempt may follow it.
            if isinstance(decision, (TaskWaiting, TaskUpdated, TaskMove, NodeStatus)):
                continue
            if type(decision) is TaskFailed and decision.reason == "invalid":
                continue
            runtime = self.unplaced.pop((decision.cell, decision.task, decision.attempt), None)
            if runtime is not None and isinstance(decision, (TaskAssigned, TaskAdopted)):
                self._placed += 1
                release = TaskRelease(decision.cell, None, decision.task, decision.attempt)
                heappush(self.ends, (now + runtime, self._placed, release))

    def pop_due(self, now: int) -> TaskRelease | None:
        return heappop(self.ends)[2] if self.ends and self.ends[0][0] <= now else None
