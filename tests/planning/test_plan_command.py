"""`placement-worker plan` on files, and `EmbeddedEngine.plan`."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from placement_worker import EmbeddedEngine, Move, TaskRef
from placement_worker.cli import app
from tests.oracle.events import node, request
from tests.planning.cells import NOW

PAGE = (Path(__file__).parents[2] / "docs" / "plans.md").read_text()
FILES = dict(re.findall(r"as `(\w+\.yaml)`:\n\n```yaml\n(.*?)```", PAGE, re.DOTALL))
EXAMPLES = dict(re.findall(r"```console\n\$ placement-worker plan (.*?)\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(line, events=(), status=0):
        stdin = "".join(json.dumps(event) + "\n" for event in events)
        result = CliRunner().invoke(app, ["plan", *line.split()], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout + result.stderr

    return run


def adopted(task, on, cpu=1, **fields):
    return request(task, cpu, node=on, **fields) | {"type": "task.adopt"}


@pytest.mark.parametrize("line", EXAMPLES)
def test_the_manual_shows_what_the_command_prints(plan, line):
    assert plan(line, status=3 * line.startswith("fit")) == EXAMPLES[line]


@pytest.mark.parametrize(
    ("line", "events", "status", "words"),
    [
        ("fit cell.yaml", [], 2, "fit needs --request"),
        ("scale-down cell.yaml --job web", [], 2, "scale-down needs --count"),
        ("rebalance cell.yaml --job web", [], 2, "rebalance takes no --job"),
        ("rebalance cell.yaml --apply", [], 2, "--apply needs the live cell"),
        ("scale-up --template kinds.yaml --apply", [], 2, "scale-up plans no moves"),
        ("rebalance missing.yaml", [], 2, "missing.yaml"),
        ("rebalance cell.yaml --cell eu", [], 1, "no cell 'eu'. Give --cell one of: default"),
        ("scale-down cell.yaml --job wbe --count 1", [], 1, "job 'wbe' has no placed task"),
        ("scale-down cell.yaml --job web --count 3", [], 2, "has only 2 placed tasks"),
        ("fit - --request -", [], 2, "standard input can be read only once"),
        ("fit cell.yaml --request kinds.yaml", [], 2, "kinds.yaml:1: type: expected task.request"),
        ("fit cell.yaml --request -", [request("a"), request("b", -1)], 2, ":2: resources"),
        ("fit cell.yaml --request -", [request("train", 8)], 2, "task train: attempt 0 is taken"),
        ("fit cell.yaml --request -", [request("a", 9, max_rounds=1)], 3, "a: It would fail: max_rounds_exceeded"),
        ("scale-up cell.yaml --template -", [], 2, "there is no node.update in it"),
        ("scale-up cell.yaml --template -", [{"type": "node.update", "node": "x"}], 2, "a template needs them"),
        ("scale-up cell.yaml --template -", [node("x"), node("x")], 2, ":2: node: 'x' names two kinds"),
        ("scale-up cell.yaml --template -", [node("x", state="down")], 2, "a down node takes no tasks"),
        ("scale-up cell.yaml --template -", [node("x")], 0, "train: No kind of node in the template lets it in"),
        ("rebalance cell.yaml -", [request("a", -1)], 0, ":1: left out: invalid: resources"),
        ("make-room cell.yaml --max-moves 0", [], 0, "train: No moves within the limit"),
        ("rebalance cell.yaml --max-moves 0", [], 0, "the limit on moves is reached"),
    ],
)
def test_it_names_the_cause(plan, line, events, status, words):
    assert words in plan(line, events, status)


def test_the_clock_stops_at_the_last_event(plan):
    events = [node("n1"), request("short", 1, runtime="1m"), request("next", 1, at="30s")]
    answer = json.loads(plan("scale-up - --template kinds.yaml --json", events))
    assert (answer["add"], answer["admits"]) == ({"small": 1}, [{"task": "next", "attempt": 0}])


def test_files_take_the_workers_default_policy(plan):
    events = [node("n1", 4), node("n2", 4), adopted("a", "n1")]
    Path("one.json").write_text(json.dumps(request("b", 1)))
    assert "b assigned to n2" in plan("fit - --request one.json", events)
    assert "b assigned to n1" in plan("fit - --request one.json --policy strategy=binpack", events)


def test_ids_stay_text(plan):
    output = plan("consolidate -", [node("n1", 4), node("n2", 4), adopted("\x9b2J", "n1"), adopted("b", "n2", 2)])
    assert "\\x9b2J  n1" in output


def test_ctrl_c_ends_it_with_130(plan, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("placement_worker.planning.consolidate.until_settled", interrupt)
    assert plan("consolidate cell.yaml", status=130) == "Interrupted. Nothing was sent.\n"


def engine_with(*events):
    engine = EmbeddedEngine()
    assert not [each for each in engine.step(events, NOW) if hasattr(each, "code")]
    return engine


def test_an_adopted_task_needs_as_many_ports_as_it_holds():
    nodes = [node("n1", 4, ports=["80-81"]), node("n2", 4), node("n3", 4, ports=["80-81"])]
    stay = [adopted(name, name, 2, movable=False) for name in ("n2", "n3")]
    engine = engine_with(*nodes, *stay, adopted("web", "n1", ports=[80]))
    assert engine.plan("consolidate").moves == (Move("web", 0, "n1", "n3"),)


def test_rebalance_mends_a_broken_rule_or_says_why_not():
    ssd = {"constraints": [{"attribute": "disk", "op": "==", "value": "ssd"}]}
    tasks = [adopted("a", "n1", **ssd), adopted("b", "n1", **ssd), adopted("c", "n1", movable=False, **ssd)]
    plan = engine_with(node("n1", 4), node("n2", labels={"disk": "ssd"}), *tasks).plan("rebalance")
    assert plan.moves == (Move("a", 0, "n1", "n2"),)
    assert [each.task for each in plan.blocked] == ["b", "c"]
    assert "1 node lacks cpu" in plan.blocked[0].message
    assert plan.blocked[1].message == "On n1 it breaks a rule (disk == ssd), but it is not movable."


def test_consolidate_keeps_a_node_that_rebalance_would_fill_again():
    nodes = [node("a1", 8, zone="a"), node("b1", 1, zone="b")]
    web = [adopted(f"web-{at}", "a1", job="web", spread=["zone"]) for at in range(2)]
    plan = engine_with(*nodes, *web, adopted("other", "b1")).plan("consolidate")
    assert not plan.moves
    assert plan.blocked[1].message == "Emptying it would make work for rebalance."


def test_make_room_clears_one_rack_for_a_gang():
    racks = {"a1": 2, "a2": 2, "b1": 1, "b2": 1}
    nodes = [node(name, 4, labels={"rack": name[0]}) for name in racks]
    tasks = [adopted(f"{name}-{at}", name) for name, count in racks.items() for at in range(count)]
    gang = [request(f"g{at}", 4, job="g", gang={"name": "g", "size": 2, "within": "rack"}) for at in range(2)]
    plan = engine_with(*nodes, *tasks, *gang).plan("make-room")
    assert sorted(move.source for move in plan.moves) == ["b1", "b2"]
    assert plan.admits == (TaskRef("g0", 0), TaskRef("g1", 0))


def test_scale_up_leaves_out_what_no_node_would_help():
    limit = {"type": "policy.update", "queues": {"team": {"limit": {"cpu": 2}}}}
    web = {"job": "web", "max_disrupted": 1}
    engine = engine_with(limit, node("n1", 2), *(request(f"web-{at}", 1, **web) for at in range(2)))
    waiting = [request(f"team-{at}", 1, queue="team") for at in range(5)]
    waiting += [request(f"web-{at}", 1, attempt=1, **web) for at in range(2)]
    engine.step([*waiting, request("half", 1, job="g", gang={"name": "g", "size": 2})], NOW)
    plan = engine.plan("scale-up", templates=[node("new")])
    assert (plan.add, [each.task for each in plan.admits]) == ({"new": 2}, ["team-0", "team-1"])
    assert {each.task for each in plan.blocked} == {"team-2", "team-3", "team-4", "web-1", "half"}


def test_the_embedded_engine_checks_its_arguments():
    engine = EmbeddedEngine()
    assert engine.plan("fit", requests=[request("a", 1, metadata={"k": 1})]).waiting[0].metadata == {"k": 1}
    assert not engine.cells()
    with pytest.raises(ValueError, match="there is no goal 'shrink'"):
        engine.plan("shrink")
    with pytest.raises(ValueError, match="max_moves: expected a whole number from 0, got -1"):
        engine.plan("rebalance", max_moves=-1)
    with pytest.raises(TypeError, match="put a single event in one"):
        engine.plan("fit", requests=request("a"))
