"""`make-room`: a few moves that let waiting tasks in. The search proposes, and a real round has the last word."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from placement_worker.cluster.columns import Column
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.state.units import Unit
from placement_worker.events.model import TaskRef
from placement_worker.planning.board import Board
from placement_worker.planning.clearing import Clearer
from placement_worker.planning.passes import merge_moves
from placement_worker.planning.result import Move, PlanResult, Progress, counted
from placement_worker.planning.sandbox import Original, Sandbox
from placement_worker.planning.waiting import (
    cycle_of,
    likeness,
    seat_unit,
    short_of_room,
    step_aside,
    still_waiting,
)

_MOST_SEARCHES = 6
_MOST_VALUES = 8  # of `within`, that are tried for one gang
_PRUNING_WORK = 100_000  # nodes and tasks, over all the copies that test whether moves can be left out


class _Opening(NamedTuple):
    """The moves that were found for one task, or for the gang that it leads."""

    task: TaskRef
    moves: list[Move]


class _Outcome(NamedTuple):
    openings: list[_Opening]
    moves: list[Move]
    admits: list[TaskRef]
    sandbox: Sandbox


def make_room(original: Original, max_moves: int | None, progress: Progress) -> PlanResult:
    best = latest = _rehearse(original, [])
    queue = [*best.admits, *(task.ref for task in best.sandbox.state.queue.in_order())]
    may_move_again = True
    for _ in range(_MOST_SEARCHES):
        # The strategy may give one task the room that was cleared for another, so those left over get another try.
        board = Board(latest.sandbox, None if max_moves is None else max_moves - len(latest.moves))
        board.held = {each.task for each in latest.admits} | {each.task for each in latest.moves if not may_move_again}
        if not (found := list(_search(board, progress))):
            break
        latest = _rehearse(original, latest.openings + found)
        may_move_again &= latest.openings[-len(found) :] == found
        ours, theirs = set(latest.admits), set(best.admits)
        if [ref in ours for ref in queue] > [ref in theirs for ref in queue]:  # the first that differs decides
            best = latest
    best = _pruned(original, best, progress)
    moves = best.moves
    limit = "" if max_moves is None else " within the limit"
    blocked = still_waiting(best.sandbox, f"No moves{limit} were found that let it in.")
    summary = f"{counted(len(moves), 'move')} to admit {counted(len(best.admits), 'waiting task')}."
    if not best.admits:
        summary = "No move lets a waiting task in." if blocked else "No task waits."
    return PlanResult("make-room", summary, tuple(moves), admits=tuple(best.admits), blocked=blocked)


def _rehearse(original: Original, openings: list[_Opening]) -> _Outcome:
    """Make those whose moves fit on a fresh copy, and run the round."""
    board, made = Board(Sandbox(original)), []
    for opening in openings:
        mark = board.mark
        if all(map(board.make, opening.moves)):
            made.append(opening)
        else:
            board.undo(mark)
    if not merge_moves(board):
        first_movers = {move.task: each for each in reversed(made) for move in each.moves}
        return _rehearse(original, [it for it in made if all(first_movers[move.task] is it for move in it.moves)])
    moves = board.moves()
    board.commit()
    return _Outcome(made, moves, board.sandbox.admit(), board.sandbox)


def _pruned(original: Original, best: _Outcome, progress: Progress) -> _Outcome:
    """Leave out the moves that the round turns out not to need."""

    def without(dropped: list[_Opening]) -> _Outcome:
        other = _rehearse(original, [each for each in best.openings if each not in dropped])
        return other if set(other.admits) >= set(best.admits) and len(other.moves) <= len(best.moves) else best

    admitted = set(best.admits)
    if in_vain := [each for each in best.openings if each.task not in admitted]:
        best = without(in_vain)
    suspects = best.openings[: _PRUNING_WORK // max(1, original.size)] if len(best.openings) > 1 else []
    for done, opening in enumerate(suspects):
        progress("Checking", done, len(suspects))
        best = without([opening])
    return best


def _search(board: Board, progress: Progress) -> Iterator[_Opening]:
    if not (units := short_of_room(board.sandbox)):
        return
    clearer, reservations = Clearer(board), board.state.reservations
    hopeless: set[Hashable] = set()
    given_up = []
    for done, unit in enumerate(units):
        progress("Making room", done, len(units))
        mark, key = board.mark, likeness(unit.first)
        if key in hopeless:
            continue
        if not (seat_unit(board, unit) or _clear_for(board, clearer, unit)) or board.moves_left < 0:
            board.undo(mark)
            hopeless.add(key)
            continue
        board.held.update(member.request.task for member in unit.members)
        if (held := reservations.by_task.get(unit.first)) is not None:
            # It ends in the round: too late for the moves, but in time for the tasks behind.
            clearer.barred[held.rows] = True
            given_up.append((held.members, [board.cluster.node_at(row).id for row in held.rows.tolist()], held.start))
            reservations.unreserve(unit.first)
        if moves := board.moves(mark):
            clearer.learn(moves)
            yield _Opening(unit.first.ref, moves)
    board.undo()
    for members, node_ids, start in given_up:
        reservations.reserve(members, node_ids, start, members[0].position)


def _clear_for(board: Board, clearer: Clearer, unit: Unit) -> bool:
    """In the value of the gang's `within` that takes the fewest moves."""
    cycle = cycle_of(board, unit)
    step_aside(board, unit)
    mark, prospect = board.mark, Prospect(board.state, unit, cycle)
    members = [member for kind in prospect.kinds for member in kind]

    def seat_all(rows: Column | None) -> bool:
        return all(clearer.seat(member, cycle, rows) for member in members)

    if prospect.within is None:
        return seat_all(None)
    fewest = clearer.fewest_moves(members[0], cycle)

    def promise(code: int) -> tuple[int, float]:
        cheapest = np.sort(fewest[prospect.domains.rows_of(code)])[: len(members)]
        cheapest = cheapest[np.isfinite(cheapest)]
        return -len(cheapest), float(cheapest.sum())

    costs = []
    for code in sorted(np.flatnonzero(prospect.empty.roomy & prospect.allowed).tolist(), key=promise)[:_MOST_VALUES]:
        if seat_all(prospect.rows_of(code)):
            costs.append((len(board.moves(mark)), code))
        board.undo(mark)
    return bool(costs) and seat_all(prospect.rows_of(min(costs)[1]))
