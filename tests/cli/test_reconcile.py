"""docs/lost-input.md, on a real worker."""

import json
import os
import pty
import subprocess
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition
from typer.testing import CliRunner

from placement_worker.cli import app
from tests.kafka.bed import Bed, node, outline, release, request
from tests.support.workers import PLACEMENT_WORKER


def now():
    return datetime.now(UTC).isoformat()


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


class Commands:
    def __init__(self, address, prefix, cell):
        self.flags = ["--bootstrap-servers", address, "--prefix", prefix, "--cell", cell]

    def run(self, name, *words, stdin=None, status=0):
        result = CliRunner().invoke(app, [name, *self.flags, *words], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def submit(self, *events):
        self.run("submit", "-", "--wait", stdin=lines(*events))

    def reconcile(self, live, as_of, *words, status=0):
        """The rows, without their notes."""
        words = ("-", "--as-of", as_of, "--margin", "0", "--json", *words)
        rows = map(json.loads, self.run("reconcile", *words, stdin=lines(*live), status=status).stdout.splitlines())
        return [(row["action"], row["id"], row["attempt"]) for row in rows if "action" in row]

    def held(self):
        events = map(json.loads, self.run("export").stdout.splitlines()[1:])
        return {event.get("task") or event["node"] for event in events}


@pytest.fixture
def commands(installation, cell):
    return Commands(installation.bootstrap_servers, installation.prefix, cell)


def test_the_procedure_frees_what_lost_input_left_behind(kafka, prefix, start_worker):
    bed, commands = Bed(kafka, prefix), Commands(kafka, prefix, "default")
    worker = start_worker("--partitions", 1)
    worker.wait_until_serving()
    commands.submit(node("n1", 4), request("live"), request("ended", 3, attempt=2), node("gone", 0, version=7))
    bed.tasks(request("given-up", 9))
    before = len(bed.decisions(3))
    worker.stop()
    bed.tasks(release("ended", attempt=2), release("given-up"), request("unanswered", 3))
    bed.nodes({"type": "node.remove", "node": "gone", "version": 8}, node("added", 0))
    for deletion in bed.admin.delete_records([TopicPartition(topic, 0, -1) for topic in bed.topics[:2]]).values():
        deletion.result(60)

    worker = start_worker("--skip-lost-input")
    worker.wait_for_log("skipping lost input", 2)
    commands.submit(node("n1", 4))
    worker.stop()
    start_worker().wait_until_serving()
    as_of, live = now(), [node("n1", 4), node("added", 0), request("live"), request("unanswered", 3)]
    commands.submit(node("newer", 0), request("new", 0, preferred_node="n1"))
    plan = [
        *(("release", "ended", 2), ("release", "given-up", 0), ("remove", "gone", None)),
        *(("keep", "newer", None), ("keep", "new", 0), ("missing", "added", None), ("missing", "unanswered", 0)),
    ]
    assert commands.reconcile(live, as_of, status=1) == plan
    assert commands.held() >= {"ended", "given-up", "gone"}
    assert commands.reconcile(live, as_of, "--yes") == plan
    commands.submit(node("n1", 4), node("added", 0), request("unanswered", 3))

    assert commands.held() == {"n1", "added", "newer", "live", "new", "unanswered"}
    decided = [("assigned", "new"), ("released", "ended"), ("failed", "given-up"), ("assigned", "unanswered")]
    assert outline(bed.decisions())[before:] == decided
    assert commands.reconcile(live, as_of) == plan[3:5]
    commands.submit(node("gone", 1, version=9))
    assert "gone" in commands.held()


def test_it_goes_by_attempts_and_keeps_what_was_sent_again(commands):
    commands.submit(node("down"), request("stopping"))
    commands.submit(node("down", state="down"), node("n1"), node("back"), node("host"))
    commands.submit(request("older"), request("later", attempt=3), request("again"))
    as_of = now()
    commands.submit(node("back"), request("again"))  # repeats, which leave no mark on the state
    adopted = {"type": "task.adopt", "task": "adopted", "node": "host"}
    live = [node("n1"), node("down"), request("older", attempt=1), request("later"), adopted]
    assert [row for row in commands.reconcile(live, as_of, "--yes") if row[0] != "missing"] == [
        *(("release", "older", 0), ("release", "stopping", 0)),
        *(("keep", "back", None), ("keep", "host", None), ("keep", "again", 0), ("keep", "later", 3)),
    ]
    assert commands.reconcile([node("n1"), node("down"), node("host"), node("back")], now()) == []
    assert commands.reconcile([], now(), "--no-live-tasks", "--yes") == [
        ("release", "again", 0),
        ("release", "later", 3),
    ]
    assert commands.held() == {"n1", "down", "host", "back"}


def test_it_keeps_a_task_that_was_updated_since_the_list_and_takes_rules_and_leases(commands):
    commands.submit(node(lease="1h", bad_gpus=[0]), request("updated"), request("stale"), request("live"))
    as_of = now()
    commands.submit({"type": "task.update", "task": "updated", "priority": 1})
    adopted = {"type": "task.adopt", "task": "live", "node": "n1", "labels": {"a": "b"}, "tolerations": ["spot"]}
    plan = commands.reconcile([node(lease="1h", bad_gpus=[0]), adopted], as_of, "--yes", "--outcome", "FAILED")
    assert plan == [("release", "stale", 0), ("keep", "updated", 0)]


def test_on_a_terminal_it_asks_and_then_compares_again(commands, tmp_path):
    commands.submit(node(), request("stale\x1b[2J"), request("revived"), request("live"))
    (tmp_path / "live").write_text(lines(request("live")))
    ours, theirs = pty.openpty()
    line = [*PLACEMENT_WORKER, "reconcile", *commands.flags, tmp_path / "live", "--as-of", now(), "--margin", "0"]
    with subprocess.Popen(line, stdin=theirs, stdout=subprocess.PIPE, text=True) as process:
        try:
            table = "".join(process.stdout.readline() for _ in range(5))
            commands.submit(request("revived"))
            os.write(ours, b"y\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert "release: 2" in table and "stale\\x1b[2J" in table
    assert commands.held() == {"n1", "live", "revived"}


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("", [], "the list has no task and no node"),
        (lines(request("a")) + '{"type": "task.req', [], "-:2: malformed"),
        (lines(request("a", cell="default")), [], "-:1: it is of cell 'default', but --cell is 'eu'"),
        (lines(release("a")), [], "no place in a list"),
        (lines({"type": "task.update", "task": "a"}), [], "a task.update has no place in a list"),
        (lines(request("a")), ["--no-live-tasks"], "but the list has 1"),
        (lines(request("a")), ["--as-of", "2020-01-01 12:00"], "--as-of: expected a time with an offset"),
        (lines(request("a")), ["--as-of", "2999-01-01T00:00:00Z"], "in the future"),
    ],
)
def test_a_bad_list_is_refused_before_kafka_is_asked(text, flags, words, unused_tcp_port):
    commands = Commands(f"127.0.0.1:{unused_tcp_port}", "unused", "eu")
    assert words in commands.run("reconcile", "-", "--yes", "--as-of", now(), *flags, stdin=text, status=2).stderr
