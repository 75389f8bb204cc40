"""No command of the manual is unaccounted for: test_pages.py runs it, or not_run.py says why not."""

import re

import pytest

from tests.manual.calls import calls, our_arguments, parse
from tests.manual.not_run import NOT_RUN, why_not_run
from tests.manual.pages import PAGES, SHELL, all_commands, blocks, read, spans
from tests.support.workers import ROOT

DATA = {"json", "jsonl", "python", "text", "toml", "yaml"}
RUNNABLE = re.compile(
    r"(placement-worker|make (demo|run)|python examples/\S+|kubectl|helm|kcat|curl|jq|your-resource-manager"
    r"|\.|cat|date|echo|export|for|grep|kill)( |$)"
)


def unaccounted(markdown):
    for block in blocks(markdown):
        if block.language not in SHELL | DATA:
            yield f"line {block.line}: mark the block as `sh`, `console` or one of {sorted(DATA)}"
        elif block.language in DATA and re.search(r"^(\$|placement-worker|make) ", block.text, re.MULTILINE):
            yield f"line {block.line}: a command belongs in an `sh` or `console` block"
    functions = re.findall(r"^(\w+)\(\) \{", markdown, re.MULTILINE)
    for command in all_commands(markdown):
        for call in [] if why_not_run(command) else calls(command.text):
            if call[0] not in functions and not RUNNABLE.match(" ".join(call)):
                yield f"line {command.line}: add `{call[0]}` to RUNNABLE, or the command to NOT_RUN"


def refused(markdown):
    """Of the commands in blocks, run or not, and of those in the prose."""
    inline = [span.content for span in spans(markdown) if span.type == "code_inline"]
    texts = [command.text for command in all_commands(markdown)]
    for text in texts + [each for each in inline if each.startswith("placement-worker ")]:
        for arguments in our_arguments(text):
            try:
                parse(arguments)
            except Exception as error:
                if text in texts or "requires an argument" not in str(error):  # prose may name a flag alone
                    yield f"{text}: {error}"


@pytest.mark.parametrize("page", PAGES)
def test_each_command_is_run_or_listed(page):
    assert list(unaccounted(read(page))) == []


@pytest.mark.parametrize("page", PAGES)
def test_the_parser_takes_each_command(page):
    assert list(refused(read(page))) == []


def test_the_list_has_nothing_stale():
    used = {why_not_run(command) for page in PAGES for command in all_commands(read(page))}
    assert [entry for entry in NOT_RUN if entry not in used] == []
    assert [entry for entry in NOT_RUN if entry.covered_by and not (ROOT / entry.covered_by).exists()] == []


@pytest.mark.parametrize(
    "markdown",
    [
        "```bash\necho hello\n```",
        "```\necho hello\n```",
        "Run:\n\n    echo hello",
        "```text\n$ echo hello\n```",
        "```sh\necho hello | terraform apply\n```",
        "1. Run:\n\n   ```sh\n   make soak\n   ```",
    ],
)
def test_a_new_block_that_would_not_run_is_noticed(markdown):
    assert len(list(unaccounted(markdown))) == 1


@pytest.mark.parametrize(
    "markdown",
    [
        "```sh\ndocker run --read-only placement-worker run --bootstrap kafka:9092\n```",
        "```sh\ncat a |\n  placement-worker import csv - \\\n  --gnag > b\n```",
        "Run `placement-worker explian big`.",
        "Run `placement-worker explain big small`.",
    ],
)
def test_a_wrong_flag_or_command_is_noticed(markdown):
    assert len(list(refused(markdown))) == 1
