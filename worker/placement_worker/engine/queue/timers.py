"""At most one timer for each key. Keys that are due together share a heap entry, as a batch's deadlines do."""

from collections.abc import Hashable
from heapq import heappop, heappush
from typing import Generic, TypeVar

from placement_worker.cluster.task import NEVER

K = TypeVar("K", bound=Hashable)


class Timers(Generic[K]):
    def __init__(self) -> None:
        self._time_of: dict[K, int] = {}
        self._keys_at: dict[int, dict[K, None]] = {}
        self._heap: list[int] = []

    def set(self, key: K, time: int) -> None:
        """Replace the key's timer. `NEVER` cancels it."""
        before = self._time_of.get(key, NEVER)
        if before == time:
            return
        if before != NEVER:
            del self._time_of[key], self._keys_at[before][key]
            if not self._keys_at[before]:
                del self._keys_at[before]
        if time != NEVER:
            self._time_of[key] = time
            if time not in self._keys_at:
                if len(self._heap) > 2 * len(self._keys_at) + 64:
                    self._heap = sorted(self._keys_at)
                self._keys_at[time] = {}
                heappush(self._heap, time)
            self._keys_at[time][key] = None

    @property
    def earliest(self) -> int:
        heap = self._heap
        while heap and heap[0] not in self._keys_at:
            heappop(heap)
        return heap[0] if heap else NEVER

    def first(self) -> list[K]:
        """The keys whose time is the earliest. There must be some."""
        return list(self._keys_at[self.earliest])

    def pop_due(self, now: int) -> list[K]:
        due: list[K] = []
        while self.earliest <= now:
            due += self._keys_at.pop(heappop(self._heap))
        for key in due:
            del self._time_of[key]
        return due
