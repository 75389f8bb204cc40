"""A sandbox on which tasks are moved and seated, step by step, through the engine's `Plan`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from msgspec import structs

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import BACK, NEVER, Cycle, Task
from placement_worker.engine.scheduling.placement import TaskPlacer
from placement_worker.engine.scheduling.plan import Checkpoint, Plan
from placement_worker.events.model import TaskAdopt, TaskRequest
from placement_worker.planning.result import Move
from placement_worker.planning.sandbox import Sandbox
from placement_worker.rules.filter import passing
from placement_worker.selection.classes import SchedulingClass
from placement_worker.selection.explain import Explainer


class _Step(NamedTuple):
    before: Checkpoint
    move: Move | None


class Board:
    def __init__(self, sandbox: Sandbox, max_moves: int | None = None) -> None:
        self.sandbox, self.state, self.cluster = sandbox, sandbox.state, sandbox.state.cluster
        self.plan, self.placer = Plan(self.state), TaskPlacer(self.state)
        self.cycle = Cycle(sandbox.now, BACK)  # a moved task respects every reservation
        self.max_moves = NEVER if max_moves is None else max_moves
        self.moved: Counter[str] = Counter()
        self.may_move_again = False
        self.held: set[str] = set()  # tasks that the plan has a reason to leave alone
        self._steps: list[_Step] = []
        self._explainer = Explainer(self.cluster)

    def pinned(self, task: Task) -> str | None:
        """Why the task may not move, to follow its name."""
        request = task.request
        if not request.spec.movable:
            return "is not movable"
        if request.gang is not None:
            return "is in a gang"
        if self.state.queue.waiting and self.state.queue.replacing(task.ref):
            return "has a replacement waiting"
        if request.task in self.held or (not self.may_move_again and request.task in self.moved):
            return "has just got its place"
        return None

    def kind_of(self, task: Task) -> SchedulingClass:
        return self.state.selector.class_of(_as_request(task.request), self.cycle)

    @contextmanager
    def lifted(self, task: Task) -> Iterator[SchedulingClass]:
        """The cell as the task's replacement would see it."""
        before = self.plan.checkpoint()
        self.plan.lift(task)
        try:
            yield self.kind_of(task)
        finally:
            self.plan.rollback(before)

    def open_to(self, kind: SchedulingClass, task: Task) -> Column:
        """Which other rows could take the lifted task."""
        mask: Column = passing(kind.filters, self.cluster.every).copy()
        mask[task.row] = False
        return mask

    def refusals(self, task: Task, among: Column) -> str:
        """Why none of the other rows in this mask takes the task."""
        rows = self.cluster.whole().rows
        rows = rows[among[rows] & (rows != task.row)]
        with self.lifted(task) as kind:
            return self._explainer.refusals(kind, rows).reasons if len(rows) else "there is none"

    def move(self, task: Task, row: int) -> bool:
        """Move it if the row passes all its filters."""
        plan, request, to = self.plan, task.request, self.cluster.node_at(row).id
        before = plan.checkpoint()
        plan.lift(task)
        again = structs.replace(_as_request(request), preferred_node=to)
        copy = Task(again, 0, self.cycle.now, NEVER, task.terms, order=task.order)
        if not self.placer.place(plan, copy, self.cycle, np.array([row]), may_preempt=False):
            plan.rollback(before)
            return False
        self._steps.append(_Step(before, Move(request.task, request.attempt, self.cluster.node_at(task.row).id, to)))
        self.moved[request.task] += 1
        return True

    def make(self, move: Move) -> bool:
        task = self.cluster.placed.get(move.task)
        return task is not None and self.move(task, self.cluster.nodes[move.to].row)

    def note(self, before: Checkpoint) -> None:
        """Count what the plan has gained since then as one step."""
        self._steps.append(_Step(before, None))

    @property
    def mark(self) -> int:
        return len(self._steps)

    def undo(self, mark: int = 0) -> None:
        # One at a time, as a step may have taken away what an earlier one assumed.
        while len(self._steps) > mark:
            before, move = self._steps.pop()
            self.plan.rollback(before)
            if move is not None:
                self.moved[move.task] -= 1
                if not self.moved[move.task]:
                    del self.moved[move.task]

    def moves(self, since: int = 0) -> list[Move]:
        return [step.move for step in self._steps[since:] if step.move is not None]

    @property
    def moves_left(self) -> int:
        return self.max_moves - len(self.moved)

    def commit(self) -> None:
        """Make the moves final, for a round to follow. There must be no other steps, and one move for each task."""
        moves, placed = self.moves(), self.cluster.placed
        pairs = list(zip(self.plan.evictions, self.plan.assumed, strict=True))
        places = [(new.row, new.gpus, new.ports, new.pooled, new.ends_at) for _, new in pairs]
        self.undo()
        for move, (_, new), place in zip(moves, pairs, places, strict=True):
            self.state.unbind(placed[move.task])
            new.row, new.gpus, new.ports, new.pooled, new.ends_at = place
            self.state.decisions.seq += 1  # it is now the newest task, which victims are chosen by
            self.state.bind(new, self.state.decisions.seq)


def make_in_some_order(boards: Sequence[Board], moves: Iterable[Move]) -> bool:
    """Make all the moves on all the boards. One that doesn't fit yet waits for the others."""
    left = list(moves)
    while left:
        later = []
        for move in left:
            marks = [board.mark for board in boards]
            if not all(board.make(move) for board in boards):
                later.append(move)
                for board, mark in zip(boards, marks, strict=True):
                    board.undo(mark)
        if len(later) == len(left):
            return False
        left = later
    return True


def _as_request(request: TaskRequest) -> TaskRequest:
    """An adopted task needs as many ports as it holds."""
    if not isinstance(request, TaskAdopt):
        return request
    spec = structs.replace(request.spec, ports=len(request.ports)) if request.ports else request.spec
    head = request.cell, None, request.task, request.attempt, request.job, request.resources, spec
    return TaskRequest(*head, queue=request.queue)
