"""`placement-worker explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import REFUSED, STILL_WAITING
from placement_worker.cli.operating import AsJson, Cell, load, talk
from placement_worker.cli.printing import (
    attempt_name,
    health_in_words,
    in_words,
    labels_in_words,
    place,
    say,
    say_json,
    say_table,
    to_the_second,
)
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.decisions import Decision, TaskEvicted
from placement_worker.events.model import DEFAULT_CELL
from placement_worker.events.times import parse_time
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import TaskInfo, Why
    from placement_worker.engine.query.view import CellView

_DECISIONS_SEARCHED = 500_000
_ATTEMPTS = 10
_NOT_FOR_ROOM = ("queue_guarantees", "unknown_node", "disruption_budget")  # causes that no eviction ends


@with_settings
def explain(
    connection: ConnectionWithPolicy,
    task: Annotated[str, typer.Argument(metavar="TASK", help="The task's id.", show_default=False)],
    cell: Cell = DEFAULT_CELL,
    as_json: AsJson = False,
) -> None:
    """Say where a task runs, why it waits rule by rule, or how it ended. It works while the workers are down.

    Exits with 0 if it is placed, 3 if it waits, 1 if it has ended or is not known, and 2 if it could not run.

    Example: placement-worker explain web-3
    """
    view, now = load(connection, cell)
    attempts, why = view.task(task), view.explain(task, now)
    history = talk(_history(connection, cell, task, attempts[0].attempt if attempts else None))
    last = None if attempts or not history else history[0]
    with reporting_file_errors():
        if as_json:
            state = "waiting" if why else "placed" if attempts else "ended" if last else "unknown"
            facts = {
                "cell": cell,
                "task": task,
                "state": state,
                "attempts": attempts,
                "why": why,
                "last_decision": last,
                "history": history,
            }
            if state == "unknown":
                facts |= {"error": "unknown_task", "message": f"No recent decision names {task!r}."}
            if attempts and history and isinstance(history[0], TaskEvicted) and history[0].reason == "reclaimed":
                facts["reclaimed"] = history[0]
            say_json([facts])
        else:
            if not attempts:
                _print_absent(task, cell, last)
            for attempt in attempts:
                if attempt.node is not None:
                    _print_placed(view, attempt, attempt.node, now)
                elif why is not None:
                    _print_waiting(attempt, why, now)
            for each in history[0 if attempts else 1 :]:
                say(f"Before that, at {to_the_second(each.time)}: {in_words(each)}")
    raise typer.Exit(STILL_WAITING if why else 0 if attempts else REFUSED)


async def _history(connection: ConnectionWithPolicy, cell: str, task: str, live: int | None) -> list[Decision]:
    """What became of the attempts before the live one."""
    from placement_worker.client.look_back import recent_attempts

    try:
        return [] if live == 0 else await recent_attempts(connection, cell, task, _DECISIONS_SEARCHED, _ATTEMPTS, live)
    except (SetupError, UnavailableError):
        if live is None:
            raise
        return []  # a live task is explained to whoever may read the state topic


def _print_absent(task: str, cell: str, last: Decision | None) -> None:
    say(f"{task} is neither placed nor waiting in cell {cell}.")
    if last is None:
        say("No recent decision names it. Its request may be unread so far, or in another cell.")
        say("If it was rejected, `placement-worker watch --rejected --no-follow` shows why.")
    else:
        say(f"At {to_the_second(last.time)}: {in_words(last)}")


def _print_traits(task: "TaskInfo") -> None:
    if task.queue is not None:
        say(f"It is in queue {task.queue}.")
    if task.labels:
        say(f"Its labels are {labels_in_words(task.labels)}.")
    if task.updated:
        say(f"Updates have changed: {', '.join(task.updated)}.")


def _print_placed(view: "CellView", task: "TaskInfo", node: str, now: int) -> None:
    say(f"{attempt_name(task.task, task.attempt)} is placed on {place(node, task.gpus, task.ports)}.")
    if (host := view.node(node)) is not None and host.health != "alive":
        say(f"Its {health_in_words(node, host.health)}.")
    if task.moving_to is not None:
        say(f"A move to {task.moving_to} was advised, and no replacement has been placed.")
    elif host is not None and host.state == "draining":
        own = [each.message for each in view.blockers(node, now) if each.task == task.task][:1]
        say(" ".join([f"Its node {node} is draining.", *own]))
    _print_traits(task)
    if task.ends_by is not None:
        say(f"It must end by {_moment(task.ends_by, now)}.")


def _print_waiting(task: "TaskInfo", why: "Why", now: int) -> None:
    from placement_worker.simulate.figures import rough_duration

    if task.deadline is None:
        held_back = why.explanation.cause == "disruption_budget"
        limit = "No deadline runs while it waits for its budget." if held_back else "It has no deadline."
    elif (left := parse_time(task.deadline) - now) > 0:
        limit = f"Its deadline is in {rough_duration(left)}."
    else:
        limit = "Its deadline has passed, so it fails as soon as a worker runs."
    waited = rough_duration(max(0, now - parse_time(task.arrived)))
    say(f"{attempt_name(task.task, task.attempt)} has waited for {waited}. {limit}")
    _print_traits(task)
    say(why.message)
    if (amounts := (found := why.explanation).amounts) is not None:
        say()
        row = found.cause, found.queue, found.resource, amounts.used, amounts.need, amounts.allowed
        say_table(("check", "queue", "resource", "used", "needed", "allowed"), [row])
        say()
    if why.steps:
        say()
        rows = [(step.check, step.rule, step.ruled_out, step.left) for step in why.steps]
        say_table(("check", "a node needs", "ruled out", "left"), rows)
    if closest := why.explanation.closest:
        say()
        say(f"Closest: {closest.node}, short of {' and '.join(f'{n} {name}' for name, n in closest.short.items())}.")
    if task.reclaims_at is not None and why.explanation.cause not in _NOT_FOR_ROOM:
        _print_reclaiming(task.reclaims_at, task.deadline, now)
    if task.reserved is not None:
        say(f"It has reserved {task.reserved}.")
    if task.expected_start is not None:
        say(f"It is expected to start by {_moment(task.expected_start, now)}.")
        if task.deadline is not None and parse_time(task.deadline) <= parse_time(task.expected_start):
            say("Its deadline comes first, so it fails unless room is freed early.")


def _print_reclaiming(start: str, deadline: str | None, now: int) -> None:
    if parse_time(start) <= now:
        say("It has waited long enough to reclaim borrowed room, if it ranks ahead of the borrower.")
    elif deadline is not None and parse_time(deadline) <= parse_time(start):
        say(f"Its deadline comes before it may reclaim borrowed room, at {to_the_second(start)}.")
    else:
        say(f"It may reclaim borrowed room from {_moment(start, now)}, if it ranks ahead of the borrower.")


def _moment(time: str, now: int) -> str:
    from placement_worker.simulate.figures import rough_duration

    left = parse_time(time) - now
    return f"{to_the_second(time)}, " + (f"in {rough_duration(left)}" if left > 0 else "which has passed")
