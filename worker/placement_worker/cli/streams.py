"""What commands that read files and write to standard output have in common."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

import typer

from placement_worker.cli.printing import printable

EventFiles: TypeAlias = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="Events as JSON Lines, a JSON array, pretty-printed objects or YAML, compressed or not. "
        "- is standard input.",
        show_default=False,
    ),
]
_KILLED_BY_SIGPIPE = 141


@contextmanager
def reporting_file_errors() -> Iterator[None]:
    """Exits with 2 and a message if a file can't be read or written, and quietly if the output's reader has left."""
    from placement_worker.simulate.text import FileError

    try:
        if sys.stdout is None:
            raise FileError("-", None, "standard output is closed")
        yield
        sys.stdout.flush()
    except (FileError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        elif isinstance(error, OSError):  # of standard output: its flush at exit would fail in its turn
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_KILLED_BY_SIGPIPE) from None
        typer.echo(printable(f"error: {message}"), err=True)
        raise typer.Exit(2) from None
