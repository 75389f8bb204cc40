"""`placement-worker nodes`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from placement_worker.cli.connection import with_settings
from placement_worker.cli.operating import AsJson, Cell, load, not_found
from placement_worker.cli.printing import amount, say, say_json, say_table, to_the_second, used
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, DEFAULT_QUEUE
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import NodeInfo, TaskInfo

_RESOURCE_COLUMNS = 5


@with_settings
def nodes(
    connection: ConnectionWithPolicy,
    node: Annotated[str | None, typer.Argument(metavar="NODE", help="Show this one, with its tasks.")] = None,
    cell: Cell = DEFAULT_CELL,
    by_strategy: Annotated[
        bool, typer.Option("--by-strategy", help="In the order that the cell's strategy prefers them, not by id.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a cell's nodes and how full they are. It works while the workers are down.

    Example: placement-worker nodes --cell eu --by-strategy
    """
    view, _ = load(connection, cell)
    with reporting_file_errors():
        if node is None:
            (say_json if as_json else _print_nodes)(view.nodes(by_strategy=by_strategy).items)
            return
        found, tasks = view.node(node), view.placed_tasks(node=node).items
        if found is None:
            not_found(f"Cell {cell!r} has no node {node!r}.")
        if as_json:
            say_json([structs.asdict(found) | {"placed": tasks}])
        else:
            _print_nodes([found], most_resources=None)
            _print_tasks(tasks)


def _print_nodes(listed: "Sequence[NodeInfo]", most_resources: int | None = _RESOURCE_COLUMNS) -> None:
    commonest = Counter(name for node in listed for name in node.resources).most_common(most_resources)
    names = sorted(name for name, _ in commonest)
    say_table(
        ("node", "state", "zone", "tasks", "usage", *names, "taints", "labels"),
        [
            (
                node.node,
                node.state if node.reserved_for is None else f"{node.state}, reserved for {node.reserved_for}",
                *(node.zone, node.tasks, f"{node.usage:.0%}"),
                *(used(name, node.resources.get(name)) for name in names),
                ",".join(node.taints),
                ",".join(f"{key}={value}" for key, value in node.labels.items()),
            )
            for node in listed
        ],
    )


def _print_tasks(tasks: "Sequence[TaskInfo]") -> None:
    if tasks:
        timed, shared = any(task.ends_by for task in tasks), any(task.queue for task in tasks)
        more = [*(["queue"] if shared else []), *(["ends by"] if timed else [])]
        say()
        say_table(
            ("task", "attempt", "job", "priority", "resources", "gpus", "ports", *more),
            [
                (
                    *(task.task, task.attempt, task.job, task.priority),
                    ",".join(f"{name}={amount(name, value)}" for name, value in task.resources.items()),
                    *(",".join(map(str, numbers)) for numbers in (task.gpus, task.ports)),
                    *([task.queue or DEFAULT_QUEUE] if shared else []),
                    *([task.ends_by and to_the_second(task.ends_by)] if timed else []),
                )
                for task in tasks
            ],
        )
