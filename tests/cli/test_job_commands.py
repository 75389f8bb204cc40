"""Working by job and by task, on a real worker."""

import json

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def events(*given):
    return "".join(json.dumps(each) + "\n" for each in given)


def node(name, cpu=2, **fields):
    return {"type": "node.update", "node": name, "resources": {"cpu": cpu}, **fields}


def task(name, cpu=1, **fields):
    return {"type": "task.request", "task": name, "resources": {"cpu": cpu}, **fields}


@pytest.fixture
def send(command):
    """Each call is applied before the next. A wait for a node event comes back when all before it is."""

    def go(*given):
        command("submit -", stdin=events(*given))
        command("release barrier")

    return go


@pytest.fixture
def busy(send):
    """web-0 runs attempt 1 on n1, where its attempt 0 is stopping. train-0 runs on n2, and train-1 waits."""
    on = {name: {"preferred_node": name} for name in ("n1", "n2")}
    send(node("n1", 1), node("n2", 1), task("web-0", job="web", **on["n1"]))
    send(task("web-0", job="web", attempt=1, **on["n1"]))
    send(*(task(f"train-{n}", job="train", queue="ml/a", labels={"rank": n}) for n in range(2)))


def test_tasks_are_listed_by_each_filter(command, busy):
    def found(flags):
        return [(each["task"], each["attempt"], each["state"]) for each in lines(command(f"tasks --json {flags}"))]

    waiting, stopping = ("train-1", 0, "waiting"), ("web-0", 0, "stopping")
    web, train = ("web-0", 1, "placed"), ("train-0", 0, "placed")
    assert found("") == [waiting, stopping, web, train]
    assert found("--job web") == found("--node n1") == [stopping, web]
    assert found("--queue ml") == [waiting, train] and found("--queue m") == []
    assert found("--label rank=1") == [waiting]
    assert found("--state STOPPING --state waiting") == [waiting, stopping]
    assert "2 more" in command("tasks --limit 2")
    assert "2 nodes lack cpu" in command("tasks --state waiting")
    assert "Did you mean 'n1'?" in command("tasks --node n11", status=1)
    assert "KEY=VALUE" in command("tasks --label rank", status=2)


def test_a_job_is_listed_and_cancelled_whole(command, busy):
    train, web = lines(command("jobs --json"))
    assert (train["placed"], train["waiting"], train["queues"], train["resources"]) == (1, 1, ["ml/a"], {"cpu": 1})
    assert (web["job"], web["placed"], web["stopping"], web["nodes"]) == ("web", 1, 1, 1)
    assert "train-1" in command("jobs train") and "web-0" not in command("jobs train")

    assert "Did you mean 'train'?" in command("release --job trian", status=1)
    command("release web-0 --job web", status=2)
    (answer,) = lines(command("release --job train --json"))
    assert [(each["was"], each["live"]) for each in answer["tasks"]] == [("waiting", []), ("placed", [])]
    assert "train-1 assigned" not in command("watch --job train --no-follow")
    command("release --job web")
    assert command("tasks") == "No task matches.\n"


def test_a_release_says_when_another_attempt_is_still_live(command, busy):
    stopped, unknown, count = command("release web-0 web-9").splitlines()
    assert stopped == "web-0 had been evicted, and has ended. Attempt 1 is still placed on n1: --attempt 1 ends it."
    assert (unknown, count) == ("web-9 was not placed, waiting or stopping. No attempt is live.", "Applied 2 releases.")


def test_a_release_in_a_misspelt_cell_warns_and_leaves_no_cell(command, send, installation, cell):
    send(node("n1"))
    assert f"There is no cell '{cell}x'. Did you mean '{cell}'?" in command("release t", cell=f"{cell}x")
    flags = ["--bootstrap-servers", installation.bootstrap_servers, "--prefix", installation.prefix]
    listed = [each["cell"] for each in lines(CliRunner().invoke(app, ["status", "--json", *flags]).stdout)]
    assert cell in listed and f"{cell}x" not in listed


