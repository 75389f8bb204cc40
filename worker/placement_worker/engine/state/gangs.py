"""Who belongs to which gang, and whether it is complete."""

from collections import Counter
from collections.abc import Collection, Sequence

from placement_worker.cluster.task import Task
from placement_worker.events.limits import MAX_GANG_COMPARISONS
from placement_worker.events.model import Comparison, TaskAdopt, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import attribute_name
from placement_worker.rules.constraints import costly_comparisons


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
        self.standings: Counter[tuple[int, bool]] = Counter()  # of placed members: priority, and if preemptible
        self.weight = 0  # of the waiting members, which are announced, placed and failed in one step
        self.comparisons: Counter[Comparison] = Counter()  # the costly ones, of the same members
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

    def weigh(self, task: Task, sign: int) -> None:
        self.weight += sign * task.weight
        for comparison in costly_comparisons(task.request.spec):
            self.comparisons[comparison] += sign
            if not self.comparisons[comparison]:
                del self.comparisons[comparison]

    def without_adoptions_after(self, time: int) -> "GangState":
        earlier = GangState(self.identity)
        earlier.waiting = self.waiting
        for name, task in self.placed.items():
            if type(task.request) is not TaskAdopt or task.arrived_at <= time:
                earlier.placed[name] = task
        earlier.recount_leaving()
        return earlier

    def recount_leaving(self) -> None:
        self.leaving.clear()
        for member in self.waiting.values():
            self.note_leaving(member.request, 1)

    def fault(self, request: TaskRequest) -> str | None:
        """Why the request can't join, if it can't."""
        members = (task for group in (self.waiting, self.placed) for task in group.values())
        other = next((task.request for task in members if task.request.task != request.task), None)
        if other is None or request.gang is None:
            return None
        for (field, own), (_, theirs) in zip(_terms(request), _terms(other), strict=True):
            if own != theirs:
                return f"{field}: is {own}, but {theirs} for the rest of gang {request.gang.name}"
        earlier = self.waiting.get(request.task)
        staying = [] if earlier is None else _ids(replaced_by(earlier.request, self.placed))
        going = _ids(replaced_by(request, self.placed))
        count = self.count + (earlier is None)
        count += sum(self.leaving[task] == 1 and task not in going for task in staying)
        count -= sum(task not in self.leaving for task in going)
        if count > request.gang.size:
            return f"gang.size: gang {request.gang.name} already has its {request.gang.size} members"
        return None


class Gangs:
    def __init__(self) -> None:
        self.by_name: dict[tuple[str | None, str], GangState] = {}
        self.mixed: set[GangState] = set()  # those whose placed members differ in standing, as adopted ones may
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

    def is_mixed(self, task: Task) -> bool:
        return self.of(task.request) in self.mixed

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

    def check(self, request: TaskRequest, now: int, weight: int, most: int) -> None:
        """Refuse a request that doesn't suit its gang. An earlier attempt that waits is about to give way to it."""
        gang = self.of(request)
        fault = None if gang is None else gang.fault(request)
        if fault is not None and gang is not None and request.progress is not None:
            # It was accepted once. Adoptions are not checked, and those made since then may have changed the gang.
            fault = gang.without_adoptions_after(now - request.progress.waited).fault(request)
        if fault is not None:
            raise Rejection("invalid", fault)
        earlier = None if gang is None else gang.waiting.get(request.task)
        if gang is not None and gang.weight - (0 if earlier is None else earlier.weight) + weight > most:
            problem = f"the waiting members' rules and metadata are past the limit of {most / 1024:,.0f} MiB"
            raise Rejection("too_large", f"gang: {problem}")
        new = (
            () if gang is None else [each for each in costly_comparisons(request.spec) if each not in gang.comparisons]
        )
        if gang is not None and new and len(gang.comparisons) + len(new) > MAX_GANG_COMPARISONS:
            problem = f"the waiting members may have {MAX_GANG_COMPARISONS} different patterns and ranges in all"
            raise Rejection("too_large", f"gang: {problem}")

    def add_waiting(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=True)
        gang.waiting[task.request.task] = task
        gang.weigh(task, 1)
        gang.note_leaving(task.request, 1)

    def remove_waiting(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=True)
        del gang.waiting[task.request.task]
        gang.weigh(task, -1)
        gang.note_leaving(task.request, -1)

    def add_placed(self, task: Task) -> None:
        gang = self._touch(task.request, waiting_changed=False)
        gang.placed[task.request.task] = task
        if isinstance(task.request, TaskAdopt):  # a waiting member may have named it already
            gang.recount_leaving()
        self._note_standing(gang, task, 1)

    def remove_placed(self, task: Task) -> bool:
        """True if the members that stay may now be easier to preempt."""
        gang = self._touch(task.request, waiting_changed=False)
        del gang.placed[task.request.task]
        gang.leaving.pop(task.request.task, None)
        was_mixed = gang in self.mixed
        return self._note_standing(gang, task, -1) and was_mixed

    def _note_standing(self, gang: GangState, task: Task, sign: int) -> bool:
        """True if that was the last member with its standing."""
        standing = task.request.spec.priority, task.request.spec.preemptible
        gang.standings[standing] += sign
        if last := not gang.standings[standing]:
            del gang.standings[standing]
        if len(gang.standings) > 1:
            self.mixed.add(gang)
        else:
            self.mixed.discard(gang)
        return last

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
