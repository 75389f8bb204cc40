"""Finds the nodes that a unit could reserve: those that hold it at a given time, or else the closest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.outlook import Outlook
from placement_worker.cluster.room import Room
from placement_worker.cluster.task import Task
from placement_worker.engine.scheduling.placement import open_rows
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.scheduling.search import Found, Seating, search_values
from placement_worker.rules.filter import passing
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.explain import shortfall


class Claim(Seating):
    """Gives each member the node that is closest to taking it. Use it in a `with` of its plan, and only once."""

    def __init__(self, prospect: Prospect, plan: Plan) -> None:
        self._prospect, self._plan, self._cluster = prospect, plan, prospect.state.cluster
        self._room_columns = self._cluster.capacity
        self._counting = prospect.has_counting_rules
        self._seats: dict[Task, int] = {}
        self._taken: dict[int, list[Task]] = {}
        self._rooms: dict[int, Room] = {}
        self._ranked: tuple[SchedulingClass, Column | None, Column, Column] | None = None

    def find(self) -> list[int]:
        """A row for each member, or none at all."""
        prospect, members = self._prospect, self._prospect.unit.members
        if len(members) == 1 and prospect.within is None:
            return self.find_alone(None)
        survey = prospect.reservable(self._room_columns)
        if not survey.roomy.any():
            return []
        rows, costs = self._ranking(prospect.class_of(members[0]), None)
        codes = prospect.in_order(
            survey.roomy, rows[np.argsort(costs, kind="stable")[: np.count_nonzero(costs != np.inf)]]
        )
        if not any(self.in_order(members, prospect.rows_of(code)) for code in codes):
            found = search_values(prospect, survey, self, codes)
            prospect.in_doubt |= found is Found.NOTHING
            if found is not Found.SEATS:
                return []
        return [self._seats[task] for task in members]

    def find_alone(self, among: Column | None) -> list[int]:
        return list(self._seats.values()) if self.take(self._prospect.unit.first, among) else []

    def take(self, task: Task, among: Column | None) -> bool:
        kind, among = self._prospect.class_of(task), open_rows(self._cluster, task, self._prospect.cycle, among)
        ranked = self._ranked
        if (
            ranked is None
            or self._counting
            or ranked[0].needs != kind.needs
            or ranked[0].compiled is not kind.compiled
            or ranked[1] is not among
        ):
            ranked = self._ranked = kind, among, *self._ranking(kind, among)
        rows, costs = ranked[2:]
        while len(rows) and costs[index := costs.argmin()] != np.inf:
            row = int(rows[index])
            if row not in self._rooms:  # before any member is assumed there
                self._rooms[row], self._taken[row] = self._room(row), []
            if self._rooms[row].holds([each.request for each in (*self._taken[row], task)]):
                self._seats[task] = row
                self._taken[row].append(task)
                self._assume_regardless(task, row)
                costs[index] = self._costs(kind, row)
                return True
            costs[index] = np.inf
        return False

    def give_up(self) -> None:
        self._taken[self._seats.popitem()[1]].pop()
        self._plan.rollback((len(self._seats), 0))
        self._ranked = None

    def _ranking(self, kind: SchedulingClass, among: Column | None) -> tuple[Column, Column]:
        """The rows in id order, and what each costs. That is infinite where the member can't reserve."""
        cluster, room = self._cluster, self._room_columns
        rows, at = (cluster.whole().rows, cluster.whole().selector) if among is None else (among, among)
        eligible = passing([*kind.compiled.filters, *kind.compiled.resource_filters(kind.needs, room)], at)
        eligible = eligible & (room.ports[at] >= kind.compiled.spec.ports) if kind.compiled.spec.ports else eligible
        eligible = eligible & ~cluster.reservations.ahead_of(self._prospect.cycle.position)[at]
        return rows, np.where(eligible, self._costs(kind, at), np.inf)

    def _room(self, row: int) -> Room:
        return Room.empty(self._cluster.node_at(row))

    def _costs(self, kind: SchedulingClass, rows: Any) -> Any:
        gaps = shortfall(kind, rows)
        for ports in kind.compiled.ports:
            gaps = np.maximum(gaps, ports.shortfall(rows))
        return gaps

    def _assume_regardless(self, task: Task, row: int) -> None:
        """Count the member as placed, so that the next ones see its needs and its counts."""
        if len(self._seats) < len(self._prospect.unit.members):
            self._plan.assume_regardless(task, row)


class TimedClaim(Claim):
    """Takes room that there is at the outlook's horizon. It leaves what is free now, or soonest, for backfill."""

    def __init__(self, prospect: Prospect, plan: Plan, outlook: Outlook) -> None:
        super().__init__(prospect, plan)
        self._outlook, self._room_columns = outlook, outlook.room
        self._members_on = np.zeros(self._cluster.length, np.int64)
        self._free = self._cluster.free.copy() if self._counting else self._cluster.free

    def give_up(self) -> None:
        self._members_on[next(reversed(self._seats.values()))] -= 1
        super().give_up()

    def _room(self, row: int) -> Room:
        node = self._cluster.node_at(row)
        outlook = self._outlook
        return Room(node, self._cluster.gone_by(node, outlook.horizon, outlook.reach, outlook.queue))

    def _costs(self, kind: SchedulingClass, rows: Any) -> Any:
        """0 to 1 for the time until the room is freed, the latest first; 1 more if it takes room that is free now."""
        takes_free_room = False
        later, now = (kind.compiled.resource_filters(kind.needs, room) for room in (self._outlook.room, self._free))
        for then, at_once in zip(later, now, strict=True):
            freed = then.available(rows) - np.maximum(at_once.available(rows), 0)
            takes_free_room = takes_free_room | (freed // then.need <= self._members_on[rows])
        since = self._outlook.horizon - self._outlook.freed_at[rows]
        return takes_free_room + since / (self._outlook.horizon + 1)

    def _assume_regardless(self, task: Task, row: int) -> None:
        self._members_on[row] += 1
        if self._counting:
            super()._assume_regardless(task, row)


def serves(prospect: Prospect, rows: Sequence[int]) -> bool:
    """Whether the members, in order of arrival, could reserve these rows."""
    with Plan(prospect.state) as plan:
        seats = zip(prospect.unit.members, rows, strict=True)
        return prospect.admits(np.array(rows, np.intp)) and Claim(prospect, plan).on_rows(seats)
