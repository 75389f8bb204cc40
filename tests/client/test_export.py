"""An export, applied to an empty engine, gives the same cell."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from placement_worker import EmbeddedEngine, EventRejected, TaskAssigned, TaskFailed
from placement_worker.events.model import SECOND
from placement_worker.simulate.simulation import simulate
from tests.oracle.histories import random_history
from tests.oracle.playback import START, timeline
from tests.support.schemas import schema_faults

T0 = datetime(2027, 3, 1, tzinfo=UTC)
VERSION_1 = Path(__file__).with_name("export-v1.jsonl")


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def node(name, **fields):
    return {"type": "node.update", "node": name} | fields


def request(task, cpu=1, **fields):
    return {"type": "task.request", "task": task, "resources": {"cpu": cpu}} | fields


def loaded(events, now):
    engine = EmbeddedEngine()
    assert [event for event in engine.step(events, now) if isinstance(event, EventRejected)] == []
    return engine


def without_seq(events):
    del events[0]["metadata"]["export"]["seq"]
    return events


def run_until(engine, now):
    decisions = []
    while engine.next_step_at and engine.next_step_at <= now:
        decisions += engine.step(now=engine.next_step_at)
    return decisions


def check_round_trip(seed):
    engine, steps = EmbeddedEngine(), {}
    for micros, event in timeline(random_history(seed)):
        steps.setdefault(micros, []).append(json.dumps(event).encode())
    for micros, events in steps.items():
        now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=(micros - START) / SECOND)
        run_until(engine, now - timedelta(microseconds=1))
        engine.step(events, now)
        for cell in engine.cells():
            first = engine.export(cell)
            assert without_seq(loaded(first, now).export(cell)) == without_seq(first)


@pytest.mark.parametrize("seed", [8, 9, 13, 103, 153, 191])
def test_every_state_of_a_random_history_comes_back(seed):
    check_round_trip(seed)


def test_each_field_of_a_node_keeps_its_own_version():
    first = [node("n", version=3, resources={"cpu": 1}), node("n", version=9, zone="a"), node("n", state="cordoned")]
    engine = loaded(loaded(first, T0).export(), T0)
    engine.step([node("n", version=5, zone="stale", resources={"cpu": 2}, state="ready")], T0)
    found = engine.snapshot().nodes["n"]
    assert (found.zone, found.resources["cpu"].capacity, found.state) == ("a", 2, "ready")


def test_a_revocable_task_stays_out_of_a_pool_that_came_after_it():
    task = request("t", revocable=True, resources={"cpu": 1, "disk": 1})
    engine = loaded([node("n", resources={"cpu": 2, "disk": 2}, revocable={"disk": 1}), task], T0)
    engine.step([node("n", revocable={"cpu": 5, "disk": 1})], T0)
    assert loaded(engine.export(), T0).snapshot().nodes == engine.snapshot().nodes


def test_a_waiting_task_has_only_its_remaining_time_and_rounds():
    engine = loaded([request("timed", timeout=100), request("counted", max_rounds=50), request("never", timeout=0)], T0)
    engine.step(now=at(30))
    failures = run_until(loaded(engine.export(), at(1000)), at(9000))
    assert [(each.task, each.time[11:19]) for each in failures] == [("counted", "00:16:59"), ("timed", "00:17:50")]


def test_a_reservation_still_keeps_later_tasks_off_its_node():
    engine = loaded([node("n", resources={"cpu": 4}), request("running", 2), request("large", 4)], T0)
    run_until(engine, at(20))
    engine.step([request("small")], at(20))
    again = loaded(engine.export(), at(500)).snapshot()
    assert (list(again.waiting), again.nodes["n"].reserved_for) == (["large", "small"], "large")


def test_a_producers_repeat_of_a_waiting_request_is_still_harmless():
    engine = loaded(loaded([request("t")], T0).export(), at(5))
    assert engine.step([request("t")], at(6)) == []


def test_a_task_with_no_time_left_is_never_assigned():
    events = [node("n", resources={"cpu": 1}), request("t", progress={"waited": "1h", "time_left": 0})]
    (decision,) = EmbeddedEngine().step(events, T0)
    assert (type(decision), decision.reason) == (TaskFailed, "deadline_exceeded")


def test_configured_defaults_are_written_out():
    policy = EmbeddedEngine({"strategy": "binpack", "timeout": "5m"}).export()[0]
    assert (policy["strategy"], "timeout" in policy) == ("binpack", False)


def test_a_version_1_export_still_opens():
    events = [json.loads(line) for line in VERSION_1.read_text().splitlines()]
    assert [fault for event in events for fault in schema_faults(event)] == []
    cell = loaded(events, T0).snapshot()
    assert {task.task: (task.node, task.gpus, task.ports) for task in cell.placed.values()} == {
        "train-0": ("gpu-1", (0, 1), ()),
        "train-1": ("gpu-1", (2, 3), ()),
        "scavenger": ("cpu-1", (), ()),
        "web": ("cpu-1", (), (31000, 31001)),
    }
    assert [(task.task, task.attempt, task.deadline) for task in cell.waiting.values()] == [
        ("web", 1, "2027-03-01T00:04:30.000000Z"),
        ("ghost", 0, "2027-03-01T00:04:30.000000Z"),
    ]
    assert (cell.summary.strategy, cell.nodes["gpu-1"].state) == ("binpack", "cordoned")
    assert cell.nodes["cpu-1"].revocable["cpu"].used == 2


def test_simulate_answers_a_what_if_on_an_export():
    what_if = node("big", at="1m", resources={"cpu": 64}, ports=["100-200"])
    output = simulate([*VERSION_1.read_bytes().splitlines(), json.dumps(what_if).encode()])
    assert [(each.task, each.node, each.time) for each in output if isinstance(each, TaskAssigned)] == [
        ("web", "big", "2026-01-01T00:01:00.000000Z")
    ]
