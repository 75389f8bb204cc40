"""`simulate` and `validate`, as people and scripts use them."""

import json
import os
import pty
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app
from tests.simulate.test_simulation import node, task

COMMAND = str(Path(sys.executable).with_name("placement-worker"))
HOSTILE = "<script>alert(1)</script>"
STORY = [
    node(cpu=2, resources={"cpu": 2, "memory": "2Gi", "[red]<b>": 1, "\x1b[2J": 1}),
    task("stays"),
    task("ends", runtime=4),
    task(HOSTILE, runtime=1),
    task("impatient", timeout=2),
    task("forever", timeout=0, constraints=[{"attribute": HOSTILE, "op": "exists"}]),
]


def run(*arguments, events=()):
    return CliRunner().invoke(app, list(map(str, arguments)), input=b"\n".join(events))


@pytest.fixture
def long_file(tmp_path):
    path = tmp_path / "long.jsonl"
    path.write_bytes(b"\n".join([node(cpu=6000), *(task(f"t{number}") for number in range(6000))]))
    return path


def test_a_script_gets_only_json_lines():
    result = run("simulate", "-", events=[node(), task("a", metadata={"x": "line\nbreak"})])
    (decision,) = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, result.stderr, decision["metadata"]) == (0, "", {"x": "line\nbreak"})


def test_a_rejection_gives_exit_1_and_the_rest_goes_on():
    result = run("simulate", "-", events=[node(), b"", b'{"type": "task.req', task("a")])
    rejected, assigned = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, assigned["task"]) == (1, "a")
    assert (rejected["code"], rejected["source"]) == ("malformed", {"file": "-", "line": 3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "-", "missing.jsonl"], "error: missing.jsonl: No such file"),
        (["validate", "."], "error: .: Is a directory"),
        (["simulate", "-", "--report", "missing/page.html"], "error: missing/page.html: No such file"),
        (["simulate", "--report", "tasks.jsonl", "-"], "looks like a file of events"),
        (["simulate", "-", "--strategy", "greedy"], "binpack"),
        (["openb"], "--nodes"),
    ],
)
def test_what_cannot_run_gives_exit_2_and_no_output(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(*arguments, events=STORY)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("stream", ["<", ">"])
def test_a_closed_stream_is_named(stream):
    done = subprocess.run(["sh", "-c", f'"$0" validate - {stream}&-', COMMAND], capture_output=True, text=True)
    assert (done.returncode, done.stderr.endswith("put is closed\n")) == (2, True)


def test_a_crash_does_not_pass_for_a_finished_run(monkeypatch):
    monkeypatch.setattr("placement_worker.engine.Driver.step", lambda *arguments: 1 / 0)
    result = run("simulate", "-", events=STORY)
    assert (result.exit_code, "ZeroDivisionError" in result.stderr) == (2, True)


def test_strategy_overrides_the_policy():
    events = [b'{"type": "policy.update", "strategy": "fair"}', node("n1", 2), node("n2", 2), task("a"), task("b")]
    for flags, nodes in (([], ["n1", "n2"]), (["--strategy", "binpack"], ["n1", "n1"])):
        lines = run("simulate", "-", *flags, events=events).stdout.splitlines()
        assert [json.loads(line)["node"] for line in lines] == nodes


def test_the_summary():
    result = run("simulate", "-", "--summary", events=STORY)
    assert result.stdout == run("simulate", "-", events=STORY).stdout
    assert {" ".join(line.split()) for line in result.stderr.splitlines()} >= {
        "Simulated 5s with the fair strategy",
        "placed 3",
        "failed: its deadline passed 1",
        "released 2",
        "still waiting 1",
        "placed at once 2",
        "placed after a wait 1 4s 4s 4s",
        "short of cpu 2",
        "cpu 1 2 50.0% 100.0%",
        "memory 0 2Gi 0.0% 0.0%",
        "[red]<b> 0 1 0.0% 0.0%",
        '"\\u001b[2J" 0 1 0.0% 0.0%',
    }


def test_the_summary_counts_what_happens_in_the_last_moments_of_a_long_run():
    events = [node(), task("a", at="300d", runtime=1), task("b", runtime=1)]
    lines = [" ".join(line.split()) for line in run("simulate", "-", "--summary", events=events).stderr.splitlines()]
    assert "cpu 0 1 0.0% 100.0%" in lines
    assert not any(line.startswith("still waiting") for line in lines)


def test_the_summary_counts_the_tasks_that_outlive_their_max_runtime():
    events = [node(cpu=3), task("punctual", max_runtime=5, runtime=5), task("late", max_runtime=5, runtime=6)]
    result = run("simulate", "-", "--summary", events=[*events, task("endless", max_runtime=9)])
    lines = {" ".join(line.split()) for line in result.stderr.splitlines()}
    assert lines >= {
        "Simulated 9s with the fair strategy",
        "placed 3",
        "evicted: it ran past its max_runtime 2",
        "released 1",
    }


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.parametrize("events", [STORY, []], ids=["story", "empty"])
def test_the_report_is_self_contained_and_names_stay_text(tmp_path, events):
    assert run("simulate", "-", "--report", tmp_path / "page.html", events=events).exit_code == 0
    page = Page(tmp_path / "page.html")
    assert ("svg" in page.tags, "script" in page.tags, page.attributes & {"src", "href"}) == (True, False, set())
    assert ({HOSTILE, "[red]<b>", "short of cpu"} <= set(page.texts)) == bool(events)


def test_a_terminal_gets_progress_and_a_summary(long_file):
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [COMMAND, "simulate", long_file]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"100.0%" not in shown and (more := os.read(reader, 4096)):
            shown += more
    os.close(reader)
    assert (process.returncode, b"Placing" in shown, b"6,000" in shown) == (0, True, True)


def test_a_reader_that_leaves_early_causes_no_noise(long_file):
    with subprocess.Popen([COMMAND, "simulate", long_file], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["task"] == "t0"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_validate_names_each_fault():
    events = [node(), task("a", resorces={}), b"oops"]
    result = run("validate", "-", events=events)
    first, second, last = result.stdout.splitlines()
    assert first == '-:2: invalid: resorces: unknown field; the nearest known one is "resources"'
    assert (result.exit_code, second[:14], last) == (1, "-:3: malformed", "1 valid, 2 rejected")
    as_json = map(json.loads, run("validate", "--json", "-", events=events).stdout.splitlines())
    assert [(fault["code"], fault["source"]["line"]) for fault in as_json] == [("invalid", 2), ("malformed", 3)]


def test_validate_passes_a_good_file():
    result = run("validate", "-", events=STORY)
    assert (result.exit_code, result.stdout) == (0, "6 valid, 0 rejected\n")
