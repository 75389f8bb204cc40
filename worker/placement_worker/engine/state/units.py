"""Waiting tasks that are placed together or not at all: the members that a gang needs, or one task."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import NEVER, Task
from placement_worker.events.model import Amounts, TaskRequest

_ARRIVAL = attrgetter("arrival")


def replaced_by(request: TaskRequest, placed: dict[str, Task]) -> list[Task]:
    """The tasks among `placed` that this one takes over from: its earlier attempt, and the one that it names."""
    olds = [placed[request.task]] if request.task in placed else []
    if (named := request.replaces) is not None and named.task != request.task:
        old = placed.get(named.task)
        if old is not None and old.request.attempt == named.attempt:
            olds.append(old)
    return olds


class Unit:
    """It sums up its members once, so that a turn of a large gang that can't be placed takes no loop over them."""

    def __init__(self, members: Sequence[Task]) -> None:
        self.members, self.first = members, members[0]  # in order of arrival
        self.replacers: list[Task] = []
        self.deadline, self._holds_out_until = NEVER, -NEVER
        for task in members:
            if task.request.attempt or task.request.replaces is not None:
                self.replacers.append(task)
            if task.request.preferred_node is not None:
                self._holds_out_until = max(self._holds_out_until, task.holds_out_until)
            self.deadline = min(self.deadline, task.deadline)
        self.last_round_at = NEVER
        self._needs: Amounts | None = None
        self.started = self.announced = False
        self._kinds = [[self.first]] if len(members) == 1 else _grouped(members, lambda task: None)
        self._times: list[int] = []
        self._indexes: dict[Task, Column] = {}

    def __contains__(self, member: Task) -> bool:
        """For a waiting member of the same gang."""
        return member.arrival <= self.members[-1].arrival

    @property
    def needs(self) -> Amounts:
        """Of all its members together."""
        if self._needs is None:
            total: Counter[str] = Counter()
            for kind in self._kinds if len(self.members) > 1 else ():
                total.update({name: amount * len(kind) for name, amount in kind[0].request.resources})
            self._needs = tuple(sorted(total.items())) if total else self.first.request.resources
        return self._needs

    def replaced(self, placed: dict[str, Task]) -> list[Task]:
        """The tasks that its members take over from."""
        return list({old: None for task in self.replacers for old in replaced_by(task.request, placed)})

    def kinds(self, now: int) -> list[list[Task]]:
        """Members that could trade places, the most numerous first."""
        return self._kinds if now >= self._holds_out_until else _grouped(self.members, lambda it: it.held_out_for(now))

    def indexes(self, kind: list[Task]) -> Column:
        """Where these stand in `members`."""
        known = self._indexes.get(kind[0])
        if known is None or len(known) != len(kind):
            known = self._indexes[kind[0]] = np.array(
                [bisect_left(self.members, it.arrival, key=_ARRIVAL) for it in kind]
            )
        return known

    def review_deadline(self) -> None:
        """A disruption budget has stopped a member's timeout, or started it."""
        self.deadline = min([task.deadline for task in self.members])

    def start(self) -> None:
        """Every member has had its first try, which fixes its times."""
        times, self.last_round_at = {self.first.reserves_at, NEVER}, NEVER
        for task in self.members:
            times.update((task.deadline, last_round_at := task.last_round_at, task.holds_out_until))
            self.last_round_at = min(self.last_round_at, last_round_at)
        self.started, self._times = True, sorted(times)

    def next_time(self, now: int) -> int:
        """The next time that changes what any member may do."""
        return self._times[bisect_right(self._times, now)]


def _grouped(members: Sequence[Task], also_by: Callable[[Task], Hashable]) -> list[list[Task]]:
    kinds: dict[Hashable, list[Task]] = {}
    for task in members:
        kinds.setdefault((task.request.resources, task.request.spec, also_by(task)), []).append(task)
    return sorted(kinds.values(), key=len, reverse=True)
