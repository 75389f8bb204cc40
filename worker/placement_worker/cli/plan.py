"""`placement-worker plan`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import STILL_WAITING, fail, not_found
from placement_worker.cli.import_hint import Inputs, hinting_at_import
from placement_worker.cli.operating import Cell, load
from placement_worker.cli.plan_output import as_object, progress_line, say_plan
from placement_worker.cli.printing import printable, say_json
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, Policy
from placement_worker.kafka.settings import ConnectionWithPolicy
from placement_worker.planning.result import Goal, PlanError, PlanResult, Progress, UnknownJobError, counted

if TYPE_CHECKING:
    from placement_worker.engine.state.cell_state import CellState

T = TypeVar("T")

_FLAGS = {"requests": "--request", "templates": "--template", "max_moves": "--max-moves"}
_INTERRUPTED = 130


@with_settings
def plan(
    connection: ConnectionWithPolicy,
    goal: Annotated[
        Goal, typer.Argument(metavar="GOAL", help="fit, rebalance, consolidate, make-room, scale-up or scale-down.")
    ],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Events that make the cell. With none, it reads the live cell."),
    ] = None,
    cell: Cell = DEFAULT_CELL,
    request: Annotated[str | None, typer.Option(metavar="FILE", help="For fit: the requests to try.")] = None,
    template: Annotated[
        str | None, typer.Option(metavar="FILE", help="For scale-up: a node.update for each kind, the preferred first.")
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="For scale-down: the job.")] = None,
    count: Annotated[int | None, typer.Option(metavar="N", min=0, help="For scale-down: how many tasks stop.")] = None,
    max_moves: Annotated[int | None, typer.Option(metavar="N", min=0, help="Plan at most this many moves.")] = None,
    apply: Annotated[
        bool,
        typer.Option("--apply", help="Send the moves as move.request events. consolidate cordons its nodes first."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Work out what to move, add or stop, with the engine's own checks. Nothing is sent without --apply.

    Exits with 0, 1 if there is no such cell or job, 2 if it could not run, and 3 if fit leaves any unplaced.

    Example: placement-worker plan consolidate --max-moves 20
    """
    from placement_worker.planning.question import MOVING, ArgumentError, Question, read_requests, read_templates

    if apply and goal not in MOVING:
        fail(f"{goal} plans no moves, so there is nothing for --apply to send")
    if apply and files:
        fail("--apply needs the live cell, so give no files")
    if [*(files or ()), request, template].count("-") > 1:
        fail("standard input can be read only once")
    with hinting_at_import() as inputs, reporting_file_errors(), _interruptible():
        try:
            requests, templates = _read(inputs, request, read_requests), _read(inputs, template, read_templates)
            question = Question(goal, max_moves, requests, templates, job, count)
            with progress_line() as progress:
                if files:
                    state, now = _simulated(inputs, files, cell, connection.policy, progress)
                else:
                    state, now = _live(connection, cell)
                result = question.answer(state, now, progress)
        except ArgumentError as error:
            fail(f"{goal} {error.verb} {_FLAGS.get(error.argument, f'--{error.argument}')}")
        except UnknownJobError as error:
            not_found(f"error: {error}", "unknown_job")
        except PlanError as error:
            fail(printable(str(error)))
        if as_json:
            say_json([as_object(result)])
        else:
            say_plan(result)
    if apply:
        _apply(connection, state, result)
    if goal == "fit" and (result.waiting or result.blocked):
        raise typer.Exit(STILL_WAITING)


@contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Nothing was sent.", err=True)
        raise typer.Exit(_INTERRUPTED) from None


def _read(inputs: Inputs, path: str | None, reader: Callable[[str, Iterator[tuple[int, bytes]]], T]) -> T | None:
    if path is None:
        return None
    file = inputs.read(path)
    return reader(file.name, zip(file.lines, file.records, strict=True))


def _live(connection: ConnectionWithPolicy, cell: str) -> "tuple[CellState, int]":
    view, now = load(connection, cell)
    return view.state, now


def _simulated(
    inputs: Inputs, files: list[str], cell: str, defaults: Policy, progress: Progress
) -> "tuple[CellState, int]":
    """The cell after the round that follows the last event."""
    from placement_worker.engine.query.view import cell_names, empty_view, view_of
    from placement_worker.events.decisions import EventRejected
    from placement_worker.simulate.simulation import Simulation
    from placement_worker.simulate.timeline import Timeline

    timeline = Timeline([inputs.read(file) for file in files])
    simulation = Simulation(timeline, defaults=defaults)
    for chunk in simulation.run(to_the_end=False):
        progress("Placing", simulation.progress, len(timeline.events))
        for each in chunk if simulation.rejected else ():
            if isinstance(each, EventRejected) and not inputs.is_repeat(each.source["file"]):
                where = f"{each.source['file']}:{each.source['line']}"
                typer.echo(printable(f"{where}: left out: {each.code}: {each.message}"), err=True)
    view, others = view_of(simulation.engine, cell), cell_names(simulation.engine)
    if view is None and others:
        not_found(f"The files have no cell {cell!r}. Give --cell one of: {', '.join(others)}.", "unknown_cell")
    return (view or empty_view(simulation.engine, cell)).state, simulation.now


def _apply(connection: ConnectionWithPolicy, state: "CellState", result: PlanResult) -> None:
    import msgspec

    from placement_worker.cli.sending import Outgoing, send

    # A node that is draining must stay so.
    cordons = [node for node in result.frees if state.cluster.nodes[node].state == "ready"]
    events: list[dict[str, object]] = [{"type": "node.update", "node": node, "state": "cordoned"} for node in cordons]
    events += [
        {"type": "move.request", "task": move.task, "attempt": move.attempt, "to": move.to, "reason": result.goal}
        for move in result.moves
    ]
    if events:
        send(connection, [Outgoing(msgspec.json.encode(each | {"cell": state.name}), "plan", {}) for each in events])
    cordoned = f"Cordoned {counted(len(cordons), 'node')}. " if cordons else ""
    sent = f"{cordoned}Asked for {counted(len(result.moves), 'move')}. The worker advises each as its budget allows."
    typer.echo(sent if events else "Nothing was sent.", err=True)
