"""`placement-worker queues`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import not_found
from placement_worker.cli.operating import AsJson, Cell, checked_name, load
from placement_worker.cli.printing import amount, say, say_json, say_table
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, SECOND
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import QueueInfo


@with_settings
def queues(
    connection: ConnectionWithPolicy,
    queue: Annotated[
        str | None, typer.Argument(metavar="QUEUE", help="Only this one and those below it.", callback=checked_name)
    ] = None,
    cell: Cell = DEFAULT_CELL,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only the queues in which tasks wait.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a cell's queues: what each is owed, what it uses, and who waits. It works while the workers are down.

    Example: placement-worker queues ml --cell eu
    """
    from placement_worker.observe.queues import subtree

    view, now = load(connection, cell)
    listed = view.queues(now)
    if queue is not None and not (listed := subtree(listed, queue)):
        not_found(
            f"Cell {cell!r} has no queue {queue!r}: the policy doesn't list it, and it has no tasks.", "unknown_queue"
        )
    listed = [each for each in listed if each.waiting or not waiting]
    with reporting_file_errors():
        if as_json:
            say_json(listed)
        elif listed:
            _print_tasks(listed)
            _print_amounts(listed)
        else:
            say("No task waits." if waiting else "No queue is listed or has a task.")


def _print_tasks(listed: "Sequence[QueueInfo]") -> None:
    from placement_worker.simulate.figures import rough_duration

    say_table(
        ("queue", "weight", "max priority", "placed", "waiting", "longest wait"),
        [
            (
                *(each.queue, f"{each.weight:g}", each.max_priority, each.placed, each.waiting),
                rough_duration(round(each.longest_wait * SECOND)) if each.waiting else None,
            )
            for each in listed
        ],
    )


def _print_amounts(listed: "Sequence[QueueInfo]") -> None:
    """A line for each resource, so that the table is no wider in a cell that has many."""
    rows = [
        (
            *(each.queue, name),
            *(amount(name, given[name]) if name in given else None for given in (each.guarantee, each.limit)),
            *(amount(name, found.get(name, 0)) for found in (each.used, each.borrowed)),
            amount(name, each.fair_share[name]) if name in each.fair_share else None,
        )
        for each in listed
        for name in sorted({*each.guarantee, *each.limit, *each.used, *each.fair_share})
    ]
    if rows:
        say()
        say_table(("queue", "resource", "guarantee", "limit", "used", "borrowed", "fair share"), rows)
