"""`placement-worker release`."""

from typing import Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.operating import AsJson, Cell, seconds
from placement_worker.cli.printing import say, say_json
from placement_worker.cli.sending import Outgoing, check, send, send_and_wait
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, Outcome
from placement_worker.kafka.settings import Connection


@with_settings
def release(
    connection: Connection,
    tasks: Annotated[list[str], typer.Argument(metavar="TASK", help="The ids of the tasks.", show_default=False)],
    cell: Cell = DEFAULT_CELL,
    attempt: Annotated[int | None, typer.Option(metavar="N", help="Needed for a task past attempt 0.")] = None,
    outcome: Annotated[Outcome, typer.Option(help="How it ended.", case_sensitive=False)] = "finished",
    wait: Annotated[bool, typer.Option(help="Wait until a worker has applied it, and report a rejection.")] = True,
    wait_timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long to wait. 0 is for ever.")] = "30s",
    as_json: AsJson = False,
) -> None:
    """End tasks: a placed one frees its room, and a waiting one is cancelled.

    Exits with 0, 1 if a release was rejected, 2 if it could not run, and 3 if no worker applied it in time.

    Example: placement-worker release web-0 web-1 --outcome failed
    """
    limit = seconds(wait_timeout, "--wait-timeout")
    fields = {"type": "task.release", "cell": cell, "attempt": attempt, "outcome": outcome}
    events = [Outgoing.of(fields | {"task": task}) for task in tasks]
    with reporting_file_errors():
        check(events, as_json)
        if wait:
            send_and_wait(connection, events, limit, as_json)
        else:
            send(connection, events)
        if as_json:
            say_json([{"applied" if wait else "sent": len(events)}])
        else:
            say(f"{'Applied' if wait else 'Sent'} {len(events):,} release{'s' * (len(events) != 1)}.")
