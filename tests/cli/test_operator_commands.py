"""The operator's commands, against a real worker."""

import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.devbroker import free_port

EXPORT = Path(__file__).parents[1] / "client" / "export-v1.jsonl"
NODES = """
- {type: node.update, node: n1, resources: {cpu: 4, memory: 8Gi}, labels: {disk: ssd}}
- {type: node.update, node: n2, resources: {cpu: 16}, labels: {disk: hdd}}
"""


def rows(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_a_tasks_life(command, cell):
    assert command("submit - --wait", stdin=NODES) == "Applied 2 events.\n"
    assert command("submit --task web --cpu 3 --constraint disk==ssd --wait") == "web assigned to n1\n"
    command("submit --task big --cpu 2 --wait --wait-timeout 2s --constraint", "disk in ssd,nvme", status=3)
    command("submit --task after --count 2 --wait")
    assert command("explain web") == "web is placed on n1.\n"
    explained = rows(command("explain big", status=3))
    assert explained[-3:] == ["resource:cpu 2 cpu free 1 0", "", "Closest: n1, short of 1 cpu."]
    status = json.loads(command("status --json"))
    assert (status["placed"], status["reasons"][0]["reason"]) == (3, "short of cpu")
    assert f"{cell} cpu 3/20 15%" in rows(command("status"))
    assert "n1 ready - 1 38% 3/4 0/8Gi - disk=ssd" in rows(command("nodes"))
    assert "web 0 - 0 cpu=3 - -" in rows(command("nodes n1"))
    assert command("release web --outcome failed") == "web was released. No attempt is live.\nApplied 1 release.\n"
    assert "web released from n1: failed" in command("explain web", status=1)
    assert "duplicate" in command("submit --task web --wait", status=1)
    seen = [json.loads(line)["type"] for line in command("watch --no-follow --json --task web").splitlines()]
    assert seen == ["task.assigned", "task.released"]


def test_an_export_loads_into_an_empty_cell_and_comes_back_the_same(command, cell, tmp_path):
    def comparable(text):
        events = [json.loads(line) for line in text.splitlines()]
        return [{name: value for name, value in e.items() if name not in ("cell", "progress")} for e in events[1:]]

    command("submit", EXPORT)
    command("release never-asked-for")  # it is applied after the file
    command("export -o", tmp_path / "cell.jsonl.gz")
    exported = gzip.decompress((tmp_path / "cell.jsonl.gz").read_bytes()).decode()
    assert comparable(exported) == comparable(EXPORT.read_text())
    assert json.loads(exported.splitlines()[0])["metadata"]["export"]["seq"] >= 4
    assert "No such file" in command("export -o", tmp_path / "missing" / "cell.jsonl", status=2)


def test_users_text_stays_text(command):
    name = "[bold]\x1b[2J\x9b\n<b>"
    node = {"type": "node.update", "node": name, "resources": {name: 1}, "labels": {name: name}}
    command("submit - --wait", stdin=json.dumps(node))
    outputs = [command("submit --wait --task", name), command("explain", name), command("nodes", name)]
    for output in [*outputs, command("status"), command("watch --no-follow")]:
        assert r"[bold]\x1b[2J\x9b\n<b>" in output
        assert all(line.isprintable() for line in output.split("\n"))
    assert command("nodes --json").strip().isprintable()
    assert json.loads(command("nodes --json"))["node"] == name


def test_one_bad_event_keeps_the_file_from_being_sent(command):
    assert "-:4: invalid: task" in command("submit -", stdin=NODES + "- {type: task.request}", status=1)
    assert "There is no cell" in command("nodes", status=1)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("submit", 2, "give either files"),
        ("submit -", 2, "holds no events"),
        ("submit missing.jsonl", 2, "No such file"),
        ("submit --constraint disk", 2, "expected a test"),
        ("submit --memory 512m", 1, "thousandths of a byte"),
        ("submit --cpu 1 --wait-timeout soon", 2, "expected a duration"),
        ("explain \udcff", 2, "not valid UTF-8"),
        ("status --prefix unused", 2, "no worker has run"),
    ],
)
def test_a_mistake_gets_a_message(command, line, status, words):
    assert words in command(line, status=status)


@pytest.mark.parametrize("line", ["submit --cpu 1", "release t", "watch", "status", "nodes", "explain t", "export"])
def test_an_absent_broker_gets_a_message(command, line):
    output = command(line, "--bootstrap-servers", f"127.0.0.1:{free_port()}", status=2)
    assert output.startswith("error: can't reach Kafka")
    assert "--bootstrap-servers" in output


def test_a_long_wait_on_a_terminal_says_so_and_ctrl_c_leaves_the_request(command, installation, cell):
    flags = ["--bootstrap-servers", installation.bootstrap_servers, "--prefix", installation.prefix, "--cell", cell]
    program = Path(sys.executable).with_name("placement-worker")
    screen, terminal = pty.openpty()
    line = [program, "submit", "--task", "slow", "--wait", "--wait-timeout", "60s", *flags]
    with subprocess.Popen(line, stderr=terminal) as process, os.fdopen(screen) as shown:
        os.close(terminal)
        notes = [shown.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert notes[0].endswith("1 of 1 events: slow.\n")
    assert notes[2].startswith("Still waiting.")
    command("release never-asked-for")  # it is applied after the request
    command("explain slow", status=3)


@pytest.mark.parametrize("name", ["", *typer.main.get_command(app).commands])
def test_help_has_an_example_and_shows_no_value_for_a_switch(name):
    output = CliRunner().invoke(app, [*name.split(), "--help"]).output
    assert "Example:" in output
    assert "<bool>" not in output


def test_version():
    assert CliRunner().invoke(app, ["--version"]).output.startswith("placement-worker 0.")
