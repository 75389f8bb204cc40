"""Reads a job log in the Standard Workload Format of the Parallel Workloads Archive."""

from pathlib import Path

from benchmarks.backfill.jobs import PROCESSORS, Job


def read_swf(path: Path) -> list[Job]:
    """By arrival, with exact declared times. Jobs that never ran, or are larger than the cluster, are left out."""
    jobs = []
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        if not (fields := line.partition(";")[0].split()):
            continue
        try:
            arrival, _, runtime, processors = (round(float(field)) for field in fields[1:5])
        except (ValueError, OverflowError):
            raise ValueError(f"{path}, line {number}: not a job in the Standard Workload Format") from None
        if arrival >= 0 and runtime > 0 and 0 < processors <= PROCESSORS:
            jobs.append(Job(arrival, processors, runtime, runtime))
    if not jobs:
        raise ValueError(f"{path} has no job that ran on at most {PROCESSORS} processors")
    return sorted(jobs, key=lambda job: job.arrival)
