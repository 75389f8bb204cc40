"""`consolidate`: empty whole nodes onto those that are in use."""

from collections import Counter
from functools import partial

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.planning.board import Board, make_in_some_order
from placement_worker.planning.fitting import Scales
from placement_worker.planning.passes import until_settled
from placement_worker.planning.rebalance import Balancer
from placement_worker.planning.result import Blocked, Move, PlanResult, Progress, counted
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.planning.spreads import Group, group_of, harmless_rows, levels_of


def consolidate(original: Original, max_moves: int | None, progress: Progress) -> PlanResult:
    board = Board(Sandbox(original), max_moves)
    in_use = [node for _, node in sorted(board.cluster.nodes.items()) if node.tasks]
    packer = _Consolidator(board, progress)
    until_settled(board, packer.sweep)
    frees, moves = tuple(node.id for node in in_use if not node.tasks), board.moves()
    blocked = tuple(Blocked(packer.why_kept(node), node=node.id) for node in in_use if node.tasks)
    if any(board.cluster.placed[move.task].request.spec.args("skew") for move in moves):
        moves = _also_with_cordons(original, board, frees)
    summary = f"{counted(len(moves), 'move')} to empty {len(frees):,} of the {counted(len(in_use), 'node')} in use."
    return PlanResult("consolidate", summary if moves else "No node can be emptied.", (*moves,), frees, blocked=blocked)


def _also_with_cordons(original: Original, board: Board, frees: tuple[str, ...]) -> list[Move]:
    """`skew` stops counting a node's tasks once it is cordoned, which can change the order in which moves fit."""
    moves, cordoned = board.moves(), Board(Sandbox(original))
    for node_id in frees:
        cordoned.state.nodes.upsert(node_id, {"state": "cordoned"})
    board.undo()
    return board.moves() if make_in_some_order([board, cordoned], moves) else moves


