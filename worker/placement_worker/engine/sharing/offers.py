"""One queue's waiting units, and when each has its turn."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter
from typing import TypeAlias

from sortedcontainers import SortedDict, SortedKeyList

from placement_worker.cluster.task import Position, Rank, Task
from placement_worker.engine.state.units import Unit
from placement_worker.queues.admission import Refusal
from placement_worker.queues.levels import GUARANTEED
from placement_worker.queues.queue import Queue

Verdict: TypeAlias = tuple[Rank, Refusal | None, bool]
"""A unit's rank, why it isn't admitted, and whether it holds up those behind it."""

_ARRIVAL, _POSITION = attrgetter("arrival"), attrgetter("position")


class Shape:
    """Units that always have the same verdict. Each is known by its first member."""

    __slots__ = ("due", "fits_empty_cell", "key", "offers", "position", "tasks", "unit")

    def __init__(self, key: Hashable, unit: Unit, offers: "Offers") -> None:
        self.key, self.unit, self.offers = key, unit, offers
        self.tasks: SortedKeyList[Task, int] = SortedKeyList(key=_ARRIVAL)
        self.position: Position = ()  # of the first
        self.due: list[tuple[Position, Task]] = []  # in queue order
        self.fits_empty_cell: tuple[int, bool] | None = None  # with the version of the nodes


class Offers:
    """A queue offers its guaranteed units first, and then the others, each in queue order.

    So a unit's turn comes at the highest level among itself and those ahead of it. Those *steps* are worked out only
    as far back in the queue as someone asks.
    """

    def __init__(self, queue: Queue, judge: Callable[[Shape], Verdict]) -> None:
        self.queue = queue
        self.by_key: dict[Hashable, Shape] = {}
        self._judge = judge
        self._shapes: SortedKeyList[Shape, Position] = SortedKeyList(key=_POSITION)
        self._verdicts: dict[Shape, Verdict] = {}
        self._steps: dict[tuple[int, int], tuple[list[Position], list[float]]] = {}  # for each tier and priority
        self._climb: Iterator[Shape] | None = None
        self._unclimbed: Shape | None = None
        self._due: SortedDict[Position, Shape] = SortedDict()  # by the place of its first due unit
        self._aside: SortedDict[Position, Shape] = SortedDict()  # due but passed over, by turn
        self._none_guaranteed_at = -1  # the line's `guarantee_version` when no due unit was

    def add(self, shape: Shape, task: Task) -> bool:
        """Whether others' turns may have changed."""
        shape.tasks.add(task)
        if shape.tasks[0] is not task:
            return False
        if shape.position:
            self._shapes.remove(shape)
        self._line_up(shape, task)
        return True

    def remove(self, shape: Shape, task: Task) -> None:
        was_first = shape.tasks[0] is task
        shape.tasks.remove(task)
        if was_first:
            self._shapes.remove(shape)
            self._forget_turns()
            if shape.tasks:
                self._line_up(shape, shape.tasks[0])
            else:
                del self.by_key[shape.key]
                self._verdicts.pop(shape, None)

    def _line_up(self, shape: Shape, first: Task) -> None:
        shape.position = -first.request.spec.priority, first.position[1] if shape.key is first else first.arrival
        self._shapes.add(shape)
        self._forget_turns()

    def forget_verdicts(self) -> None:
        self._verdicts.clear()
        self._forget_turns()

    def _forget_turns(self) -> None:
        self._climb = None
        if self._aside:
            self._due.update({shape.due[0][0]: shape for shape in self._aside.values()})
            self._aside.clear()
            self._none_guaranteed_at = -1

    def verdict(self, shape: Shape) -> Verdict:
        verdict = self._verdicts.get(shape)
        if verdict is None:
            verdict = self._verdicts[shape] = self._judge(shape)
        return verdict

    def turn(self, shape: Shape, position: Position) -> Position:
        """Of the unit with this place in the queue."""
        if self._climb is None:
            self._steps, self._climb = {}, iter(self._shapes)
            self._unclimbed = next(self._climb, None)
        while (ahead := self._unclimbed) is not None and ahead.position < position:
            (tier, priority, level), _, holds_up = self.verdict(ahead)
            if holds_up:
                positions, levels = self._steps.setdefault((tier, priority), ([], []))
                if not levels or level > levels[-1]:
                    positions.append(ahead.position)
                    levels.append(level)
            self._unclimbed = next(self._climb, None)
        tier, priority, level = self.verdict(shape)[0]
        if (steps := self._steps.get((tier, priority))) and (index := bisect_left(steps[0], position)):
            level = max(level, steps[1][index - 1])
        return tier, priority, level, position[1]

    # The units that are to be tried, whatever has changed

    def set_due(self, task: Task, shape: Shape) -> None:
        self._unlist(shape)
        insort(shape.due, (task.position, task))
        self._due[shape.due[0][0]] = shape
        self._none_guaranteed_at = -1

    def clear_due(self, position: Position, shape: Shape) -> None:
        self._unlist(shape)
        del shape.due[bisect_left(shape.due, (position,))]
        if shape.due:
            self._due[shape.due[0][0]] = shape

    def _unlist(self, shape: Shape) -> None:
        if shape.due and self._due.pop(shape.due[0][0], None) is None:
            del self._aside[self.turn(shape, shape.due[0][0])]
            if self.verdict(shape)[0][0] == GUARANTEED:
                self._none_guaranteed_at = -1

    def first_due(self) -> tuple[Position, Task] | None:
        """With its turn. A unit that is passed over may have a later turn than those behind it."""
        candidates = []
        while self._due:
            shape = self._front()
            position, task = shape.due[0]
            if self.verdict(shape)[2]:
                candidates.append((self.turn(shape, position), task))
                break
            self._aside[self.turn(shape, position)] = self._due.pop(position)
        if self._aside:
            turn, shape = self._aside.peekitem(0)
            candidates.append((turn, shape.due[0][1]))
        return min(candidates, default=None)

    def _front(self) -> Shape:
        line = self.queue.line
        if line.guarantee and self._none_guaranteed_at != line.guarantee_version:
            for shape in self._due.values():
                if self.verdict(shape)[0][0] == GUARANTEED:
                    return shape
            self._none_guaranteed_at = line.guarantee_version
        return self._due.peekitem(0)[1]
