"""How a command ends when it has no answer. Under `--json` a script gets the cause on standard output too."""

import difflib
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from typing import NoReturn

import typer

from placement_worker.cli.printing import printable, say_json

REFUSED = 1  # the answer is no: rejected, failed or not found
STILL_WAITING = 3

wants_json: ContextVar[bool] = ContextVar("wants_json", default=False)


def fail(message: str, code: str = "cannot_run") -> NoReturn:
    _tell_script(code, message)
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(2)


def not_found(message: str, code: str) -> NoReturn:
    _tell_script(code, message)
    typer.echo(printable(message), err=True)
    raise typer.Exit(REFUSED)


def warn(message: str) -> None:
    typer.echo(printable(f"warning: {message}"), err=True)


def close_match(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), 1, cutoff)), None)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    return "" if (match := close_match(name, known)) is None else f" Did you mean {match!r}?"


def _tell_script(code: str, message: str) -> None:
    if wants_json.get() and sys.stdout is not None:
        say_json([{"error": code, "message": message.encode(errors="backslashreplace").decode()}])
