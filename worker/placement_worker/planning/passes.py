"""Repeats a search until it finds nothing, so that a second plan is empty, and still moves each task only once."""

from collections.abc import Callable

from msgspec import structs

from placement_worker.planning.board import Board, make_in_some_order
from placement_worker.planning.result import Move

_MOST_MERGES = 8  # tasks whose rules contradict each other could chase one another for ever


def until_settled(board: Board, search: Callable[[], None]) -> None:
    """A search may move a task again. Its moves are then merged into one, if the plan still fits in some order."""
    board.may_move_again, merges = True, 0
    while True:
        mark = board.mark
        search()
        if board.mark == mark:
            return
        moves = board.moves()
        if len(moves) > len(board.moved):
            merges += 1
            board.undo()
            if merges > _MOST_MERGES or not make_in_some_order([board], _merged(moves)):
                board.undo()
                make_in_some_order([board], moves[:mark])
                board.may_move_again = False


def _merged(moves: list[Move]) -> list[Move]:
    net: dict[str, Move] = {}
    for move in moves:
        first = net.get(move.task)
        net[move.task] = move if first is None else structs.replace(first, to=move.to)
    return [move for move in net.values() if move.to != move.source]
