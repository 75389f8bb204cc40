"""`placement-worker export`."""

import gzip
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from placement_worker.cli.connection import with_settings
from placement_worker.cli.errors import fail
from placement_worker.cli.operating import Cell, load
from placement_worker.cli.printing import json_line
from placement_worker.cli.streams import reporting_file_errors
from placement_worker.events.model import DEFAULT_CELL
from placement_worker.kafka.settings import ConnectionWithPolicy


@with_settings
def export(
    connection: ConnectionWithPolicy,
    cell: Cell = DEFAULT_CELL,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", dir_okay=False, help="Write this file, whole or not at all. .gz packs it."
        ),
    ] = None,
) -> None:
    """Write a cell's committed state as input events, for simulate or submit. It works while the workers are down.

    Exits with 0, 1 if there is no such cell, and 2 if it could not run.

    Example: placement-worker export --cell eu -o eu.jsonl
    """
    from placement_worker.engine.store.export import export_cell

    view, now = load(connection, cell)
    lines = map(json_line, export_cell(view.state, now))
    with reporting_file_errors():
        if output is None or output == Path("-"):
            sys.stdout.buffer.writelines(lines)
            return
        try:
            _write(output, lines)
        except OSError as error:
            fail(f"{output}: {error.strerror}")


def _write(path: Path, lines: Iterable[bytes]) -> None:
    """A backup that fails half way must not take the place of the last good one."""
    if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
        with path.open("wb") as stream:
            stream.writelines(lines)
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            if path.suffix == ".gz":
                with gzip.GzipFile(path.name, "wb", 6, file) as packed:
                    packed.writelines(lines)
            else:
                file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
