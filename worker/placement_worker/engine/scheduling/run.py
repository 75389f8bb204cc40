"""Places a run of like tasks without a cycle for each, while all that a cycle would do is book and publish."""

from placement_worker.cluster.columns import NO_ROW
from placement_worker.cluster.node import gpu_need
from placement_worker.cluster.task import Cycle, Position, Task
from placement_worker.engine.state.cell_state import CellState
from placement_worker.events.model import TaskRequest

_LONGEST = 256  # the step can be interrupted only between runs


class RunPlacer:
    """It relies on the selector for each node, so every rule holds as it does for a task alone."""

    def __init__(self, state: CellState) -> None:
        self._state, self._cluster, self._active = state, state.cluster, state.queue.active

    def follow(self, placed: Task, up_to: Position) -> None:
        """This task has just been placed. Go on with those like it that come next, up to this position."""
        state, cluster = self._state, self._cluster
        if not self._is_unwatched(placed.request):
            return
        up_to = min(up_to, cluster.reservations.next_holder(self._active.cursor))
        tasks = self._like(placed.request, self._active.upcoming(_LONGEST, up_to))
        if not tasks:
            return
        now, book, count = state.context.now, cluster.book, 0
        rows = state.selector.one_after_another([task.request for task in tasks], Cycle(now, tasks[0].position))
        for task, row in zip(tasks, rows, strict=False):
            if row == NO_ROW:
                break
            task.row, task.first_try = row, now
            book(task, 1)
            count += 1
        if count:
            self._active.skip(count)
            state.bind_run(tasks[:count])

    def _is_unwatched(self, request: TaskRequest) -> bool:
        """Whether such tasks need no more than a node, and no other part of the cell acts on their coming."""
        state, cluster, spec = self._state, self._cluster, request.spec
        return not (
            spec.ports
            or spec.revocable
            or spec.max_runtime
            or spec.handover
            or (spec.rules and cluster.shuns.of(spec))
            or request.job in state.failures.suspects
            or (cluster.reservations.by_row and cluster.promises)
            or state.stopping.by_node
            or state.disruptions.by_ref
            or state.disruptions.open
            or state.queue.naming
            or state.queue.unschedulable.hears_of(request)
        )

    def _like(self, model: TaskRequest, upcoming: list[Task]) -> list[Task]:
        """The first of them that have the model's rules and job, and are tried for the first time, within the budget."""
        context = self._state.context
        spec, job, needs, now = model.spec, model.job, None, context.now
        weight, last = context.weight_limit - context.weight, self._active.cursor
        del upcoming[max(0, context.work_limit - context.work) :]
        for count, task in enumerate(upcoming):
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
                or weight <= 0
            ):
                return upcoming[:count]
            needs, last, weight = request.resources, task.position, weight - task.weight
        return upcoming
