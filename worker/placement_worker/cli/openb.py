"""`placement-worker openb`."""

import sys
from typing import Annotated

import typer

from placement_worker.cli.streams import reporting_file_errors


def openb(
    nodes: Annotated[str | None, typer.Option(metavar="CSV", help="Such as openb_node_list_all_node.csv.")] = None,
    tasks: Annotated[str | None, typer.Option(metavar="CSV", help="Such as openb_pod_list_default.csv.")] = None,
    timed: Annotated[
        bool, typer.Option("--timed", help="Tasks arrive and end as in the trace. Otherwise all come at once and stay.")
    ] = False,
) -> None:
    """Turn the CSV files of Alibaba's openb GPU trace into events, as JSON Lines.

    Example: placement-worker openb --nodes nodes.csv --tasks pods.csv --timed | placement-worker simulate -
    """
    import msgspec

    from placement_worker.simulate.openb import read_nodes, read_tasks

    if nodes is None and tasks is None:
        raise typer.BadParameter("give --nodes, --tasks or both")
    with reporting_file_errors():
        node_list, task_list = read_nodes(nodes) if nodes else [], read_tasks(tasks) if tasks else []
        if timed and any(task.created is None for task in task_list):
            raise typer.BadParameter("every task needs a creation_time", param_hint="--timed")
        events = [node.event() for node in node_list] + [task.event(timed) for task in task_list]
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
