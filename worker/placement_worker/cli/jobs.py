"""`placement-worker jobs`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from placement_worker.cli.connection import with_settings
from placement_worker.cli.operating import AsJson, Cell, checked_name, load, no_such_job
from placement_worker.cli.printing import amounts_in_words, say, say_json, say_table
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.cli.tasks import print_tasks
from placement_worker.events.model import DEFAULT_CELL, SECOND
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import JobInfo


@with_settings
def jobs(
    connection: ConnectionWithPolicy,
    job: Annotated[
        str | None, typer.Argument(metavar="JOB", help="Show this one, with its tasks.", callback=checked_name)
    ] = None,
    cell: Cell = DEFAULT_CELL,
    as_json: AsJson = False,
) -> None:
    """List a cell's jobs, and how many of their tasks run and wait. It works while the workers are down.

    Example: placement-worker jobs train --cell eu
    """
    from placement_worker.engine.query.tasks import TaskFilter

    view, now = load(connection, cell)
    with reporting_file_errors():
        if job is None:
            listed = view.jobs(now=now).items
            if as_json:
                say_json(listed)
            elif listed:
                _print(listed)
            else:
                say("No task has a job. `placement-worker tasks` lists them all.")
            return
        if (found := view.job(job, now)) is None:
            no_such_job(view, job)
        own = view.tasks(TaskFilter(job=job), now=now).items
        if as_json:
            say_json([structs.asdict(found) | {"tasks": own}])
        else:
            _print([found])
            say()
            print_tasks(own, now)


def _print(listed: "Sequence[JobInfo]") -> None:
    from placement_worker.simulate.figures import rough_duration

    say_table(
        ("job", "placed", "waiting", "stopping", "nodes", "longest wait", "queue", "resources"),
        [
            (
                *(each.job, each.placed, each.waiting, each.stopping, each.nodes),
                rough_duration(round(each.longest_wait * SECOND)) if each.waiting else None,
                *(",".join(each.queues), amounts_in_words(each.resources)),
            )
            for each in listed
        ],
    )
