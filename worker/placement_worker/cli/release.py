"""`placement-worker release`."""

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail, warn
from placement_worker.cli.operating import (
    AsJson,
    Cell,
    checked_name,
    load,
    look,
    look_if_allowed,
    missing_cell,
    no_such_job,
    seconds,
)
from placement_worker.cli.printing import attempt_name, say, say_json
from placement_worker.cli.sending import Outgoing, check, send, send_and_wait
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, Outcome
from placement_worker.kafka.settings import Connection

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import TaskInfo
    from placement_worker.engine.query.view import CellView

_DONE = {
    "placed": "was released",
    "waiting": "was waiting, and is cancelled",
    "stopping": "had been evicted, and has ended",
}


@with_settings
def release(
    connection: Connection,
    tasks: Annotated[
        list[str] | None, typer.Argument(metavar="TASK", help="The ids of the tasks.", show_default=False)
    ] = None,
    cell: Cell = DEFAULT_CELL,
    job: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every live attempt of this job.", callback=checked_name)
    ] = None,
    attempt: Annotated[int | None, typer.Option(metavar="N", help="Needed for a task past attempt 0.")] = None,
    outcome: Annotated[
        Outcome | None, typer.Option(help="Default: finished, or cancelled with --job.", case_sensitive=False)
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until a worker has applied it, and say what it did.")] = True,
    wait_timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait. 0 is for ever.")] = "30s",
    as_json: AsJson = False,
) -> None:
    """End tasks, or a whole job: a placed task frees its room, and a waiting one is cancelled.

    Exits with 0, 1 if a release was rejected, 2 if it could not run, and 3 if no worker applied it in time.

    Example: placement-worker release web-0 web-1 --outcome failed
    """
    limit = seconds(wait_timeout, "--wait-timeout")
    if bool(tasks) == (job is not None) or (job is not None and attempt is not None):
        fail("give the ids of tasks, or --job without --attempt")
    fields = {"type": "task.release", "cell": cell, "outcome": outcome or ("finished" if job is None else "cancelled")}
    wanted = [(task, attempt) for task in tasks or ()]
    view = None
    if job is not None:
        view = load(connection, cell)[0]
        wanted = _of_job(view, job)
    events = [Outgoing.of(fields | {"task": task, "attempt": number}) for task, number in wanted]
    with reporting_file_errors():
        check(events, as_json)
        count = f"{len(events):,} release{'s' * (len(events) != 1)}"
        if not wait:
            send(connection, events)
            say_json([{"sent": len(events)}]) if as_json else say(f"Sent {count}.")
            return
        names = {task for task, _ in wanted}
        if (view := view or look_if_allowed(connection, cell)) and view.state.is_unused:
            # It is sent all the same, as a release may come before its request.
            warn(missing_cell(connection, cell))
        send_and_wait(connection, events, limit, as_json)
        results = []
        if view is not None:
            before, after = _attempts(view, names), _attempts(look(connection, cell), names)
            results = [_result(task, number or 0, before[task], after[task]) for task, number in wanted]
        if as_json:
            say_json([{"applied": len(events), "tasks": results}])
        else:
            for each in results:
                say(_in_words(each))
            say(f"Applied {count}.")


def _of_job(view: "CellView", job: str) -> list[tuple[str, int | None]]:
    """The waiting ones come first, or they would take the room of the others."""
    from placement_worker.engine.query.tasks import TaskFilter

    return [(each.task, each.attempt) for each in view.tasks(TaskFilter(job=job)).items] or no_such_job(view, job)


def _attempts(view: "CellView", tasks: Collection[str]) -> "dict[str, list[TaskInfo]]":
    from placement_worker.engine.query.tasks import TaskFilter

    found: dict[str, list[TaskInfo]] = defaultdict(list)
    stopping = view.tasks(TaskFilter(states=("stopping",))).items
    for each in (*stopping, *(live for task in tasks for live in view.task(task))):
        found[each.task].append(each)
    return found


def _result(task: str, attempt: int, before: "list[TaskInfo]", after: "list[TaskInfo]") -> dict[str, Any]:
    return {
        "task": task,
        "attempt": attempt,
        "was": next((each.state for each in before if each.attempt == attempt), None),
        "live": [{"attempt": each.attempt, "state": each.state, "node": each.node} for each in after],
    }


def _in_words(result: dict[str, Any]) -> str:
    done = _DONE.get(result["was"], "was not placed, waiting or stopping")
    words = f"{attempt_name(result['task'], result['attempt'])} {done}."
    for each in result["live"]:
        where = "" if each["node"] is None else f" on {each['node']}"
        words += f" Attempt {each['attempt']} is still {each['state']}{where}: --attempt {each['attempt']} ends it."
    return words if result["live"] else f"{words} No attempt is live."
