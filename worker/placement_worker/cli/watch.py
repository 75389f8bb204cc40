"""`placement-worker watch`."""

import sys
from collections import defaultdict
from typing import Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail
from placement_worker.cli.operating import AnyCell, AsJson, checked_name, talk
from placement_worker.cli.printing import attempt_name, in_words, printable, say, say_json
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.decisions import EventRejected
from placement_worker.events.model import DEFAULT_CELL
from placement_worker.events.queues import is_within
from placement_worker.kafka.settings import Connection

_PAYLOAD_CHARS = 80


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
    rejected: Annotated[bool, typer.Option("--rejected", help="Print rejected input, not decisions.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print decisions as they are committed, or the input that was rejected.

    Example: placement-worker watch --cell eu --job web --from-start
    """
    from placement_worker.client import Client
    from placement_worker.client.rejections import read_rejections

    if rejected and (job, queue, after_seq) != (None, None, None):
        fail("a rejection has no job, queue or seq, so --rejected takes only --cell and --task")

    def print_rejection(event: EventRejected) -> None:
        if cell in (None, event.cell) and task in (None, event.task):
            say_json([event]) if as_json else say(_rejection_in_words(event))
            sys.stdout.flush()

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
                own = getattr(decision, "queue", None)
                if queue is not None and (decision.task is None or not is_within(own, queue)):
                    continue
                if as_json:
                    say_json([decision])
                else:
                    say(f"{decision.time[:23]}Z  {decision.cell} #{decision.seq}  {in_words(decision)}")
                sys.stdout.flush()

    with reporting_file_errors():
        try:
            talk(
                read_rejections(connection, print_rejection, from_start or not follow, follow)
                if rejected
                else conversation()
            )
        except ValueError as damaged:
            fail(printable(str(damaged)))


def _rejection_in_words(event: EventRejected) -> str:
    source = "{topic}/{partition}@{offset}".format_map(defaultdict(lambda: "?", event.source))
    subject = event.payload[:_PAYLOAD_CHARS] if event.task is None else attempt_name(event.task, event.attempt or 0)
    return f"{source}  {event.cell or '-'}  {event.code}: {event.message}  [{subject}]"
