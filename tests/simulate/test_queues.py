"""What `simulate` says about queues, and trying a policy with it."""

import json
import random

import pytest

from placement_worker.engine.query.view import CellView
from placement_worker.events.model import SECOND, UNIT
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.queue_summary import QueueSummary
from placement_worker.simulate.simulation import START, Simulation
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.timeline import Timeline
from tests.simulate.test_commands import STORY, Page, run
from tests.simulate.test_simulation import node, task
from tests.support.workers import ROOT

TWO_TEAMS = ROOT / "examples/two-teams.jsonl"


def summary(*arguments, events=()):
    result = run("simulate", *arguments, "--summary", events=events)
    assert result.exit_code == 0, result.output
    return {" ".join(line.split()) for line in result.stderr.splitlines()}


def test_the_summary_has_each_queues_waits_and_use():
    assert summary(TWO_TEAMS) >= {
        "evicted: reclaimed by another queue 2",
        "research 6 0 2 0 2",
        "research placed after a wait 2 44m 44m 44m",
        "product placed after a wait 2 1m 1m 1m",
        "product gpu 4.337 16 0",  # 16 GPUs for 45 of 166 minutes
    }


def test_policy_flags_override_the_files_and_leave_its_other_fields():
    assert "product placed after a wait 2 10s 10s 10s" in summary(TWO_TEAMS, "--policy", "reclaim_after=10s")
    limited = summary(TWO_TEAMS, "--policy", 'queues={"*": {"limit": {"gpu": 16}}}', "--policy", "reclaim=guarantee")
    assert {"product placed at once 2", "its queue is at a limit 4"} <= limited
    assert not any("deadline" in line for line in limited)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ('queues={"a": {"weight": 0}}', "queues.a.weight"),
        ("reclaim=never", "reclaim: expected"),
        ("queue=a", "expected one of the fields"),
        ("queues=\udcff", "not valid UTF-8"),
    ],
)
def test_a_wrong_policy_flag_runs_nothing(flag, words):
    result = run("simulate", TWO_TEAMS, "--policy", flag)
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True), result.stderr


def test_the_report_plots_the_busiest_queues_and_lists_them_all(tmp_path):
    odd = "<script>alert(1)"
    events = [node(cpu=60), task("big", queue=odd, resources={"cpu": 30}, runtime=9)]
    events += [task(f"t{number}", queue=f"q{number}", runtime=5) for number in range(40)]
    assert "These are the 10 busiest of 41 queues. --report lists them all." in summary(
        "-", "--report", tmp_path / "page.html", events=events
    )
    page = Page(tmp_path / "page.html")
    assert (page.tags.count("script"), page.attributes & {"src", "href"}) == (0, set())
    assert "The 6 of 41 queues with the highest peaks. The tables list them all." in page.texts
    assert page.texts.count(odd) == 6, "three legends and three tables"
    assert {f"q{number}" for number in range(40)} <= set(page.texts)


def test_a_run_without_queues_says_nothing_of_them(tmp_path):
    assert not any("Queue" in line for line in summary("-", "--report", tmp_path / "page.html", events=STORY))
    assert "by queue" not in (tmp_path / "page.html").read_text()


class Compared(Summary):
    """Checks each instant against the engine's own view."""

    def __init__(self, timeline):
        super().__init__(QueueSummary.if_named(timeline.events))
        self.all_waits = []

    def decided(self, engine, output, now):
        super().decided(engine, output, now)
        self.all_waits += output.waits

    def settled(self, engine, now, is_eventful):
        super().settled(engine, now, is_eventful)
        for info in CellView(engine.cells["default"]).queues(now) if engine.cells else ():
            history = self.queues.by_name[info.queue]
            use = history.use["cpu"].last if history.use else 0
            assert (use / UNIT, history.waits.length.last, history.waits.longest_at(now - START) / SECOND) == (
                info.used.get("cpu", 0),
                info.waiting,
                info.longest_wait,
            )


@pytest.mark.parametrize("seed", range(10))
def test_the_figures_agree_with_the_engines(seed):
    pick = random.Random(seed).choice
    queues = {"a": {"guarantee": {"cpu": 3}}, "b": {"limit": {"cpu": 4}}, "c": {}}
    events = [
        json.dumps({"type": "policy.update", "queues": queues, "reclaim_after": 3, "timeout": 25}).encode(),
        node(cpu=8),
    ]
    for number in range(80):
        fields = {
            "queue": pick(["a", "b", "c", "default"]),
            "preemptible": pick([True, True, False]),
            "attempt": number // 60,
        }
        fields |= pick([{}, {}, {"progress": {"waited": 100, "time_left": 9}}, {"max_rounds": 1}])
        if number % 10 < 2:
            fields |= {"queue": "a", "preemptible": True, "gang": {"name": f"g{number // 10}", "size": 2}, "job": "j"}
        events.append(
            task(f"t{number % 60}", at=number, runtime=pick([2, 20]), resources={"cpu": pick([1, 2])}, **fields)
        )
    timeline = Timeline([EventFile.of(events)])
    compared = Compared(timeline)
    list(Simulation(timeline, observer=compared).run())
    assert (
        sorted(wait for each in compared.queues.by_name.values() for wait in each.waits.placed if wait)
        == sorted(compared.all_waits)
        != []
    )
