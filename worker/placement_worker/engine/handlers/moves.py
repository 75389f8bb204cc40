"""Applies `move.request`, and lets advice lapse."""

from msgspec import structs

from placement_worker.engine.scheduling.advice import obstacle
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import MoveRequest


def apply_request(state: CellState, move: MoveRequest, trace: str | None) -> bool:
    task = state.cluster.placed.get(move.task)
    if task is None or task.request.attempt != move.attempt or obstacle(state, task) in ("not_movable", "gang"):
        return False
    state.drop_move_request(move.task)
    state.queue.arrivals += 1
    state.move_requests[move.task] = state.queue.arrivals, structs.replace(move, at=None)
    state.changed.moves[move.task] = None
    return True


def lapse(state: CellState) -> None:
    """Go on until no advice is due to lapse, or the step's budget is spent."""
    context, timers = state.context, state.disruptions.timers
    while timers.earliest <= context.leases_until:
        for advice in timers.first():
            state.disruptions.lapse(advice, context.now)
            context.spend(1)
            if context.allowance <= 0:
                return
