"""What the commands that talk to a running installation have in common: options, errors and exit codes."""

import logging
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeAlias, TypeVar

import typer

from placement_worker.cli.connection import fail
from placement_worker.cli.printing import printable
from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_duration
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.settings import ConnectionWithPolicy

if TYPE_CHECKING:
    from placement_worker.engine import Engine
    from placement_worker.engine.query.view import CellView

T = TypeVar("T")

REFUSED = 1  # the answer is no: rejected, failed or not found
STILL_WAITING = 3
_INTERRUPTED = 130


def checked_name(text: str | None) -> str | None:
    """An unset shell variable must not quietly mean another cell."""
    if text == "":
        raise typer.BadParameter("it is empty")
    return text


Cell: TypeAlias = Annotated[str, typer.Option(metavar="NAME", help="The cell.", callback=checked_name)]
AnyCell: TypeAlias = Annotated[str | None, typer.Option(metavar="NAME", help="Only this cell.", callback=checked_name)]
AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]


def seconds(text: str, flag: str) -> float | None:
    """None for 0, which means no limit."""
    try:
        return parse_duration(text) / SECOND or None
    except ValueError as error:
        fail(f"{flag}: {error}")


def not_found(message: str) -> NoReturn:
    typer.echo(printable(message), err=True)
    raise typer.Exit(REFUSED)


def talk(conversation: Coroutine[Any, Any, T]) -> T:
    """Run it, and turn what can go wrong with Kafka into a message and exit status 2."""
    import asyncio

    from placement_worker.client import DecisionsLostError
    from placement_worker.engine import StateError

    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # our own message says the same, once
    try:
        return asyncio.run(conversation)
    except UnavailableError as error:
        fail(f"{printable(str(error))}\nIs Kafka up at --bootstrap-servers? `make run` starts one, with a worker.")
    except (SetupError, StateError, DecisionsLostError) as error:
        fail(printable(str(error)))
    except KeyboardInterrupt:
        raise typer.Exit(_INTERRUPTED) from None


def load(connection: ConnectionWithPolicy, cell: str) -> "tuple[CellView, int]":
    """The cell's committed state, and the time to judge it at. Exits with 1 if there is no such cell."""
    from placement_worker.engine import Driver
    from placement_worker.engine.query.view import view_of
    from placement_worker.kafka.state_reader import load_cell

    engine = talk(load_cell(connection, cell, connection.policy))
    now = present(engine)
    # A mass eviction may be committed in part. Its end is certain, and a node that is half gone can't be exported.
    Driver(engine).finish_node_events()
    view = view_of(engine, cell)
    if view is None:
        not_found(f"There is no cell {cell!r}. `placement-worker status` lists the cells.")
    return view, now


def present(engine: "Engine") -> int:
    return max(time.time_ns() // 1000, engine.latest_time)
