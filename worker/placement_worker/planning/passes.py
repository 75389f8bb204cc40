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
        merges += len(moves) > len(board.moved)
        if merges > _MOST_MERGES or not merge_moves(board):
            board.undo()
            make_in_some_order([board], moves[:mark])
            board.may_move_again, merges = False, 0


def merge_moves(board: Board) -> bool:
    """Take each task straight to its last node. If no order fits, the board is left with only some of the moves."""
    moves = board.moves()
    if len(moves) == len(board.moved):
        return True
    net: dict[str, Move] = {}
    for move in moves:
        first = net.get(move.task)
        net[move.task] = move if first is None else structs.replace(first, to=move.to)
    board.undo()
    return make_in_some_order([board], [move for move in net.values() if move.to != move.source])
