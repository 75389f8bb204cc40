"""Places a run of like tasks without a cycle for each, while all that a cycle would do is book and publish."""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec import json, structs

from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import BACK, Cycle, Position, Task
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.cache import BoundedCache
from placement_worker.events.model import Spec, TaskRequest
from placement_worker.rules.registry import shuns_of

_LONGEST = 256  # gathering more is wasted when a run ends early
# These only choose the node, or matter when there is none. Any other field in use, or new, takes the full cycle.
_HARMLESS = (
    *("affinities", "constraints", "group", "labels", "role", "rules", "strategy", "tolerations"),
    *("max_disrupted", "movable", "preemptible", "preempts", "priority"),
    *("max_rounds", "preferred_wait", "reserve_after", "timeout"),
)
_DEFAULTS = {name: getattr(Spec(), name) for name in _HARMLESS}
_known: BoundedCache[Spec, bool] = BoundedCache()


class RunPlacer:
    """It relies on the selector for each node, so every rule holds as it does for a task alone."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster, self._active = state, state.cluster, state.queue.active

    def place(self, up_to: Position) -> bool:
        """The next tasks, if they are a run and ahead of this position. False if it placed none."""
        state, cluster, model = self._state, self._cluster, self._active.next_of_run()
        if model is None or gpu_need(model.request) or not self._is_unwatched(model.request):
            return False
        up_to = min(up_to, cluster.reservations.next_holder(model.position))
        tasks = self._like(model.request, *self._active.upcoming(up_to))
        if not tasks:
            return False
        rows = state.selector.one_after_another(tasks, Cycle(state.context.now, tasks[0].position))
        if state.context.interrupt is not None:
            rows = _until(state.context.interrupt, rows)
        if count := cluster.book_run(tasks, rows):
            self._active.skip(count)
            state.bind_run(tasks[:count])
        return count > 0

    def _is_unwatched(self, request: TaskRequest) -> bool:
        """Whether such tasks need no more than a node, and no other part of the cell acts on their coming."""
        state, cluster, spec = self._state, self._cluster, request.spec
        return not (
            not _needs_only_a_node(spec)
            or request.job in state.failures.suspects
            or (cluster.reservations.by_row and cluster.promises)
            or state.stopping.by_node
            or state.disruptions.by_ref
            or state.disruptions.open
            or state.queue.naming
            or state.queue.unschedulable.hears_of(request)
        )

    def _like(self, model: TaskRequest, upcoming: Iterator[Task], end: Position) -> list[Task]:
        """The first of them that have the model's rules and job and have never been tried, within the budget."""
        context = self._state.context
        spec, job, needs, now = model.spec, model.job, None, context.now
        weight, last = context.weight_limit - context.weight, self._active.cursor
        tasks = []
        for task in islice(upcoming, min(_LONGEST, context.work_limit - context.work)):
            request = task.request
            if (
                request.spec is not spec
                or request.job != job
                or type(request) is not TaskRequest
                or request.gang
                or request.attempt
                or request.replaces
                or request.preferred_node is not None
                or (request.resources is not needs and gpu_need(request))
                or task.announced
                or task.first_try is not None
                or task.deadline <= now
                or task.position <= last
                or (end is not BACK and task.position >= end)
                or weight <= 0
            ):
                break
            tasks.append(task)
            needs, last, weight = request.resources, task.position, weight - task.weight
        return tasks


def _until(interrupt: Callable[[], bool], rows: Iterator[int]) -> Iterator[int]:
    """Choosing a node can be slow even in a run, so it ends as soon as the step must."""
    for row in rows:
        yield row
        if interrupt():
            yield NO_ROW


def _needs_only_a_node(spec: Spec) -> bool:
    known = _known.get(spec)
    if known is None:
        known = structs.replace(spec, **_DEFAULTS) == Spec() and not shuns_of(spec)
        _known.keep(spec, known, len(json.encode(spec)))
    return known
