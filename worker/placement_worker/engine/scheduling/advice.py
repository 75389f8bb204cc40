"""Advises moves at the end of a round: off draining nodes first, then those that were asked for."""

from collections import deque
from collections.abc import Generator, Hashable, Iterator
from typing import Literal, TypeAlias

import numpy as np
from msgspec import structs

from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import BACK, NEVER, Cycle, Task
from placement_worker.engine.scheduling.placement import TaskPlacer, only
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.disruptions import budget_of
from placement_worker.rules.registry import job_that_matters

Obstacle: TypeAlias = Literal["not_movable", "gang", "advised", "replacement_waits", "budget"]


def obstacle(state: CellState, task: Task) -> Obstacle | None:
    """Why no move may be advised for this placed task now, wherever it might go."""
    request, disruptions = task.request, state.disruptions
    if not request.spec.movable:
        return "not_movable"
    if request.gang is not None:
        return "gang"
    if disruptions.advice_for(task):
        return "advised"
    if state.queue.replacing(task.ref):
        return "replacement_waits"
    return "budget" if disruptions.count(budget_of(request)) >= (request.spec.max_disrupted or 1) else None


def stand_in(task: Task, task_id: str | None = None) -> Task:
    """A copy that a plan can place, with no preferred node."""
    request = structs.replace(task.request, preferred_node=None, task=task_id or task.request.task)
    return Task(request, 0, task.arrived_at, NEVER, task.terms)


def follow_open_advice(plan: Plan) -> None:
    cluster = plan.state.cluster
    for advice in sorted(plan.state.disruptions.open, key=lambda each: each.seq):
        if (to := cluster.nodes.get(advice.to or "")) is None:
            continue
        if advice.task is None:
            plan.lift(task := cluster.placed[advice.ref.task])
            plan.assume_regardless(stand_in(task), to.row)
        else:  # its id may be in use again, and no real id is this long
            plan.assume_regardless(stand_in(advice.task, f"{advice.seq:0300}"), to.row)


class Advisor:
    """It goes by the state alone, so it can stop after any advice and start again."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster, self._placer = state, state.cluster, TaskPlacer(state)
        self._following = False

    def run(self) -> bool:
        """False if the step's budget is spent first."""
        state, self._following = self._state, False
        if not (state.nodes.draining or state.move_requests):
            return True
        with Plan(state) as plan:
            for _ in self._advise(plan):
                if state.context.allowance <= 0:
                    return False
        for node in [self._cluster.nodes[node_id] for node_id in sorted(state.nodes.draining)]:
            if not (node.drained or node.tasks or self._has_stopping(node)):
                node.drained, state.changed.nodes[node.id] = True, None
                state.decisions.status(node, "drained")
                if state.context.allowance <= 0:
                    return False
        return True

    def _has_stopping(self, node: Node) -> bool:
        state = self._state
        return node.id in state.stopping.by_node or any(it.held for it in state.disruptions.by_node.get(node.id, ()))

    def _advise(self, plan: Plan) -> Iterator[None]:
        state, cluster = self._state, self._cluster
        asked = [(cluster.placed[task_id], move) for task_id, (_, move) in state.move_requests.items()]
        stuck = yield from self._drain(plan, self._on_draining_nodes())
        for task, move in asked:
            if (found := obstacle(state, task)) != "budget":
                state.drop_move_request(move.task)
                rows = cluster.whole().rows if move.to is None else only(cluster, move.to, None)
                if found is None and self._try(plan, task, np.compress(rows != task.row, rows), move.reason):
                    yield
                    stuck = yield from self._drain(plan, stuck)  # the move frees room

    def _drain(self, plan: Plan, tasks: list[Task]) -> Generator[None, None, list[Task]]:
        """Always the first that can move. Returns those that found no place, in order."""
        state, cycle = self._state, Cycle(self._state.context.now, BACK)
        line, counting, stuck = deque(tasks), list[Task](), set[Task]()
        no_room: set[Hashable] = set()
        while line:
            task = line.popleft()
            request = task.request
            kind = request.resources, request.spec, job_that_matters(request, self._cluster.shuns)
            if obstacle(state, task) is not None:
                continue
            if kind not in no_room and self._try(plan, task, None, "drain"):
                yield
                line.extendleft(reversed(counting))  # their rules count tasks, and one has moved
                counting.clear()
                continue
            stuck.add(task)
            if kind not in no_room and state.selector.class_of(request, cycle).compiled.dynamic:
                counting.append(task)
            else:
                no_room.add(kind)
        return [task for task in tasks if task in stuck]

    def _on_draining_nodes(self) -> list[Task]:
        known = self._state.disruptions.by_ref

        def turn(task: Task) -> tuple[int, int, int]:
            earlier = known.get(task.ref)
            return earlier.time if earlier else 0, -task.request.spec.priority, task.order

        nodes = self._cluster.nodes
        return sorted(
            (task for node_id in self._state.nodes.draining for task in nodes[node_id].tasks.values()), key=turn
        )

    def _try(self, plan: Plan, task: Task, among: Column | None, reason: str) -> bool:
        state, cluster = self._state, self._cluster
        if not self._following:
            self._following = True
            follow_open_advice(plan)
        before, moved = plan.checkpoint(), stand_in(task)
        plan.lift(task)
        if not self._placer.place(plan, moved, Cycle(state.context.now, BACK), among, may_preempt=False):
            plan.rollback(before)
            return False
        to = cluster.node_at(moved.row)
        state.decisions.move(task, cluster.node_at(task.row), to, reason)
        state.disruptions.advise(task, to.id, state.context.now, state.decisions.seq)
        return True
