"""The programs that a shell command calls, and whether `placement-worker` takes the flags that it is given."""

import re
import shlex
from functools import cache

import typer

from placement_worker.cli import app

_KEYWORDS = {"do", "done", "if", "then", "else", "fi", "while", "until", "!", "{", "}"}
_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s();|&<>'"\\])+"""
_TOKEN = re.compile(rf"#.*|^\w+\(\)|\d?[<>]+&?[ ]*{_WORD}|(?P<word>{_WORD})|(?P<end>[();|&\n])")


def calls(text):
    """Each program with its arguments, without comments, redirections and variables."""
    text = re.sub(r"<<'?(\w+)'?(.*)\n(?s:.*?)^\1$", r"\2", text, flags=re.MULTILINE)
    found = [[]]
    for token in _TOKEN.finditer(text.replace("\\\n", " ")):
        if token["end"]:
            found.append([])
        elif (word := token["word"]) and (found[-1] or not (word in _KEYWORDS or re.match(r"\w+=", word))):
            found[-1] += shlex.split(word)
    return [call for call in found if call]


def our_arguments(text):
    """The arguments of each call of `placement-worker`, as a program or as an image."""
    return [
        call[call.index("placement-worker") + 1 :]
        for call in calls(text)
        if call[0] == "placement-worker" or (call[:2] == ["docker", "run"] and "placement-worker" in call)
    ]


def parse(arguments):
    """Raises for a command or a flag that doesn't exist. It opens no file and runs nothing."""
    command, arguments = _root(), list(arguments)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        name = arguments.pop(0)
        assert name in command.commands, f"there is no command {name!r}"
        command = command.commands[name]
    _, extra, _ = command.make_parser(command.context_class(command)).parse_args(arguments)
    assert not extra, f"it takes no argument {extra[0]!r}"


@cache
def _root():
    return typer.main.get_command(app)
