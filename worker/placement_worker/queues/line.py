"""One queue's placed tasks in a line: non-preemptible ones first, then by priority, then oldest.

A gang is one *entry*, in the place of its oldest member. Its members beyond `min` are entries of their own.
"""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.gangs import GangId, gang_id
from placement_worker.cluster.task import Task
from placement_worker.events.model import Amounts, Spec
from placement_worker.queues.levels import BORROWED, GUARANTEED, Use, add_to

Band: TypeAlias = tuple[bool, int]
"""The tasks that only age tells apart: whether they are preemptible, and their priority negated."""
_Key: TypeAlias = tuple[bool, int, int, int]  # the band, the `order` of the entry's oldest task, and its own

# The table's columns. `_CORE` is the entry of an extra's gang.
ROW, PRIORITY, PREEMPTIBLE, _ENTRY, _CORE, IS_GUARANTEED, AMOUNTS = range(7)
_EXACT_SUMS = 2**62


def band_of(spec: Spec) -> Band:
    return spec.preemptible, -spec.priority


class Line:
    """Adding a task at the end takes no pass over it. After any other change, it is worked out again when asked."""

    def __init__(self, guarantee: Use, resources: Sequence[str]) -> None:
        self.guarantee = guarantee
        self.use: Use = {}
        self.firm: Use = {}  # of the tasks that aren't preemptible
        self.tasks: list[Task] = []
        self.names = [*resources, *(name for name in guarantee if name not in resources)]  # from `AMOUNTS` on
        self.guarantee_version = 0  # rises whenever more or less of the guarantee may be left

        # For whoever waits to evict, who also resets them.
        self.shifted = False  # a placed task's level may have risen
        self.demoted = False  # a guaranteed task is now borrowed

        self._named = [AMOUNTS + self.names.index(name) for name in guarantee]
        self._keys: list[_Key] = []
        self._key_of: dict[Task, _Key] = {}
        self._table: Column = np.zeros((4, AMOUNTS + len(self.names)), np.int64)
        self._bands: dict[Band, Use] = {}
        self._gangs: dict[tuple[GangId | None, Band], dict[Task, None]] = {}  # oldest first
        self._stale_gangs: dict[tuple[GangId | None, Band], None] = {}
        self._newest = 0
        self._judged = True  # `IS_GUARANTEED` is up to date
        self._left: dict[Band, Use] = {}
        self._through: Column | None = None
        self._last_borrowed: tuple[Task, Use] | None = None

    # Changes

    def add(self, task: Task) -> None:
        request, is_newest = task.request, task.order > self._newest  # else it has been updated
        self._newest = max(self._newest, task.order)
        band, entry, core = band_of(request.spec), task.order, 0
        if request.gang is not None:
            members = self._gangs.setdefault((gang_id(request), band), {})
            members[task] = None
            entry, core = _entry_of(task, len(members) - 1, next(iter(members)))
            if not is_newest:
                self._stale_gangs[gang_id(request), band] = None
        guaranteed = is_newest and request.gang is None and self._take_guarantee(band, request.resources)
        at_end = self._insert(task, entry, core, guaranteed) and is_newest and request.gang is None
        self._book(task, band, 1)
        self.shifted |= not at_end
        if self.guarantee and not at_end:
            self._judged = False
            if request.gang is not None or not is_newest:
                self._forget_left(band)
        elif self.guarantee and not guaranteed:
            self._last_borrowed = task, dict(self.use)

    def remove(self, task: Task) -> None:
        request, band = task.request, band_of(task.request.spec)
        was_guaranteed = self._delete(task)
        self._book(task, band, -1)
        if request.gang is not None:
            key = gang_id(request), band
            del self._gangs[key][task]
            if self._gangs[key]:
                self._stale_gangs[key] = None
                self.shifted = True
            else:
                del self._gangs[key]
                self._stale_gangs.pop(key, None)
        if not self.guarantee:
            return
        # A borrowed task took nothing of the guarantee, so the others' verdicts stand.
        if self._judged and not (was_guaranteed or request.gang or self._gangs) and self._ends_borrowed():
            self._last_borrowed = self.tasks[-1], dict(self.use)
        else:
            self._judged = False
            self._forget_left(band)

    def _ends_borrowed(self) -> bool:
        return bool(self.tasks) and not self._table[len(self.tasks) - 1, IS_GUARANTEED]

    def _take_guarantee(self, band: Band, needs: Amounts) -> bool:
        if not self.guarantee or not fits(needs, left := self.left(band)):
            return False
        self._forget_left(band)
        taken = dict(needs)
        self._left[band] = {name: amount - taken.get(name, 0) for name, amount in left.items()}
        return True

    def _forget_left(self, band: Band) -> None:
        self.guarantee_version += 1
        self._left = {other: left for other, left in self._left.items() if other < band}

    def _book(self, task: Task, band: Band, sign: int) -> None:
        resources = task.request.resources
        add_to(self.use, resources, sign)
        add_to(use := self._bands.setdefault(band, {}), resources, sign)
        if not use:
            del self._bands[band]
        if not band[0]:
            add_to(self.firm, resources, sign)

    def _insert(self, task: Task, entry: int, core: int, guaranteed: bool) -> bool:
        """Whether it went at the end."""
        spec, count, needs = task.request.spec, len(self.tasks), dict(task.request.resources)
        key = self._key_of[task] = spec.preemptible, -spec.priority, entry, task.order
        index = bisect_left(self._keys, key)
        if count == len(self._table):
            self._table = np.concatenate((self._table, self._table))
        if index < count:
            self._table[index + 1 : count + 1] = self._table[index:count]
        amounts = [needs.get(name, 0) for name in self.names]
        self._table[index] = task.row, spec.priority, spec.preemptible, entry, core, guaranteed, *amounts
        self._keys.insert(index, key)
        self.tasks.insert(index, task)
        self._through = None
        return index == count

    def _delete(self, task: Task) -> bool:
        """Whether it was guaranteed, when last judged."""
        index, count = bisect_left(self._keys, self._key_of.pop(task)), len(self.tasks)
        was_guaranteed = bool(self._table[index, IS_GUARANTEED])
        self._table[index : count - 1] = self._table[index + 1 : count]
        del self._keys[index], self.tasks[index]
        self._through = None
        return was_guaranteed

    # Questions

    def members(self, gang: GangId | None, band: Band) -> dict[Task, None]:
        if (gang, band) in self._stale_gangs:
            self._regroup()
        return self._gangs.get((gang, band), {})

    def through_band(self, band: Band) -> Use:
        """The use of the line up to the end of the band. It must not be changed."""
        if not self._keys or self._keys[-1][:2] <= band:
            return self.use
        total: Use = {}
        for other, use in self._bands.items():
            if other <= band:
                add_to(total, tuple(use.items()), 1)
        return total

    def left(self, band: Band) -> Use:
        """What the guaranteed tasks up to the end of the band leave of each named resource."""
        if band not in self._left:
            table = self.table()[: bisect_left(self._keys, (band[0], band[1] + 1))]
            taken = (table[:, IS_GUARANTEED] @ table[:, self._named]).tolist()
            self._left[band] = {name: most - it for (name, most), it in zip(self.guarantee.items(), taken, strict=True)}
        return self._left[band]

    def standing(self, task: Task) -> tuple[int, Use]:
        """Whether it is guaranteed or borrowed, and the use of the line up to the end of its entry."""
        table, index = self.table(), bisect_left(self._keys, self._key_of[task])
        use = dict(zip(self.names, self.through()[index].tolist(), strict=True))
        return GUARANTEED if table[index, IS_GUARANTEED] else BORROWED, use

    def is_guaranteed(self, task: Task) -> bool:
        return bool(self.guarantee and self.table()[bisect_left(self._keys, self._key_of[task]), IS_GUARANTEED])

    def last_borrowed(self) -> tuple[Task, Use] | None:
        """The task with the worst rank, if any is borrowed, and the use of the line up to it."""
        if not self.guarantee:
            return (self.tasks[-1], self.use) if self.tasks else None
        self.table()
        return self._last_borrowed

    def table(self) -> Column:
        """A row for each task, in the line's order."""
        if self._stale_gangs:
            self._regroup()
        table = self._table[: len(self.tasks)]
        if not self._judged:
            self._judged = True
            self._judge(table)
        return table

    def through(self) -> Column:
        """For each task, the use of the line up to the end of its entry."""
        if self._through is None:
            table = self._table[: len(self.tasks)]
            exact = np.int64 if max(self.use.values(), default=0) < _EXACT_SUMS else object
            self._through = table[:, AMOUNTS:].cumsum(axis=0, dtype=exact)
            if self._gangs:
                ends = _ends(table)
                self._through = np.repeat(self._through[ends], np.diff(ends, prepend=-1), axis=0)
        return self._through

    def _regroup(self) -> None:
        """A member has left or changed, so the gang may be younger, and an extra may now be part of its `min`."""
        for key in self._stale_gangs:
            members = self._gangs[key] = dict.fromkeys(sorted(self._gangs[key], key=attrgetter("order")))
            oldest = next(iter(members))
            for index, task in enumerate(members):
                entry, core = _entry_of(task, index, oldest)
                row = self._table[bisect_left(self._keys, self._key_of[task])]
                if (entry, core) != (row[_ENTRY], row[_CORE]):
                    self._insert(task, entry, core, self._delete(task))
        self._stale_gangs.clear()

    def _judge(self, table: Column) -> None:
        needs = table[:, self._named].astype(self.through().dtype, copy=False)
        most = np.array(list(self.guarantee.values()), needs.dtype)
        if self._gangs:
            ends = _ends(table)
            sizes = np.diff(ends, prepend=-1)
            entries = table[ends]
            verdicts = _within(np.add.reduceat(needs, ends - sizes + 1), most, entries[:, _ENTRY], entries[:, _CORE])
            verdicts = np.repeat(verdicts, sizes)
        else:
            verdicts = _within(needs, most, None, None)
        self.demoted |= bool((table[:, IS_GUARANTEED] > verdicts).any())
        table[:, IS_GUARANTEED] = verdicts
        self._last_borrowed = None
        if len(borrowed := np.flatnonzero(~verdicts)):
            last = int(borrowed[-1])
            self._last_borrowed = self.tasks[last], dict(zip(self.names, self.through()[last].tolist(), strict=True))


