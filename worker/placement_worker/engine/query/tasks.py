"""Finds a cell's attempts by job, queue, node, label and state."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from placement_worker.cluster.cluster import Cluster
from placement_worker.cluster.node import Node
from placement_worker.cluster.task import Task
from placement_worker.engine.state.cell_state import CellState
from placement_worker.engine.state.stopping import Stop
from placement_worker.events.model import Labels, TaskRef
from placement_worker.events.queues import is_within

TaskState: TypeAlias = Literal["placed", "waiting", "stopping"]
STATES: tuple[TaskState, ...] = ("waiting", "stopping", "placed")


class Stopping(NamedTuple):
    ref: TaskRef
    stop: Stop


class TaskFilter(Struct, frozen=True):
    """All that is given must hold. A queue includes those below it. A stopping attempt has no labels."""

    job: str | None = None
    queue: str | None = None
    node: str | None = None
    labels: Labels = ()
    states: tuple[TaskState, ...] = STATES

    def accepts(self, job: str | None, queue: str | None, labels: Labels) -> bool:
        return (
            self.job in (None, job)
            and (self.queue is None or is_within(queue, self.queue))
            and all(each in labels for each in self.labels)
        )


def find_tasks(state: CellState, wanted: TaskFilter, offset: int, limit: int) -> tuple[list[Task | Stopping], int]:
    """One page and the total: waiting ones in queue order, then stopping ones, then placed ones by node and id."""
    parts: list[Collection[Task | Stopping]] = []
    if "waiting" in wanted.states and wanted.node is None:
        parts.append(_accepted(state.queue.in_order(), wanted))
    if "stopping" in wanted.states:
        stops = (each for each in stopping(state) if wanted.node in (None, each.stop.node))
        parts.append(sorted((it for it in stops if wanted.accepts(it.stop.job, it.stop.queue, ())), key=_by_eviction))
    if "placed" in wanted.states:
        parts += (_accepted(node.tasks.values(), wanted) for node in _nodes(state.cluster, wanted))
    page: list[Task | Stopping] = []
    total = 0
    for part in parts:
        if len(page) < limit and total + len(part) > offset:  # only the nodes on the page are sorted
            ordered = sorted(part, key=_by_id_if_placed)
            page += ordered[max(0, offset - total) :][: limit - len(page)]
        total += len(part)
    return page, total


def stopping(state: CellState) -> Iterator[Stopping]:
    """With those that keep their room until their replacement is healthy."""
    yield from (Stopping(*item) for item in state.stopping.by_task.items())
    yield from (Stopping(ref, each.held) for ref, each in state.disruptions.by_ref.items() if each.held)


def _nodes(cluster: Cluster, wanted: TaskFilter) -> list[Node]:
    if wanted.node is not None:
        return [cluster.nodes[wanted.node]] if wanted.node in cluster.nodes else []
    if wanted.job is not None:
        return sorted(map(cluster.node_at, set(cluster.jobs.rows(wanted.job))), key=lambda node: node.id)
    return list(map(cluster.node_at, cluster.whole().rows.tolist()))


def _accepted(tasks: Collection[Task], wanted: TaskFilter) -> Collection[Task]:
    if wanted.job is None and wanted.queue is None and not wanted.labels:
        return tasks
    of_job: Iterable[Task] = tasks if wanted.job is None else [it for it in tasks if it.request.job == wanted.job]
    return [it for it in of_job if wanted.accepts(it.request.job, it.request.queue, it.request.spec.labels)]


def _by_eviction(each: Stopping) -> int:
    return each.stop.seq


def _by_id_if_placed(each: Task | Stopping) -> str:
    return each.request.task if isinstance(each, Task) and each.order else ""
