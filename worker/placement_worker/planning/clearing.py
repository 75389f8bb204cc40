"""Clears a place for one waiting task, with as few moves as it can find."""

from collections.abc import Hashable
from functools import partial
from itertools import accumulate

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import NEVER, Cycle, Task
from placement_worker.engine.scheduling.placement import open_rows
from placement_worker.planning.board import Board
from placement_worker.planning.breaches import Breaches, counted_by
from placement_worker.planning.fitting import Scales
from placement_worker.planning.result import Move
from placement_worker.planning.waiting import seat
from placement_worker.rules.filter import passing
from placement_worker.selection.explain import shortfall

_MOST_NODES = 48  # that are tried for one task
_LARGEST = 24  # of a node's tasks, by which the number that must leave is told exactly


class Clearer:
    def __init__(self, board: Board) -> None:
        self._board, self._cluster = board, board.cluster
        self._scales, self._breaches = Scales(board.cluster), Breaches(board)
        self._breaches.survey()
        rows = len(self._cluster.at_row)
        self.barred: Column = np.zeros(rows, np.bool_)
        """Rows that no task may move to."""
        self._has_room: dict[Hashable, bool] = {}
        # By resource and row, over the tasks that could leave: what the largest 1, 2, ... hold, and what all do.
        self._largest = {name: np.zeros((_LARGEST, rows)) for name in self._cluster.listed}
        self._total = {name: np.zeros(rows) for name in self._cluster.listed}
        self._leavers: Column = np.zeros(rows, np.int64)
        for node in self._cluster.nodes.values():
            self._count(node.row)

    def _count(self, row: int) -> None:
        tasks = self._could_leave(row)
        self._leavers[row] = len(tasks)
        held: dict[str, list[int]] = {name: [0] * _LARGEST for name in self._total}
        for task in tasks:
            for name, amount in task.request.resources:
                if name in held:
                    held[name].append(amount)
        for name, amounts in held.items():
            self._largest[name][:, row] = list(accumulate(sorted(amounts, reverse=True)[:_LARGEST]))
            self._total[name][row] = sum(amounts)

    def _could_leave(self, row: int) -> list[Task]:
        tasks = self._cluster.node_at(row).tasks.values()
        return [task for task in tasks if not self._board.pinned(task) and self._fits_somewhere(task)]

    def _fits_somewhere(self, task: Task) -> bool:
        key = task.request.spec, task.request.resources
        if key not in self._has_room:
            kind = self._board.kind_of(task)
            self._has_room[key] = bool(passing([*kind.compiled.static, *kind.room], self._cluster.every).any())
        return self._has_room[key]

    def learn(self, moves: list[Move]) -> None:
        """These moves are kept, and may have used up the room for others."""
        self._has_room.clear()
        for node_id in {move.source for move in moves}:
            self._count(self._cluster.nodes[node_id].row)

    def fewest_moves(self, task: Task, cycle: Cycle) -> Column:
        """For each row, about the least number of tasks that must leave it. Infinite where no number would do."""
        cluster, every = self._cluster, self._cluster.every
        kind = self._board.state.selector.class_of(task.request, cycle)
        fewest = np.where(passing(kind.filters, every), 0.0, np.where(self._leavers > 0, 1.0, np.inf))
        for each in kind.resources:
            if (name := each.resource) in self._total:
                free = self._scales.free(name, every) if not task.request.spec.revocable else each.available(every)
                short, largest = each.need - free, self._largest[name]
                beyond = np.ceil(short * (_LARGEST / np.maximum(largest[-1], 1)))
                needed = np.where(short > largest[-1], beyond, (largest < short).sum(axis=0) + (short > 0))
                fewest = np.maximum(fewest, np.where(short > self._total[name], np.inf, needed))
        fewest[~kind.could_ever_fit(cluster, every)] = np.inf
        return fewest

    def seat(self, task: Task, cycle: Cycle, among: Column | None) -> bool:
        """Seat the task on one of these rows, after moving others if it must."""
        board, cluster = self._board, self._cluster
        if seat(board, task, cycle, among):
            return True
        among = open_rows(cluster, task, cycle, among)
        rows = cluster.whole().rows if among is None else among
        fewest = self.fewest_moves(task, cycle)
        rows = rows[np.isfinite(fewest[rows])]
        gaps = np.broadcast_to(shortfall(board.state.selector.class_of(task.request, cycle), rows), rows.shape)
        rows = rows[np.lexsort([gaps, fewest[rows]])]
        mark, best, tries = board.mark, None, 0
        for row in rows.tolist():
            if tries == _MOST_NODES or (best is not None and fewest[row] >= best[0]):
                break
            if not self._could_leave(row):
                self._count(row)
                continue
            tries += 1
            if self._clear(task, cycle, row, NEVER if best is None else best[0]):
                moves = len(board.moves(mark))
                if moves <= fewest[row]:
                    return True
                best = moves, row
            board.undo(mark)
        return best is not None and self._clear(task, cycle, best[1], NEVER)

    def _clear(self, task: Task, cycle: Cycle, row: int, to_beat: int) -> bool:
        """Seat the task on the row, in fewer moves than `to_beat`."""
        board, mark = self._board, self._board.mark
        residents = self._could_leave(row)
        destinations = ~self.barred & self._out_of_its_way(task, cycle, row)
        while 0 < len(victims := self._in_the_way(task, cycle, row, residents)) < to_beat:
            stuck = next((each for each in victims if not self._rehouse(each, destinations)), None)
            if stuck is None:
                return seat(board, task, cycle, np.array([row]))
            board.undo(mark)
            residents.remove(stuck)
        return False

    def _out_of_its_way(self, task: Task, cycle: Cycle, row: int) -> Column:
        """If a rule keeps the task off the row, a move within the same rack or zone may not help."""
        cluster = self._cluster
        apart: Column = np.ones(len(cluster.at_row), np.bool_)
        if not all(it.passes(row) for it in self._board.state.selector.class_of(task.request, cycle).compiled.dynamic):
            for domains in map(cluster.domains, counted_by(task.request.spec)):
                apart &= domains.codes[cluster.every] != domains.code_at[row]
        return apart

    def _in_the_way(self, task: Task, cycle: Cycle, row: int, residents: list[Task]) -> list[Task]:
        """Those that must go, the largest first. It lifts them all, and puts back each one that leaves room."""
        cluster = self._cluster
        kind = self._board.state.selector.class_of(task.request, cycle)
        lacking = {each.resource: each.need for each in kind.resources if not each.passes(row)}

        def help_from(other: Task) -> tuple[float, float, str]:
            share = sum(amount / lacking[name] for name, amount in other.request.resources if name in lacking)
            return share, self._scales.size(other), other.request.task

        for other in residents:
            cluster.book(other, -1)
        is_possible, victims = kind.fits(row), []
        for other in sorted(residents, key=help_from):
            cluster.book(other, 1)
            if is_possible and not kind.fits(row):
                cluster.book(other, -1)
                victims.append(other)
        for other in victims:
            cluster.book(other, 1)
        return victims[::-1]

    def _rehouse(self, task: Task, destinations: Column) -> bool:
        with self._board.lifted(task) as kind:
            among = self._board.open_to(kind, task) & destinations
        return self._breaches.move(task, among, partial(self._scales.tightest, task))
