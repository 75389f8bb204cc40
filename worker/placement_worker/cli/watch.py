"""`placement-worker watch`."""

import sys
from typing import Annotated

import typer

from placement_worker.cli.connection import fail, with_settings
from placement_worker.cli.operating import AnyCell, AsJson, checked_name, talk
from placement_worker.cli.printing import in_words, printable, say, say_json
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL, DEFAULT_QUEUE
from placement_worker.kafka.settings import Connection


@with_settings
def watch(
    connection: Connection,
    cell: AnyCell = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only this task.")] = None,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="Only this job's tasks.")] = None,
    queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this queue and those below it.", callback=checked_name)
    ] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with the oldest that Kafka holds.")] = False,
    after_seq: Annotated[
        int | None, typer.Option(metavar="SEQ", min=0, help="Begin after this decision of one cell.")
    ] = None,
    follow: Annotated[bool, typer.Option(help="Go on until interrupted, or print those so far and end.")] = True,
    as_json: AsJson = False,
) -> None:
    """Print decisions as they are committed.

    Example: placement-worker watch --cell eu --job web --from-start
    """
    from placement_worker.client import Client

    async def conversation() -> None:
        async with (
            Client(connection) as client,
            client.decisions(
                cell if after_seq is None else cell or DEFAULT_CELL,
                start="earliest" if from_start or not follow else "latest",
                after_seq=after_seq,
                follow=follow,
            ) as stream,
        ):
            if follow and sys.stdout.isatty():
                typer.echo("Watching. Ctrl-C ends it.", err=True)
            async for delivery in stream:
                decision = delivery.decision
                if task not in (None, decision.task) or job not in (None, getattr(decision, "job", None)):
                    continue
                own = getattr(decision, "queue", None) or DEFAULT_QUEUE
                if queue is not None and (decision.task is None or not f"{own}/".startswith(f"{queue}/")):
                    continue
                if as_json:
                    say_json([decision])
                else:
                    say(f"{decision.time[:23]}Z  {decision.cell} #{decision.seq}  {in_words(decision)}")
                sys.stdout.flush()

    with reporting_file_errors():
        try:
            talk(conversation())
        except ValueError as damaged:
            fail(printable(str(damaged)))
