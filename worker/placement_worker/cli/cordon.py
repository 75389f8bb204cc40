"""`placement-worker cordon`, `uncordon` and `drain`."""

import time
from typing import Annotated, TypeAlias

import msgspec
import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import STILL_WAITING, not_found
from placement_worker.cli.nodes import print_blockers
from placement_worker.cli.operating import AsJson, Cell, load, no_such_node, seconds
from placement_worker.cli.printing import say, say_json
from placement_worker.cli.sending import Outgoing, send_and_wait
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, NodeState
from placement_worker.kafka.settings import Connection

Nodes: TypeAlias = Annotated[list[str], typer.Argument(metavar="NODE", help="The nodes' ids.", show_default=False)]
WaitTimeout: TypeAlias = Annotated[str, typer.Option(metavar="DURATION", help="How long to wait. 0 is for ever.")]

_APPLY_SECONDS = 30
_SHORTEST_PAUSE_SECONDS = 0.5
_PAUSE_A_READ = 5  # each look reads the whole cell


@with_settings
def cordon(
    connection: Connection,
    nodes: Nodes,
    cell: Cell = DEFAULT_CELL,
    wait_timeout: WaitTimeout = "30s",
    as_json: AsJson = False,
) -> None:
    """Keep new tasks off nodes. Their tasks stay, and a drain is called off.

    Example: placement-worker cordon n1 n2 --cell eu
    """
    _set_state(connection, cell, nodes, "cordoned", seconds(wait_timeout, "--wait-timeout"), as_json)


@with_settings
def uncordon(
    connection: Connection,
    nodes: Nodes,
    cell: Cell = DEFAULT_CELL,
    wait_timeout: WaitTimeout = "30s",
    as_json: AsJson = False,
) -> None:
    """Let cordoned or draining nodes take tasks again.

    Example: placement-worker uncordon n1 --cell eu
    """
    _set_state(connection, cell, nodes, "ready", seconds(wait_timeout, "--wait-timeout"), as_json)


@with_settings
def drain(
    connection: Connection,
    nodes: Nodes,
    cell: Cell = DEFAULT_CELL,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until they are drained.")] = False,
    wait_timeout: WaitTimeout = "10m",
    as_json: AsJson = False,
) -> None:
    """Keep new tasks off nodes, and have the worker advise moves for their tasks.

    With --wait it exits with 0 once all are drained, 1 if a drain was called off, and 3 if one is still blocked.

    Example: placement-worker drain n1 --wait
    """
    limit = seconds(wait_timeout, "--wait-timeout")
    ends = None if limit is None else time.monotonic() + limit
    _set_state(
        connection, cell, nodes, "draining", limit if wait else min(limit or _APPLY_SECONDS, _APPLY_SECONDS), as_json
    )
    if wait:
        with reporting_file_errors():
            try:
                _wait_until_drained(connection, cell, list(dict.fromkeys(nodes)), ends, as_json)
            except KeyboardInterrupt:
                typer.echo("The drain goes on. `placement-worker uncordon` calls it off.", err=True)
                raise typer.Exit(130) from None


def _set_state(
    connection: Connection, cell: str, nodes: list[str], state: NodeState, limit: float | None, as_json: bool
) -> None:
    """Nothing is sent unless every node is known and up."""
    view, _ = load(connection, cell)
    found = [view.node(name) or no_such_node(view, name) for name in dict.fromkeys(nodes)]
    for node in found:
        if node.state == "down":
            not_found(f"Node {node.node!r} is down, and this would bring it up. Nothing was sent.", "node_down")
    events = [
        Outgoing(
            msgspec.json.encode({"type": "node.update", "cell": cell, "node": it.node, "state": state}), it.node, {}
        )
        for it in found
    ]
    with reporting_file_errors():
        send_and_wait(connection, events, limit, as_json)
        if as_json:
            say_json({"node": it.node, "state": state, "was": it.state, "tasks": it.tasks} for it in found)
        for node in () if as_json else found:
            change = f"was already {state}" if node.state == state else f"is now {state}"
            health = "" if node.health == "alive" else f" It is {node.health}, so it takes nothing new."
            say(f"{node.node} {change}, with {node.tasks:,} task{'s' * (node.tasks != 1)}.{health}")


def _wait_until_drained(connection: Connection, cell: str, left: list[str], ends: float | None, as_json: bool) -> None:
    while True:
        began = time.monotonic()
        view, now = load(connection, cell)
        found = [view.node(name) or no_such_node(view, name) for name in left]
        for node in found:
            if node.state != "draining":
                not_found(f"The drain of {node.node!r} was called off: an update made it {node.state}.", "drain_ended")
            if node.drained:
                say_json([{"node": node.node, "drained": True}]) if as_json else say(f"{node.node} is drained.")
                left.remove(node.node)
        if not left:
            return
        if ends is not None and time.monotonic() >= ends:
            break
        pause = max(_SHORTEST_PAUSE_SECONDS, (time.monotonic() - began) * _PAUSE_A_READ)
        time.sleep(pause if ends is None else max(0, min(pause, ends - time.monotonic())))
    for node in (each for each in found if not each.drained):
        blockers = view.blockers(node.node, now)
        if as_json:
            say_json([{"node": node.node, "drained": False, "blockers": blockers}])
        else:
            say(f"{node.node} is not drained yet.")
            print_blockers(blockers, node)
    typer.echo("The drain goes on. Tasks move only if their upstream follows advice.", err=True)
    raise typer.Exit(STILL_WAITING)
