"""What `simulate` says about updates and leases."""

import json

from tests.simulate.test_commands import run
from tests.simulate.test_queues import summary
from tests.simulate.test_simulation import node, task


def update(name, **fields):
    return json.dumps({"type": "task.update", "task": name} | fields).encode()


def test_a_wait_goes_with_its_task_to_a_queue_that_only_an_update_names(tmp_path):
    events = [node(), task("first", runtime=10), task("second"), update("second", queue="ml", at=4)]
    assert summary("-", "--report", tmp_path / "report.html", events=events) >= {
        "updated 1",
        "default placed at once 1",
        "ml placed after a wait 1 10s 10s 10s",
    }
    assert "<b>1</b>updated" in (tmp_path / "report.html").read_text()


def test_a_placed_tasks_use_follows_its_updates_and_its_runtime_goes_on():
    events = [node(cpu=4), task("t", queue="a", runtime=20), update("t", queue="b", resources={"cpu": 3}, at=10)]
    assert summary("-", events=events) >= {"a cpu 0.5 1 0", "b cpu 1.5 3 0", "released 1"}


def test_node_statuses_are_counted_and_belong_to_no_queue():
    events = [node(lease=5), task("t", queue="a"), node(at=60)]
    lines = summary("-", "--policy", "lease_grace=PT10S", events=events)
    assert lines >= {"nodes fell silent 1", "nodes were lost 1", "nodes came back 1", "evicted: its node went down 1"}
    assert not any(line.startswith("default") for line in lines)


def test_a_strategy_may_be_in_any_letter_case():
    events = [node("a", 2), node("b", 2), task("t"), task("u")]
    output = run("simulate", "-", "--strategy", "BinPack", events=events).stdout
    assert [json.loads(line)["node"] for line in output.splitlines()] == ["a", "a"]


def test_advice_and_drains_are_counted_and_advice_ends_no_task(tmp_path):
    events = [
        node("a"),
        task("t", queue="ml", runtime=100),
        node("b", at=1),
        node("a", state="draining"),
        node("b", at=26),
    ]
    lines = summary("-", "--policy", "move_timeout=10s", "--report", tmp_path / "report.html", events=events)
    assert lines >= {"moves advised 3", "nodes were drained 1", "released 1", "ml placed at once 1"}
    assert "<b>3</b>moves advised" in (tmp_path / "report.html").read_text()