def fits(needs: Amounts, left: Use) -> bool:
    """Whether they are guaranteed: some are named, and all that are named fit what is left."""
    named = [amount <= left[name] for name, amount in needs if name in left]
    return bool(named) and all(named)


def _entry_of(member: Task, index: int, oldest: Task) -> tuple[int, int]:
    gang = oldest.request.gang
    return (oldest.order, 0) if gang is None or gang.min is None or index < gang.min else (member.order, oldest.order)


def _ends(table: Column) -> Column:
    """The last row of each entry."""
    return np.flatnonzero(np.diff(table[:, _ENTRY], append=0))


def _within(needs: Column, left: Column, entries: Column | None, cores: Column | None) -> Column:
    """Which entries fit what those before them leave. Each pass takes a whole run of them."""
    verdicts = np.zeros(len(needs), np.bool_)
    rest = np.flatnonzero(needs.any(axis=1))
    while len(rest):
        if entries is not None and cores is not None and cores[rest].any():
            alive = np.concatenate(([0], entries[verdicts], entries[rest]))
            rest = rest[np.isin(cores[rest], alive)]
        sums = needs[rest].cumsum(axis=0)
        count = np.count_nonzero((sums <= left).all(axis=1))
        verdicts[rest[:count]] = True
        left, rest = left - sums[count - 1] if count else left, rest[count + 1 :]
        rest = rest[(needs[rest] <= left).all(axis=1)]
    return verdicts
