"""The commands on budgets, handovers and drains, against a real worker."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.cli.test_batch_commands import exported, lines, node
from tests.kafka.bed import request
from tests.support.waiting import wait_until

DRAIN = {"type": "node.update", "node": "n1", "state": "draining"}


def test_the_flags_become_the_requests_fields(command):
    command("submit --task t --job web --handover Stop_First --max-disrupted 3")
    task = exported(command)["t"]
    assert (task["handover"], task["max_disrupted"]) == ("stop_first", 3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--handover never", "invalid: handover"),
        ("--job j --max-disrupted 0", "invalid: max_disrupted"),
        ("--max-disrupted 1", "job"),
    ],
)
def test_a_wrong_flag_gets_a_message(command, flags, words):
    assert words in command(f"submit {flags}", status=1)


def test_a_drain_is_shown_from_its_blockers_to_its_end(command):
    tasks = [request("a", job="web"), request("b", job="web"), request("db", movable=False), request("big", 4)]
    command("submit - --wait", stdin=lines(node(cpu=8), *tasks))
    assert "DRAINING" not in command("status") and "The drain" not in command("nodes n1")
    command("submit - --wait", stdin=lines(node("n2", cpu=3), DRAIN))
    wait_until(lambda: "a should move from n1 to n2: drain\n" in command("watch --no-follow"), "the advice")

    blockers = json.loads(command("nodes n1 --json"))["blockers"]
    assert [(each["task"], each["reason"]) for each in blockers] == [
        ("a", "advised"),
        ("b", "budget"),
        ("db", "not_movable"),
        ("big", "no_room"),
    ]
    assert re.search(r"The drain waits for:\n(.*\n)+db +0 +not_movable +It is not movable", command("nodes n1"))
    assert re.search(r"DOWN +DRAINING +DISRUPTED .*\n\S+ +fair +1 +1 +0 +1 +1 ", command("status"))
    assert "A move to n2 was advised" in command("explain a")
    assert "Its node n1 is draining. It is not movable." in command("explain db")

    command("release a b db big")
    wait_until(lambda: "node n1 is drained: " in command("watch --no-follow"), "the end of the drain")
    assert "draining, drained" in command("nodes n1")


def test_a_moves_reason_is_shown_as_text(command):
    command("submit - --wait", stdin=lines(node(cpu=1), node("n2", cpu=1), request("t")))
    command("submit - --wait", stdin=lines({"type": "move.request", "task": "t", "reason": "\x1b[2J"}))
    wait_until(lambda: "t should move from n1 to n2: \\x1b[2J\n" in command("watch --no-follow --task t"), "advice")


def test_a_task_that_waits_for_its_budget_outlasts_the_policys_timeout(command):
    command("submit - --wait", stdin=lines(node(cpu=8), request("w-0", job="w"), request("w-1", job="w")))
    command("submit - --wait", stdin=lines({"type": "policy.update", "timeout": "200ms"}))
    roll = "submit --task w --count 2 --attempt 1 --job w --max-disrupted 1 --handover start_first --wait"
    text = command(f"{roll} --wait-timeout 2s", status=3)
    assert "failed" not in text and "no answer yet to 1 of 2 events: w-1" in text
    assert "No deadline runs while it waits for its budget.\nJob w has 1 disrupted" in command("explain w-1", status=3)
    assert "replaced by w-0 (attempt 1). Stop it once the new task is healthy\n" in command("watch --no-follow")
    command("release w-0 --attempt 0")
    assert "w-1 (attempt 1) assigned to n1" in command(roll)


def test_reconcile_knows_a_replaced_task_that_keeps_its_room(command):
    old, new = request("t"), request("t", attempt=1, handover="start_first")
    for events in ([node(cpu=2), old], [new]):
        command("submit - --wait", stdin=lines(*events))
    reconcile = f"reconcile - --margin 0 --yes --as-of {datetime.now(UTC).isoformat()}"
    assert "missing" not in command(reconcile, stdin=lines(old, new))
    assert "a move.request has no place" in command(
        reconcile, stdin=lines({"type": "move.request", "task": "t"}), status=2
    )
    assert re.search(r"release +task +t +0 +replaced, and keeps its room on n1", command(reconcile, stdin=lines(new)))
    assert json.loads(command("nodes n1 --json"))["resources"]["cpu"]["used"] == 1