def test_cordon_uncordon_and_drain_check_their_nodes(command, send):
    send(node("n1"), node("n2"), node("off", state="down"), task("db", preferred_node="n1", movable=False))

    def states():
        return [each["state"] for each in lines(command("nodes --json"))]

    assert "Did you mean 'n2'?" in command("cordon n1 n22", status=1)
    assert lines(command("uncordon off --json", status=1))[0]["error"] == "node_down"
    assert states() == ["ready", "ready", "down"]
    assert command("cordon n1") == "n1 is now cordoned, with 1 task.\n"
    assert command("drain n2 --wait").endswith("n2 is drained.\n")
    assert states() == ["cordoned", "draining", "down"]
    assert "not movable" in command("drain n1 --wait --wait-timeout 2s", status=3)
    command("uncordon n1 n2")
    assert states() == ["ready", "ready", "down"]


def test_every_command_sees_the_workers_defaults_and_policy_changes_them(start_worker, kafka, prefix):
    start_worker("--partitions", 1, "--policy", "strategy=binpack", "--policy", "timeout=1h").wait_until_serving()

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(app, [*line.split(), "--bootstrap-servers", kafka, "--prefix", prefix], input=stdin)
        assert result.exit_code == status, result.output
        return result

    assert "These are the defaults" in run("policy").stderr
    run("submit --wait -", stdin=events(node("n1")))
    assert lines(run("status --json").stdout)[0]["strategy"] == "binpack"
    assert lines(run("export").stdout)[0]["strategy"] == "binpack"
    assert lines(run("status --json --policy strategy=fair").stdout)[0]["strategy"] == "fair"

    rows = {row.split()[0]: " ".join(row.split()[1:]) for row in run("policy strategy=defrag").stdout.splitlines()}
    assert [rows[name] for name in ("strategy", "timeout")] == ["this cell defrag", "the worker 1h"]
    assert rows["max_rounds"] == "built in 0"
    assert "strategy" in run("policy strategy=best", status=2).stderr
    (found,) = lines(run("policy --reset --json").stdout)
    assert (found["policy"]["strategy"], found["set_in_cell"]) == ("binpack", [])


def test_explain_tells_how_earlier_attempts_ended(command, send):
    send(node("n1"), task("t", 9, max_rounds=1))
    send(task("t", attempt=1))
    command("release t --attempt 1 --outcome failed")
    send(task("t", attempt=2))
    (answer,) = lines(command("explain t --json"))
    assert answer["state"] == "placed"
    assert [(it["attempt"], it["type"]) for it in answer["history"]] == [(1, "task.released"), (0, "task.failed")]
    text = command("explain t")
    assert "(attempt 1) released from n1: failed" in text and "t failed: max_rounds_exceeded" in text


def test_json_errors_tell_the_cases_apart(command, send, cell):
    send(node("n1"))
    cases = {
        "explain t": "unknown_task",
        "nodes n9": "unknown_node",
        "jobs j": "unknown_job",
        "queues q": "unknown_queue",
    }
    assert {line: lines(command(f"{line} --json", status=1))[0]["error"] for line in cases} == cases
    assert lines(command("explain t --json", status=1, cell=f"{cell}x"))[0]["error"] == "unknown_cell"
    assert lines(command("explain t --json --prefix nobody", status=2))[0]["error"] == "cannot_run"


def test_watch_shows_what_was_rejected(command, send, cell):
    send(node("n1"), task("t"))
    send(task("t", 2), {"type": "node.update", "node": "\x1b[31m"})
    conflict, unknown = command("watch --rejected --no-follow").splitlines()
    assert f"{cell}  conflict: resources" in conflict and conflict.endswith("[t]")
    assert "unknown_node" in unknown and "\x1b" not in unknown
    assert [each["code"] for each in lines(command("watch --rejected --no-follow --task t --json"))] == ["conflict"]
    command("watch --rejected --job j", status=2)


def test_status_groups_tasks_by_their_rule_and_not_by_its_position(command, send):
    ssd, arm, any_ = ({"attribute": key, "op": op, "value": value} for key, op, value in _RULES)
    asks = {"a": [ssd], "b": [arm], "c": [any_, ssd]}
    send(node("n1"), *(task(name + str(n), constraints=rules) for name, rules in asks.items() for n in range(3)))
    (status,) = lines(command("status --json"))
    assert [(it["title"], it["tasks"]) for it in status["reasons"]] == [
        ("needs disk == ssd", 6),
        ("needs arch == arm", 3),
    ]


_RULES = (("disk", "==", "ssd"), ("arch", "==", "arm"), ("os", "!=", "dos"))
