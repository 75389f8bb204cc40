"""The virtual clock."""

import json

from placement_worker.events.decisions import EventRejected, TaskAssigned
from placement_worker.events.model import SECOND
from placement_worker.events.times import parse_time
from placement_worker.simulate.files import EventFile
from placement_worker.simulate.simulation import START, Simulation, simulate
from placement_worker.simulate.timeline import Timeline


def node(name="n", cpu=1, **fields):
    return json.dumps({"type": "node.update", "node": name, "resources": {"cpu": cpu}} | fields).encode()


def task(name, **fields):
    return json.dumps({"type": "task.request", "task": name, "resources": {"cpu": 1}} | fields).encode()


def story(output):
    return [
        f"rejected {event.source['file']}:{event.source['line']}"
        if isinstance(event, EventRejected)
        else f"{(parse_time(event.time) - START) / SECOND:g} {event.__struct_config__.tag[5:]} {event.task}"
        for event in output
    ]


def test_files_are_merged_by_time_and_each_has_its_own_clock():
    one = EventFile.of([task("late", at=5), task("also-late"), b"oops", task("early", at=1)], "one")
    two = EventFile.of([node(cpu=9), task("first"), task("last", at="5s")], "two")
    output = [event for chunk in Simulation(Timeline([one, two])).run() for event in chunk]
    assert story(output) == [
        "0 assigned first",
        "1 assigned early",
        "rejected one:3",
        "5 assigned late",
        "5 assigned also-late",
        "5 assigned last",
    ]


def test_a_rejected_event_still_sets_the_time():
    output = simulate([node(), task("bad", at=3, colour="red"), task("good")])
    assert story(output) == ["rejected -:2", "3 failed bad", "3 assigned good"]


def test_runtime_counts_from_the_assignment():
    assert story(simulate([node(), task("a", runtime=10), task("b", runtime=0), task("c", runtime=2.5)])) == [
        "0 assigned a",
        "0 waiting b",
        "0 waiting c",
        "10 released a",
        "10 assigned b",
        "10 released b",
        "10 assigned c",
        "12.5 released c",
    ]


def test_a_runtime_that_ends_with_a_batch_is_part_of_it():
    output = simulate([node(), task("a", runtime=5), task("b", at=5, max_rounds=1)])
    assert story(output) == ["0 assigned a", "5 released a", "5 assigned b"]


def test_a_repeated_request_does_not_restart_or_add_a_runtime():
    events = [node(cpu=2), task("a", runtime=5), task("b"), task("a", at=2, runtime=9), task("b", runtime=1)]
    assert story(simulate(events)) == ["0 assigned a", "0 assigned b", "5 released a"]


def test_a_corrected_request_keeps_its_runtime():
    events = [node(cpu=2), task("other", runtime=9), task("a", colour="red"), task("a", runtime=5)]
    assert story(simulate(events))[-2:] == ["5 released a", "9 released other"]


def test_the_runtime_of_an_evicted_task_ends_its_stopping():
    events = [node(), task("old", runtime=5, preemptible=True), task("new", at=1, priority=1, runtime=9), task("next")]
    output = list(simulate(events))
    assigned = {event.task: event for event in output if isinstance(event, TaskAssigned)}
    assert ([old.task for old in assigned["new"].after], assigned["next"].after) == (["old"], ())
    assert [line for line in story(output) if line.endswith("old")] == ["0 assigned old", "1 evicted old"]


def test_it_ends_when_no_timer_can_decide_anything():
    assert story(simulate([task("forever", timeout=0), task("year", timeout="365d")])) == [
        "0 waiting forever",
        "0 waiting year",
        "3.1536e+07 failed year",
    ]


def test_work_that_spans_many_chunks_comes_out_whole_and_in_order():
    tasks = [task(f"t{number}", runtime=9) for number in range(5000)]
    output = list(simulate([node(cpu=5000), *tasks, node(at=1, state="down")]))
    assert [event.seq for event in output] == list(range(1, 10_001))
    assert {line.rpartition(" ")[0] for line in story(output)} == {"0 assigned", "1 evicted"}


def test_a_deadline_at_the_end_of_the_calendar_is_reached():
    *_, failed = simulate([task("t", deadline="9999-12-31T23:59:59Z")])
    assert (failed.reason, failed.time) == ("deadline_exceeded", "9999-12-31T23:59:59.000000Z")
