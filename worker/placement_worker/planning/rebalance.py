"""`rebalance`: mend broken hard rules, and even out each group's spread."""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import partial

import numpy as np

from placement_worker.cluster.cluster import Cluster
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


class _Whereabouts:
    """Some replicas by node, so that a move costs no more in a large group than in a small one."""

    def __init__(self, cluster: Cluster, names: Replicas) -> None:
        self.any = names[0]
        self.by_row: dict[int, list[str]] = {}
        self.counts: Column = np.zeros(len(cluster.at_row), np.int32)
        for name in names:
            self.book(cluster.placed[name], 1)

    def book(self, task: Task, sign: int) -> None:
        names = self.by_row.setdefault(task.row, [])
        if sign > 0:
            insort(names, task.request.task)
        else:
            names.remove(task.request.task)
        self.counts[task.row] = len(names)


class Balancer:
    def __init__(self, board: Board) -> None:
        self._board, self._cluster = board, board.cluster
        self.breaches = Breaches(board)
        self.groups = spread_groups(board.cluster)

    def sweep(self, progress: Progress) -> None:
        self.breaches.survey()
        broken = self._fullest_first(self.breaches.known)
        for done, name in enumerate(broken):
            progress("Mending", done, len(broken))
            if self._board.moves_left > 0:
                self.mend(name)
        for done, group in enumerate(self.groups):
            progress("Evening out", done, len(self.groups))
            for _ in self.even_out(group):
                pass

    def _fullest_first(self, names: Iterable[str]) -> list[str]:
        """One move may mend other tasks too. So the fullest domain gives way first, with its least important task."""
        crowds: Counter[Hashable] = Counter()
        turns = {}
        for task in sorted(map(self._cluster.placed.__getitem__, names), key=lambda it: -it.request.spec.priority):
            request = task.request
            crowds[crowd := (request.job, self.breaches.place_of(request.spec, task.row))] += 1
            turns[request.task] = -crowds[crowd], request.spec.priority, request.task
        return sorted(turns, key=turns.__getitem__)

    def mend(self, name: str) -> bool:
        task = self._cluster.placed[name]
        if self._board.pinned(task) or not self.breaches.of(task):
            return False
        with self._board.lifted(task) as kind:
            among = self._board.open_to(kind, task)
        return self.breaches.move(task, among, partial(self._first_choice, task))

    def even_out(self, group: Group) -> Iterator[None]:
        """Move tasks out of the group's fullest domains, and yield after each."""
        kinds = [_Whereabouts(self._cluster, names) for names in self.groups[group]]
        for _ in range(sum(map(len, self.groups[group]))):  # its tasks may differ in their spread, and undo each other
            if self._board.moves_left <= 0 or not any(map(self._relieve, kinds)):
                return
            yield

    def _relieve(self, replicas: _Whereabouts) -> bool:
        board, cluster = self._board, self._cluster
        kind = board.kind_of(cluster.placed[replicas.any])
        roomy = np.flatnonzero(passing([*kind.compiled.static, *kind.room], cluster.every))
        levels, rows, tried = levels_of(cluster, kind), np.flatnonzero(replicas.counts), set()
        # Without rules that count tasks, those in one innermost domain all have the same choices.
        places = rows if kind.compiled.dynamic else levels[-1].domains.codes[rows]
        for at in crowded(levels, rows, roomy):
            tasks = (cluster.placed[name] for name in replicas.by_row[int(rows[at])])
            if places[at] in tried or (task := next((it for it in tasks if not board.pinned(it)), None)) is None:
                continue
            with board.lifted(task) as kind:
                among = board.open_to(kind, task) & better_rows(cluster, levels_of(cluster, kind), task.row)
            if not among.any():
                tried.add(places[at])
            elif self.breaches.move(task, among, partial(self._first_choice, task)):
                replicas.book(task, -1)
                replicas.book(cluster.placed[task.request.task], 1)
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
