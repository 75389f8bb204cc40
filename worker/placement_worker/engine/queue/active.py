"""The tasks that are to be tried, in this round and in the next."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from operator import attrgetter

from placement_worker.cluster.task import BACK, FRONT, Position, Task

position_of = attrgetter("position")


class ActiveQueue:
    """A round passes along the queue once. A task that is activated behind the cursor waits for the next round."""

    __slots__ = ("_in_late", "_late", "_sorted", "cursor", "in_shared_round", "next_round")

    def __init__(self) -> None:
        self.cursor = BACK  # the position of the last task tried; between rounds, all have had their turn
        self.in_shared_round = False  # it has no cursor, and takes tasks from `next_round` as they come
        self.next_round: list[Task] = []
        self._sorted: list[Task] = []  # those that the round began with, last first
        self._late: list[tuple[Position, Task]] = []  # a heap of those activated since
        self._in_late: set[Task] = set()

    @property
    def in_round(self) -> bool:
        return self.in_shared_round or self.cursor != BACK

    def begin_round(self, cursor: Position = FRONT) -> None:
        tasks, self.cursor = self.next_round, cursor
        self.next_round = []
        if cursor != FRONT:  # a restored round goes on from where it was
            self.next_round = [task for task in tasks if task.position <= cursor]
        self._sorted = sorted(tasks, key=position_of, reverse=True)

    def end_round(self) -> None:
        self.cursor, self.in_shared_round = BACK, False

    def defer_rest(self) -> None:
        self.next_round = list(
            dict.fromkeys([*self.next_round, *self._sorted[::-1], *(task for _, task in self._late)])
        )
        self._sorted, self._late, self._in_late = [], [], set()

    def activate(self, task: Task) -> None:
        if task.position <= self.cursor:
            self.next_round.append(task)
        elif task not in self._in_late:
            self._in_late.add(task)
            heappush(self._late, (task.position, task))

    def activate_all(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self.activate(task)

    def discard(self, task: Task) -> None:
        """Take it out of this round's order, so that its position may change."""
        self._sorted = [each for each in self._sorted if each is not task]
        if task in self._in_late:
            self._in_late.remove(task)
            self._late = [entry for entry in self._late if entry[1] is not task]
            heapify(self._late)

    def next_of_run(self) -> Task | None:
        """The next task that the round began with, if the one after it has the same rules and job."""
        tasks = self._sorted
        if len(tasks) < 2:
            return None
        first, second = tasks[-1].request, tasks[-2].request
        return tasks[-1] if first.spec is second.spec and first.job == second.job else None

    def upcoming(self, up_to: Position) -> tuple[Iterator[Task], Position]:
        """Those that the round began with, in order, and the position from which others may come between them."""
        return reversed(self._sorted), min(up_to, self._late[0][0]) if self._late else up_to

    def skip(self, count: int) -> None:
        """So many of the upcoming tasks have had their turn."""
        self.cursor = self._sorted[-count].position
        del self._sorted[-count:]

    def pop(self, up_to: Position) -> Task | None:
        """Move the cursor to the next task, unless that is behind `up_to`."""
        tasks, late = self._sorted, self._late
        while True:
            if not late or (tasks and tasks[-1].position < late[0][0]):
                if not tasks or (up_to is not BACK and tasks[-1].position > up_to):
                    return None
                task = tasks.pop()
            elif late[0][0] <= up_to:
                task = heappop(late)[1]
                self._in_late.remove(task)
            else:
                return None
            if task.position > self.cursor:  # else it has had its turn, or has left the queue
                self.cursor = task.position
                return task
