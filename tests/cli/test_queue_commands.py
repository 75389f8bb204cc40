"""The commands on queues, against a real worker."""

import json
import re
import shlex

from typer.testing import CliRunner

from placement_worker.cli import app
from tests.cli.test_batch_commands import lines, node
from tests.cli.test_operator_commands import rows
from tests.support.workers import ROOT

ODD = "\x1b[2J[red]é"


def policy(queues, **fields):
    return {"type": "policy.update", "timeout": 0, "queues": queues} | fields


def test_the_manuals_commands_meet_a_limit_and_try_another_policy(command, tmp_path, monkeypatch):
    first, trial = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/queues.md").read_text(), re.DOTALL)
    echo, send, *submits, explain, queues = (shlex.split(line)[1:] for line in first.splitlines())
    command("submit -", stdin=lines(node(gpu=32)))
    command(*send, stdin=echo[0])
    for submit in submits:
        command(*submit)
    command("release never-asked-for")  # it is applied after all that was sent
    assert {"It is in queue product.", "queue_limit product gpu 0 16 8"} <= set(rows(command(*explain, status=3)))
    assert rows(command(*queues))[-2:] == ["product gpu - 8 0 0 8", "research gpu 16 - 8 0 24"]

    monkeypatch.chdir(tmp_path)
    export, simulate = (shlex.split(line)[1:] for line in trial.replace("\\\n", "").splitlines())
    command(*export)
    result = CliRunner().invoke(app, simulate[: simulate.index(">")])
    assert "product gpu 16 16 16" in rows(result.stderr)


def test_queues_shows_a_subtree_or_those_that_wait_and_names_stay_text(command):
    queues = {"ml": {"limit": {"memory": "4Gi"}, "max_priority": 5}, "ml/a": {"weight": 0.5}, "mlx": {}, ODD: {}}
    command("submit -", stdin=lines(policy(queues), node(memory="8Gi")))
    command("submit --task large --queue ml/a --memory 5Gi")
    command("submit --task odd --memory 1Gi --wait --queue", ODD)
    shown = command("queues")
    assert "\x1b" not in shown
    assert {"\\x1b[2J[red]é 1 - 1 0 -", "mlx 1 - 0 0 -", "ml memory - 4Gi 0 0 4Gi"} <= set(rows(shown))
    assert re.search(r"\nml/a +0.5 +- +0 +1 +\d", shown)
    for selection in ("ml", "--waiting"):
        assert [json.loads(line)["queue"] for line in command(f"queues --json {selection}").splitlines()] == [
            "ml",
            "ml/a",
        ]
    assert command("queues mlx --waiting") == "No task waits.\n"
    assert "has no queue 'm'" in command("queues m", status=1)
    assert "QUEUE" in command("nodes n1")
    assert 'the nearest one is "mlx"' in command("submit --queue mlxx --wait", status=1)
    assert "invalid: queue" in command("submit --queue a//b", status=1)


def test_the_owner_of_a_reclaimed_task_learns_who_took_the_room(command):
    queues = {"lab": {}, "shop/web": {"guarantee": {"cpu": 1}}}
    command("submit -", stdin=lines(policy(queues, reclaim_after="1h"), node(cpu=1)))
    command("submit --task sweep --queue lab --cpu 1 --preemptible --wait")
    command("submit --task serve --queue shop/web --cpu 1")
    command("submit --task hasty --queue shop/web --cpu 1 --timeout 30m")
    command("submit --task firm --queue lab --cpu 1")
    command("release never-asked-for")
    assert re.search(r"It may reclaim borrowed room from 2\S+Z, in (1h|59m)", command("explain serve", status=3))
    assert "Its deadline comes before it may reclaim" in command("explain hasty", status=3)
    firm = command("explain firm", status=3)
    assert ("queue_guarantees lab cpu 0 1 0" in rows(firm), "reclaim" in firm) == (True, False)

    command("submit - --wait", stdin=lines(policy(queues, reclaim_after=0)))
    command("release never-asked-for-either")
    told = "sweep evicted from n1: reclaimed by serve. Queue lab had borrowed the room. Task serve took it"
    assert told in command("explain sweep", status=1)
    assert told in command("watch --no-follow --queue lab")
    assert {line.split()[3] for line in command("watch --no-follow --queue shop").splitlines()} == {"serve", "hasty"}

    command("submit --task sweep --attempt 1 --queue lab --cpu 1 --preemptible")
    command("release hasty")
    again = command("explain sweep", status=3)
    assert (told in again, "It has waited long enough to reclaim" in again) == (True, True)
    assert json.loads(command("explain sweep --json", status=3))["reclaimed"]["by"] == {"task": "serve", "attempt": 0}
