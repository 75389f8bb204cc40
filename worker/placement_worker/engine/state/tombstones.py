"""What a cell remembers for a while: ended attempts and removed nodes.

Each is forgotten by age. A lookup goes by the clock, so it doesn't matter how soon `forget` frees the memory.
"""

from collections import OrderedDict, deque
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from placement_worker.cluster.task import NEVER
from placement_worker.engine.context import Limits
from placement_worker.engine.state.changes import Changed

_ATTEMPTS_A_TASK = 16


class Ending(Struct, eq=False, gc=False):
    task: str
    attempt: int
    time: int
    serial: int


class EndedAttempts:
    def __init__(self, changed: Changed, limits: Limits) -> None:
        self._most = limits.ended_attempts
        self.by_task: dict[str, tuple[Ending, ...]] = {}
        self.in_order: deque[Ending] = deque()
        self.serial = 0
        self._changed = changed

    def add(self, task: str, attempt: int, now: int) -> None:
        self.serial += 1
        ending = Ending(task, attempt, now, self.serial)
        self.in_order.append(ending)
        if task in self.by_task:
            endings = [other for other in self.by_task[task] if other.attempt != attempt]
            if len(endings) >= _ATTEMPTS_A_TASK:  # the lowest is a duplicate anyway while a later one is known
                endings.remove(min(endings, key=lambda other: other.attempt))
            self.by_task[task] = (*endings, ending)
        else:
            self.by_task[task] = (ending,)
        self._changed.tasks[task] = None
        if self.in_order[0].serial <= self.serial - self._most:
            self._forget_oldest()

    def sort(self) -> None:
        """Put `in_order` right, after `by_task` was filled from stored records."""
        self.in_order = deque(sorted(chain.from_iterable(self.by_task.values()), key=attrgetter("serial")))

    def attempts(self, task: str, horizon: int) -> list[int]:
        return [ending.attempt for ending in self.by_task.get(task, ()) if ending.time > horizon]

    @property
    def oldest(self) -> int:
        return self.in_order[0].time if self.in_order else NEVER

    def forget(self, horizon: int, most: int) -> int:
        count = 0
        while count < most and self.oldest <= horizon:
            self._forget_oldest()
            count += 1
        return count

    def _forget_oldest(self) -> None:
        oldest = self.in_order.popleft()
        endings = self.by_task.get(oldest.task, ())
        if oldest in endings:
            self._changed.tasks[oldest.task] = None
            if len(endings) == 1:
                del self.by_task[oldest.task]
            else:
                self.by_task[oldest.task] = tuple(ending for ending in endings if ending is not oldest)


class Removal(Struct, frozen=True, array_like=True, gc=False):
    version: int
    time: int


class RemovedNodes:
    def __init__(self, changed: Changed) -> None:
        self.by_node: OrderedDict[str, Removal] = OrderedDict()
        self._changed = changed

    def add(self, node: str, version: int, now: int) -> None:
        self.by_node[node] = Removal(version, now)
        self.by_node.move_to_end(node)
        self._changed.nodes[node] = None

    def sort(self) -> None:
        self.by_node = OrderedDict(sorted(self.by_node.items(), key=lambda item: item[1].time))

    def outranks(self, node: str, version: int | None, horizon: int) -> bool:
        removal = self.by_node.get(node)
        return removal is not None and version is not None and removal.time > horizon and version <= removal.version

    @property
    def oldest(self) -> int:
        return next(iter(self.by_node.values())).time if self.by_node else NEVER

    def forget(self, horizon: int, most: int) -> int:
        count = 0
        while count < most and self.oldest <= horizon:
            self._changed.nodes[self.by_node.popitem(last=False)[0]] = None
            count += 1
        return count
