"""`placement-worker nodes`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from placement_worker.cli.connection import with_settings
from placement_worker.cli.operating import AsJson, Cell, load, no_such_node
from placement_worker.cli.printing import (
    amounts_in_words,
    labels_in_words,
    say,
    say_json,
    say_table,
    to_the_second,
    used,
)
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, DEFAULT_QUEUE, SECOND
from placement_worker.events.times import format_duration
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine.query.facts import Blocker, NodeInfo, TaskInfo

_RESOURCE_COLUMNS = 5


@with_settings
def nodes(
    connection: ConnectionWithPolicy,
    node: Annotated[
        str | None, typer.Argument(metavar="NODE", help="Show this one, with its tasks and what blocks its drain.")
    ] = None,
    cell: Cell = DEFAULT_CELL,
    by_strategy: Annotated[
        bool, typer.Option("--by-strategy", help="In the order that the cell's strategy prefers them, not by id.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List a cell's nodes and how full they are. It works while the workers are down.

    Example: placement-worker nodes --cell eu --by-strategy
    """
    from placement_worker.engine.query.tasks import TaskFilter

    view, now = load(connection, cell)
    with reporting_file_errors():
        if node is None:
            (say_json if as_json else _print_nodes)(view.nodes(by_strategy=by_strategy).items)
            return
        found, tasks = view.node(node), view.tasks(TaskFilter(node=node, states=("placed",))).items
        if found is None:
            no_such_node(view, node)
        blockers = view.blockers(node, now)
        if as_json:
            say_json([structs.asdict(found) | {"placed": tasks, "blockers": blockers}])
        else:
            _print_nodes([found], most_resources=None)
            _print_tasks(tasks)
            print_blockers(blockers, found)


def _print_nodes(listed: "Sequence[NodeInfo]", most_resources: int | None = _RESOURCE_COLUMNS) -> None:
    commonest = Counter(name for node in listed for name in node.resources).most_common(most_resources)
    names = sorted(name for name, _ in commonest)
    leased, broken = any(node.lease for node in listed), any(node.bad_gpus for node in listed)
    more = [*(["lease"] if leased else []), *(["bad gpus"] if broken else [])]
    say_table(
        ("node", "state", "zone", "tasks", "usage", *names, *more, "taints", "labels"),
        [
            (
                node.node,
                _state(node),
                *(node.zone, node.tasks, f"{node.usage:.0%}"),
                *(used(name, node.resources.get(name)) for name in names),
                *([format_duration(round(node.lease * SECOND)) if node.lease else None] if leased else []),
                *([",".join(map(str, node.bad_gpus))] if broken else []),
                ",".join(node.taints),
                labels_in_words(node.labels),
            )
            for node in listed
        ],
    )


def _state(node: "NodeInfo") -> str:
    health = None if node.health == "alive" else node.health
    state = "draining, drained" if node.drained else node.state
    return ", ".join(filter(None, (state, health, node.reserved_for and f"reserved for {node.reserved_for}")))


def print_blockers(blockers: "Sequence[Blocker]", node: "NodeInfo") -> None:
    if blockers:
        say()
        say("The drain waits for:")
        say_table(("task", "attempt", "reason", "why"), map(structs.astuple, blockers))
        if (more := node.tasks + node.stopping - len(blockers)) > 0:
            say(f"And at least {more:,} more.")


def _print_tasks(tasks: "Sequence[TaskInfo]") -> None:
    if tasks:
        timed, shared = any(task.ends_by for task in tasks), any(task.queue for task in tasks)
        labelled = any(task.labels for task in tasks)
        more = [*(["queue"] if shared else []), *(["ends by"] if timed else []), *(["labels"] if labelled else [])]
        say()
        say_table(
            ("task", "attempt", "job", "priority", "resources", "gpus", "ports", *more),
            [
                (
                    *(task.task, task.attempt, task.job, task.priority),
                    amounts_in_words(task.resources),
                    *(",".join(map(str, numbers)) for numbers in (task.gpus, task.ports)),
                    *([task.queue or DEFAULT_QUEUE] if shared else []),
                    *([task.ends_by and to_the_second(task.ends_by)] if timed else []),
                    *([labels_in_words(task.labels)] if labelled else []),
                )
                for task in tasks
            ],
        )
