"""`import swf`."""

import json

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app

DAY = 86_400
HEADER = "; Version: 2.2\n; MaxNodes: 2\n; MaxProcs: 4\n;\n\n"


def job(number, at=0, runtime=60, processors=1, requested=-1, limit=-1, status=1, user=-1):
    return f"{number:5} {at} 3 {runtime} {processors} 12.5 -1 {requested} {limit} -1 {status} {user} 1 -1 1 -1 -1 -1\n"


def run(text, flags=""):
    return CliRunner().invoke(app, ["import", "swf", "-", *flags.split()], input=text)


def events(result):
    assert result.exit_code == 0, result.stderr
    return list(map(json.loads, result.stdout.splitlines()))


def cpus(result, kind):
    return [event["resources"]["cpu"] for event in events(result) if kind in event]


def test_a_job_is_a_gang():
    common = {"type": "task.request", "job": "job-7", "gang": {"name": "job-7", "size": 2}, "resources": {"cpu": 1}}
    common |= {"at": 5, "runtime": 60, "max_runtime": 90, "queue": "3", "timeout": 0, "cell": "hpc"}
    result = run(HEADER + job(7, at=5, processors=2, limit=90, user=3), "--cell hpc")
    assert events(result) == [common | {"task": "job-7-0"}, common | {"task": "job-7-1"}]


def test_what_the_log_does_not_know_is_left_unsaid():
    first, _ = events(run(job(1, processors=-1, requested=2)))
    assert not {"queue", "max_runtime"} & first.keys()


def test_a_job_waits_for_as_long_as_it_takes():
    log = HEADER + job(1, runtime=DAY, processors=4) + job(2, at=1, processors=3)
    decisions = events(CliRunner().invoke(app, ["simulate", "-"], input=run(log, "--nodes").stdout))
    starts = [(each["job"], each["time"][:10]) for each in decisions if each["type"] == "task.assigned"]
    assert starts == [("job-1", "2026-01-01")] * 4 + [("job-2", "2026-01-02")] * 3


def test_jobs_that_are_left_out_are_counted():
    log = HEADER + job(1, status=5, limit=10) + job(1, status=2) + job(2, runtime=-1, status=5)
    log += job(3, runtime=0, status=5) + job(4, processors=-1) + job(5, processors=5) + job(6, at=400 * DAY)
    result = run(log, "--nodes")
    assert [event["task"] for event in events(result)[2:]] == ["job-1-0"]
    assert result.stderr.splitlines() == [
        "2 nodes, with 4 CPUs in all.",
        "1 job, as 1 task.",
        "Left out 1 job listed again as a partial run.",
        "Left out 2 jobs that never ran (cancelled, or with no run time).",
        "Left out 1 job with no submit time or no processors.",
        "Left out 1 job larger than the cluster's 4 CPUs.",
        "Left out 1 job submitted from day 365 on (--from-day 365 starts there).",
        "1 job ran past the requested time, and will be evicted at it.",
    ]


@pytest.mark.parametrize("start", [0, 1_700_000_000])
def test_a_part_of_the_log_starts_at_0(start):
    log = "".join(job(day, at=start + day * DAY + day) for day in (0, 400, 401))
    assert [(each["job"], each["at"]) for each in events(run(log, "--from-day 400 --days 1"))] == [("job-400", 400)]


@pytest.mark.parametrize(
    ("header", "flags", "nodes", "tasks"),
    [
        (HEADER, "--nodes", [2, 2], [1, 1, 1]),
        (HEADER, "--nodes --task-cpus 2", [2, 2], [2, 1]),
        (HEADER, "--processors 7 --node-cpus 4", [4, 3], [1, 1, 1]),
        ("; MaxNodes: 4\n", "--nodes", [1] * 4, [1, 1, 1]),
        ("", "--nodes", [1] * 3, [1, 1, 1]),
    ],
)
def test_sizes(header, flags, nodes, tasks):
    result = run(header + job(1, processors=3), flags)
    assert (cpus(result, "node"), cpus(result, "task")) == (nodes, tasks)


@pytest.mark.parametrize(("flags", "size"), [("", 4), ("--nodes", 4), ("--node-cpus 6", 6)])
def test_a_job_past_the_gang_limit_gets_larger_tasks(flags, size):
    result = run(job(1, processors=30_001), flags)
    tasks = cpus(result, "task")
    assert (sum(tasks), max(tasks), events(result)[-1]["gang"]["size"]) == (30_001, size, len(tasks))
    assert set(cpus(result, "node")[:-1]) <= {size}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (job(1) + "2 0 0 60 1\n", "", "-:2: a job in the Standard Workload Format has 18 fields, but this line has 5"),
        (job(1) + job(2, runtime="1,5"), "", '-:2: field 4 (run time): expected a number, got "1,5"'),
        (job(1) + job(1), "", "-:2: field 1 (job number): 1 is also on line 1"),
        (HEADER, "", "no job"),
        (job(1, runtime=-1), "", "every job is left out: 1 job that never ran"),
        (job(1, processors=20_000), "--node-cpus 1", "raise --node-cpus"),
        (HEADER + job(1), "--nodes --task-cpus 3", "don't fill nodes of 2"),
        ("; MaxProcs: 999999999999\n" + job(1), "--nodes", "limit of 1,000,000 nodes"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_and_nothing_is_written(text, flags, message):
    result = run(text, flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
