"""`simulate` takes in a run of like requests at once, and that changes none of its output."""

import json
from functools import partial

import msgspec
import pytest

from placement_worker.engine import Config, Driver
from placement_worker.engine.context import Limits
from placement_worker.simulate import simulation
from tests.oracle.events import node, release, request
from tests.oracle.traffic_histories import traffic_history


def run(prefix, count=6, **fields):
    return [request(f"{prefix}{index}", 1, **fields) for index in range(count)]


def within_a_run(*events, **fields):
    return [*run("before", 3, **fields), *events, *run("after", **fields)]


LATER = {"at": 1}
CASES = {
    "plain": run("t", 600),
    "a duplicate": within_a_run(request("before1", 1)),
    "a conflict": within_a_run(request("before1", 2)),
    "a later attempt": within_a_run(request("before1", 1, attempt=1)),
    "a placed task": [request("old", 1), *within_a_run(request("old", 1, **LATER), **LATER)],
    "an ended task": [request("old", 1), release("old"), *within_a_run(request("old", 1))],
    "a duplicate first": [*run("t", 9, timeout=5), request("t8", 1, timeout=5, **LATER), *run("u", timeout=5, **LATER)],
    "another cell": within_a_run(request("away", 1, cell="east")),
    "another spec": within_a_run(request("urgent", 1, priority=1, timeout=3)),
    "another job and need": within_a_run(request("large", 3, job="j")),
    "a deadline": within_a_run(request("hurried", 9, deadline="2026-01-01T00:00:02Z")),
    "a runtime": within_a_run(request("short", 1, runtime=2)),
    "a gang": within_a_run(request("member", 1, gang={"name": "g", "size": 2})),
    "a queue": within_a_run(request("queued", 1, queue="a")),
    "a replacement": [request("old", 1), *within_a_run(request("new", 1, replaces={"task": "old"}, **LATER), **LATER)],
    "an adoption": within_a_run(request("adopted", 1, type="task.adopt", node="n")),
    "a bad line": within_a_run(request("bad", -1)),
}


def compare(events, monkeypatch):
    """Returns the output, and how many requests took the shortcut."""
    lines, counts, apply_like = [json.dumps(event).encode() for event in events], [], Driver.apply_like

    def counting(*args):
        counts.append(apply_like(*args))
        return counts[-1]

    monkeypatch.setattr(Driver, "apply_like", counting)
    quick = [msgspec.json.encode(each) for each in simulation.simulate(lines)]
    monkeypatch.setattr(Driver, "apply_like", lambda *_: 0)
    assert quick == [msgspec.json.encode(each) for each in simulation.simulate(lines)]
    return quick, sum(counts)


@pytest.mark.parametrize("events", CASES.values(), ids=CASES)
def test_a_run_with_an_odd_event_in_it(events, monkeypatch):
    _, taken = compare([node("n", 6), node("n", 6, cell="east"), *events], monkeypatch)
    assert taken >= 2


def test_a_run_stops_at_the_limit_on_waiting_tasks(monkeypatch):
    monkeypatch.setattr(simulation, "Config", partial(Config, limits=Limits(waiting_tasks=5)))
    output, taken = compare([node("n", 2), *run("t", 12)], monkeypatch)
    assert taken == 4
    assert sum(b"overloaded" in line for line in output) == 7


def test_defrag_learns_from_every_request_of_a_run(monkeypatch):
    nodes = [node(f"n{index}", resources={"cpu": 8 + index, "gpu": 2}) for index in range(6)]
    needs = [{"cpu": 1 + index % 4, "gpu": (0.25, 0.5, 0.75, 1)[index * 7 % 11 % 4]} for index in range(120)]
    tasks = [request(f"t{index}", resources=each, strategy="defrag") for index, each in enumerate(needs)]
    output, _ = compare([*nodes, *tasks], monkeypatch)
    assert sum(b"task.assigned" in line for line in output) > 12


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 40))])
def test_steady_traffic(seed, monkeypatch):
    _, taken = compare(traffic_history(seed), monkeypatch)
    assert taken
