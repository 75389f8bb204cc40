"""The members of each gang that are on nodes. Unlike the engine's own record of gangs, it follows a plan."""

from collections import Counter
from operator import attrgetter
from typing import TypeAlias

from placement_worker.cluster.task import NO_PRIORITY, Task
from placement_worker.events.model import TaskRequest

GangId: TypeAlias = tuple[str | None, str]


def gang_id(request: TaskRequest) -> GangId | None:
    return None if request.gang is None else (request.job, request.gang.name)


def own_standing(task: Task) -> int:
    """A priority above this may evict the task, if its gang allows."""
    spec = task.request.spec
    return spec.priority if spec.preemptible else NO_PRIORITY


class PlacedGang:
    __slots__ = ("_in_order", "members", "standing", "standings")

    def __init__(self) -> None:
        self.members: dict[Task, None] = {}
        self.standings: Counter[int] = Counter()  # they differ only if some were adopted
        self.standing = NO_PRIORITY  # the highest of them
        self._in_order: list[Task] | None = None

    def book(self, task: Task, sign: int) -> None:
        self._in_order = None
        if sign > 0:
            self.members[task] = None
        else:
            del self.members[task]
        standing = own_standing(task)
        self.standings[standing] += sign
        if not self.standings[standing]:
            del self.standings[standing]
        self.standing = max(self.standings, default=NO_PRIORITY)

    @property
    def in_order(self) -> list[Task]:
        """Oldest first. It must not be changed."""
        if self._in_order is None or not self._in_order[0].order:  # an assumed member gets its order later
            self._in_order = sorted(self.members, key=attrgetter("order"))
        return self._in_order

    @property
    def spare(self) -> int:
        """How many members it can lose and keep its `min`."""
        gang = self.in_order[0].request.gang
        return 0 if gang is None or gang.min is None else max(0, len(self.members) - gang.min)


class PlacedGangs:
    def __init__(self) -> None:
        self.by_id: dict[GangId | None, PlacedGang] = {}
        self.changed: set[GangId | None] = set()  # since preemption last worked out what evicting them costs

    def of(self, request: TaskRequest) -> PlacedGang | None:
        return self.by_id.get(gang_id(request))

    def standing(self, task: Task) -> int:
        """A priority above this may evict the task: it may evict each member of its gang too."""
        return own_standing(task) if task.request.gang is None else self.by_id[gang_id(task.request)].standing

    def book(self, task: Task, sign: int) -> list[Task]:
        """Returns the other members, if that changes their standing."""
        key = gang_id(task.request)
        gang = self.by_id.get(key) or self.by_id.setdefault(key, PlacedGang())
        before = gang.standing
        gang.book(task, sign)
        if not gang.members:
            del self.by_id[key]
            self.changed.discard(key)
            return []
        if gang.standing != NO_PRIORITY:
            self.changed.add(key)
        return [] if gang.standing == before else [mate for mate in gang.members if mate is not task]
