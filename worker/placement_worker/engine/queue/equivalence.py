"""Unschedulable tasks that are alike form one equivalence class: if the first can't be placed, neither can the rest."""

from collections import Counter
from collections.abc import Hashable
from enum import IntFlag, auto
from itertools import count

import numpy as np
from msgspec import Struct
from sortedcontainers import SortedKeyList

from placement_worker.cluster.columns import Column, grown
from placement_worker.cluster.task import NEVER, NO_REACH, Position, Task
from placement_worker.engine.queue.active import position_of
from placement_worker.events.model import Amounts, TaskRequest
from placement_worker.rules.rule import Subscription

_COLUMNS = (
    "helped_by",
    "priority",
    "first_arrival",
    "last_arrival",
    "rules",
    "at_once",
    "reach",
    "standing",
    "runtime",
)

_STALE_LEAVERS = 16


class HelpedBy(IntFlag):
    NOTHING = 0
    ROOM = auto()  # room is freed
    NODES = auto()  # a node changes; no node could take it even if empty
    RESERVATION = auto()  # a reservation becomes possible


class Wants(Struct, frozen=True):
    """What a change must offer to be of any use to a class, and what lets the class use room that isn't free."""

    needs: Amounts
    at_once: int  # how many times its needs must fit: a gang's members
    reach: int  # it may evict the tasks below this priority
    standing: int  # holders with a reach above this let it use their room
    runtime: int  # its `max_runtime`, or `NEVER`


class EquivalenceClass:
    __slots__ = ("helped_by", "is_notified", "key", "needs", "probe", "rules", "slot", "subscriptions", "tasks")

    def __init__(self, key: Hashable, probe: TaskRequest | None, rules: Hashable | None) -> None:
        self.key = key
        self.probe = probe  # a request that stands for all of them; None for some gangs
        self.rules = rules  # equal for classes that differ only in their needs; None if its view of the cell is its own
        self.tasks: SortedKeyList[Task, Position] = SortedKeyList(key=position_of)
        self.subscriptions: tuple[Subscription, ...] = ()
        self.needs: Amounts = ()
        self.helped_by = HelpedBy.NOTHING
        self.is_notified = False  # since its first task last missed
        self.slot = -1

    @property
    def first(self) -> Task:
        return self.tasks[0]

    def after(self, position: Position) -> Task | None:
        if (first := self.tasks[0]).position > position:  # as it mostly is, and this is much quicker
            return first
        return next(self.tasks.irange_key(position, inclusive=(False, True)), None)

    def keeps_waits_in_order(self, task: Task) -> bool:
        """Whether those ahead of it have waited longer, and those behind less. Only `progress` can upset that."""
        ahead = next(self.tasks.irange_key(max_key=task.position, inclusive=(True, False), reverse=True), task)
        return ahead.arrived_at <= task.arrived_at <= (self.after(task.position) or task).arrived_at


