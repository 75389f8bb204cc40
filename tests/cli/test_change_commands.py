"""The commands on labels, updates and leases, against a real worker."""

import json
import re

import pytest

from tests.cli.test_batch_commands import exported, lines, node
from tests.support.waiting import wait_until
from tests.support.workers import ROOT


def test_the_flags_become_the_requests_fields_in_any_letter_case(command):
    flags = "--label app=db --label note=a=b --toleration spot --skew zone --skew rack=2"
    command(f"submit --task t --job db {flags} --constraint", "rack NOT_IN r1,r2")
    task = exported(command)["t"]
    assert (task["labels"], task["tolerations"]) == ({"app": "db", "note": "a=b"}, ["spot"])
    assert [(each["by"], each.get("max", 1)) for each in task["skew"]] == [("zone", 1), ("rack", 2)]
    assert task["constraints"] == [{"attribute": "rack", "op": "not_in", "value": ["r1", "r2"]}]
    command("release t --outcome Cancelled")
    assert "t failed: cancelled" in command("explain t", status=1)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--label app", 2, "--label 'app': expected NAME=VALUE"),
        ("--skew zone=many", 2, "such as zone=2"),
        ("--skew zone=0 --job j", 1, "invalid: skew[0].max"),
        ("--skew zone", 1, "job"),
        ("--label a=b --set labels={}", 2, "set by a flag of its own"),
    ],
)
def test_a_wrong_flag_gets_a_message(command, flags, status, words):
    assert words in command(f"submit {flags}", status=status)


def test_labels_and_updates_are_shown_as_text(command):
    command("submit -", stdin=lines(node(cpu=4)))
    command("submit --task t --cpu 1 --wait")
    update = {"type": "task.update", "task": "t", "labels": {"app": "\x1b[2J"}, "resources": {"cpu": 2}, "queue": "ml"}
    assert command("submit - --wait", stdin=lines(update)) == "Applied 1 event.\n"
    assert "-:1: unknown_task: " in command("submit - --wait", stdin=lines(update | {"task": "x"}), status=1)

    assert "t updated: labels, queue (now ml), resources (now cpu=2)\n" in command("watch --no-follow")
    assert "Its labels are app=\\x1b[2J.\nUpdates have changed: labels, queue, resources.\n" in command("explain t")
    assert json.loads(command("explain t --json"))["attempts"][0]["updated"] == ["labels", "queue", "resources"]
    assert re.search(r"LABELS\nt .* app=\\x1b\[2J\n", command("nodes n1"))


def test_explain_puts_shunned_and_skew_into_words(command):
    apart = [{"match": [{"attribute": "app", "op": "==", "value": "noisy"}], "max": 0, "mutual": True}]
    database = {"type": "task.request", "task": "db", "neighbors": apart}
    command("submit - --wait", stdin=lines(node("n1"), node("n2"), database))
    command("submit --task loud --job j --label app=noisy --skew zone")
    exported(command)
    text = command("explain loud", status=3)
    assert re.search(r"shunned +not shunned by a placed task +1 +1\nskew:0 .* within a skew of 1 by zone +1 +0", text)


def test_a_nodes_health_lease_and_bad_gpus_are_shown(command):
    command("submit - --wait", stdin=lines(node(gpu=4) | {"bad_gpus": [1, 3]}, {"type": "task.request", "task": "t"}))
    assert "SILENT" not in command("status")
    command("submit -", stdin=lines({"type": "node.update", "node": "n1", "lease": "PT1S"}))
    wait_until(lambda: "node n1 is silent: " in command("watch --no-follow"), "the lapse")
    assert re.search(r"LEASE +BAD GPUS .*\nn1 +ready, silent .* 0/2 +1s +1,3 ", command("nodes"))
    assert re.search(r"DOWN +SILENT +LOST .*\n\S+ +fair +1 +0 +0 +1 +0 ", command("status"))
    assert "Its node n1 is silent" in command("explain t")

    command("submit -", stdin=lines({"type": "policy.update", "lease_grace": "1ms"}))
    wait_until(lambda: "node n1 is lost: " in command("watch --no-follow"), "the loss")
    assert "ready, lost" in command("nodes")
    assert re.search(r"\n\S+ +fair +0 +0 +1 +0 +1 ", command("status"))
    for flag in ("--queue default", "--task t"):
        assert [line.split()[3:5] for line in command(f"watch --no-follow {flag}").splitlines()] == [
            ["t", "assigned"],
            ["t", "evicted"],
        ]


def test_the_manuals_update_changes_a_priority(command):
    event = re.search(r"### Changing a task\n\n```sh\necho '(.*?)'", (ROOT / "docs/cli.md").read_text())[1]
    command("submit --task big")
    command("submit --wait -", stdin=event)
    assert exported(command)["big"]["priority"] == 9
