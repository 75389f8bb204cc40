"""CONTRIBUTING.md's new rule, added to a copy of the package as the page says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import placement_worker
from tests.engine.rig import node, release, request

ROOT = Path(__file__).parents[2]
# The last line of its output is the cell's export.
SHELL = """
import json, sys, msgspec
from placement_worker.engine.query.view import view_of
from placement_worker.engine.store.export import export_cell
from tests.engine.rig import Rig

rig = Rig()
for events in json.load(sys.stdin):
    if events == "restart":
        rig.restart()
    else:
        for decision in rig.feed(*events):
            print(json.dumps(decision))
print(json.dumps(list(export_cell(view_of(rig.engine, "default").state, rig.now))))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    rules = shutil.copytree(Path(placement_worker.__file__).parent, folder / "placement_worker") / "rules"
    (rules / "max_tasks.py").write_text(
        re.search(r"```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.S)[1]
    )
    registry = (rules / "registry.py").read_text()
    registry = registry.replace("import admission,", "import max_tasks, admission,")
    (rules / "registry.py").write_text(
        registry.replace("    spread.Spread(),", "max_tasks.MaxTasks(), spread.Spread(),")
    )

    def run(*batches):
        env = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"}
        done = subprocess.run(
            [sys.executable, "-c", SHELL], input=json.dumps(batches), env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        *decisions, export = map(json.loads, done.stdout.splitlines())
        return decisions, export

    return run


def outline(decisions):
    return [(each["type"].removeprefix("task."), each["task"], each.get("node")) for each in decisions]


def test_it_places_explains_and_wakes_across_a_restart(run):
    tasks = [request(f"t{i}", max_tasks=2, strategy="binpack") for i in range(6)]
    decisions, export = run([node("n1"), node("n2"), *tasks], "restart", [], [release("t2")])
    assert outline(decisions) == [
        *[("assigned", f"t{i}", f"n{1 + i // 2}") for i in range(4)],
        ("waiting", "t4", None),
        ("waiting", "t5", None),
        ("released", "t2", "n2"),
        ("assigned", "t4", "n2"),
    ]
    assert decisions[4]["explanation"]["ruled_out"] == {"max_tasks": 2}
    assert (export[-1]["task"], export[-1]["max_tasks"]) == ("t5", 2)


def test_it_preempts_to_meet_the_rule_and_checks_its_value(run):
    low = [request(f"low{i}", preemptible=True) for i in range(2)]
    decisions, _ = run([node("n1"), *low], [request("bad", max_tasks=0), request("high", priority=1, max_tasks=2)])
    assert outline(decisions[2:]) == [("failed", "bad", None), ("evicted", "low1", "n1"), ("assigned", "high", "n1")]
    assert decisions[2]["message"] == "max_tasks: expected 1 or more, got 0"
