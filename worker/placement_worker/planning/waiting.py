"""The waiting tasks that more room could help, and seats for them on a board."""

from collections.abc import Hashable, Iterable, Iterator

from placement_worker.cluster.columns import Column
from placement_worker.cluster.task import Cycle, Task
from placement_worker.engine.scheduling.gang import GangTry
from placement_worker.engine.scheduling.plan import Plan
from placement_worker.engine.scheduling.prospect import Prospect
from placement_worker.engine.state.units import Unit
from placement_worker.planning.board import Board
from placement_worker.planning.result import Blocked
from placement_worker.planning.sandbox import Sandbox

_FOR_ROOM = ("no_fit", "gang_no_fit", "preferred_node")


def likeness(task: Task) -> Hashable:
    """Waiting tasks that agree on it fare alike."""
    request = task.request
    replacing = request.task if request.attempt or request.replaces else None
    common = request.spec, request.resources, request.job, request.queue, request.gang, request.preferred_node
    return *common, replacing, getattr(request, "node", None)


def _explained(sandbox: Sandbox, tasks: Iterable[Task]) -> Iterator[tuple[Task, str, str]]:
    known: dict[Hashable, tuple[str, str]] = {}
    sandbox.cell.catch_up()
    for task in tasks:
        if (key := likeness(task)) not in known:
            explanation, message = sandbox.cell.diagnoser.explain(task, sandbox.cell.cycle(task, sandbox.now))
            known[key] = explanation.cause, message
        yield task, *known[key]


def short_of_room(sandbox: Sandbox) -> list[Unit]:
    """In queue order: each task that waits for room, or the members that its gang needs."""
    units = []
    for task, cause, _ in _explained(sandbox, sandbox.state.queue.in_order()):
        gang = sandbox.state.gangs.waits_in(task)
        if cause not in _FOR_ROOM:
            continue
        if gang is None or not gang.needs or task not in gang.needed:
            units.append(Unit([task]))
        elif task is gang.first:
            units.append(gang.needed)
    return units


def still_waiting(sandbox: Sandbox, verdict: str) -> tuple[Blocked, ...]:
    """`verdict` goes before the engine's own words, for the tasks that lack room."""
    return tuple(
        Blocked(f"{verdict} {message}" if cause in _FOR_ROOM else message, task.request.task)
        for task, cause, message in _explained(sandbox, sandbox.state.queue.in_order())
    )


def cycle_of(board: Board, unit: Unit) -> Cycle:
    return Cycle(board.cycle.now, unit.first.position)


def step_aside(board: Board, unit: Unit) -> None:
    """Take away the tasks that the unit replaces."""
    before = board.plan.checkpoint()
    for member in unit.replacers:
        board.plan.unassume_replaced(member)
    board.note(before)


def seat(board: Board, task: Task, cycle: Cycle, among: Column | None = None) -> bool:
    before = board.plan.checkpoint()
    if placed := board.placer.place(board.plan, task, cycle, among, may_preempt=False):
        board.note(before)
    return placed


def seat_unit(board: Board, unit: Unit) -> bool:
    """In free room, as its turn in a round would."""
    mark, cycle = board.mark, cycle_of(board, unit)
    step_aside(board, unit)
    if unit.first.request.gang is None:
        placed = seat(board, unit.first, cycle)
    else:
        # The try sorts what its plan has assumed, so it gets a plan of its own.
        prospect, own = Prospect(board.state, unit, cycle), Plan(board.state)
        prospect.may_preempt = False
        if placed := GangTry(board.placer, own, prospect).place():
            before = board.plan.checkpoint()
            board.plan.assumed += own.assumed
            board.note(before)
    if not placed:
        board.undo(mark)
    return placed
