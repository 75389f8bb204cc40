"""Chooses the nodes that a task or a gang reserves. A task is taken as a gang of one."""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import structs

from placement_worker.cluster import gpus
from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import Task
from placement_worker.engine.gang_placer import GangPlacer, codes_in_order
from placement_worker.engine.placer import Placer
from placement_worker.engine.state import CellState
from placement_worker.engine.trial import Trial
from placement_worker.events.model import TaskRequest
from placement_worker.rules.checks import passing
from placement_worker.rules.explain import shortfall


class Reserver:
    def __init__(self, state: CellState, trial: Trial, placer: Placer, gang_placer: GangPlacer) -> None:
        self._state, self._cluster, self._trial = state, state.cluster, trial
        self._placer, self._gang_placer = placer, gang_placer

    def review(self, members: Sequence[Task]) -> None:
        """After a try that failed: keep the nodes if they still serve, else choose afresh."""
        reservations, first = self._state.reservations, members[0]
        if first.reserved is not None:
            if self._choose(members, keeping=True):
                return
            reservations.drop(first.key)
        node_ids = self._held_before_export(members)
        if not node_ids and reservations.allowed(first.key):
            node_ids = self._choose(members, keeping=False)
        if node_ids:
            reservations.take(members, node_ids)
            if (roster := self._state.gangs.of(first.request)) is not None:
                roster.holder = first.key

    def _held_before_export(self, members: Sequence[Task]) -> list[str]:
        """The nodes that their `progress` names, if those still serve. It counts once."""
        if not all(task.request.progress and task.request.progress.reserved for task in members):
            return []
        for task in members:
            assert task.request.progress is not None
            task.reserved = task.request.progress.reserved
            task.request = structs.replace(task.request, progress=None)
        node_ids = self._choose(members, keeping=True)
        for task in members:
            task.reserved = None
        return node_ids

    def _choose(self, members: Sequence[Task], keeping: bool) -> list[str]:
        size, domains = self._cluster.size, self._gang_placer.domains(members[0])
        if domains is None:
            if len(members) > 1 and not self._gang_placer.roomy(members, self._cluster.whole(), size, False)[0]:
                return []
            return self._choose_among(members, None, keeping)
        rows, gaps = self._eligible(members[0], None, keeping)
        roomy = self._gang_placer.roomy(members, domains, size, False)
        for code in codes_in_order(domains, rows[np.argsort(gaps, kind="stable")], roomy):
            if node_ids := self._choose_among(members, domains.rows_of(code), keeping):
                return node_ids
        return []

    def _choose_among(self, members: Sequence[Task], among: Column | None, keeping: bool) -> list[str]:
        mark = self._trial.mark()
        claimed: dict[int, tuple[TaskRequest, ...]] = {}
        too_small: dict[Hashable, Column] = {}  # for one more member of a kind
        node_ids: list[str] = []
        for task in members:
            request = task.request
            kind = request.resources, request.spec
            if kind not in too_small:
                too_small = {kind: np.zeros(self._cluster.length, np.bool_)}
            row = self._closest(task, among, keeping, claimed, too_small[kind])
            if row == NO_ROW:
                node_ids = []
                break
            claimed[row] = (*claimed.get(row, ()), request)
            node_ids.append(self._cluster.node_at(row).id)
            if task is not members[-1]:
                self._seat_regardless(task, row)
        self._trial.roll_back(mark)
        return node_ids

    def _closest(
        self,
        task: Task,
        among: Column | None,
        keeping: bool,
        claimed: dict[int, tuple[TaskRequest, ...]],
        too_small: Column,
    ) -> int:
        rows, gaps = self._eligible(task, among, keeping)
        gaps[too_small[rows]] = np.inf
        while len(rows) and gaps[index := gaps.argmin()] != np.inf:
            row = int(rows[index])
            if self._cluster.node_at(row).is_large_enough((*claimed.get(row, ()), task.request)):
                return row
            gaps[index], too_small[row] = np.inf, True
        return NO_ROW

    def _eligible(self, task: Task, among: Column | None, keeping: bool) -> tuple[Column, Column]:
        """The rows that the task could reserve, in id order, and how far each is from taking it."""
        cluster = self._cluster
        if keeping and task.reserved is not None:
            among = self._placer.only(task.reserved, among)
        among = self._placer.narrowed(task, among)
        rows = cluster.whole().rows if among is None else among
        shape = self._state.chooser.shape(task.request)
        eligible = passing(shape.outline.before_resources, rows) & shape.could_ever_take(cluster, rows)
        rows = rows[eligible & ~cluster.claims.binds[rows]]
        gaps = np.zeros(len(rows)) + shortfall(shape, rows)
        for ports in shape.outline.ports:
            gaps = np.maximum(gaps, ports.shortfall(rows))
        return rows, gaps

    def _seat_regardless(self, task: Task, row: int) -> None:
        """Count the member as placed, so that the next ones see its needs and its counts."""
        node, request = self._cluster.node_at(row), task.request
        task.row, task.pooled = row, node.pooled(request)
        task.gpus = gpus.whatever_fits(node.gpu_free, gpu_need(request))
        if request.spec.ports:
            task.ports = node.book.choose(request.spec.ports, request.spec.static_ports, ())
        self._trial.seat(task)
