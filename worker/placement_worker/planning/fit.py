"""`fit`: what the next round would make of some requests."""

from collections.abc import Sequence

from placement_worker.events.decisions import TaskAssigned, TaskEvicted, TaskFailed, TaskWaiting
from placement_worker.events.model import TaskRef, TaskRequest
from placement_worker.planning.result import Blocked, PlanError, PlanResult, counted
from placement_worker.planning.sandbox import Original, Sandbox


def fit(original: Original, requests: Sequence[TaskRequest]) -> PlanResult:
    sandbox = Sandbox(original)
    state, asked = sandbox.state, {TaskRef(each.task, each.attempt) for each in requests}
    for request in requests:
        for known in (state.cluster.placed.get(request.task), state.queue.waiting.get(request.task)):
            if known is not None and known.request.attempt == request.attempt:
                raise PlanError(f"task {request.task}: attempt {request.attempt} is taken; use another id or attempt")
        if rejection := sandbox.driver.apply(request, sandbox.now):
            raise PlanError(f"task {request.task}: {rejection.message}")
    decisions = sandbox.run()
    own = [each for each in decisions if each.task is not None and TaskRef(each.task, each.attempt) in asked]
    assigned = tuple(each for each in own if isinstance(each, TaskAssigned))
    waiting = tuple(each for each in own if isinstance(each, TaskWaiting) and each.task in state.queue.waiting)
    evicted = tuple(each for each in decisions if isinstance(each, TaskEvicted) and each.by in asked)
    failed = tuple(
        Blocked(f"It would fail: {each.reason}. {each.message}", each.task)
        for each in own
        if isinstance(each, TaskFailed)
    )
    summary = f"{len(assigned):,} of {counted(len(asked), 'request')} would be placed now"
    summary += f", by evicting {counted(len(evicted), 'task')}." if evicted else "."
    return PlanResult("fit", summary, assigned=assigned, evicted=evicted, waiting=waiting, blocked=failed)
