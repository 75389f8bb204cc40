"""Placed tasks whose hard rules don't hold where they are, and the moves that would make more of them."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from placement_worker.cluster.columns import NO_ROW, Column
from placement_worker.cluster.selectors import Identity, TaskSelector
from placement_worker.cluster.task import Task
from placement_worker.events.model import Spec
from placement_worker.planning.board import Board
from placement_worker.rules.filter import Filter, Scope

Peers: TypeAlias = tuple[Spec, str | None]
"""A spec and a job: tasks that share them share their rules' filters."""

_MOST_DESTINATIONS = 8


def counted_by(spec: Spec) -> list[str]:
    """The attributes by which its hard rules count tasks."""
    return [entry.by for field in ("distinct", "neighbors", "skew") for entry in spec.args(field)]


class Breaches:
    def __init__(self, board: Board) -> None:
        self._board, self._cluster = board, board.cluster
        self.peers: dict[Peers, list[str]] = {}
        for name, task in sorted(board.cluster.placed.items()):
            self.peers.setdefault((task.request.spec, task.request.job), []).append(name)
        self._of_job: dict[str | None, list[Peers]] = {}
        self._selecting: dict[TaskSelector, list[Peers]] = {}
        for key in self.peers:
            spec, job = key
            if spec.args("distinct") or any(each.match is None for each in spec.args("skew")):
                self._of_job.setdefault(job, []).append(key)
            selectors = [each.selector for each in spec.args("neighbors")]
            selectors += [TaskSelector(None, each.match) for each in spec.args("skew") if each.match is not None]
            for selector in selectors:
                self._selecting.setdefault(selector, []).append(key)
        self._watchers: dict[Peers, list[Peers]] = {}
        self.known: dict[str, None] = {}
        """The tasks in breach at the last survey, less those that have been mended."""

    def of(self, task: Task) -> Filter | None:
        """The first rule that would refuse the task its own node. A node that takes nothing new breaks none."""
        with self._board.lifted(task) as kind:
            return next((it for it in kind.compiled.filters if it.name != "state" and not it.passes(task.row)), None)

    def survey(self) -> None:
        placed, self.known = self._cluster.placed, {}
        for names in self.peers.values():
            tasks = [placed[name] for name in names]
            rows = np.array([task.row for task in tasks])
            suspect = np.zeros(len(rows), np.bool_)
            for each in self._board.kind_of(tasks[0]).compiled.filters:
                if each.quota is not None:
                    tally = each.quota.tally
                    suspect |= tally.counts[tally.domains.codes[rows]] > each.quota.limit
                elif each.name != "state":
                    suspect |= ~each.passes(rows) if each.monotone or each.scope is Scope.STATIC else True
            self.known.update((names[at], None) for at in np.flatnonzero(suspect).tolist() if self.of(tasks[at]))

    def move(self, task: Task, among: Column, choose: Callable[[Column], int], spare: int = NO_ROW) -> bool:
        """Move it to the chosen row of the mask, or to the next best if that would break another task's rule.

        The tasks on the row `spare` are about to leave too, so their rules don't count.
        """
        board = self._board
        rows = self._cluster.whole().rows
        rows = rows[among[self._cluster.whole().selector]]
        for _ in range(_MOST_DESTINATIONS):
            if not len(rows):
                break
            mark, row = board.mark, choose(rows)
            if board.move(task, row) and not any(self.of(other) for other in self._exposed(task, row, spare)):
                return True
            board.undo(mark)
            rows = rows[rows != row]
        return False

    def _exposed(self, task: Task, row: int, spare: int) -> Iterator[Task]:
        """The sound tasks that count this one: one for each place that its move to the row may have changed."""
        placed = self._cluster.placed
        for key in self._watchers_of((task.request.spec, task.request.job)):
            codes = [self._cluster.domains(by).code_at for by in counted_by(key[0])]
            everywhere = bool(key[0].args("skew")) or any(each.or_first for each in key[0].args("neighbors"))
            seen = set()
            for name in self.peers[key]:
                other = placed.get(name)
                if other is None or other.row == spare or name in self.known:
                    continue
                if everywhere or any(code[other.row] in (code[row], code[task.row]) for code in codes):
                    place = tuple([code[other.row] for code in codes])
                    if place not in seen:
                        seen.add(place)
                        yield other

    def _watchers_of(self, mover: Peers) -> list[Peers]:
        if mover not in self._watchers:
            identity: Identity = mover[1], mover[0].labels
            # Its own `distinct` already keeps its peers' limits.
            found = [key for key in self._of_job.get(mover[1], ()) if key != mover or key[0].args("skew")]
            found += [key for selector, keys in self._selecting.items() if selector.selects(identity) for key in keys]
            self._watchers[mover] = list(dict.fromkeys(found))
        return self._watchers[mover]
