"""What the commands that talk to a running installation have in common: options, errors and exit codes."""

import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeAlias, TypeVar

import typer

from placement_worker.cli.errors import did_you_mean, fail, not_found
from placement_worker.cli.printing import printable
from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_duration
from placement_worker.kafka.errors import SetupError, UnavailableError
from placement_worker.kafka.settings import Connection

if TYPE_CHECKING:
    from placement_worker.engine import Engine
    from placement_worker.engine.query.view import CellView

T = TypeVar("T")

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


def talk(conversation: Coroutine[Any, Any, T]) -> T:
    """Run it, and turn what can go wrong with Kafka into a message and exit status 2."""
    import asyncio

    from placement_worker.client import DecisionsLostError
    from placement_worker.engine import StateError

    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # our own message says the same, once
    try:
        return asyncio.run(conversation)
    except UnavailableError as error:
        fail(
            f"{printable(str(error))}\nIs Kafka up at --bootstrap-servers? `make run` starts one, with a worker.",
            "unavailable",
        )
    except (SetupError, StateError, DecisionsLostError) as error:
        fail(printable(str(error)))
    except KeyboardInterrupt:
        raise typer.Exit(_INTERRUPTED) from None


def load(connection: Connection, cell: str) -> "tuple[CellView, int]":
    """The cell's committed state, and the time to judge it at. Exits with 1 if there is no such cell."""
    engine, view = talk(_read(connection, cell))
    if view.state.is_unused:
        not_found(missing_cell(connection, cell), "unknown_cell")
    return view, present(engine)


def look(connection: Connection, cell: str) -> "CellView":
    """The same, but a cell that doesn't exist is empty."""
    return talk(_read(connection, cell))[1]


def look_if_allowed(connection: Connection, cell: str) -> "CellView | None":
    """None if this user lacks a right to read the state topic."""

    async def read() -> "CellView | None":
        with suppress(SetupError):
            return (await _read(connection, cell))[1]
        return None

    return talk(read())


async def _read(connection: Connection, cell: str) -> "tuple[Engine, CellView]":
    from placement_worker.engine import Driver
    from placement_worker.engine.query.view import empty_view, view_of
    from placement_worker.kafka.state_reader import load_cell

    engine = await load_cell(connection, cell)
    # A mass eviction may be committed in part. Its end is certain, and a node that is half gone can't be exported.
    Driver(engine).finish_node_events()
    return engine, view_of(engine, cell) or empty_view(engine, cell)


def missing_cell(connection: Connection, cell: str) -> str:
    from placement_worker.engine.query.view import cell_names
    from placement_worker.kafka.state_reader import load_shards

    async def names() -> list[str]:
        return [name async for engine in load_shards(connection) for name in cell_names(engine)]

    hint = did_you_mean(cell, talk(names())) or " `placement-worker status` lists the cells."
    return f"There is no cell {cell!r}.{hint}"


def no_such_node(view: "CellView", node: str) -> NoReturn:
    hint = did_you_mean(node, list(view.state.cluster.nodes))
    not_found(f"Cell {view.state.name!r} has no node {node!r}.{hint}", "unknown_node")


def no_such_job(view: "CellView", job: str) -> NoReturn:
    from placement_worker.engine.query.jobs import job_names

    hint = did_you_mean(job, job_names(view.state))
    not_found(f"Cell {view.state.name!r} has no live task of job {job!r}.{hint}", "unknown_job")


def present(engine: "Engine") -> int:
    return max(time.time_ns() // 1000, engine.latest_time)
