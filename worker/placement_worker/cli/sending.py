"""Sends events for `submit`, `release` and `reconcile`, and reports what becomes of them."""

import sys
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import typer

from placement_worker.cli.errors import REFUSED, STILL_WAITING
from placement_worker.cli.operating import talk
from placement_worker.cli.printing import in_words, printable, say, say_json
from placement_worker.events.decisions import EventRejected, TaskFailed
from placement_worker.kafka.settings import Connection

if TYPE_CHECKING:
    from placement_worker.client import Answer

_NAMED = 5
_SILENT_SECONDS = 3


class Outgoing(NamedTuple):
    raw: bytes
    origin: str  # for a person: a file and line, or a task
    source: dict[str, str | int]

    @classmethod
    def of(cls, event: dict[str, Any]) -> "Outgoing":
        """A task's event that was made from the command line."""
        return cls(msgspec.json.encode(event), event["task"], {"file": "-", "line": 1})


def check(events: Sequence[Outgoing], as_json: bool, is_repeat: Callable[[object], bool] = lambda file: False) -> None:
    """Report every invalid event, and exit with 1 if there is any."""
    from placement_worker.events.rejection import Rejection
    from placement_worker.wire.decode import decode

    faults = timed = 0
    for event in events:
        try:
            timed += bool(decode(event.raw).at)
        except Rejection as rejection:
            faults += 1
            if as_json or not is_repeat(event.source.get("file")):
                _report(event, rejection.report(event.source, event.raw), as_json)
    if faults:
        _note("Nothing was sent.")
        raise typer.Exit(REFUSED)
    if timed:
        _note("Only simulate heeds `at`: all events are sent now, in the order given.")


def send(connection: Connection, events: Sequence[Outgoing]) -> None:
    from placement_worker.client import Client

    async def conversation() -> None:
        async with Client(connection) as client:
            await client.send(*(event.raw for event in events))

    talk(conversation())


def send_and_wait(connection: Connection, events: Sequence[Outgoing], limit: float | None, as_json: bool) -> None:
    """Print the answers as they come. Exits with 1 if any is a rejection or a failure, or else 3 if any is missing."""
    refused, unanswered = talk(_gather(connection, events, limit, as_json))
    if unanswered:
        _note_unanswered(unanswered, len(events))
    if refused or unanswered:
        raise typer.Exit(REFUSED if refused else STILL_WAITING)


async def _gather(
    connection: Connection, events: Sequence[Outgoing], limit: float | None, as_json: bool
) -> tuple[bool, list[Outgoing]]:
    import asyncio
    from contextlib import suppress

    from placement_worker.client import Client

    refused = False
    done: asyncio.Queue[asyncio.Future[Answer]] = asyncio.Queue()
    async with Client(connection) as client:
        pending = dict(zip(await client.submit(*(event.raw for event in events)), events, strict=True))
        for future in pending:
            future.add_done_callback(done.put_nowait)
        if sys.stderr.isatty():
            asyncio.get_running_loop().call_later(_SILENT_SECONDS, _note_wait, pending.values(), len(events))
        with suppress(TimeoutError):
            async with asyncio.timeout(limit):
                while pending:
                    future = await done.get()
                    refused |= isinstance(future.result(), EventRejected | TaskFailed)
                    _report(pending.pop(future), future.result(), as_json)
                    if done.empty():
                        sys.stdout.flush()
    return refused, list(pending.values())


def _report(event: Outgoing, answer: "Answer", as_json: bool) -> None:
    if answer is None:
        return
    if as_json:
        say_json([answer])
    elif isinstance(answer, EventRejected):
        say(f"{event.origin}: {answer.code}: {answer.message}")
    else:
        say(in_words(answer))


def _note_wait(unanswered: Collection[Outgoing], total: int) -> None:
    if unanswered:
        _note_unanswered(unanswered, total)
        _note("Still waiting. Ctrl-C ends the wait, and what was sent stands.")


def _note_unanswered(unanswered: Collection[Outgoing], total: int) -> None:
    named = ", ".join(event.origin for event in islice(unanswered, _NAMED)) + ", ..." * (len(unanswered) > _NAMED)
    _note(f"Sent, but no answer yet to {len(unanswered):,} of {total:,} events: {named}.")
    _note("`placement-worker explain TASK` says why a task waits. If it knows none, is a worker running?")


def _note(text: str) -> None:
    sys.stdout.flush()
    typer.echo(printable(text), err=True)
