"""Turns the jobs of an SWF log into gangs, and its header into nodes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from placement_worker.events.limits import MAX_DURATION, MAX_GANG_SIZE
from placement_worker.events.model import SECOND
from placement_worker.events.rejection import Rejection
from placement_worker.importers.batches import Batch
from placement_worker.importers.swf_log import Job, Log
from placement_worker.planning.result import counted
from placement_worker.simulate.text import FileError

_DAY = 86_400
_LONGEST = MAX_DURATION // SECOND
_MAX_NODES = 1_000_000


@dataclass(frozen=True)
class Options:
    nodes: bool = False
    processors: int | None = None
    node_cpus: int | None = None
    task_cpus: int = 1
    from_day: int = 0
    days: int = _LONGEST // _DAY
    cell: str | None = None


@dataclass(frozen=True)
class Imported:
    batches: list[Batch]
    notes: list[str]


def import_swf(log: Log, options: Options) -> Imported:
    """Raises FileError."""
    _check_numbers(log)
    first = min((job.submitted for job in log.jobs if job.submitted >= 0), default=0)
    origin = (first if first > _LONGEST else 0) + options.from_day * _DAY  # some logs have Unix times
    largest = max((job.processors for job in log.jobs if not job.never_ran and job.processors > 0), default=1)
    processors = options.processors or log.max_procs or log.max_nodes or largest
    node_cpus = options.node_cpus or _node_cpus(log, options, min(largest, processors))
    common = {} if options.cell is None else {"cell": options.cell}
    batches, notes = [], []
    if options.nodes:
        batches = _nodes(log, options, processors, node_cpus, common)
        notes.append(f"{counted(sum(map(len, batches)), 'node')}, with {counted(processors, 'CPU')} in all.")
    left_out: Counter[str] = Counter()
    jobs = tasks = overruns = widened = 0
    for job in sorted(log.jobs, key=lambda job: job.submitted):
        cpus = _task_cpus(job.processors, options.task_cpus, node_cpus if options.nodes else None)
        if reason := _reason_to_leave_out(job, origin, processors, cpus, options):
            left_out[reason] += 1
            continue
        gang = _checked(log, job.line, _gang(job, job.submitted - origin, cpus, common))
        batches += gang
        jobs += 1
        tasks += sum(map(len, gang))
        overruns += 0 < job.requested_time < job.runtime
        widened += cpus != options.task_cpus
    left = [f"{counted(count, 'job')} {reason}" for reason, count in left_out.items()]
    if not jobs:
        raise FileError(log.file, None, f"every job is left out: {'; '.join(left)}")
    notes.append(f"{counted(jobs, 'job')}, as {counted(tasks, 'task')}.")
    notes += [f"Left out {each}." for each in left]
    if widened:
        notes.append(f"Gave larger tasks to {counted(widened, 'job')}, as a gang has at most {MAX_GANG_SIZE:,}.")
    if overruns:
        notes.append(f"{counted(overruns, 'job')} ran past the requested time, and will be evicted at it.")
    return Imported(batches, notes)


def _check_numbers(log: Log) -> None:
    lines: dict[int, int] = {}
    for job in log.jobs:
        if not job.is_part and (earlier := lines.setdefault(job.number, job.line)) != job.line:
            raise FileError(log.file, job.line, f"field 1 (job number): {job.number} is also on line {earlier}")


def _node_cpus(log: Log, options: Options, largest: int) -> int:
    if log.max_procs and log.max_nodes and log.max_procs > log.max_nodes:
        return -(-log.max_procs // log.max_nodes)
    return _task_cpus(largest, options.task_cpus, None)


def _task_cpus(processors: int, least: int, node_cpus: int | None) -> int:
    """The smallest size of task that keeps the gang within its limit and fills nodes evenly. 0 if there is none."""
    cpus = least
    while cpus * MAX_GANG_SIZE < processors:
        cpus *= 2
    if node_cpus is None or node_cpus % cpus == 0:
        return cpus
    return node_cpus if node_cpus * MAX_GANG_SIZE >= processors else 0


def _reason_to_leave_out(job: Job, origin: int, processors: int, cpus: int, options: Options) -> str | None:
    if job.is_part:
        return "listed again as a partial run"
    if job.never_ran:
        return "that never ran (cancelled, or with no run time)"
    if job.submitted < 0 or job.processors <= 0:
        return "with no submit time or no processors"
    if job.submitted < origin:
        return f"submitted before day {options.from_day}"
    if job.submitted - origin >= options.days * _DAY:
        day = options.from_day + options.days
        return f"submitted from day {day} on (--from-day {day} starts there)"
    if job.runtime > _LONGEST:
        return "that ran for over 365 days"
    if options.nodes and job.processors > processors:
        return f"larger than the cluster's {counted(processors, 'CPU')}"
    if not cpus:
        return f"that would need over {MAX_GANG_SIZE:,} nodes (raise --node-cpus)"
    return None


def _nodes(log: Log, options: Options, processors: int, cpus: int, common: dict[str, str]) -> list[Batch]:
    if cpus % options.task_cpus:
        cause = f"tasks of {options.task_cpus} CPUs don't fill nodes of {cpus}; change --task-cpus or --node-cpus"
        raise FileError(log.file, None, cause)
    if processors > cpus * _MAX_NODES:
        cause = f"{processors:,} processors make more than the limit of {_MAX_NODES:,} nodes; raise --node-cpus"
        raise FileError(log.file, None, cause)
    return _checked(log, None, _shared_out({"type": "node.update", "node": "node"} | common, processors, cpus))


def _gang(job: Job, at: int, cpus: int, common: dict[str, str]) -> list[Batch]:
    name = f"job-{job.number}"
    event: dict[str, Any] = {"type": "task.request", "task": name, "job": name, **common}
    event["gang"] = {"name": name, "size": -(-job.processors // cpus)}
    event |= {"at": at, "runtime": job.runtime, "timeout": 0}  # a batch job waits for as long as it takes
    if 0 < job.requested_time <= _LONGEST:
        event["max_runtime"] = job.requested_time
    if job.user >= 0:
        event["queue"] = str(job.user)
    return _shared_out(event, job.processors, cpus)


def _shared_out(event: dict[str, Any], processors: int, cpus: int) -> list[Batch]:
    """Events of so many CPUs each. The last has what remains."""
    whole, rest = divmod(processors, cpus)
    parts = ((cpus, range(whole)), (rest, range(whole, whole + bool(rest))))
    return [Batch(event | {"resources": {"cpu": amount}}, numbers) for amount, numbers in parts if numbers]


def _checked(log: Log, line: int | None, batches: list[Batch]) -> list[Batch]:
    try:
        for batch in batches:
            batch.check()
    except Rejection as rejection:
        raise FileError(log.file, line, rejection.message) from None
    return batches
