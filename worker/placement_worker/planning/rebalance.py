"""`rebalance`: mend broken hard rules, and even out each group's spread."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Task
from placement_worker.planning.board import Board
from placement_worker.planning.breaches import Breaches
from placement_worker.planning.passes import until_settled
from placement_worker.planning.result import Blocked, PlanResult, Progress, counted
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.planning.spreads import (
    Group,
    Replicas,
    better_rows,
    crowded,
    group_of,
    levels_of,
    spread_groups,
)
from placement_worker.rules.filter import passing

_LIMIT = "the limit on moves is reached"


def rebalance(original: Original, max_moves: int | None, progress: Progress) -> PlanResult:
    board = Board(Sandbox(original), max_moves)
    balancer = Balancer(board)
    balancer.breaches.survey()
    broken = set(balancer.breaches.known)
    until_settled(board, partial(balancer.sweep, progress))
    moves, placed = board.moves(), board.cluster.placed
    evened = {group_of(placed[move.task]) for move in moves if move.task not in broken}
    mended = broken - balancer.breaches.known.keys()
    gains = [f"mend the rules of {counted(len(mended), 'task')}"] if mended else []
    gains += [f"even out {counted(len(evened), 'group')}"] if evened or not mended else []
    summary = f"{counted(len(moves), 'move')} to {' and '.join(gains)}." if moves else "No move helps."
    return PlanResult("rebalance", summary, tuple(moves), blocked=tuple(balancer.blocked()))


class Balancer:
    def __init__(self, board: Board) -> None:
        self._board, self._cluster = board, board.cluster
        self.breaches = Breaches(board)
        self.groups = spread_groups(board.cluster)

    def sweep(self, progress: Progress) -> None:
        board, known = self._board, self.breaches
        known.survey()
        # The least important go first, as one move may mend its neighbors too.
        for name in sorted(known.known, key=lambda name: self._cluster.placed[name].request.spec.priority):
            if board.moves_left > 0 and self.mend(name):
                del known.known[name]
        for done, group in enumerate(self.groups):
            progress("Evening out", done, len(self.groups))
            for _ in self.even_out(group):
                pass

    def mend(self, name: str) -> bool:
        task = self._cluster.placed[name]
        if self._board.pinned(task) or not self.breaches.of(task):
            return False
        with self._board.lifted(task) as kind:
            among = self._board.open_to(kind, task)
        return self.breaches.move(task, among, partial(self._first_choice, task))

    def even_out(self, group: Group) -> Iterator[None]:
        """Move tasks out of the group's fullest domains, and yield after each."""
        board, placed, kinds = self._board, self._cluster.placed, self.groups[group]
        rows = [np.array([placed[name].row for name in names]) for names in kinds]
        for _ in range(sum(map(len, kinds))):  # its tasks may differ in their spread, and undo each other
            if board.moves_left <= 0 or not any(map(self._relieve, kinds, rows)):
                return
            yield

    def _relieve(self, names: Replicas, rows: Column) -> bool:
        board, cluster = self._board, self._cluster
        kind = board.kind_of(cluster.placed[names[0]])
        roomy = np.flatnonzero(passing([*kind.compiled.static, *kind.room], cluster.every))
        levels, tried = levels_of(cluster, kind), set()
        # Without rules that count tasks, those in one innermost domain all have the same choices.
        places = rows if kind.compiled.dynamic else levels[-1].domains.codes[rows]
        for at in crowded(levels, rows, roomy).tolist():
            task = cluster.placed[names[at]]
            if places[at] in tried or board.pinned(task):
                continue
            with board.lifted(task) as kind:
                among = board.open_to(kind, task) & better_rows(cluster, levels_of(cluster, kind), task.row)
            if not among.any():
                tried.add(places[at])
            elif self.breaches.move(task, among, partial(self._first_choice, task)):
                rows[at] = cluster.placed[names[at]].row
                return True
        return False

    def _first_choice(self, task: Task, rows: Column) -> int:
        board = self._board
        with board.lifted(task) as kind:
            return board.state.selector.choose(kind, None, board.placer.failing_nodes(task, board.cycle), rows)

    def blocked(self) -> Iterator[Blocked]:
        """Each task that still breaks a rule, and one task of each group that is still uneven."""
        cluster = self._cluster
        for name in self.breaches.known:
            task = cluster.placed[name]
            if rule := self.breaches.of(task):
                why = self._obstacle(task, np.ones(len(cluster.at_row), np.bool_), "other")
                yield Blocked(
                    f"On {cluster.node_at(task.row).id} it breaks a rule ({rule.describe()}), but {why}.", name
                )
        for (job, _), kinds in self.groups.items():
            for task, better in filter(None, map(self._worst_placed, kinds)):
                yield Blocked(f"Job {job} stays uneven: {self._obstacle(task, better, 'better')}.", task.request.task)
                break

    def _worst_placed(self, names: Replicas) -> tuple[Task, Column] | None:
        board, cluster = self._board, self._cluster
        tasks = [cluster.placed[name] for name in names]
        kind = board.kind_of(tasks[0])
        eligible = passing(kind.compiled.static, cluster.every)
        rows = np.array([task.row for task in tasks])
        for at in crowded(levels_of(cluster, kind), rows, np.flatnonzero(eligible))[:1].tolist():
            with board.lifted(tasks[at]) as kind:
                better = eligible & better_rows(cluster, levels_of(cluster, kind), tasks[at].row)
            if better.any():
                return tasks[at], better
        return None

    def _obstacle(self, task: Task, among: Column, adjective: str) -> str:
        board = self._board
        if pinned := board.pinned(task):
            return f"it {pinned}"
        with board.lifted(task) as kind:
            fits = (board.open_to(kind, task) & among).any()
        if fits:
            return _LIMIT if board.moves_left <= 0 else "moving it would break another task's rule"
        return f"no {adjective} node can take it ({board.refusals(task, among)})"
