"""The summary's figures are exact, and it leaves nothing out without saying so."""

import json
import random

import pytest

from placement_worker.simulate.files import EventFile
from placement_worker.simulate.simulation import Simulation
from placement_worker.simulate.summary import Summary
from placement_worker.simulate.timeline import Timeline
from tests.simulate.days import HEBREW, LONG, hard_day, needs
from tests.simulate.test_changes import update
from tests.simulate.test_commands import run
from tests.simulate.test_queues import summary
from tests.simulate.test_simulation import node, task
from tests.support.workers import ROOT


def event(kind, **fields):
    return json.dumps({"type": kind} | fields).encode()


@pytest.fixture(scope="module")
def day():
    return summary("-", events=hard_day())


def test_a_peak_of_one_second_in_a_day_is_exact(day):
    assert day >= {"cpu 5 10 50.0% 100.0%", "burst cpu 0 5 0"}


def test_tasks_that_failed_or_still_wait_have_their_waits(day):
    assert day >= {"failed after a wait 122 5m 5m 5m", "still waiting 1 23h 23h 23h", "most waiting at once 122"}


def test_reasons_are_grouped_by_the_rule_and_the_rest_are_counted(day):
    assert day >= {
        "needs disk == ssd 105",
        "needs arch == arm 3",
        "And 6 more reasons, for 6 tasks. --report lists them all.",
    }
    assert not [line for line in day if "_" in line or "constraint:" in line]


@pytest.mark.parametrize(
    ("flags", "events", "words"),
    [
        ([], [], "the fair strategy"),
        (["--strategy", "defrag"], [], "the defrag strategy"),
        (["--policy", "strategy=binpack"], [node(), task("a")], "the binpack strategy"),
        ([], [node(), event("policy.update", strategy="binpack")], "the binpack strategy"),
        (
            [],
            [node(cpu=3), task("a"), task("b"), task("c", strategy="binpack")],
            "the strategies fair (2 tasks) and binpack (1 task)",
        ),
    ],
)
def test_the_strategy_is_named(flags, events, words):
    assert f"Simulated 0s with {words}" in summary("-", *flags, events=events)


def test_a_wait_counts_from_the_arrival_whatever_repeats_or_is_refused():
    carried = task("t", timeout=0, progress={"waited": 100})
    events = [task("t", resorces={}), carried, task("t", timeout=0, at=5), event("task.release", task="t", at=20)]
    lines = {" ".join(line.split()) for line in run("simulate", "-", "--summary", events=events).stderr.splitlines()}
    assert lines >= {"failed at once 1", "failed after a wait 1 2m 2m 2m"}


def test_a_share_is_not_rounded_to_nothing_or_to_full():
    events = [node(resources={"cpu": 10_000, "x": 10_000}), task("t", resources={"cpu": 1, "x": 9999})]
    assert summary("-", events=events) >= {"cpu 1 10,000 <0.1% <0.1%", "x 9,999 10,000 >99.9% >99.9%"}


def test_names_are_whole_and_right_to_left_text_is_fenced_off():
    events = [node(resources={"cpu": 1, LONG[:62] + "Z": 1}), task("t", constraints=needs("zone", HEBREW))]
    text = run("simulate", "-", "--summary", events=events).stderr
    assert (f"\u200e{HEBREW}\u200e" in text, "Z" in text, "\u2026" in text) == (True, True, False)


class Compared(Summary):
    """Checks each instant against the engine's own count."""

    checked = 0

    def settled(self, engine, now, is_eventful):
        super().settled(engine, now, is_eventful)
        cells = engine.usage().values()
        for name in {*self.usage.used, *(name for cell in cells for name in cell)}:
            theirs = [sum(cell.get(name, (0, 0))[part] for cell in cells) for part in (0, 1)]
            assert [self.usage.used[name].last, self.usage.capacity[name].last] == theirs
        assert self.waits.length.last == engine.waiting
        self.checked += 1


def checked_instants(events):
    compared = Compared()
    list(Simulation(Timeline([EventFile.of(events)]), observer=compared).run())
    return compared.checked


@pytest.mark.parametrize("seed", range(5))
def test_use_agrees_with_the_engine_as_nodes_and_tasks_come_and_go(seed):
    pick, events = random.Random(seed).choice, []
    for number in range(300):
        name, when = f"n{pick(range(10))}", {"at": number // 2, "cell": pick("ab")}
        resources = pick([{"cpu": 2}, {"cpu": 4, "gpu": 2}, {"cpu": 1, "disk": 3}])
        asks = {"resources": pick([{"cpu": 1}, {"gpu": 0.5}, {"disk": 2}]), "runtime": pick([1, 9, 40])} | when
        choices = [
            node(name, resources=resources, state=pick(["ready", "ready", "down"]), **when),
            event("node.remove", node=name, **when),
            task(f"t{number}", timeout=pick([0, 7]), **asks),
            task(f"t{number}", replaces={"task": f"t{number - 2}", "attempt": 0}, handover="start_first", **asks),
            update(f"t{number - 3}", resources={"cpu": 2}, **when),
        ]
        events.append(pick([*choices, choices[0]]))
    assert checked_instants(events) >= 150


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.jsonl")), ids=lambda path: path.stem)
def test_use_agrees_with_the_engine_in_each_example(path):
    assert checked_instants(path.read_bytes().splitlines()) > 1
