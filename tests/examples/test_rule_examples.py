"""The examples in the manual and in examples/ do what the pages say, through the real command."""

import json
import re
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SECTIONS = {
    f"{page}: {section.splitlines()[0]}": section
    for page in ("rules", "between-tasks", "updates", "node-health", "batch", "queues", "moves")
    for section in (ROOT / f"docs/{page}.md").read_text().split("\n### ")[1:]
}
START = datetime.fromisoformat("2026-01-01T00:00:00Z")


def simulate(file, events=None):
    command = [Path(sys.executable).with_name("placement-worker"), "simulate", file]
    done = subprocess.run(command, input=events, capture_output=True, text=True, timeout=60)
    assert done.returncode == ("event.rejected" in done.stdout), done.stdout + done.stderr
    assert events or not done.returncode, "the example files have no rejected event"
    return [json.loads(line) for line in done.stdout.splitlines()]


def name_of(reference):
    return reference["task"] + (f"#{reference['attempt']}" if reference["attempt"] else "")


def digest(decision):
    if decision["type"] == "event.rejected":
        return f"rejected {decision['code']}"
    seconds = (datetime.fromisoformat(decision["time"]) - START).total_seconds()
    if decision["type"] == "node.status":
        return f"{seconds:g}s {decision['node']} {decision['status']}"
    words = [f"{seconds:g}s", name_of(decision), decision["type"].removeprefix("task.")]
    words += [decision[field] for field in ("node", "reason", "handover") if field in decision]
    words += [f"{field}={decision[field]}" for field in ("from", "to") if field in decision]
    words += decision.get("fields", [])
    for field, spell in (("gpus", str), ("ports", str), ("after", name_of)):
        if decision.get(field):
            words.append(f"{field}={','.join(map(spell, decision[field]))}")
    if explanation := decision.get("explanation"):
        counts = [f"{check}={count}" for check, count in sorted(explanation["ruled_out"].items())]
        words += counts if explanation["cause"] == "no_fit" else [explanation["cause"]]
        words += [f"{field}={explanation[field]}" for field in ("members", "fit", "value") if field in explanation]
    return " ".join(words)


@pytest.mark.slow
@pytest.mark.parametrize("rule", SECTIONS)
def test_each_rule_has_an_example_that_decides_as_shown(rule):
    events, shown = re.search(r"```jsonl\n(.*?)```\n```text\n(.*?)```", SECTIONS[rule], re.DOTALL).groups()
    lines, decided = shown.splitlines(), [digest(decision) for decision in simulate("-", events)]
    assert [line for line in decided if line.startswith("rejected") and line not in lines] == []
    if lines[0] == "...":
        lines, decided = lines[1:], decided[1 - len(lines) :]
    assert decided == lines


def test_a_rolling_update_keeps_the_zones_even_and_a_bad_version_evicts_nothing():
    decisions = simulate(ROOT / "examples/rolling-update.jsonl")
    running = {}
    for decision in decisions:
        if decision["type"] == "task.evicted":
            del running[decision["task"]]
        elif decision["type"] == "task.assigned":
            running[decision["task"]] = decision
            if decision["attempt"]:
                assert len({each["node"] for each in running.values()}) == 6
                assert Counter(each["node"][0] for each in running.values()) == {"a": 2, "b": 2, "c": 2}
    assert [each["metadata"]["version"] for each in running.values()] == ["2.0"] * 6
    assert digest(decisions[-1]) == "320s web-1#2 failed deadline_exceeded distinct:0=5 resource:memory=4"


def test_a_training_gang_preempts_its_way_into_one_rack_and_is_repaired_there():
    decided = [digest(each | {"gpus": []}) for each in simulate(ROOT / "examples/training-gang.jsonl")]
    assert decided[2:] == [
        "60s worker-0 waiting gang_incomplete",
        "60s worker-1 waiting gang_incomplete",
        "60s worker-2 waiting gang_incomplete",
        "65s notebook-2 evicted r2-1 preempted",
        "65s worker-0 assigned r2-2",
        "65s worker-1 assigned r2-3",
        "65s worker-2 assigned r2-4",
        "65s worker-3 assigned r2-1 after=notebook-2",
        "600s worker-1 evicted r2-3 node_down",
        "605s worker-1#1 waiting gang_no_fit members=1 fit=0",
        "900s worker-1#1 assigned r2-5",
    ]


def test_one_team_borrows_idle_gpus_gives_them_back_and_borrows_again():
    decided = [digest(each | {"gpus": []}) for each in simulate(ROOT / "examples/two-teams.jsonl")]
    assert [line for line in decided if "released" not in line and "waiting" not in line] == [
        *(f"0s sweep-{number} assigned gpu-{number}" for number in (1, 2, 3, 4)),
        "1860s sweep-3 evicted gpu-3 reclaimed",
        "1860s tune-1 assigned gpu-3 after=sweep-3",
        "1860s sweep-4 evicted gpu-4 reclaimed",
        "1860s tune-2 assigned gpu-4 after=sweep-4",
        "4560s sweep-3#1 assigned gpu-3",
        "4560s sweep-4#1 assigned gpu-4",
    ]


def test_a_takeover_places_nothing_until_the_nodes_are_ready_and_then_respects_what_runs():
    assert [digest(each) for each in simulate(ROOT / "examples/takeover.jsonl")] == [
        "1s db-1 adopted n1",
        "1s infer-1 adopted n2 gpus=0",
        "1s proxy-1 waiting unknown_node",
        "2s db-2 waiting state=2",
        "2s infer-2 waiting state=2",
        "2s proxy-2 waiting state=2",
        "3s proxy-1 adopted n3",
        "5s db-2 assigned n3",
        "5s infer-2 assigned n2 gpus=1",
        "5s proxy-2 assigned n2",
        "60s infer-1 released n2",
    ]
