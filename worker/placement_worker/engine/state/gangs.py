"""Who belongs to which gang, and whether it is complete."""

from collections import Counter
from collections.abc import Collection, Sequence

from placement_worker.cluster.task import Task
from placement_worker.events.model import TaskAdopt, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import attribute_name


def replaced_by(request: TaskRequest, placed: dict[str, Task]) -> list[Task]:
    """The tasks among `placed` that this one takes over from: its earlier attempt, and the one that it names."""
    olds = [placed[request.task]] if request.task in placed else []
    if (named := request.replaces) is not None and named.task != request.task:
        old = placed.get(named.task)
        if old is not None and old.request.attempt == named.attempt:
            olds.append(old)
    return olds


class GangState:
    """The members of one gang: waiting ones in order of arrival, placed ones in order of placement."""

    def __init__(self, identity: tuple[str | None, str]) -> None:
        self.identity = identity
        self.waiting: dict[str, Task] = {}
        self.placed: dict[str, Task] = {}
        self.leaving: Counter[str] = Counter()  # placed members, with how many waiting ones replace each
        self.complete = False

    @property
    def first(self) -> Task:
        return next(iter(self.waiting.values()))

    @property
    def count(self) -> int:
        return len(self.waiting) + len(self.placed) - len(self.leaving)

    @property
    def size(self) -> int:
        gang = self.first.request.gang
        assert gang is not None
        return gang.size

    def note_leaving(self, request: TaskRequest, sign: int) -> None:
        for old in replaced_by(request, self.placed):
            self.leaving[old.request.task] += sign
            if not self.leaving[old.request.task]:
                del self.leaving[old.request.task]


class Gangs:
    def __init__(self) -> None:
        self.by_name: dict[tuple[str | None, str], GangState] = {}
        self.touched: dict[GangState, bool] = {}  # since the last `take_touched`: whether its waiting members changed

    def of(self, request: TaskRequest) -> GangState | None:
        return None if request.gang is None else self.by_name.get((request.job, request.gang.name))

    def waits_in(self, task: Task) -> GangState | None:
        """A waiting adoption is no member yet."""
        return None if isinstance(task.request, TaskAdopt) else self.of(task.request)

    def placed_with(self, task: Task) -> Collection[Task]:
        gang = self.of(task.request)
        return () if gang is None else gang.placed.values()

    def sort_placed(self) -> None:
        """Restore the order of placement, after tasks were bound in another."""
        for gang in self.by_name.values():
            gang.placed = dict(sorted(gang.placed.items(), key=lambda item: item[1].order))

    def take_touched(self) -> list[tuple[GangState, bool]]:
        """The gangs that have changed and still have members, and whether their waiting members changed."""
        touched = []
        for gang, waiting_changed in self.touched.items():
            if gang.waiting or gang.placed:
                touched.append((gang, waiting_changed))
            else:
                del self.by_name[gang.identity]
        self.touched.clear()
        return touched

    def check(self, request: TaskRequest) -> None:
        """Refuse a request that doesn't suit its gang. An earlier attempt that waits is about to give way to it."""
        gang = self.of(request)
        if gang is None or request.gang is None:
            return
        # One from an export was accepted once, perhaps before adoptions, which are not checked, changed the gang.
        placed = gang.placed if request.progress is None else {}
        members = (task for group in (gang.waiting, placed) for task in group.values())
        other = next((task.request for task in members if task.request.task != request.task), None)
        if other is None:
            return
        for (field, own), (_, theirs) in zip(_terms(request), _terms(other), strict=True):
            if own != theirs:
                raise Rejection("invalid", f"{field}: is {own}, but {theirs} for the rest of gang {request.gang.name}")
        leaving = gang.leaving
        earlier = gang.waiting.get(request.task)
        staying = [] if earlier is None else _ids(replaced_by(earlier.request, gang.placed))
        going = _ids(replaced_by(request, gang.placed))
        count = gang.count + (earlier is None)
        count += sum(leaving[task] == 1 and task not in going for task in staying)
        count -= sum(task not in leaving for task in going)
        if request.progress is not None:
            count = len(gang.waiting) + (earlier is None)
        if count > request.gang.size:
            raise Rejection(
                "invalid", f"gang.size: gang {request.gang.name} already has its {request.gang.size} members"
            )

    def add_waiting(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=True)
        gang.waiting[task.request.task] = task
        gang.note_leaving(task.request, 1)

    def remove_waiting(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=True)
        del gang.waiting[task.request.task]
        gang.note_leaving(task.request, -1)

    def add_placed(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=False)
        gang.placed[task.request.task] = task
        if isinstance(task.request, TaskAdopt):  # a waiting member may have named it already
            gang.leaving.clear()
            for member in gang.waiting.values():
                gang.note_leaving(member.request, 1)

    def remove_placed(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=False)
        del gang.placed[task.request.task]
        gang.leaving.pop(task.request.task, None)

    def _touch(self, request: TaskRequest, waiting_changed: bool) -> GangState:
        assert request.gang is not None
        gang = self.of(request)
        if gang is None:
            gang = GangState((request.job, request.gang.name))
            self.by_name[gang.identity] = gang
        self.touched[gang] = self.touched.get(gang, False) or waiting_changed
        return gang


def _ids(tasks: Sequence[Task]) -> list[str]:
    return [task.request.task for task in tasks]


def _terms(request: TaskRequest) -> list[tuple[str, object]]:
    gang = request.gang
    assert gang is not None
    return [
        ("gang.size", gang.size),
        ("gang.within", "not set" if gang.within is None else f'"{attribute_name(gang.within)}"'),
        ("priority", request.spec.priority),
        ("preemptible", str(request.spec.preemptible).lower()),
    ]