class ClassTable:
    """The classes as columns, so that finding those that a change may help takes no loop over them."""

    def __init__(self, need_columns: int) -> None:
        self.classes: list[EquivalenceClass | None] = []
        self.helped_by: Column = np.zeros(8, np.uint8)
        self.priority: Column = np.zeros(8, np.int64)
        self.first_arrival: Column = np.zeros(8, np.int64)
        self.last_arrival: Column = np.zeros(8, np.int64)
        self.rules: Column = np.zeros(8, np.int64)  # a number for each distinct value of `EquivalenceClass.rules`
        self.at_once: Column = np.zeros(8, np.int64)  # this and the next three are from `Wants`
        self.reach: Column = np.zeros(8, np.int64)
        self.standing: Column = np.zeros(8, np.int64)
        self.runtime: Column = np.zeros(8, np.int64)
        self.needs: dict[str, Column] = {}
        self.waiting_for_room = self.waiting_for_nodes = self.waiting_to_reserve = 0
        self.gangs = 0  # classes that need several places at once
        self._need_columns = need_columns
        self._need_users: Counter[str] = Counter()
        self._rule_numbers: dict[Hashable, list[int]] = {}  # each one's number, and how many classes have it
        self._numbers = count()
        self._unused: list[int] = []
        self._leavers = 0
        self._least: tuple[dict[str, int], int] | None = None

    def add(self, new: EquivalenceClass, wants: Wants) -> None:
        if not self._unused:
            self._unused.append(len(self.classes))
            self.classes.append(None)
            if len(self.classes) > len(self.priority):
                self._grow(2 * len(self.priority))
        slot = new.slot = self._unused.pop()
        self.classes[slot] = new
        numbered = self._rule_numbers.setdefault(new.rules or new, [next(self._numbers), 0])
        numbered[1] += 1
        self.rules[slot], self.at_once[slot] = numbered[0], wants.at_once
        self.gangs += wants.at_once > 1
        self.reach[slot], self.standing[slot], self.runtime[slot] = wants.reach, wants.standing, wants.runtime
        for name, amount in wants.needs:
            if name not in self.needs and len(self.needs) < self._need_columns:
                self.needs[name] = np.zeros(len(self.priority), np.int64)
            if name in self.needs:
                self.needs[name][slot] = amount
                self._need_users[name] += 1
                new.needs += ((name, amount),)

    def remove(self, old: EquivalenceClass) -> None:
        self.mark(old, HelpedBy.NOTHING)
        numbered = self._rule_numbers[old.rules or old]
        numbered[1] -= 1
        if not numbered[1]:
            del self._rule_numbers[old.rules or old]
        for name, _ in old.needs:
            self.needs[name][old.slot] = 0
            self._need_users[name] -= 1
            if not self._need_users[name]:
                del self.needs[name], self._need_users[name]
        self.gangs -= self.at_once.item(old.slot) > 1
        self.classes[old.slot] = None
        self._unused.append(old.slot)

    def mark(self, found: EquivalenceClass, helped_by: HelpedBy) -> None:
        before = found.helped_by
        if helped_by == before:
            return
        if room := (HelpedBy.ROOM in helped_by) - (HelpedBy.ROOM in before):
            self.waiting_for_room += room
            self._revise_least(found, room > 0)
        self.waiting_for_nodes += (HelpedBy.NODES in helped_by) - (HelpedBy.NODES in before)
        self.waiting_to_reserve += (HelpedBy.RESERVATION in helped_by) - (HelpedBy.RESERVATION in before)
        self.helped_by[found.slot] = found.helped_by = helped_by

    def note_ends(self, found: EquivalenceClass) -> None:
        level, self.first_arrival[found.slot] = found.tasks[0].position
        self.priority[found.slot], self.last_arrival[found.slot] = -level, found.tasks[-1].position[1]

    def helped(self, by: HelpedBy) -> Column:
        mask: Column = (self.helped_by & int(by)).astype(np.bool_)
        return mask

    def least_needs(self) -> tuple[dict[str, int], int]:
        """Of the classes that wait for room: the least that any needs of each resource, and the longest reach."""
        if self._least is None:
            waits = self.helped(HelpedBy.ROOM)
            needs = {name: int(column.min(where=waits, initial=NEVER)) for name, column in self.needs.items()}
            self._least = needs, int(self.reach.max(where=waits, initial=NO_REACH))
        return self._least

    def _revise_least(self, found: EquivalenceClass, joins: bool) -> None:
        """It starts or stops waiting for room. If `least_needs` is too low for a while, that only costs tests."""
        if self._least is not None:
            (least, reach), needs = self._least, dict(found.needs)
            is_inside = least.keys() == self.needs.keys() and self.reach.item(found.slot) <= reach
            if not is_inside or any(needs.get(name, 0) < amount for name, amount in least.items()):
                self._least = None
            elif not joins:
                self._leavers += 1
                if self._leavers % _STALE_LEAVERS == 0:
                    self._least = None

    def _grow(self, length: int) -> None:
        for name in _COLUMNS:
            setattr(self, name, grown(getattr(self, name), length))
        self.needs = {name: grown(column, length) for name, column in self.needs.items()}
