"""What some alike members ask of the nodes, and how many of them each node could take.

It is read from the columns, and never counts too few places. So too few places prove that the members don't fit.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from msgspec import Struct

from placement_worker.cluster.attributes import MISSING
from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.columns import Column, ResourceColumns
from placement_worker.cluster.gpu_states import WHOLE
from placement_worker.cluster.task import NO_REACH
from placement_worker.events.model import GPU, UNIT
from placement_worker.rules.filter import Quota, Scope, passing
from placement_worker.selection.classes import SchedulingClass

_PLENTY = 2**30  # places on one node; sums over all nodes stay exact as floats
GPU_ROOM = "gpu room"  # the dimension that adds up the room on all of a node's devices


class Need(Struct, frozen=True):
    """One dimension: what a member takes of it, and what each row has."""

    amount: int
    room: Column


class Allowance(Struct, frozen=True):
    """How many more members each domain of a quota may take."""

    codes: Column
    left: Column


class Alike(Struct, frozen=True):
    kind: SchedulingClass
    count: int
    job: str | None
    only: Column | None  # the rows open to them, while they hold out for a node


class Demand:
    """Its columns have the rows of `Cluster.every`. Equal keys name one dimension for all the members of a gang."""

    def __init__(self, cluster: Cluster, alike: Alike, allowed: Any, room: ResourceColumns) -> None:
        self.count, self.kind, self._cluster = alike.count, alike.kind, cluster
        self.needs = _needs(cluster, alike.kind, room)
        self.allowances: dict[Hashable, Allowance] = {}
        self.places: Column = allowed * np.int64(_PLENTY)
        if alike.only is not None:
            self.places = self.places * np.isin(np.arange(len(self.places)), alike.only)

    @classmethod
    def on_free_room(cls, cluster: Cluster, alike: Alike) -> "Demand":
        kind, rows = alike.kind, cluster.every
        allowed = passing([*kind.compiled.static, *kind.room], rows) & _may_pass(alike, NO_REACH, rows)
        demand = cls(cluster, alike, allowed, cluster.free)
        bound = kind.is_bound(rows)
        demand._keep_to_reservations(bound)
        if 0 < kind.gpu < UNIT:
            states = cluster.gpu_states()
            gaps = states.gaps[:, rows]
            shares = (gaps[0] - WHOLE) * (UNIT // kind.gpu) + (gaps[1:] // kind.gpu).sum(axis=0)
            for row in np.flatnonzero(bound & allowed).tolist():
                shares[row] = sum(max(0, room) // kind.gpu for room in cluster.room_beside(row).devices)
            demand.needs |= {
                (GPU_ROOM, kind.gpu): Need(1, shares),
                GPU_ROOM: Need(kind.gpu, states.gpu_room[rows].copy()),
            }
        return demand._counted(True)

    @classmethod
    def after_evictions(cls, cluster: Cluster, alike: Alike, room: ResourceColumns, reach: int) -> "Demand":
        """`room` is what there is once all the tasks below `reach` are gone."""
        kind, rows, index = alike.kind, cluster.every, cluster.preemptible
        index.refresh(cluster.at_row, ())
        has_victims = index.lowest[rows] < reach
        allowed = passing(kind.compiled.static, rows) & _may_pass(alike, reach, rows)
        demand = cls(cluster, alike, allowed & (has_victims | passing(kind.room, rows) if kind.room else True), room)
        demand._keep_to_reservations(kind.is_bound(rows) & ~has_victims)
        return demand._counted(not index.has_any_of(alike.job, reach))

    @classmethod
    def to_reserve(cls, cluster: Cluster, alike: Alike, room: ResourceColumns, unreserved: Column) -> "Demand":
        rows = cluster.every
        allowed = passing(alike.kind.compiled.static, rows) & _may_pass(alike, NO_REACH, rows) & unreserved[rows]
        return cls(cluster, alike, allowed, room)._counted(True)

    @classmethod
    def on_empty_nodes(cls, cluster: Cluster, alike: Alike) -> "Demand":
        allowed = passing(alike.kind.compiled.static, cluster.every)
        return cls(cluster, Alike(alike.kind, alike.count, None, None), allowed, cluster.capacity)._counted(False)

    def _keep_to_reservations(self, bound: Any) -> None:
        if bound.any():
            for key, beside in _needs(self._cluster, self.kind, self._cluster.reservations.left).items():
                self.needs[key] = Need(beside.amount, np.where(bound, beside.room, self.needs[key].room))

    def _counted(self, tasks_stay: bool) -> "Demand":
        """Add the quotas, with or without the tasks that count towards them now, and work out the places."""
        for each in self.kind.compiled.dynamic:
            if each.quota is not None:
                self._add_quota(each.quota, each.scope, tasks_stay)
        for need in self.needs.values():
            self.places = np.minimum(self.places, np.maximum(need.room, 0) // need.amount)
        return self

    def _add_quota(self, quota: Quota, scope: Scope, tasks_stay: bool) -> None:
        tally = quota.tally
        left = np.maximum(quota.limit - tally.counts * tasks_stay, 0)
        left[MISSING] = 0
        codes = tally.domains.codes[self._cluster.every]
        self.places = np.minimum(self.places, left[codes])
        if scope is Scope.NODE:
            self.needs[tally.group, quota.limit, scope] = Need(1, left[codes])
        else:
            self.allowances[quota.by, tally.group, quota.limit] = Allowance(codes, left)


def _may_pass(alike: Alike, reach: int, rows: slice) -> Any:
    mask = True
    for each in alike.kind.compiled.dynamic:
        mask = mask & each.may_pass_in_gang(rows, alike.job, reach)
    return mask


def _needs(cluster: Cluster, kind: SchedulingClass, room: ResourceColumns) -> dict[Hashable, Need]:
    rows, spec = cluster.every, kind.compiled.spec
    needs: dict[Hashable, Need] = {}
    for each in kind.compiled.resource_filters(kind.needs, room):
        available = np.array(each.available(rows))  # a copy, as tries go on to change the columns
        if each.resource != GPU:
            needs[each.resource, spec.revocable] = Need(each.need, available)
        elif each.need >= UNIT:
            needs[GPU, False] = needs[GPU_ROOM] = Need(each.need, available)
        else:  # the column has only the largest need that fits, so any device may have room
            devices = cluster.capacity.amounts.get(GPU, room.nothing)[rows] // UNIT * (available >= each.need)
            needs[GPU_ROOM, each.need] = Need(1, devices * (UNIT // each.need))
            needs[GPU_ROOM] = Need(each.need, devices * UNIT)
    if spec.ports:
        needs["ports"] = Need(spec.ports, room.ports[rows].copy())
    if spec.static_ports:
        needs["ports", spec.static_ports] = Need(1, room.nothing[rows] + 1)
    return needs
