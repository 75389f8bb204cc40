"""The reader notices a page that is wrong."""

import pytest

from tests.manual.output import matches
from tests.manual.reader import follow
from tests.manual.stage import Stage


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path, "no-broker") as stage:
        stage.open_shell()
        yield stage


def test_files_variables_and_functions_last_from_block_to_block(stage):
    page = (
        "Save this as `a.txt`:\n```text\none\n```\n"
        "```sh\nword=two\nboth() {\n  cat a.txt\n  echo $word\n}\n```\n"
        "```console\n$ both > b.txt\n$ cat b.txt\none\ntwo\n```\n"
    )
    follow(page, stage)
    assert (stage.folder / "b.txt").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("```sh\ntrue\nfalse | cat\ntrue\n```", "line 3: false | cat\nIt exited with 1"),
        ("```console\n$ echo one\ntwo\n```", "The page shows:\ntwo"),
        ("```console\n$ echo one\n```", "It printed:\none"),
        ("```sh\necho http://example.com/\n```", "must replace {'example.com'}"),
        ("```sh\necho kafka-1:9093\n```", "must replace {'kafka-1:9093'}"),
    ],
)
def test_a_wrong_page_fails(stage, page, words):
    with pytest.raises(AssertionError) as raised:
        follow(page, stage)
    assert words in str(raised.value)


@pytest.mark.parametrize("text", ["kubectl get pods", "make run", "placement-worker dev-broker --port 9092"])
def test_no_command_is_left_to_its_default_address(stage, text):
    with pytest.raises(AssertionError, match="its scene must"):
        stage.check_addresses(text)


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a  2026-01-01T00:00:00Z  for 40s", "a 2027-02-03T04:05:06.789Z for 1m 2s", True),
        ("...\nb\n...", "a\nb\nc\nd", True),
        ("away for 61 s: ...", "away for 5 s: no broker", True),
        ("a ...", "a b\nc", False),
        ("b", "a\nb", False),
        ("a\nb", "b\na", False),
        ("short of 1 cpu", "short of 2 cpu", False),
    ],
)
def test_only_times_and_widths_may_differ(shown, printed, expected):
    assert matches(shown, printed) == expected
