"""`placement-worker reconcile`."""

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import REFUSED, fail
from placement_worker.cli.operating import AsJson, Cell, load, seconds, talk
from placement_worker.cli.printing import printable, say, say_json, say_table
from placement_worker.cli.sending import Outgoing, check, send_and_wait
from placement_worker.cli.streams import EventFiles, reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, SECOND, Outcome
from placement_worker.events.times import parse_time
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.cli.live_list import Difference, LiveList

_ORDER = ("release", "remove", "keep", "missing")  # releases go first, so that a removal evicts only what is live


@with_settings
def reconcile(
    connection: ConnectionWithPolicy,
    files: EventFiles,
    as_of: Annotated[
        str, typer.Option(metavar="TIME", help="When you began to make the list, such as 2026-01-01T12:00:00Z.")
    ],
    cell: Cell = DEFAULT_CELL,
    margin: Annotated[
        str, typer.Option(metavar="DURATION", help="Also keep what came this long before --as-of, as clocks differ.")
    ] = "10s",
    no_live_tasks: Annotated[bool, typer.Option("--no-live-tasks", help="No task at all is live.")] = False,
    no_live_nodes: Annotated[bool, typer.Option("--no-live-nodes", help="No node at all is live.")] = False,
    outcome: Annotated[Outcome, typer.Option(help="How the released tasks ended.", case_sensitive=False)] = "finished",
    yes: Annotated[bool, typer.Option("--yes", help="Send the releases and removals without asking.")] = False,
    wait_timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait. 0 is for ever.")] = "10m",
    as_json: AsJson = False,
) -> None:
    """Compare a cell with your list of its live tasks and nodes, and on confirmation end what it holds beyond that.

    Exits with 0, 1 if it was not confirmed or was rejected, 2 if it could not run, and 3 if no worker applied it.

    Example: placement-worker reconcile live.jsonl --cell eu --as-of 2026-01-01T12:00:00Z
    """
    from placement_worker.cli.live_list import compare_nodes, compare_tasks
    from placement_worker.client.recent_input import mentioned_since

    limit, cutoff = seconds(wait_timeout, "--wait-timeout"), _cutoff(as_of, margin)

    def compare(live: "LiveList") -> "dict[Difference, Outgoing | None]":
        state = load(connection, cell)[0].state
        recent = talk(mentioned_since(connection, cell, cutoff))
        found = compare_tasks(state, live, cutoff, recent) if live.attempts or no_live_tasks else []
        found += compare_nodes(state, live, cutoff, recent) if live.nodes or no_live_nodes else []
        plan: dict[Difference, Outgoing | None] = dict.fromkeys(sorted(found, key=_place))
        for each in plan:
            if each.action == "release":
                release = {"type": "task.release", "task": each.id, "attempt": each.attempt, "outcome": outcome}
                plan[each] = Outgoing.of(release | {"cell": cell})
            elif each.action == "remove":
                plan[each] = _removal(cell, each.id, state.cluster.nodes[each.id].versions)
        return plan

    with reporting_file_errors():
        live = _read(files, cell, no_live_tasks, no_live_nodes)
        plan = compare(live)
        _show(list(plan), as_json)
        if any(plan.values()) and not yes:
            _confirm(can_ask=sys.stdin is not None and sys.stdin.isatty() and "-" not in files)
            # The answer may have taken long. Only what was shown, and is still stale, is sent.
            shown = {each[:4] for each in plan}
            plan = {each: event for each, event in compare(live).items() if each[:4] in shown}
        if events := [event for event in plan.values() if event]:
            check(events, as_json)
            send_and_wait(connection, events, limit, as_json)
        done = Counter(each.action for each in plan)
        if as_json:
            say_json([{"released": done["release"], "removed": done["remove"]}])
        elif events:
            say(f"Released {done['release']:,} task(s) and removed {done['remove']:,} node(s).")
        else:
            say("Nothing to release or remove.")


def _cutoff(as_of: str, margin: str) -> int:
    try:
        made = parse_time(as_of)
    except ValueError as error:
        fail(printable(f"--as-of: {error}"))
    if made > time.time_ns() // 1000:
        fail("--as-of is in the future, so tasks newer than the list would be released: check its offset")
    return made - int((seconds(margin, "--margin") or 0) * SECOND)


def _read(files: list[str], cell: str, no_live_tasks: bool, no_live_nodes: bool) -> "LiveList":
    from placement_worker.cli.live_list import read_live_list

    live = read_live_list(files, cell)
    if live.faults:
        fail("\n".join([*map(printable, live.faults), "Nothing was sent."]))
    if not (live.attempts or live.nodes or no_live_tasks or no_live_nodes):
        fail("the list has no task and no node. If none is live, say so with --no-live-tasks or --no-live-nodes")
    for kind, listed, none_live in (("task", live.attempts, no_live_tasks), ("node", live.nodes, no_live_nodes)):
        if listed and none_live:
            fail(f"--no-live-{kind}s: but the list has {len(listed):,}")
        if not (listed or none_live):
            typer.echo(f"The list has no {kind}, so {kind}s are not compared. See --no-live-{kind}s.", err=True)
    return live


def _place(difference: "Difference") -> tuple[Any, ...]:
    return _ORDER.index(difference.action), difference.kind, difference.id, difference.attempt or 0


def _removal(cell: str, node: str, versions: dict[str, int]) -> Outgoing:
    """The lowest version that the lost removal can have had, so that any later update still wins."""
    event = {"type": "node.remove", "cell": cell, "node": node}
    version = max(versions.values()) + 1 if versions else None
    return Outgoing(msgspec.json.encode(event | {"version": version}), node, {"file": "-", "line": 1})


def _show(differences: "list[Difference]", as_json: bool) -> None:
    if as_json:
        say_json(each._asdict() for each in differences)
    elif differences:
        say_table(differences[0]._fields, differences)
        counts: Counter[str] = Counter(each.action for each in differences)
        say()
        say(", ".join(f"{action}: {counts[action]:,}" for action in _ORDER))
    sys.stdout.flush()


def _confirm(can_ask: bool) -> None:
    if not (can_ask and typer.confirm("Send these releases and removals?", err=True)):
        typer.echo("Nothing was sent. --yes sends the releases and removals.", err=True)
        raise typer.Exit(REFUSED)
