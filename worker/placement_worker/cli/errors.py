"""How a command ends when it has no answer. Under `--json` a script gets the cause on standard output too."""

import sys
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


def did_you_mean(name: str, known: list[str]) -> str:
    import difflib

    return "".join(f" Did you mean {each!r}?" for each in difflib.get_close_matches(name, known, n=1))


def _tell_script(code: str, message: str) -> None:
    if wants_json.get() and sys.stdout is not None:
        say_json([{"error": code, "message": message.encode(errors="backslashreplace").decode()}])
