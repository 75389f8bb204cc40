"""The manual's pages, and the commands in their shell blocks."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.support.workers import ROOT

PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
SHELL = {"sh", "console"}


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    save_as: str | None  # from "Save this as `NAME`:" just before it


@dataclass(frozen=True)
class Command:
    line: int
    text: str
    shown: str | None  # its output, in a `console` block


def read(page):
    return (ROOT / page).read_text()


@cache
def tokens(markdown):
    return MarkdownIt("commonmark").enable("table").parse(markdown)


def spans(markdown):
    """Links, inline code and the like, from all of its prose."""
    return [span for token in tokens(markdown) if token.type == "inline" for span in token.children]


def blocks(markdown):
    found, prose = [], ""
    for token in tokens(markdown):
        if token.type in ("fence", "code_block"):
            name = re.search(r"[Ss]ave\s+this\s+as\s+`([^`]+)`:$", prose)
            found.append(Block(token.map[0] + 1, token.info.strip(), token.content, name and name[1]))
        if token.content:
            prose = token.content
    return found


@cache
def commands(block):
    if block.language not in SHELL:
        return []
    found, lines = [], list(enumerate(block.text.splitlines(), block.line + 1))
    while lines:
        number, text = lines.pop(0)
        if block.language == "console":
            assert text.startswith("$ "), f"line {number}: a console block starts with `$ `"
            text = text[2:]
        if not text.strip() or text.startswith("#"):
            continue
        while not _is_whole(text):
            assert lines, f"line {number}: the shell can't parse {text!r}"
            text += "\n" + lines.pop(0)[1]
        shown = None
        if block.language == "console":
            shown = ""
            while lines and not lines[0][1].startswith("$ "):
                shown += lines.pop(0)[1] + "\n"
        found.append(Command(number, text, shown))
    return found


def all_commands(markdown):
    return [command for block in blocks(markdown) for command in commands(block)]


def _is_whole(text):
    if text.endswith("\\"):
        return False
    checked = subprocess.run(["bash", "-n"], input=text + "\n", capture_output=True, text=True)
    return (checked.returncode, checked.stderr) == (0, "")  # an open here-document is only a warning
