"""`placement-worker tasks`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail, warn
from placement_worker.cli.operating import AsJson, Cell, checked_name, load, no_such_node
from placement_worker.cli.printing import amounts_in_words, say, say_json, say_table
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, DEFAULT_QUEUE
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import TaskInfo


class State(StrEnum):
    waiting = "waiting"
    placed = "placed"
    stopping = "stopping"


@with_settings
def tasks(
    connection: ConnectionWithPolicy,
    cell: Cell = DEFAULT_CELL,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="Only this job's.", callback=checked_name)] = None,
    queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this queue and those below it.", callback=checked_name)
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Only this node's.", callback=checked_name)] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Repeatable; all must match.")] = None,
    state: Annotated[list[State] | None, typer.Option(help="Repeatable. Default: all.", case_sensitive=False)] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only the first N.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a cell's tasks, with the reason for each that waits. It works while the workers are down.

    Example: placement-worker tasks --job train --state waiting
    """
    from placement_worker.cluster.task import NEVER
    from placement_worker.engine.query.tasks import STATES, TaskFilter

    labels = [each.partition("=") for each in label or ()]
    if not all(equals for _, equals, _ in labels):
        fail("--label: expected KEY=VALUE")
    states = tuple(each for each in STATES if not state or each in state)
    view, now = load(connection, cell)
    wanted = TaskFilter(job, queue, node, tuple((key, value) for key, _, value in labels), states)
    page = view.tasks(wanted, 0, limit or NEVER, now)
    if node is not None and not page.total and view.node(node) is None:
        no_such_node(view, node)
    with reporting_file_errors():
        if as_json:
            say_json(page.items)
        elif page.items:
            print_tasks(page.items, now)
        else:
            say("No task matches.")
    if page.total > len(page.items):
        warn(f"{page.total - len(page.items):,} more are past --limit")


def print_tasks(listed: "Sequence[TaskInfo]", now: int) -> None:
    from placement_worker.events.times import parse_time
    from placement_worker.simulate.figures import rough_duration

    shared = any(each.queue for each in listed)
    say_table(
        ("task", "attempt", "state", "job", *["queue"] * shared, "node", "age", "resources", "why"),
        [
            (
                *(each.task, each.attempt, each.state, each.job, *[each.queue or DEFAULT_QUEUE] * shared, each.node),
                *(rough_duration(max(0, now - parse_time(each.arrived))), amounts_in_words(each.resources)),
                each.message,
            )
            for each in listed
        ],
    )
