"""Reads a job log in the Standard Workload Format of the Parallel Workloads Archive."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from placement_worker.events.values import show
from placement_worker.simulate.text import FileError, display_name, read_text

FIELDS = 18
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]*)?(?:[eE][+-]?0?[0-9])?")
_SIZE = re.compile(r"\s*;\s*Max(Procs|Nodes)\s*:\s*([0-9]{1,15})\b", re.IGNORECASE)
_USED = {
    1: "job number",
    2: "submit time",
    4: "run time",
    5: "allocated processors",
    8: "requested processors",
    9: "requested time",
    11: "status",
    12: "user",
}
_CANCELLED = 5
_PARTS = (2, 3, 4)


class Job(NamedTuple):
    """Times are in seconds. What the log doesn't know is negative."""

    line: int
    number: int
    submitted: int
    runtime: int
    processors: int
    requested_time: int
    status: int
    user: int

    @property
    def never_ran(self) -> bool:
        return self.runtime < 0 or (self.runtime == 0 and self.status == _CANCELLED)

    @property
    def is_part(self) -> bool:
        """One stretch of a job that was checkpointed. Another line sums the job up."""
        return self.status in _PARTS


@dataclass(frozen=True)
class Log:
    file: str
    jobs: list[Job]
    max_procs: int | None
    max_nodes: int | None


def read_log(path: str | Path) -> Log:
    """Raises FileError."""
    name, jobs, sizes = display_name(path), [], dict[str, int]()
    # Only comments hold anything but ASCII.
    for line, text in enumerate(read_text(path).decode(errors="replace").split("\n"), 1):
        if size := _SIZE.match(text):
            sizes.setdefault(size[1].lower(), int(size[2]))
        elif fields := split_fields(text):
            jobs.append(_job(name, line, fields))
    if not jobs:
        raise FileError(name, None, "there is no job in this log")
    return Log(name, jobs, sizes.get("procs") or None, sizes.get("nodes") or None)


def split_fields(line: str) -> list[str]:
    return line.partition(";")[0].partition("#")[0].split()


def is_job(fields: list[str]) -> bool:
    return len(fields) >= FIELDS and all(_NUMBER.fullmatch(fields[place - 1]) for place in _USED)


def _job(name: str, line: int, fields: list[str]) -> Job:
    if len(fields) < FIELDS:
        cause = f"a job in the Standard Workload Format has {FIELDS} fields, but this line has {len(fields)}"
        raise FileError(name, line, cause)
    if len(fields) >= 2 * FIELDS:
        raise FileError(name, line, f"{len(fields)} fields: this looks like two jobs on one line")
    values = []
    for place, meaning in _USED.items():
        if not _NUMBER.fullmatch(text := fields[place - 1]):
            raise FileError(name, line, f"field {place} ({meaning}): expected a number, got {show(text)}")
        values.append(round(float(text)))
    number, submitted, runtime, allocated, requested, requested_time, status, user = values
    return Job(
        line, number, submitted, runtime, allocated if allocated > 0 else requested, requested_time, status, user
    )
