"""Who belongs to which gang, whether it is complete, and which of its waiting members it needs."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

from placement_worker.cluster.task import Task
from placement_worker.engine.state.units import Unit, replaced_by
from placement_worker.events.limits import MAX_GANG_COMPARISONS
from placement_worker.events.model import DEFAULT_QUEUE, Amounts, Comparison, Spec, TaskAdopt, TaskRef, TaskRequest
from placement_worker.events.rejection import Rejection
from placement_worker.events.values import attribute_name, show
from placement_worker.rules.constraints import costly_comparisons


class GangState:
    """The members of one gang: waiting ones in order of arrival, placed ones in order of placement."""

    def __init__(self, identity: tuple[str | None, str]) -> None:
        self.identity = identity
        self.waiting: dict[str, Task] = {}
        self.placed: dict[str, Task] = {}
        self.leaving: Counter[str] = Counter()  # placed members, with how many waiting ones replace each
        self.named: Counter[TaskRef] = Counter()  # by the `replaces` of waiting members
        self.kinds: Counter[tuple[Amounts, Spec]] = Counter()  # of the waiting members
        self.weight = 0  # of the waiting members, which are announced, placed and failed in one step
        self.comparisons: Counter[Comparison] = Counter()  # the costly ones, of the same members

        # As of the last review.
        self.complete = False
        self.needs = 0  # how many of the first waiting members go together; if it is complete, the rest are extras
        self.unit: Unit | None = None  # those members, once someone has asked for them
        self.unit_broken = False  # one of them has left since
        self.leader: Task | None = None  # the first of them, while it goes before the other tasks of its priority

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

    @property
    def is_growing(self) -> bool:
        """It has its `min`, so each waiting member is tried alone."""
        return self.complete and not self.needs

    @property
    def needed(self) -> Unit:
        if self.unit is None:
            self.unit = Unit(list(islice(self.waiting.values(), self.needs)))
        return self.unit

    def is_extra(self, member: Task) -> bool:
        return self.complete and self.needs < len(self.waiting) and (not self.needs or member not in self.needed)

    def recount(self) -> None:
        self.complete, self.needs = False, 0
        if self.waiting and (gang := self.first.request.gang) is not None and self.count >= (gang.min or gang.size):
            staying = len(self.placed) - len(self.leaving)
            self.complete, self.needs = True, len(self.waiting) if gang.min is None else max(0, gang.min - staying)

    def note_leaving(self, request: TaskRequest, sign: int) -> None:
        for old in replaced_by(request, self.placed):
            self.leaving[old.request.task] += sign
            if not self.leaving[old.request.task]:
                del self.leaving[old.request.task]

    def weigh(self, task: Task, sign: int) -> None:
        self.weight += sign * task.weight
        kind = task.request.resources, task.request.spec
        self.kinds[kind] += sign
        if not self.kinds[kind]:
            del self.kinds[kind]
        if (named := task.request.replaces) is not None:
            self.named[named] += sign
            if not self.named[named]:
                del self.named[named]
        for comparison in costly_comparisons(task.request.spec):
            self.comparisons[comparison] += sign
            if not self.comparisons[comparison]:
                del self.comparisons[comparison]

    def check_weight(self, more: int, most: int) -> None:
        if self.weight + more > most:
            problem = f"the waiting members' rules and metadata are past the limit of {most / 1024:,.0f} MiB"
            raise Rejection("too_large", f"gang: {problem}")

    def without_adoptions_since(self, time: int) -> "GangState":
        earlier = GangState(self.identity)
        earlier.waiting = self.waiting
        for name, task in self.placed.items():
            if type(task.request) is not TaskAdopt or task.arrived_at < time:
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
        if (request.gang, request.spec, request.queue) != (other.gang, other.spec, other.queue):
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
        self.touched: dict[GangState, None] = {}  # since the last `take_touched`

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

    def restore_order(self, request: TaskRequest) -> None:
        """Of one gang, after members were taken out and put back."""
        if (gang := self.of(request)) is not None:
            gang.placed = dict(sorted(gang.placed.items(), key=lambda item: item[1].order))
            gang.waiting = dict(sorted(gang.waiting.items(), key=lambda item: item[1].arrival))
            gang.recount_leaving()

    def take_touched(self) -> list[GangState]:
        """The gangs that have changed and still have members."""
        touched = []
        for gang in self.touched:
            if gang.waiting or gang.placed:
                touched.append(gang)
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
            fault = gang.without_adoptions_since(now - request.progress.waited).fault(request)
        if fault is not None:
            raise Rejection("invalid", fault)
        earlier = None if gang is None else gang.waiting.get(request.task)
        if gang is not None:
            gang.check_weight(weight - (0 if earlier is None else earlier.weight), most)
        new = (
            () if gang is None else [each for each in costly_comparisons(request.spec) if each not in gang.comparisons]
        )
        if gang is not None and new and len(gang.comparisons) + len(new) > MAX_GANG_COMPARISONS:
            problem = f"the waiting members may have {MAX_GANG_COMPARISONS} different patterns and ranges in all"
            raise Rejection("too_large", f"gang: {problem}")

    def add_waiting(self, task: Task) -> None:
        gang = self._touch(task.request)
        gang.waiting[task.request.task] = task
        gang.weigh(task, 1)
        gang.note_leaving(task.request, 1)

    def remove_waiting(self, task: Task) -> None:
        gang = self._touch(task.request)
        del gang.waiting[task.request.task]
        gang.weigh(task, -1)
        gang.note_leaving(task.request, -1)
        gang.unit_broken |= gang.unit is not None and task in gang.unit
        if task is gang.leader:
            gang.leader = None

    def add_placed(self, task: Task) -> None:
        gang = self._touch(task.request)
        gang.placed[task.request.task] = task
        if isinstance(task.request, TaskAdopt) or (gang.named and task.ref in gang.named):
            gang.recount_leaving()

    def remove_placed(self, task: Task) -> None:
        gang = self._touch(task.request)
        del gang.placed[task.request.task]
        gang.leaving.pop(task.request.task, None)

    def _touch(self, request: TaskRequest) -> GangState:
        assert request.gang is not None
        gang = self.of(request)
        if gang is None:
            gang = GangState((request.job, request.gang.name))
            self.by_name[gang.identity] = gang
        self.touched[gang] = None
        return gang


def _ids(tasks: Sequence[Task]) -> list[str]:
    return [task.request.task for task in tasks]


def _quoted(attribute: str | None) -> str:
    return "not set" if attribute is None else f'"{attribute_name(attribute)}"'


def _terms(request: TaskRequest) -> list[tuple[str, object]]:
    gang = request.gang
    assert gang is not None
    return [
        ("gang.size", gang.size),
        ("gang.min", gang.min or gang.size),
        ("gang.within", _quoted(gang.within)),
        ("gang.compact", _quoted(gang.compact)),
        ("priority", request.spec.priority),
        ("preemptible", str(request.spec.preemptible).lower()),
        ("queue", show(request.queue or DEFAULT_QUEUE)),
    ]