class _Consolidator:
    def __init__(self, board: Board, progress: Progress) -> None:
        self._board, self._cluster, self._progress = board, board.cluster, progress
        self._scales, self._balancer = Scales(board.cluster), Balancer(board)
        self._sizes = {name: self._scales.size(task) for name, task in board.cluster.placed.items()}
        self._spreads = {
            group: list(
                {self._cluster.placed[names[0]].request.spec.args("spread"): names[0] for names in kinds}.values()
            )
            for group, kinds in self._balancer.groups.items()
        }
        self._obstacles: dict[str, str | Task] = {}  # by node: the reason, or the task that found no place

    def sweep(self) -> None:
        """Try each node once. If that gives `rebalance` new work, start again and check that work after each node."""
        board, balancer = self._board, self._balancer
        mark, watched = board.mark, list[Group | str]()
        balancer.breaches.survey()
        subjects: list[Group | str] = [*balancer.groups, *balancer.breaches.known]
        idle = [each for each in subjects if not self._has_work(each)]
        while True:
            self._empty_nodes(watched)
            woken = [] if board.mark == mark else [each for each in idle if self._has_work(each)]
            if not woken:
                return
            board.undo(mark)
            watched += woken

    def _has_work(self, subject: Group | str) -> bool:
        """Whether `rebalance` would move this task, or one of this group."""
        board, balancer = self._board, self._balancer
        mark, settings = board.mark, (board.max_moves, board.may_move_again)
        board.max_moves, board.may_move_again = len(self._sizes) + 1, True
        if isinstance(subject, str):
            balancer.mend(subject)
        else:
            next(balancer.even_out(subject), None)
        found = board.mark > mark
        board.undo(mark)
        board.max_moves, board.may_move_again = settings
        return found

    def _empty_nodes(self, watched: list[Group | str]) -> None:
        board, cluster = self._board, self._cluster
        donors, others = self._candidates()
        in_use = cluster.task_counts(cluster.every) > 0
        staying = in_use.copy()
        staying[[node.row for node in donors]] = False
        for done, node in enumerate([*donors, *others]):
            self._progress("Emptying nodes", done, len(donors) + len(others))
            mark = board.mark
            obstacle = self._empty(node, staying, in_use)
            if obstacle is None and board.moves_left < 0:
                obstacle = "Emptying it would pass the limit on moves."
            if obstacle is None and any(map(self._has_work, watched)):
                obstacle = "Emptying it would make work for rebalance."
            in_use[node.row] = staying[node.row] = obstacle is not None
            if obstacle is not None:
                board.undo(mark)
                self._obstacles[node.id] = obstacle

    def _candidates(self) -> tuple[list[Node], list[Node]]:
        """The lightest nodes that the cell's resources could spare, and then the rest."""
        board, cluster, sizes = self._board, self._cluster, self._sizes
        nodes = [node for _, node in sorted(cluster.nodes.items()) if node.tasks]
        spare: Counter[str] = Counter()
        for node in nodes:
            spare.update(node.free if cluster.schedulable[node.row] else {})
        limited = board.max_moves < len(sizes)

        def effort(node: Node) -> tuple[bool, float]:
            load = len(node.tasks) if limited else sum(sorted([sizes[name] for name in node.tasks]))
            return bool(cluster.schedulable[node.row]), load / (1 if limited else self._scales.room(node) or 1)

        donors, others = [], []
        for node in sorted(nodes, key=effort):
            is_open = cluster.schedulable[node.row]
            lost = {name: amount - (0 if is_open else node.free[name]) for name, amount in node.capacity.items()}
            if all(spare[name] >= lost[name] for name in lost) and not any(map(board.pinned, node.tasks.values())):
                spare.subtract(lost)
                donors.append(node)
            else:
                others.append(node)
        if not limited:  # large tasks need the gaps before small ones have used them up
            donors.sort(key=lambda node: -max([sizes[name] for name in node.tasks]))
        return donors, others

    def _empty(self, node: Node, staying: Column, in_use: Column) -> str | Task | None:
        """What is in the way, if anything."""
        left = sorted(node.tasks.values(), key=lambda task: (-self._sizes[task.request.task], task.request.task))
        for task in left:
            if pinned := self._board.pinned(task):
                return f"Task {task.request.task} {pinned}."
        while left:
            later = []
            for task in left:
                if not self._rehouse(task, staying, in_use):
                    if not (task.request.spec.args("neighbors") or task.request.spec.args("skew")):
                        return task
                    later.append(task)  # it may have to follow another
            if len(later) == len(left):
                return later[0]
            left = later
        return None

    def _rehouse(self, task: Task, staying: Column, in_use: Column) -> bool:
        with self._board.lifted(task) as kind:
            among = self._board.open_to(kind, task) & self._keeping_spread(task, in_use)
        move, choose = self._balancer.breaches.move, partial(self._scales.best_fit, task)
        return move(task, among & staying, choose, task.row) or move(task, among & ~staying, choose, task.row)

    def _keeping_spread(self, task: Task, rows: Column) -> Column:
        """The task must be lifted. It counts towards its group's spread even if it has none of its own."""
        for name in self._spreads.get(group_of(task), ()):
            kind = self._board.kind_of(self._cluster.placed.get(name, task))
            rows = rows & harmless_rows(self._cluster, levels_of(self._cluster, kind), task.row)
        return rows

    def why_kept(self, node: Node) -> str:
        board, cluster, obstacle = self._board, self._cluster, self._obstacles[node.id]
        if isinstance(obstacle, str):
            return obstacle
        name = obstacle.request.task
        task, in_use = cluster.placed[name], cluster.task_counts(cluster.every) > 0
        with board.lifted(task) as kind:
            fitting = board.open_to(kind, task) & in_use
            keeping = self._keeping_spread(task, fitting)
        if not np.count_nonzero(fitting):
            return f"No other node in use can take {name}: {board.refusals(task, in_use)}."
        if not np.count_nonzero(keeping):
            return f"Moving {name} to a node that has room would upset the spread of job {task.request.job}."
        return f"Task {name} has no place once the node's other tasks have theirs, or it would break another's rule."
