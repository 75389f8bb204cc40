"""Finds one task its place: the best node, or failing that one where it may preempt."""

from collections.abc import Collection, Container

import numpy as np

from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.preemption import candidates
from placement_worker.engine.state import CellState
from placement_worker.engine.trial import Trial
from placement_worker.rules.shape import Shape


class Placer:
    def __init__(self, state: CellState, trial: Trial) -> None:
        self._state, self._cluster, self._chooser, self._trial = state, state.cluster, state.chooser, trial
        self._suspects = state.failures.suspects

    def place(self, task: Task, among: Column | None = None, may_preempt: bool = True) -> bool:
        """Choose the task's node, GPUs and ports, lifting any victims. The caller books it there."""
        request, chooser = task.request, self._chooser
        shape = chooser.shape(request)
        if among is None and request.preferred_node is None and request.job not in self._suspects:
            row = chooser.best(shape)
        else:
            among = self.narrowed(task, among)
            row = chooser.choose(shape, request.preferred_node, self.failing(task), among)
        if row == NO_ROW:
            if may_preempt and self._cluster.spare.any_below(request.spec.priority):
                row = self._preempt(task, shape, among)
            if row == NO_ROW:
                return False
        task.row = row
        if shape.gpu or request.spec.ports or request.spec.revocable:
            self._equip(task, shape, self._cluster.node_at(row))
        return True

    def failing(self, task: Task) -> Collection[str]:
        return self._state.failures.avoided(task.request.job, self._state.context.now)

    def held_out_for(self, task: Task) -> str | None:
        return task.request.preferred_node if self._state.context.now < task.holds_out_until else None

    def narrowed(self, task: Task, among: Column | None) -> Column | None:
        """The rows open to the task: while it holds out, its preferred node or none."""
        node_id = self.held_out_for(task)
        return among if node_id is None else self.only(node_id, among)

    def only(self, node_id: str, among: Column | None) -> Column:
        node = self._cluster.nodes.get(node_id)
        return np.array([node.row] if node is not None and (among is None or node.row in among) else [], np.intp)

    def _preempt(self, task: Task, shape: Shape, among: Column | None) -> int:
        trial, placed = self._trial, self._cluster.placed
        for row, victims in candidates(self._cluster, shape, among):
            mark = trial.mark()
            for victim in victims:
                roster = self._state.gangs.of(victim.request)
                for leaving in [victim] if roster is None else [victim, *roster.placed.values()]:
                    if placed.get(leaving.request.task) is leaving:
                        trial.lift(leaving, "preempted", task)
            if shape.takes(row):  # a victim's gang may have been the neighbors that it needs
                return row
            trial.roll_back(mark)
        return NO_ROW

    def _equip(self, task: Task, shape: Shape, node: Node) -> None:
        spec, claim = task.request.spec, self._cluster.claims.binding(node.row)
        task.pooled = node.pooled(task.request)
        if shape.gpu:
            free = node.gpu_free if claim is None else node.gpus_left(claim.requests)
            task.gpus = shape.strategy.devices(node.row, free, shape.gpu)
        if spec.ports:
            barred = {*spec.static_ports, *(() if claim is None else claim.static_ports)}
            task.ports = node.book.choose(spec.ports, barred, self._ports_being_left(node))

    def _ports_being_left(self, node: Node) -> Container[int]:
        stopping = self._state.stopping.ports(node.id)
        lifted = self._trial.ports_lifted.get(node.row)
        return {*stopping, *lifted} if lifted else stopping
