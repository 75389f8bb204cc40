"""The jobs of a log in the Standard Workload Format, for the benchmark's cluster."""

from pathlib import Path

from benchmarks.backfill.jobs import PROCESSORS, Job
from placement_worker.importers.swf_log import read_log
from placement_worker.simulate.text import FileError


def read_swf(path: Path) -> list[Job]:
    """By arrival, with exact declared times. Jobs that never ran, or are larger than the cluster, are left out."""
    jobs = [
        Job(job.submitted, job.processors, job.runtime, job.runtime)
        for job in read_log(path).jobs
        if job.submitted >= 0 and job.runtime > 0 and 0 < job.processors <= PROCESSORS and not job.is_part
    ]
    if not jobs:
        raise FileError(str(path), None, f"no job ran on at most {PROCESSORS} processors")
    return sorted(jobs, key=lambda job: job.arrival)
