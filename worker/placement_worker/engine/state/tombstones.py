"""What a cell remembers for a while: ended attempts and removed nodes.

A lookup goes by the time of the event that asks, so it doesn't matter how soon `sweep` frees the memory.
"""

from collections import OrderedDict, deque
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from placement_worker.cluster.task import NEVER
from placement_worker.engine.context import Context, Limits
from placement_worker.engine.state.changes import Changed
from placement_worker.engine.state.policy import CellPolicy
from placement_worker.events.model import SECOND

_ATTEMPTS_A_TASK = 16
_LONGEST_MARGIN = 60 * SECOND


class DedupeWindow:
    """How far back the event in hand looks. An event from a backlog counts as of the time at which it was sent."""

    def __init__(self, context: Context, policy: CellPolicy) -> None:
        self.floor: int | None = None  # what had run out when the window last grew stays forgotten
        self._context, self._policy = context, policy

    @property
    def event_time(self) -> int:
        context = self._context
        return context.now if context.sent_at is None else context.sent_at

    @property
    def horizon(self) -> int:
        """What happened up to this time is forgotten. If a backlog's event has no time, nothing is."""
        context = self._context
        if context.hold and context.sent_at is None:
            horizon = -NEVER
        else:
            horizon = self.event_time - self._policy.current.dedupe_window
        return horizon if self.floor is None else max(horizon, self.floor)

    @property
    def kept_for(self) -> int:
        """Longer than the window, for the events that were on their way when the worker stopped."""
        window = self._policy.current.dedupe_window
        return window + min(window, _LONGEST_MARGIN)


class Ending(Struct, eq=False, gc=False):
    task: str
    attempt: int
    time: int
    serial: int


class EndedAttempts:
    def __init__(self, changed: Changed, window: DedupeWindow, limits: Limits) -> None:
        self._window = window
        self._most = limits.ended_attempts
        self.by_task: dict[str, tuple[Ending, ...]] = {}
        self.in_order: deque[Ending] = deque()
        self.serial = 0
        self._changed = changed

    def add(self, task: str, attempt: int, time: int) -> None:
        self.serial += 1
        ending = Ending(task, attempt, time, self.serial)
        self.in_order.append(ending)
        if task in self.by_task:
            endings = [other for other in self.by_task[task] if other.attempt != attempt]
            if len(endings) >= _ATTEMPTS_A_TASK:  # the lowest is a duplicate anyway while a later one is known
                horizon = self._window.horizon
                endings.remove(min(endings, key=lambda other: (other.time > horizon, other.attempt)))
            self.by_task[task] = (*endings, ending)
        else:
            self.by_task[task] = (ending,)
        self._changed.tasks[task] = None
        if self.in_order[0].serial <= self.serial - self._most:
            self._forget(self.in_order.popleft())

    def sort(self) -> None:
        """Put `in_order` right, after `by_task` was filled from stored records."""
        self.in_order = deque(sorted(chain.from_iterable(self.by_task.values()), key=attrgetter("serial")))

    def attempts(self, task: str) -> list[int]:
        horizon = self._window.horizon
        return [ending.attempt for ending in self.by_task.get(task, ()) if ending.time > horizon]

    @property
    def oldest(self) -> int:
        return self.in_order[0].time if self.in_order else NEVER

    def sweep(self, horizon: int, most: int) -> int:
        count = 0
        while count < most and self.oldest <= horizon:
            self._forget(self.in_order.popleft())
            count += 1
        return count

    def _forget(self, old: Ending) -> None:
        endings = self.by_task.get(old.task, ())
        if old in endings:
            self._changed.tasks[old.task] = None
            if len(endings) == 1:
                del self.by_task[old.task]
            else:
                self.by_task[old.task] = tuple(ending for ending in endings if ending is not old)


class Removal(Struct, frozen=True, array_like=True, gc=False):
    version: int
    time: int


class RemovedNodes:
    def __init__(self, changed: Changed, window: DedupeWindow) -> None:
        self._window = window
        self.by_node: OrderedDict[str, Removal] = OrderedDict()
        self._changed = changed

    def add(self, node: str, version: int) -> None:
        self.by_node[node] = Removal(version, self._window.event_time)
        self.by_node.move_to_end(node)
        self._changed.nodes[node] = None

    def sort(self) -> None:
        self.by_node = OrderedDict(sorted(self.by_node.items(), key=lambda item: item[1].time))

    def outranks(self, node: str, version: int | None) -> bool:
        removal = self.by_node.get(node)
        if removal is None or version is None:
            return False
        return removal.time > self._window.horizon and version <= removal.version

    @property
    def oldest(self) -> int:
        return next(iter(self.by_node.values())).time if self.by_node else NEVER

    def sweep(self, horizon: int, most: int) -> int:
        count = 0
        while count < most and self.oldest <= horizon:
            self._changed.nodes[self.by_node.popitem(last=False)[0]] = None
            count += 1
        return count
