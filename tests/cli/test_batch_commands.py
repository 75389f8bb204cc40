"""The commands on gangs and time limits, against a real worker."""

import json
import re
import shlex
from datetime import datetime, timedelta

import pytest

from tests.support.waiting import wait_until
from tests.support.workers import ROOT


def lines(*events):
    return "\n".join(map(json.dumps, events))


def node(name="n1", rack="a", **resources):
    return {"type": "node.update", "node": name, "resources": resources, "labels": {"rack": rack}}


def exported(command):
    command("release never-asked-for")  # it is applied after all that was sent
    return {event["task"]: event for event in map(json.loads, command("export").splitlines()) if "task" in event}


def test_the_flags_become_the_requests_fields(command):
    command("submit --task w --count 2 --gang g --gang-size 4 --gang-min 3 --gang-within zone --gang-compact rack")
    command("submit --task pair --count 2 --gang h")
    command("submit --task patient --no-preempts --max-runtime 90m")
    command("submit --task plain --preempts")
    tasks = exported(command)
    gang = {"name": "g", "size": 4, "min": 3, "within": "zone", "compact": "rack"}
    assert (tasks["w-0"]["gang"], tasks["w-1"]["gang"]) == (gang, gang)
    assert tasks["pair-1"]["gang"] == {"name": "h", "size": 2}
    assert (tasks["patient"]["preempts"], tasks["patient"]["max_runtime"]) == (False, "1h30m")
    assert not tasks["plain"].keys() & {"preempts", "max_runtime", "gang"}


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--count 2 --gang-min 1", 2, "--gang-min: name the gang with --gang"),
        ("--gang g", 2, "give its size with --count or --gang-size"),
        ("--gang g --count 2 --gang-min 3", 1, "invalid: gang.min"),
        ("--max-runtime soon", 1, "invalid: max_runtime"),
        ("--no-preempts --set preempts=true", 2, "set by a flag of its own"),
    ],
)
def test_a_wrong_flag_gets_a_message(command, flags, status, words):
    assert words in command(f"submit {flags}", status=status)


def test_the_manuals_commands_start_an_elastic_gang_on_one_rack(command):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/batch.md").read_text(), re.DOTALL)[1]
    submit, explain = (shlex.split(line)[1:] for line in script.replace("\\\n", "").splitlines())
    command("submit -", stdin=lines(node("a1", "a", gpu=8), node("b1", "b", gpu=64)))
    command(*submit)
    assert [task.get("node") for task in exported(command).values()] == ["b1"] * 8
    assert "It must end by" in command(*explain)


def test_explain_and_nodes_say_when_tasks_end_and_start(command):
    policy = {"type": "policy.update", "reserve_after": "1ms"}
    idle = [node(f"idle-{number}") for number in range(18)]  # only a tenth of the nodes can be reserved
    command("submit -", stdin=lines(policy, node("n1", cpu=4), node("n2", cpu=4), *idle))
    ends = {}
    for name, hours in (("first", 1), ("second", 2)):
        assigned = json.loads(command(f"submit --task {name} --cpu 3 --max-runtime {hours}h --wait --json"))
        ends[name] = f"{datetime.fromisoformat(assigned['time']) + timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"
    command("submit --task patient --cpu 4 --timeout 1d")
    command("submit --task hasty --cpu 4 --timeout 30m")
    wait_until(lambda: "reserved" in exported(command)["hasty"]["progress"], "the reservations")

    assert f"It must end by {ends['first']}, in " in command("explain first")
    assert re.search(rf"ENDS BY\nfirst .* {ends['first']}\n", command("nodes n1"))
    patient, hasty = command("explain patient", status=3), command("explain hasty", status=3)
    assert f"It has reserved n1.\nIt is expected to start by {ends['first']}, in " in patient
    assert f"It has reserved n2.\nIt is expected to start by {ends['second']}, in " in hasty
    assert ["Its deadline comes first" in text for text in (patient, hasty)] == [False, True]


def test_watch_and_explain_name_a_task_that_ran_too_long(command):
    command("submit -", stdin=lines(node(cpu=1)))
    command("submit --task late --cpu 1 --max-runtime 100ms --wait")
    command("submit --task next --cpu 1 --wait")  # it gets the room only after the eviction
    assert "late evicted from n1: runtime_exceeded\n" in command("watch --no-follow --task late")
    assert "late evicted from n1: runtime_exceeded\n" in command("explain late", status=1)


def test_waiting_for_an_elastic_gang_reports_an_extra_that_fails(command):
    command("submit -", stdin=lines(node(cpu=2)))
    output = command("submit --task w --count 3 --cpu 1 --gang g --gang-min 2 --set max_rounds=2 --wait", status=1)
    answers = sorted(line.split(".")[0] for line in output.splitlines())
    assert answers == ["w-0 assigned to n1", "w-1 assigned to n1", "w-2 failed: max_rounds_exceeded"]
