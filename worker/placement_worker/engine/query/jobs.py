"""A cell's jobs. A job is the tasks that name it, and lasts as long as one is waiting, placed or stopping."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from placement_worker.engine.query.facts import JobInfo, plain
from placement_worker.engine.query.tasks import stopping
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import DEFAULT_QUEUE, SECOND, Amounts


@dataclass(slots=True)
class _Sums:
    needs: Counter[Amounts] = field(default_factory=Counter)  # of the placed ones
    rows: set[int] = field(default_factory=set)
    queues: set[str | None] = field(default_factory=set)
    waiting: int = 0
    stopping: int = 0
    longest_wait: int = 0


def job_names(state: CellState) -> list[str]:
    names: set[str | None] = {task.request.job for task in state.queue.waiting.values()}
    names.update(state.cluster.jobs.groups, (each.stop.job for each in stopping(state)))
    return sorted(filter(None, names))


def job_infos(state: CellState, names: list[str], now: int) -> list[JobInfo]:
    """It reads only the nodes on which these jobs have tasks, and each only as far as the last of those."""
    cluster = state.cluster
    sums: dict[str | None, _Sums] = {name: _Sums() for name in names}
    wanted: Counter[int] = Counter()
    for name in names:
        for by_row in cluster.jobs.groups.get(name, {}).values():
            wanted.update(by_row)
    for row, count in wanted.items():
        requests = (task.request for task in cluster.node_at(row).tasks.values() if task.request.job in sums)
        for request in islice(requests, count):
            found = sums[request.job]
            found.needs[request.resources] += 1
            found.rows.add(row)
            found.queues.add(request.queue)
    for task in state.queue.waiting.values():
        if task.request.job in sums:
            found = sums[task.request.job]
            found.waiting += 1
            found.longest_wait = max(found.longest_wait, now - task.arrived_at)
            found.queues.add(task.request.queue)
    for each in stopping(state):
        if each.stop.job in sums:
            found = sums[each.stop.job]
            found.stopping += 1
            found.queues.add(each.stop.queue)
    return [_info(name, sums[name]) for name in names]


def _info(name: str, sums: _Sums) -> JobInfo:
    used: Counter[str] = Counter()
    for needs, count in sums.needs.items():
        used.update({resource: amount * count for resource, amount in needs})
    return JobInfo(
        job=name,
        placed=sums.needs.total(),
        waiting=sums.waiting,
        stopping=sums.stopping,
        nodes=len(sums.rows),
        queues=tuple(sorted(queue or DEFAULT_QUEUE for queue in sums.queues)),
        resources={resource: plain(used[resource]) for resource in sorted(used)},
        longest_wait=sums.longest_wait / SECOND,
    )
